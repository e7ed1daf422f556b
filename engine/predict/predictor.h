/*
 * Answers and scores the rows of a table with one or more members, whose predictions it averages. It needs no
 * config or run folder, and it streams: a micro-batch goes through every member before the next is read.
 *
 * A backend serves one thread, and so does a Predictor. Those of several threads may share their members, and
 * view one table.
 */
#pragma once

#include "engine/predict/member.h"

typedef struct {
    MemberList members; /* their weights are not needed before the first pass */
    Backend *backend;
    int64_t batch_size;
    int64_t micro_batch; /* or 0 */
    MemoryLimits memory; /* its reserve must count a table that the caller holds, but no view */
    Reporter *reporter;  /* or NULL */
    /*
     * For predicting on many small tables: their compiled programs are kept from one table to the next. The
     * members' own models then serve wherever the shapes allow.
     */
    bool keeps_programs;
} PredictorRequest;

typedef struct Predictor Predictor;

Predictor *predictor_open(const PredictorRequest *request);
void predictor_close(Predictor *predictor); /* accepts NULL; close it before the backend and the members */

/*
 * Each of these three gives it rows in place of the last, and fails with STATUS_RESOURCE if the members would
 * not fit in memory beside them.
 */

/*
 * Opens a table of its own, within `request->memory_bytes`. It sets the request's preprocessors. With as many
 * folds as members, each member's validation split is its fold; with another number, it is all of them.
 * With a window the first member has all of them, since the others are refits.
 */
bool predictor_read(Predictor *predictor, const DataRequest *request, Error *error);

/* The table was opened with members_preprocessors. `options` are for each member's view, and may be NULL. */
bool predictor_view(Predictor *predictor, const Table *table, const ViewOptions *options, Error *error);

/* The caller's datasets, one a member, which may yield something else at each pass, as when shuffling. */
bool predictor_use(Predictor *predictor, DatasetList views, Error *error);

/* Lets go of the rows. Call it before closing a table or views that the predictor was given. */
void predictor_drop_rows(Predictor *predictor);

/*
 * Outcomes are in the terms of the first member: make scorers and Answers from its view, and from its model
 * over that view. Both last as long as the rows. The views are there even if the models could not be built.
 */
DatasetList predictor_views(const Predictor *predictor);
Model *predictor_model(const Predictor *predictor);

/* Frees the memory of its passes, and lets go of the weights, until the next pass. */
void predictor_close_runners(Predictor *predictor);

/* The request's limits, with all that the predictor now holds added to the reserve. */
MemoryLimits predictor_memory_left(const Predictor *predictor);

/* One pass over a split, in order. The outcomes have predictions or sentences, and no losses or targets. */
bool predictor_predict(Predictor *predictor, Split split, OutcomeSink sink, void *context, Error *error);

/*
 * The same with losses and targets. `watcher` also gets each outcome, and may be NULL. Where each member has
 * a fold, the validation split is scored out of fold: every row by the one member that did not train on it.
 */
bool predictor_score(Predictor *predictor, Split split, Scorer *scorer, OutcomeSink watcher, void *context,
                     Error *error);

/* A member's own scores in the last such pass. They last as long as the predictor. */
Scores predictor_fold_scores(const Predictor *predictor, int64_t member);
