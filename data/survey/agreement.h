/* How the survey measures what groups of rows, such as those with one value, tell of the target. */
#pragma once

#include <math.h>

#include "data/encoders/totals.h"
#include "data/survey/survey.h"

/* The targets of a group of rows. */
typedef struct {
    double count, sum;
} Tally;

static inline void tally_add(Tally *tally, double target)
{
    tally->count++;
    tally->sum += target;
}

/* How well each row's residual is guessed from the other rows of its group, as target statistics guess it. */
typedef struct {
    double products, guess_squares;
    double product_squares; /* for a standard error that holds where some groups vary more than others */
} Agreement;

/* `group` includes the row. */
static inline void agreement_add(Agreement *agreement, double residual, Tally group)
{
    const double guess = (group.sum - residual) / (group.count - 1 + PRIOR_ROWS);
    agreement->products += guess * residual;
    agreement->guess_squares += guess * guess;
    agreement->product_squares += guess * residual * guess * residual;
}

/* The sum of squares that the guesses explain; 0 within four standard errors of chance. */
static inline double agreement_explained(Agreement agreement)
{
    const double error = sqrt(2 * agreement.product_squares); /* two rows of a group meet twice */
    return agreement.products > 4 * error ? agreement.products * agreement.products / agreement.guess_squares
                                          : 0;
}

/* A class counts as whether it is the reference, and a number as its distance from that. */
static inline double target_as_amount(const Survey *survey, double target, double reference)
{
    return survey->target->content == CONTENT_CATEGORY ? target == reference : target - reference;
}
