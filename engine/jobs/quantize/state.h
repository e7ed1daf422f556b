/* The state of a `quantize` job, for the files that make it up. */
#pragma once

#include "engine/convert/int8/search.h"
#include "engine/convert/int8/weights.h"
#include "engine/jobs/quantize/quantize.h"

/* One member of the model. The same layers become int8 in all. */
typedef struct {
    const ModelFile *file;
    Dataset *dataset;
    Model *model;      /* as in the file */
    ChoiceList layers; /* those that are neither dropped nor folded */
    Model *plain;      /* a float model of those layers */
    void *plain_weights;
    Sites sites;
} FloatMember;

typedef struct {
    Setup *setup; /* the data, the backend and the file's own models; it has no runner */
    const QuantizeRequest *request;
    Region *region;
    Reporter *reporter;
    QuantizeReport *report;
    Split calibration_split, tuning_split;

    LayerDecisions decisions;
    LIST(FloatMember) members;

    Search search;
    LIST(Scores) trial_scores;
} Quantize;

/* stage.c */

/* One model on a runner of its own, over some of the job's data. */
typedef struct {
    Setup setup;
    Subset subset;
} Stage;

/* A member's layers over a schema, with the named ones in int8. */
Model *quantize_build(Quantize *job, const FloatMember *member, const Schema *schema, TextList int8_layers,
                      Error *error);

/* Makes a model report the metric, and a loss without the l2 penalties that an int8 kernel no longer has. */
void quantize_prepare_scoring(Model *model, const char *metric);

/* The model outlives the stage. Between begin and open, the setup and the subset may be changed. */
void quantize_stage_begin(Stage *stage, const Quantize *job, const FloatMember *member, Model *model);

/* Gives the weight block. Fill it, and then load the stage. */
void *quantize_stage_open(Stage *stage, Error *error);
bool quantize_stage_load(Stage *stage, Error *error);
void quantize_stage_close(Stage *stage);

/* Adds to `pooled`, which holds the sums of all members. */
bool quantize_stage_score(Stage *stage, const Quantize *job, Scorer *pooled, Error *error);
bool quantize_stage_time(Stage *stage, const Quantize *job, double *examples_per_second, Error *error);

/* decisions.c */
bool quantize_check_kept(const Model *model, const Budget *budget, Error *error);
TextList quantize_kept_layers(Region *region, const Model *model, const Budget *budget);
void quantize_find_candidates(Quantize *job); /* and decides on all other layers */
void quantize_settle_decisions(Quantize *job, const Trial *trial, Model *const *models); /* by member */

/* record.c */
bool quantize_write_model(Quantize *job, const Trial *trial, Error *error);
