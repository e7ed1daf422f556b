/* Accumulates losses and metrics over the micro-batches of a pass, exactly, whatever their size. */
#pragma once

#include "engine/metrics/metric.h"

typedef struct {
    const int32_t *tokens; /* without END */
    int64_t count;
    bool broken; /* it was read from values that are not finite */
} Sentence;

/*
 * The model's results for one target over some examples. An example has `rows` rows of the output's width.
 * The first lengths[example] * rows / steps of them are real, and the rest padding. A pointer is NULL if the
 * pass does not compute it. Under CTC an example has one row, and a sentence in place of predictions.
 */
typedef struct {
    int64_t rows, steps;
    const int32_t *lengths;        /* NULL: all are real */
    const float *losses;           /* two a row: see Loss */
    const float *predictions;      /* encoded; probabilities for classes */
    const void *targets;           /* as the field's type */
    const Sentence *sentences;     /* one an example */
    const float *quantiles;        /* as quantiles.h lays them out; the predictions are then their medians */
    const ForecastValue *forecast; /* if the target is one: as many as its predictions */
    const float *kept;             /* if the output has a mask: one a row, and 0 if it is not to be scored */
} TargetOutcome;

typedef struct {
    int64_t count;
    const int64_t *examples;
    double penalty;                    /* the l2 terms */
    TargetOutcome targets[MAX_FIELDS]; /* by objective */
    const float *weights;              /* by example, or NULL */
    const Dataset *dataset;            /* that the examples are of */
} Outcome;

typedef struct {
    const char *name; /* loss, accuracy; with several targets also TARGET_loss, TARGET_accuracy */
    double value;     /* NAN if nothing was scored */
    bool higher_is_better;
} Score;

typedef LIST(Score) Scores;

typedef struct Scorer Scorer;

/*
 * A scorer for training steps leaves out the metrics that need decoding. One that has seen nothing yet still
 * lists every name, and then needs no dataset: that is how to check a monitor or a gate before step 1.
 * The objectives must outlive it.
 */
Scorer *scorer_new(ObjectiveList objectives, Dataset *dataset, Split split, bool training);
void scorer_free(Scorer *scorer); /* accepts NULL */
void scorer_reset(Scorer *scorer);

/* The most memory that scorers take for this many examples in all: AUC keeps every prediction. */
int64_t scorer_memory_bytes(ObjectiveList objectives, int64_t examples);

/* Reports losses and scaled metrics in the targets' scales of `schema`, so that two models compare fairly. */
void scorer_use_scales(Scorer *scorer, const Schema *schema);

/* One row of an objective's output. */
typedef struct {
    Dataset *dataset;
    Split split;
    int64_t objective, example, row;
} ScoredRow;

/* Chooses a second scorer, of the same objectives, for each row. NULL is a failure. */
typedef struct ScorerDivider ScorerDivider;
struct ScorerDivider {
    Scorer *(*choose)(ScorerDivider *self, const ScoredRow *row, Error *error);
};

void scorer_divide(Scorer *scorer, ScorerDivider *divider); /* scorers like it then do the same */

bool scorer_needs_sentences(const Scorer *scorer); /* a decoder's; those of CTC come with every pass */
bool scorer_add(Scorer *scorer, const Outcome *outcome, Error *error);

Scores scorer_scores(Region *region, Scorer *scorer); /* `loss` comes first */
const Score *scores_find(Scores scores, const char *name);

/* For an objective whose field tunes its threshold: the one with the best F1 on what was scored. */
double scorer_best_threshold(Scorer *scorer, int objective);
void scorer_tune_thresholds(Scorer *scorer,
                            ObjectiveList objectives); /* gives each such objective that one */

/* An empty scorer that scores as this one does, on another view with the same targets. */
Scorer *scorer_new_like(const Scorer *scorer, Dataset *dataset);
bool scorer_absorb(Scorer *scorer, const Scorer *other, Error *error); /* adds the other's sums */

/* The sums as a block to free(), and adding such a block to a scorer: for checkpoints, and across ranks. */
void *scorer_export(const Scorer *scorer, int64_t *bytes, Error *error);
bool scorer_merge(Scorer *scorer, const void *block, int64_t bytes, Error *error);
