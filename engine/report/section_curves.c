/* The learning curves, with the best epoch and the stop marked. */
#include <math.h>
#include <string.h>

#include "engine/record/history.h"
#include "engine/report/sections.h"

enum { MOST_POINTS = 400, LOGARITHMIC_RATIO = 50, NO_COLUMN = -1 };

/* A long history is thinned to rows that are evenly spread, and the best and the last. */
typedef struct {
    Region region;
    const Report *report;
    Scores names;
    LIST(double *) rows; /* the scores, the learning rate, then the step */
    int64_t stretch;     /* of the run, that the last row fell in */
} Curves;

static int64_t rate_column(const Curves *curves)
{
    return curves->names.count;
}

static double step_of(const Curves *curves, int64_t row)
{
    return curves->rows.items[row][curves->names.count + 1];
}

static double epochs_at(const Curves *curves, double step)
{
    return step / (double)loop_epoch_steps(curves->report->training, curves->report->dataset);
}

static bool take_row(void *context, const HistoryRow *row, Error *error __attribute__((unused)))
{
    Curves *curves = context;
    const Progress *progress = &curves->report->trained->progress;
    const int64_t stretch = min64(row->step * MOST_POINTS / max64(progress->step, 1), MOST_POINTS);
    if (stretch <= curves->stretch && row->step != progress->stopping.best_step &&
        row->step != progress->validated_step)
        return true;
    double *values = NEW_ARRAY(&curves->region, double, row->scores.count + 2);
    for (int64_t i = 0; i < row->scores.count; i++)
        values[i] = row->scores.items[i].value;
    values[rate_column(curves)] = row->learning_rate;
    values[rate_column(curves) + 1] = (double)row->step;
    APPEND(&curves->region, curves->rows, values);
    curves->stretch = stretch;
    return true;
}

static void take_column(ChartAxis *axis, const Curves *curves, int64_t column)
{
    for (int64_t i = 0; column != NO_COLUMN && i < curves->rows.count; i++)
        axis_take(axis, curves->rows.items[i][column]);
}

static void draw_line(Chart *chart, const Curves *curves, const char *style, int64_t column)
{
    if (column == NO_COLUMN)
        return;
    path_begin(chart, style);
    for (int64_t i = 0; i < curves->rows.count; i++)
        path_line_to(chart, epochs_at(curves, step_of(curves, i)), curves->rows.items[i][column]);
    path_end(chart);
}

static void mark_best(Chart *chart, const Curves *curves, int64_t column)
{
    for (int64_t i = 0; column != NO_COLUMN && i < curves->rows.count; i++) {
        if (step_of(curves, i) != (double)curves->report->trained->progress.stopping.best_step)
            continue;
        path_begin(chart, "peak");
        path_dot(chart, epochs_at(curves, step_of(curves, i)), curves->rows.items[i][column]);
        path_end(chart);
    }
}

static void draw_chart(Text *page, const Curves *curves, const Score *score, int64_t training,
                       int64_t validation)
{
    const Progress *progress = &curves->report->trained->progress;
    const double stop = epochs_at(curves, (double)progress->step);
    ChartAxis y = EMPTY_AXIS;
    take_column(&y, curves, training);
    take_column(&y, curves, validation);
    y.logarithmic = !score->higher_is_better && y.low > 0 && y.high > LOGARITHMIC_RATIO * y.low;
    html_format(page, "<figure class=card><h3>%.80s <small>%s</small></h3>\n", score->name,
                y.logarithmic ? "logarithmic" : "");
    const double start = curves->rows.count > 1 ? epochs_at(curves, step_of(curves, 0)) : 0;
    const ChartAxis x = {start < stop / 8 ? 0 : start, stop, .whole = stop >= start + 1, .tight = true};
    Chart chart = chart_begin(page, score->name, x, y);
    chart_vertical(&chart, "stop", stop);
    if (progress->stopping.best_step)
        chart_vertical(&chart, "best", epochs_at(curves, (double)progress->stopping.best_step));
    draw_line(&chart, curves, "c0", training);
    draw_line(&chart, curves, "c1", validation);
    mark_best(&chart, curves, validation);
    chart_end(&chart, "epoch");
    html_format(page, "</figure>\n");
}

static int64_t find_column(const Curves *curves, const char *name)
{
    const Score *score = scores_find(curves->names, name);
    return score ? score - curves->names.items : NO_COLUMN;
}

static void draw_charts(Text *page, Curves *curves)
{
    Scores metrics = {0};
    scores_add_names(&curves->region, &metrics, curves->report->model->objectives, SPLIT_VALIDATION);
    for (int64_t i = 0; i < metrics.count; i++) {
        Score metric = metrics.items[i];
        const int64_t validation = find_column(curves, metric.name);
        metric.name += strlen(split_prefix(SPLIT_VALIDATION));
        if (validation != NO_COLUMN || find_column(curves, metric.name) != NO_COLUMN)
            draw_chart(page, curves, &metric, find_column(curves, metric.name), validation);
    }
    ChartAxis rates = EMPTY_AXIS;
    take_column(&rates, curves, rate_column(curves));
    if (rates.low < rates.high)
        draw_chart(page, curves, &(Score){"learning_rate"}, rate_column(curves), NO_COLUMN);
}

static void write_legend(Text *page, const Report *report)
{
    const Summary *summary = report->summary;
    html_format(page, "<p class=legend><span class=c0>training</span>");
    if (summary->examples[SPLIT_VALIDATION])
        html_format(page, "<span class=c1>validation</span>");
    if (report->trained->progress.stopping.best_step)
        html_format(page, "<span class=best>best %.80s: epoch %s</span>",
                    report->training->early_stopping.monitor.metric, format_count(summary->best_epoch).text);
    html_format(page, "<span class=stop>%s: epoch %s</span></p>\n",
                summary->stop_reason == STOP_EARLY ? "stopped early"
                : summary->stop_reason             ? "stopped"
                                                   : run_status_names[summary->status],
                format_count(summary->epochs).text);
}

bool section_curves(Text *page, const Report *report, Error *error)
{
    Curves curves = {.report = report, .stretch = -1};
    curves.names = loop_score_names(&curves.region, report->model, report->dataset);
    bool read = history_read(report->summary->run, curves.names, take_row, &curves, error);
    html_format(page, report->training->folds
                          ? "<section><h2>Learning curves <small>of the first fold</small></h2>\n"
                          : "<section><h2>Learning curves</h2>\n");
    if (curves.rows.count == 0) {
        html_format(page, "<p class=dim>The run ended before its first validation.</p>");
    } else {
        write_legend(page, report);
        html_format(page, "<div class=grid>\n");
        draw_charts(page, &curves);
        html_format(page, "</div>");
    }
    html_format(page, "</section>\n");
    region_free(&curves.region);
    return read;
}
