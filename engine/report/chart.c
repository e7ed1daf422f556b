/* Chooses ticks, and maps values to the picture. */
#include "engine/report/chart.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { SIDE = 2000, TICK_GAPS = 5, MOST_TICKS = 16 };

static const double largest = 1e100; /* values beyond it are off every chart */

void axis_take(ChartAxis *axis, double value)
{
    if (!(fabs(value) < largest))
        return;
    axis->low = fmin(axis->low, value);
    axis->high = fmax(axis->high, value);
}

typedef struct {
    int count;
    double values[MOST_TICKS];
} Ticks;

/* 1, 2 or 5 times a power of ten. */
static double round_gap(double least)
{
    const double unit = pow(10, floor(log10(least))), factor = least / unit * (1 - 1e-9);
    return unit * (factor <= 1 ? 1 : factor <= 2 ? 2 : factor <= 5 ? 5 : 10);
}

static void give_room(ChartAxis *axis)
{
    if (axis->low > axis->high)
        *axis = (ChartAxis){0, 1, .whole = axis->whole};
    const double size = fmax(fabs(axis->low), fabs(axis->high));
    if (axis->high - axis->low > fmax(1e-6 * size, 1 / largest))
        return;
    const double margin = size > 1 / largest ? size / 10 : 1;
    axis->low -= margin;
    axis->high += margin;
}

static Ticks linear_ticks(ChartAxis *axis)
{
    const double gap = fmax(round_gap((axis->high - axis->low) / (TICK_GAPS + 1)), axis->whole);
    if (!axis->tight) {
        axis->low = floor(axis->low / gap + 1e-9) * gap;
        axis->high = ceil(axis->high / gap - 1e-9) * gap;
    }
    Ticks ticks = {0};
    const double first = ceil(axis->low / gap - 1e-6), last = floor(axis->high / gap + 1e-6);
    for (; ticks.count < MOST_TICKS && first + ticks.count <= last; ticks.count++)
        ticks.values[ticks.count] = (first + ticks.count) * gap + 0.0; /* no negative zero */
    return ticks;
}

static Ticks settle(ChartAxis *axis)
{
    give_room(axis);
    if (!axis->logarithmic)
        return linear_ticks(axis);
    ChartAxis powers = {log10(axis->low), log10(axis->high), .whole = true};
    Ticks ticks = linear_ticks(&powers);
    for (int i = 0; i < ticks.count; i++)
        ticks.values[i] = pow(10, ticks.values[i]);
    axis->low = pow(10, powers.low);
    axis->high = pow(10, powers.high);
    return ticks;
}

/* From 0 to 1 along the axis. */
static double place_on(const ChartAxis *axis, double value)
{
    return axis->logarithmic ? (log(value) - log(axis->low)) / (log(axis->high) - log(axis->low))
                             : (value - axis->low) / (axis->high - axis->low);
}

static Label tick_text(double value)
{
    static const char *const suffixes[] = {"", "k", "M"};
    const double size = fabs(value);
    const int thousands = size < 1e4 || size >= 1e9 ? 0 : size < 1e6 ? 1 : 2;
    Label label;
    snprintf(label.text, sizeof label.text, "%.8g%s", value / pow(1000, thousands), suffixes[thousands]);
    return label;
}

Chart chart_begin(Text *page, const char *description, ChartAxis x, ChartAxis y)
{
    const Ticks across = settle(&x), up = settle(&y);
    int64_t widest = 3;
    for (int i = 0; i < up.count; i++)
        widest = max64(widest, (int64_t)strlen(tick_text(up.values[i]).text));
    html_format(page, "<div class=chart style=\"padding-left:%dch\"><svg role=img aria-label=\"%s\">\n",
                (int)widest + 1, description);
    for (int i = 0; i < up.count; i++) {
        const double at = 100 - 100 * place_on(&y, up.values[i]);
        html_format(page,
                    "<line x2=\"100%%\" y1=\"%.1f%%\" y2=\"%.1f%%\"/><text class=y x=-6 y=\"%.1f%%\" "
                    "dy=4>%s</text>\n",
                    at, at, at, tick_text(up.values[i]).text);
    }
    for (int i = 0; i < across.count; i++)
        html_format(page, "<text x=\"%.1f%%\" y=\"100%%\" dy=17>%s</text>\n",
                    100 * place_on(&x, across.values[i]), tick_text(across.values[i]).text);
    html_format(page, "<svg viewBox=\"0 0 %d %d\" preserveAspectRatio=none>\n", SIDE, SIDE);
    return (Chart){page, x, y};
}

void chart_end(Chart *chart, const char *x_title)
{
    html_format(chart->page, "</svg><text x=\"50%%\" y=\"100%%\" dy=34>%s</text></svg></div>\n", x_title);
}

void path_begin(Chart *chart, const char *style)
{
    html_format(chart->page, "<path class=\"%s\" d=\"", style);
    chart->pen_down = false;
}

/* A line starts with a stroke of no length, which shows as a dot if nothing follows. */
void path_line_to(Chart *chart, double x, double y)
{
    const double across = place_on(&chart->x, x), up = place_on(&chart->y, y);
    const bool inside = fabs(across - 0.5) < 0.501 && fabs(up - 0.5) < 0.501;
    if (inside)
        text_format(chart->page, chart->pen_down ? "L%ld %ld" : "M%ld %ldh0", lround(SIDE * across),
                    lround(SIDE * (1 - up)));
    chart->pen_down = inside;
}

void path_break(Chart *chart)
{
    chart->pen_down = false;
}

void path_dot(Chart *chart, double x, double y)
{
    path_break(chart);
    path_line_to(chart, x, y);
}

void path_end(Chart *chart)
{
    html_format(chart->page, "\"/>\n");
}

void chart_vertical(Chart *chart, const char *style, double x)
{
    path_begin(chart, style);
    path_line_to(chart, x, chart->y.low);
    path_line_to(chart, x, chart->y.high);
    path_end(chart);
}

void chart_diagonal(Chart *chart)
{
    html_format(chart->page, "<path class=guide d=\"M0 %dL%d 0\"/>\n", SIDE, SIDE);
}
