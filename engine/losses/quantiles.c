/* Orders predicted quantiles, and reads their median and their loss. */
#include "engine/losses/quantiles.h"

#include <stdio.h>

MedianPlace quantiles_median_place(NumberList levels)
{
    int64_t upper = 0;
    while (upper + 1 < levels.count && levels.items[upper] < 0.5)
        upper++;
    if (upper == 0 || levels.items[upper] <= 0.5)
        return (MedianPlace){upper, upper, 0};
    const double below = levels.items[upper - 1];
    return (MedianPlace){upper - 1, upper, (float)((0.5 - below) / (levels.items[upper] - below))};
}

static void sort_levels(float *own, int64_t count, int64_t width)
{
    for (int64_t level = 1; level < count; level++) {
        const float value = own[level * width];
        int64_t place = level;
        for (; place > 0 && own[(place - 1) * width] > value; place--)
            own[place * width] = own[(place - 1) * width];
        own[place * width] = value;
    }
}

void quantiles_settle(const Objective *objective, int64_t rows, float *quantiles, float *medians)
{
    const int64_t width = objective_width(objective), count = objective->levels.count;
    const MedianPlace median = quantiles_median_place(objective->levels);
    for (int64_t i = 0; i < rows * width; i++) {
        float *own = quantiles + i / width * count * width + i % width;
        sort_levels(own, count, width);
        const float lower = own[median.lower * width];
        medians[i] = lower + median.share * (own[median.upper * width] - lower);
    }
}

void quantiles_widen(const Objective *objective, int64_t rows, float *quantiles, const float *medians)
{
    const int64_t width = objective_width(objective), count = objective->widening.count;
    for (int64_t i = 0; count > 0 && i < rows * width; i++) {
        float *own = quantiles + i / width * count * width + i % width;
        for (int64_t level = 0; level < count; level++) {
            const float value =
                medians[i] + (float)objective->widening.items[level] * (own[level * width] - medians[i]);
            own[level * width] = objective->target->rooted && value < 0 ? 0 : value;
        }
        sort_levels(own, count, width);
    }
}

float quantiles_loss(const Objective *objective, const float *quantiles, const float *targets,
                     const double *factors)
{
    const int64_t width = objective_width(objective), count = objective->levels.count;
    double sum = 0;
    for (int64_t i = 0; i < count * width; i++) {
        const LossRule rule = {LOSS_QUANTILE, (float)objective->levels.items[i / width]};
        sum += loss_value(rule, quantiles[i], targets[i % width]) * (factors ? factors[i % width] : 1);
    }
    return (float)(sum / (double)(count * width));
}

Label quantile_name(double level)
{
    Label name;
    snprintf(name.text, sizeof name.text, "q%.10g", 100 * level);
    return name;
}
