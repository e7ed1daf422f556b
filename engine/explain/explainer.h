/* Asks a model what it would answer if some of the user's columns held other values. */
#pragma once

#include "engine/explain/mixer.h"
#include "engine/predict/predictor.h"

enum { MAX_EXPLAINED_COLUMNS = 2000 };

typedef struct {
    Region region;
    DatasetList views;
    TextList columns; /* the user's own, in the order of the inputs */
    Mixer *mixers;    /* by member; the caller fills their rows */
    Predictor *predictor;
    const Model *model;
} Explainer;

/* Fails with STATUS_USAGE, saying why, if the model cannot be explained by columns. */
bool explainer_check(const Model *model, Error *error);

/* `views` are by member. However it ends, close it. */
bool explainer_open(Explainer *explainer, PredictorRequest request, DatasetList views, Error *error);
void explainer_close(Explainer *explainer); /* accepts a zeroed one */

/* Fills every member's rows with the same sample of the split, or with its own fold's part of one. */
bool explainer_sample(Explainer *explainer, Split split, int64_t rows, int64_t *sampled, Error *error);

/* The next passes of its predictor have this many examples. */
void explainer_prepare_pass(Explainer *explainer, const Mixing *mixing, int64_t examples);

/* Whether the model's one answer is a number or a class, as effects and shares need. */
bool explainer_has_one_answer(const Model *model);

/* Of such a model: the number in the user's units, or the probability of a class. */
double explainer_answer(const Model *model, const Outcome *outcome, int64_t index, int64_t class_index);
