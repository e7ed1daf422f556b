/* A numeric target: its forecast over time, and predicted against actual values. */
#include <math.h>

#include "engine/report/sections.h"

static const char *panel_name(const TargetReportData *target, int64_t panel)
{
    const Field *field = target->objective->target;
    return field->columns.count ? field->columns.items[panel] : field->name;
}

static ChartAxis with_margins(ChartAxis axis)
{
    const double margin = axis.high > axis.low ? (axis.high - axis.low) / 30 : 0;
    return (ChartAxis){axis.low - margin, axis.high + margin, .tight = true};
}

static ChartAxis span_of(const Pair *pairs)
{
    ChartAxis axis = EMPTY_AXIS;
    for (const Pair *pair = pairs; pair < pairs + PANEL_POINTS; pair++) {
        axis_take(&axis, pair->shown ? pair->actual : NAN);
        axis_take(&axis, pair->shown ? pair->predicted : NAN);
    }
    return with_margins(axis);
}

static void write_scatter(Text *page, const char *name, const Pair *pairs)
{
    html_format(
        page,
        "<figure class=\"card tall\"><h3><bdi>%.80s</bdi> <small>predicted against actual</small></h3>\n",
        name);
    Chart chart = chart_begin(page, "predicted against actual", span_of(pairs), span_of(pairs));
    chart_diagonal(&chart);
    path_begin(&chart, "c0 dots");
    for (const Pair *pair = pairs; pair < pairs + PANEL_POINTS; pair++)
        if (pair->shown)
            path_dot(&chart, pair->actual, pair->predicted);
    path_end(&chart);
    chart_end(&chart, "actual");
    html_format(page, "</figure>\n");
}

static void write_errors(Text *page, const char *name, const Pair *pairs)
{
    ChartAxis errors = EMPTY_AXIS;
    for (const Pair *pair = pairs; pair < pairs + PANEL_POINTS; pair++) {
        axis_take(&errors, pair->predicted - pair->actual);
        axis_take(&errors, pair->actual - pair->predicted);
    }
    html_format(
        page, "<figure class=\"card tall\"><h3><bdi>%.80s</bdi> <small>predicted minus actual</small></h3>\n",
        name);
    Chart chart = chart_begin(page, "errors", span_of(pairs), with_margins(errors));
    path_begin(&chart, "guide");
    path_line_to(&chart, chart.x.low, 0);
    path_line_to(&chart, chart.x.high, 0);
    path_end(&chart);
    path_begin(&chart, "c0 dots");
    for (const Pair *pair = pairs; pair < pairs + PANEL_POINTS; pair++)
        if (pair->shown)
            path_dot(&chart, pair->predicted, pair->predicted - pair->actual);
    path_end(&chart);
    chart_end(&chart, "predicted");
    html_format(page, "</figure>\n");
}

static void draw_series(Chart *chart, const TargetReportData *target, const Pair *pairs, bool predicted)
{
    path_begin(chart, predicted ? "c1 thin" : "actual thin");
    for (int64_t i = 0; i < target->windows * target->steps; i++) {
        if (predicted && target->steps > 1 && i % target->steps == 0)
            path_break(chart);
        path_line_to(chart, (double)(i + 1), predicted ? pairs[i].predicted : pairs[i].actual);
    }
    path_end(chart);
}

static void write_forecast(Text *page, const TargetReportData *target, const char *name, const Pair *pairs)
{
    const int windows = (int)target->windows, steps = (int)target->steps;
    html_format(page, "<figure class=card><h3><bdi>%.80s</bdi> <small>", name);
    if (steps == 1)
        html_format(page, "over the last %d windows", windows);
    else
        html_format(page, "the last %d forecast%s of %d steps", windows, windows == 1 ? "" : "s", steps);
    html_format(page, "</small></h3>\n");
    Chart chart = chart_begin(page, "forecast over time",
                              (ChartAxis){0, windows * steps, .whole = true, .tight = true}, span_of(pairs));
    for (int window = 1; steps > 1 && window < windows; window++)
        chart_vertical(&chart, "seam", window * steps + 0.5);
    draw_series(&chart, target, pairs, false);
    draw_series(&chart, target, pairs, true);
    chart_end(&chart, steps == 1 ? "window" : "step");
    html_format(page, "</figure>\n");
}

void section_numbers(Text *page, const TargetReportData *target)
{
    const int64_t columns = target->objective->target->columns.count;
    if (columns > target->panel_count)
        html_format(page, "<p class=dim>The first %d of its %s columns.</p>\n", target->panel_count,
                    format_count(columns).text);
    if (target->forecast)
        html_format(page,
                    "<p class=legend><span class=actual>actual</span><span class=c1>forecast</span></p>\n");
    html_format(page, "<div class=\"grid%s\">\n", target->forecast ? " thirds" : "");
    for (int64_t panel = 0; panel < target->panel_count; panel++) {
        if (target->forecast)
            write_forecast(page, target, panel_name(target, panel), target->forecast + panel * PANEL_POINTS);
        write_scatter(page, panel_name(target, panel), target->scatter + panel * PANEL_POINTS);
    }
    if (target->panel_count == 1 && !target->forecast)
        write_errors(page, panel_name(target, 0), target->scatter);
    html_format(page, "</div>\n");
}
