/* The metrics of predicted quantiles. */
#include "engine/metrics/metric.h"

static double quantile_at(const Sample *sample, int64_t at, int64_t level)
{
    const int64_t row = at / sample->width, column = at % sample->width;
    const int64_t place = (row * sample->objective->levels.count + level) * sample->width + column;
    const float encoded = sample->quantiles ? sample->quantiles[place] : sample->predictions[at];
    return target_to_user(sample->objective->target, column, encoded);
}

static const char *needs_quantiles(const Objective *objective)
{
    return objective->levels.count > 0 ? NULL : "the quantile loss";
}

static void add_pinball(const void *spec __attribute__((unused)), const Sample *sample, double *sums)
{
    const NumberList levels = sample->objective->levels;
    for (int64_t at = 0; at < sample->rows * sample->width; at++) {
        for (int64_t level = 0; level < levels.count; level++) {
            const double shortfall = sample_truth(sample, at) - quantile_at(sample, at, level);
            sums[0] += shortfall * (levels.items[level] - (shortfall < 0));
            sums[1]++;
        }
    }
}

const Metric pinball_metric = {
    {"pinball", "The quantile loss in the target's units; the mean over the levels."},
    needs_quantiles,
    add_pinball,
    tally_ratio,
    2};

static const char *needs_an_interval(const Objective *objective)
{
    return objective->levels.count > 1 ? NULL : "the quantile loss with two levels or more";
}

static void add_coverage(const void *spec __attribute__((unused)), const Sample *sample, double *sums)
{
    const int64_t highest = sample->objective->levels.count - 1;
    for (int64_t at = 0; at < sample->rows * sample->width; at++) {
        const double truth = sample_truth(sample, at);
        sums[0] += truth >= quantile_at(sample, at, 0) && truth <= quantile_at(sample, at, highest);
        sums[1]++;
    }
}

const Metric coverage_metric = {
    {"coverage", "The share of true values that lie between the lowest quantile and the highest."},
    needs_an_interval,
    add_coverage,
    tally_ratio,
    .sums = 2,
    .best = 1,
    .higher_is_better = true,
};
