/* The metrics of regression. */
#include <float.h>

#include "engine/metrics/metric.h"

typedef enum { SQUARED, ABSOLUTE, RELATIVE } Measure;

const char *metric_needs_numbers(const Objective *objective)
{
    return objective->target->kind == FIELD_NUMBERS ? NULL : "a number";
}

static inline double in_units(const Sample *sample, bool scaled, int64_t column, float encoded)
{
    const Field *target = sample->objective->target;
    if (scaled)
        return sample->rescale ? encoded * sample->rescale[column] : encoded;
    return target->scale.count || target->logarithmic ? target_to_user(target, column, encoded) : encoded;
}

/* MAPE divides by Keras's epsilon in place of a true 0. A value within the scaling's rounding counts as 0. */
static double percentage_base(const Sample *sample, int64_t column, double truth)
{
    const NumberList shifts = sample->objective->target->shift;
    const double rounding = sample->exact || !shifts.count ? 0 : FLT_EPSILON * fabs(shifts.items[column]);
    return fabs(truth) > rounding ? fabs(truth) : 1e-7;
}

static inline void add_errors(const Sample *sample, Measure measure, bool scaled, double *sums)
{
    double total = 0;
    for (int64_t row = 0, at = 0; row < sample->rows; row++) {
        for (int64_t column = 0; column < sample->width; column++, at++) {
            double truth = sample->exact && !scaled ? sample->exact[at]
                                                    : in_units(sample, scaled, column, sample->numbers[at]);
            double miss = fabs(in_units(sample, scaled, column, sample->predictions[at]) - truth);
            total += measure == SQUARED    ? miss * miss
                     : measure == ABSOLUTE ? miss
                                           : 100 * miss / percentage_base(sample, column, truth);
        }
    }
    sums[0] += total;
    sums[1] += (double)(sample->rows * sample->width);
}

#define ERROR_SUM(name, measure, scaled)                                                           \
    static void name(const void *spec __attribute__((unused)), const Sample *sample, double *sums) \
    {                                                                                              \
        add_errors(sample, measure, scaled, sums);                                                 \
    }

ERROR_SUM(add_squared, SQUARED, false)
ERROR_SUM(add_absolute, ABSOLUTE, false)
ERROR_SUM(add_relative, RELATIVE, false)
ERROR_SUM(add_scaled_squared, SQUARED, true)
ERROR_SUM(add_scaled_absolute, ABSOLUTE, true)

double tally_ratio(const Tally *tally)
{
    return tally->sums[0] / tally->sums[1];
}

static double root_mean(const Tally *tally)
{
    return sqrt(tally_ratio(tally));
}

const Metric mse_metric = {
    {"mse", "Mean squared error, in the target's units."}, metric_needs_numbers, add_squared, tally_ratio, 2};
const Metric rmse_metric = {{"rmse", "The root of mse."}, metric_needs_numbers, add_squared, root_mean, 2};
const Metric mae_metric = {{"mae", "Mean absolute error, in the target's units."},
                           metric_needs_numbers,
                           add_absolute,
                           tally_ratio,
                           2};
const Metric mape_metric = {{"mape", "Mean absolute error as a percentage of the true value."},
                            metric_needs_numbers,
                            add_relative,
                            tally_ratio,
                            2};
const Metric scaled_mse_metric = {{"scaled_mse", "Mean squared error after the target's scaling."},
                                  metric_needs_numbers,
                                  add_scaled_squared,
                                  tally_ratio,
                                  2};
const Metric scaled_mae_metric = {{"scaled_mae", "Mean absolute error after the target's scaling."},
                                  metric_needs_numbers,
                                  add_scaled_absolute,
                                  tally_ratio,
                                  2};

static const char *needs_positive_means(const Objective *objective)
{
    return objective->finish == ACTIVATION_EXPONENTIAL ? NULL : "the poisson or the tweedie loss";
}

static void add_poisson_deviance(const void *spec __attribute__((unused)), const Sample *sample, double *sums)
{
    for (int64_t at = 0; at < sample->rows * sample->width; at++) {
        const int64_t column = at % sample->width;
        const double truth =
            sample->exact ? sample->exact[at] : in_units(sample, false, column, sample->numbers[at]);
        const double predicted = in_units(sample, false, column, sample->predictions[at]);
        sums[0] += 2 * ((truth == 0 ? 0 : truth * log(truth / predicted)) - truth + predicted);
        sums[1]++;
    }
}

const Metric poisson_deviance_metric = {
    {"poisson_deviance",
     "Twice the Poisson log-likelihood by which the predictions fall short of perfect ones."},
    needs_positive_means,
    add_poisson_deviance,
    tally_ratio,
    2};

enum { ROWS, TOTAL, SQUARES, MISSES, VARIANCE_SUMS };

/* R2 does not change under a linear map, and encoded values, being near zero, lose less to cancellation. */
static void add_variance(const void *spec __attribute__((unused)), const Sample *sample, double *sums)
{
    const Field *target = sample->objective->target;
    for (int64_t at = 0; at < sample->rows * sample->width; at++) {
        const int64_t column = at % sample->width;
        double truth = sample->numbers[at], predicted = sample->predictions[at];
        if (target->logarithmic) {
            truth = sample->exact ? sample->exact[at] : target_to_user(target, column, truth);
            predicted = target_to_user(target, column, predicted);
        } else if (sample->exact && target->scale.count) {
            truth = (sample->exact[at] - target->shift.items[column]) / target->scale.items[column];
        } else if (sample->exact) {
            truth = sample->exact[at];
        }
        double *own = sums + column * VARIANCE_SUMS;
        own[ROWS]++;
        own[TOTAL] += truth;
        own[SQUARES] += truth * truth;
        own[MISSES] += (predicted - truth) * (predicted - truth);
    }
}

static double r2(const Tally *tally)
{
    const int64_t width = objective_width(tally->objective);
    double total = 0;
    for (const double *own = tally->sums; own < tally->sums + width * VARIANCE_SUMS; own += VARIANCE_SUMS) {
        double spread = own[SQUARES] - own[TOTAL] * own[TOTAL] / own[ROWS];
        bool constant = spread <= 1e-12 * own[SQUARES] && isfinite(own[MISSES]);
        total += constant ? own[MISSES] == 0 : 1 - own[MISSES] / spread;
    }
    return total / (double)width;
}

const Metric r2_metric = {
    {"r2", "The share of the target's variance that is explained; the mean over its columns."},
    metric_needs_numbers,
    add_variance,
    r2,
    .sums_per_column = VARIANCE_SUMS,
    .best = 1,
    .higher_is_better = true,
};
