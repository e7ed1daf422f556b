/* The metrics that compare forecasts across series of different sizes. */
#include "engine/metrics/metric.h"

static double miss_at(const Sample *sample, int64_t at)
{
    return fabs(sample_prediction(sample, at) - sample_truth(sample, at));
}

static const char *needs_a_season(const Objective *objective)
{
    return objective->target->season > 0 ? NULL : "a forecast, whose window has 'every' or 'season'";
}

/* A series that has not yet moved has no naive error to divide by. */
static void add_mase(const void *spec __attribute__((unused)), const Sample *sample, double *sums)
{
    for (int64_t at = 0; at < sample->rows * sample->width; at++) {
        if (!(sample->forecast[at].naive_error > 0))
            continue;
        sums[0] += miss_at(sample, at) / sample->forecast[at].naive_error;
        sums[1]++;
    }
}

const Metric mase_metric = {
    {"mase", "Mean absolute error, over that of the seasonal naive forecast in the series up to the origin."},
    needs_a_season,
    add_mase,
    tally_ratio,
    2};

static void add_smape(const void *spec __attribute__((unused)), const Sample *sample, double *sums)
{
    for (int64_t at = 0; at < sample->rows * sample->width; at++) {
        const double predicted = sample_prediction(sample, at), truth = sample_truth(sample, at);
        sums[0] += predicted == truth ? 0 : 200 * fabs(predicted - truth) / (fabs(predicted) + fabs(truth));
        sums[1]++;
    }
}

const Metric smape_metric = {
    {"smape", "Mean absolute error as a percentage of the mean of forecast and truth; from 0 to 200."},
    metric_needs_numbers,
    add_smape,
    tally_ratio,
    2};

static void add_wape(const void *spec __attribute__((unused)), const Sample *sample, double *sums)
{
    for (int64_t at = 0; at < sample->rows * sample->width; at++) {
        sums[0] += 100 * miss_at(sample, at);
        sums[1] += fabs(sample_truth(sample, at));
    }
}

const Metric wape_metric = {
    {"wape", "The sum of absolute errors, as a percentage of the sum of true values."},
    metric_needs_numbers,
    add_wape,
    tally_ratio,
    2};
