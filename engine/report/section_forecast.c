/* A forecast: its best, median and worst series, and its error by step beside the naive one. */
#include <stdlib.h>

#include "engine/report/sections.h"

enum { HORIZONS_SHOWN = 3, SEASONS_SHOWN = 2, FEWEST_PAST_STEPS = 24, MOST_PAST_STEPS = 500 };

typedef struct {
    int64_t index;
    double mase; /* infinite for a series that had never moved and then does */
} Ranked;

static int compare_ranked(const void *left, const void *right)
{
    const Ranked *a = left, *b = right;
    return a->mase != b->mase ? (a->mase > b->mase ? 1 : -1) : (a->index > b->index) - (a->index < b->index);
}

static void draw_band(Chart *chart, const ForecastPoint *points, int64_t steps)
{
    path_begin(chart, "c1 band");
    path_line_to(chart, 0.5, points[0].high); /* half a step early, or a lone step's would have no width */
    for (int64_t step = 0; step < steps; step++)
        path_line_to(chart, (double)step + 1, points[step].high);
    for (int64_t step = steps - 1; step >= 0; step--)
        path_line_to(chart, (double)step + 1, points[step].low);
    path_line_to(chart, 0.5, points[0].low);
    path_end(chart);
}

static void draw_series(Text *page, const History *past, const ForecastPoint *points, int64_t steps)
{
    ChartAxis values = EMPTY_AXIS;
    for (int64_t i = 0; i < past->count; i++)
        axis_take(&values, past->values[i]);
    for (int64_t step = 0; step < steps; step++) {
        axis_take(&values, points[step].actual);
        axis_take(&values, points[step].low);
        axis_take(&values, points[step].high);
    }
    const ChartAxis time = {(double)(1 - past->count), (double)steps + 0.5, .whole = true, .tight = true};
    Chart chart = chart_begin(page, "history, forecast and band", time, values);
    chart_vertical(&chart, "stop", 0);
    draw_band(&chart, points, steps);
    path_begin(&chart, "actual thin");
    for (int64_t step = 1 - past->count; step <= steps; step++)
        path_line_to(&chart, (double)step,
                     step > 0 ? points[step - 1].actual : past->values[past->count - 1 + step]);
    path_end(&chart);
    path_begin(&chart, "c1");
    for (int64_t step = 0; step < steps; step++)
        path_line_to(&chart, (double)step + 1, points[step].predicted);
    path_end(&chart);
    chart_end(&chart, "steps from the latest origin");
}

static bool write_series(Text *page, const ForecastData *data, Ranked ranked, const char *rank, Error *error)
{
    double values[MOST_PAST_STEPS];
    const int64_t wanted =
        max64(HORIZONS_SHOWN * data->horizon, SEASONS_SHOWN * data->objective->target->season);
    History past = {data->objective->field, 0, min64(max64(wanted, FEWEST_PAST_STEPS), MOST_PAST_STEPS),
                    values};
    TRY(data->dataset->history(data->dataset, data->split, data->series.items[ranked.index].last, &past,
                               error));
    html_format(page, "<figure class=card><h3><bdi>%.80s</bdi> <small>%smase %s</small></h3>\n",
                *past.series.text ? past.series.text : data->objective->target->columns.items[0], rank,
                format_score(ranked.mase).text);
    draw_series(page, &past, data->latest + ranked.index * data->horizon, data->horizon);
    html_format(page, "</figure>\n");
    return true;
}

static bool write_chosen_series(Text *page, const ForecastData *data, Error *error)
{
    const int64_t count = data->series.count;
    Ranked *ranked = allocate((size_t)count * sizeof *ranked);
    for (int64_t i = 0; i < count; i++) {
        const ForecastErrors errors = data->by_series[i];
        ranked[i] = (Ranked){i, errors.own == 0 ? 0 : fmin(errors.own / errors.naive, INFINITY)};
    }
    qsort(ranked, (size_t)count, sizeof *ranked, compare_ranked);
    const Ranked best = ranked[0], median = ranked[count / 2], worst = ranked[count - 1];
    free(ranked);
    TRY(write_series(page, data, best, count > 1 ? "the best series, " : "", error));
    if (count > 2)
        TRY(write_series(page, data, median, "the median series, ", error));
    return count == 1 || write_series(page, data, worst, "the worst series, ", error);
}

static void write_errors_by_step(Text *page, const ForecastData *data)
{
    const ForecastErrors *errors = data->by_step;
    ChartAxis sizes = {0, 0};
    for (int64_t step = 0; step < data->horizon; step++)
        axis_take(&sizes, fmax(errors[step].own, errors[step].naive) / errors[step].count);
    html_format(page,
                "<figure class=card><h3>Error by step <small>mean absolute, in the units of "
                "<bdi>%.80s</bdi></small></h3>\n",
                data->objective->target->columns.items[0]);
    const ChartAxis steps = {0.5, (double)data->horizon + 0.5, .whole = true, .tight = true};
    Chart chart = chart_begin(page, "error by step", steps, sizes);
    for (int naive = 1; naive >= 0; naive--) {
        path_begin(&chart, naive ? "c0" : "c1");
        for (int64_t step = 0; step < data->horizon; step++)
            path_line_to(&chart, (double)step + 1,
                         (naive ? errors[step].naive : errors[step].own) / errors[step].count);
        path_end(&chart);
    }
    chart_end(&chart, "steps ahead");
    html_format(page, "</figure>\n");
}

bool section_forecast(Text *page, const ForecastData *data, Error *error)
{
    const NumberList levels = data->objective->levels;
    if (data->series.count < data->all_series)
        html_format(page, "<p class=dim>The series shown are chosen among %s of the %s.</p>\n",
                    format_count(data->series.count).text, format_count(data->all_series).text);
    html_format(page, "<p class=legend><span class=actual>actual</span><span class=c1>forecast");
    if (levels.count > 1)
        html_format(page, ", with its %.3g%% band", 100 * (levels.items[levels.count - 1] - levels.items[0]));
    html_format(page, "</span><span class=c0>naive forecast</span></p>\n<div class=grid>\n");
    TRY(write_chosen_series(page, data, error));
    write_errors_by_step(page, data);
    html_format(page, "</div>\n");
    return true;
}
