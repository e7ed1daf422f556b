/* Sums a forecast's errors as its split is scored. */
#include "engine/report/forecast_data.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_KEPT_POINTS = 1 << 18 };

/* Keeps every `one_in`th series; with 0, it only counts them. */
static bool list_series(Region *region, ForecastData *data, int64_t one_in, Error *error)
{
    Dataset *dataset = data->dataset;
    int64_t current = -1;
    data->all_series = 0;
    for (int64_t example = 0; example < dataset->examples[data->split]; example++) {
        Annotation annotation;
        TRY(dataset->annotate(dataset, data->split, example, &annotation, error));
        const bool starts = annotation.series != current;
        current = annotation.series;
        data->all_series += starts;
        if (one_in == 0 || (data->all_series - 1) % one_in != 0)
            continue;
        if (starts)
            APPEND(region, data->series, (SeriesExamples){example});
        data->series.items[data->series.count - 1].last = example;
    }
    return true;
}

bool forecast_data_open(Region *region, ForecastData *data, Error *error)
{
    const Shape shape = data->objective->target->shape;
    data->horizon = shape_count(shape) / shape_last(shape);
    TRY(list_series(region, data, 0, error));
    TRY(list_series(region, data, divide_up(data->all_series * data->horizon, MOST_KEPT_POINTS), error));
    const int64_t errors = data->horizon + data->series.count, points = data->series.count * data->horizon;
    data->sums.count = (errors * (int64_t)sizeof(ForecastErrors) + points * (int64_t)sizeof(ForecastPoint)) /
                       (int64_t)sizeof(double);
    data->sums.items = NEW_ARRAY(region, double, data->sums.count);
    data->by_step = (ForecastErrors *)data->sums.items;
    data->by_series = data->by_step + data->horizon;
    data->latest = (ForecastPoint *)(data->by_step + errors);
    return true;
}

static int compare_example(const void *key, const void *item)
{
    const int64_t example = *(const int64_t *)key;
    const SeriesExamples *series = item;
    return (example > series->last) - (example < series->first);
}

static ForecastPoint point_at(const Objective *objective, const TargetOutcome *target, int64_t row)
{
    const Field *field = objective->target;
    const int64_t width = objective_width(objective), levels = objective->levels.count, at = row * width;
    const float *lowest = target->quantiles ? &target->quantiles[at * levels] : &target->predictions[at];
    return (ForecastPoint){target_to_user(field, 0, target->forecast[at].actual),
                           target_to_user(field, 0, target->predictions[at]),
                           target_to_user(field, 0, *lowest),
                           target_to_user(field, 0, lowest[max64(levels - 1, 0) * width])};
}

static void add_errors(ForecastErrors *errors, double own, double naive)
{
    errors->count++;
    errors->own += own;
    errors->naive += naive;
}

void forecast_data_add(ForecastData *data, const Outcome *outcome, const TargetOutcome *target)
{
    const Objective *objective = data->objective;
    for (int64_t e = 0; e < outcome->count; e++) {
        const SeriesExamples *series =
            outcome->dataset != data->dataset
                ? NULL
                : bsearch(&outcome->examples[e], data->series.items, (size_t)data->series.count,
                          sizeof *series, compare_example);
        const int64_t index = series ? series - data->series.items : -1;
        for (int64_t step = 0; step < data->horizon; step++) {
            const int64_t row = e * data->horizon + step;
            const ForecastPoint point = point_at(objective, target, row);
            const ForecastValue *value = &target->forecast[row * objective_width(objective)];
            if (series && series->last == outcome->examples[e])
                data->latest[index * data->horizon + step] = point;
            if (isnan(point.actual))
                continue;
            const double miss = fabs(point.predicted - point.actual);
            add_errors(&data->by_step[step], miss,
                       fabs(target_to_user(objective->target, 0, value->naive) - point.actual));
            if (series)
                add_errors(&data->by_series[index], miss, value->naive_error);
        }
    }
}
