/*
 * A metric is some sums that rows add to, and a function from those sums to its value. The scorer applies the
 * rows' weights to what they add, so a metric need not know of them.
 */
#pragma once

#include "engine/losses/objective.h"
#include "engine/metrics/ranking.h"

extern const Kind *const metric_kinds[];

/* Real rows of one target, as the model has them. Which pointers are set follows the target's kind. */
typedef struct {
    const Objective *objective;
    int64_t rows, width;
    const float *losses;      /* two a row: see Loss */
    const float *predictions; /* `width` a row */
    const float *numbers;     /* `width` a row */
    const double *exact;      /* the same as written, in the user's units; NULL if `numbers` must do */
    const int32_t *classes;   /* one a row */
    const double *rescale;    /* by column, from encoded units to those that scaled figures use; or NULL */
    const char *sentence, *reference;
    const float *quantiles; /* if the objective has levels; the naive answer has none, and stands for all */
    const ForecastValue *forecast; /* `width` a row, if the target is one */
    const float *kept;             /* see TargetOutcome */
} Sample;

/* A target of numbers, in the user's units. */
static inline double sample_truth(const Sample *sample, int64_t at)
{
    return sample->exact ? sample->exact[at]
                         : target_to_user(sample->objective->target, at % sample->width, sample->numbers[at]);
}

static inline double sample_prediction(const Sample *sample, int64_t at)
{
    return target_to_user(sample->objective->target, at % sample->width, sample->predictions[at]);
}

typedef struct {
    const Objective *objective;
    const double *sums;
    const Ranking *ranking; /* sorted */
} Tally;

typedef struct {
    Kind kind;
    const char *(*unmet_need)(const Objective *objective); /* "a number", or NULL if the target suits */
    void (*add)(const void *spec, const Sample *sample, double *sums);
    double (*value)(const Tally *tally);
    int sums, sums_per_column; /* a column is a class, or a place on the last axis */
    double best;               /* the value of a faultless model */
    bool higher_is_better;
    bool ranks;   /* it needs the Ranking */
    bool decodes; /* it needs sentences, and `add` gets one at a time */
} Metric;

static inline const Metric *metric_of(const Choice *choice)
{
    return (const Metric *)choice->kind;
}

/* What many metrics share: their first sum over their second, and the need of a number. */
double tally_ratio(const Tally *tally);
const char *metric_needs_numbers(const Objective *objective);

ChoiceList metrics_default(Region *region, const Objective *objective); /* for a config that names none */

bool ranking_add(Ranking *ranking, const Sample *sample, float weight, Error *error);
