/* The confusion matrix, the ROC curves and the calibration of a target with classes. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "engine/report/sections.h"

enum {
    UPRIGHT_LETTERS = 28, /* headings that are longer than this in all are turned on their side */
    FEW_CLASSES = 5,      /* more are set smaller on a phone */
};

static double count_at(const TargetReportData *target, int64_t truth, int64_t given)
{
    return target->confusion[truth * target->names.count + given];
}

/* Of the place that classes share, it is not known how many answers were right. */
static const char *style_at(const TargetReportData *target, int64_t truth, int64_t given)
{
    return given != truth ? "wrong" : truth < target->own_places ? "right" : "either";
}

static void write_share_right(Text *page, const TargetReportData *target, int64_t place, double total)
{
    html_format(page, "<td class=dim>");
    if (total > 0 && place < target->own_places) /* rounded down, so that 100% means all */
        html_format(page, "%.0f%%", floor(100 * count_at(target, place, place) / total));
}

static void write_matrix_row(Text *page, const TargetReportData *target, int64_t truth)
{
    double total = 0;
    for (int64_t given = 0; given < target->names.count; given++)
        total += count_at(target, truth, given);
    html_format(page, "\n<tr><th scope=row>%.40s", target->names.items[truth]);
    for (int64_t given = 0; given < target->names.count; given++) {
        const double count = count_at(target, truth, given);
        if (count == 0)
            html_format(page, "<td class=none>0");
        else
            html_format(page, "<td class=%s style=\"--share:%.2f\">%s", style_at(target, truth, given),
                        sqrt(count / total), format_count((int64_t)count).text);
    }
    write_share_right(page, target, truth, total);
}

static void write_matrix(Text *page, const TargetReportData *target)
{
    const TextList names = target->names;
    size_t longest = 0;
    for (int64_t i = 0; i < names.count; i++)
        longest = (size_t)max64((int64_t)longest, (int64_t)strlen(names.items[i]));
    html_format(page,
                "<figure class=\"card%s\"><h3>Confusion matrix <small>%srows are true, columns "
                "predicted</small></h3>\n"
                "<div class=scroll><table class=\"matrix%s\" style=\"--classes:%d\"><tr><td>",
                names.count > MOST_CURVES   ? " many whole"
                : names.count > FEW_CLASSES ? " many"
                                            : "",
                field_is_mask(target->objective->target) ? "of pixels; "
                : target->objective->target->separator   ? "of every tag in every row; "
                                                         : "",
                longest > 3 && longest * (size_t)names.count > UPRIGHT_LETTERS ? " turned" : "",
                (int)names.count);
    for (int64_t i = 0; i < names.count; i++)
        html_format(page, "<th scope=col><span>%.40s</span>", names.items[i]);
    html_format(page, "<td class=dim>recall");
    for (int64_t truth = 0; truth < names.count; truth++)
        write_matrix_row(page, target, truth);
    html_format(page, "\n<tr><th class=dim>precision");
    for (int64_t given = 0; given < names.count; given++) {
        double total = 0;
        for (int64_t truth = 0; truth < names.count; truth++)
            total += count_at(target, truth, given);
        write_share_right(page, target, given, total);
    }
    html_format(page, "</table></div></figure>\n");
}

static double total_of(const double *counts)
{
    double total = 0;
    for (int bin = 0; bin < SCORE_BINS; bin++)
        total += counts[bin];
    return total;
}

/* Returns the area under it, or NAN if the split lacks either side. */
static double draw_curve(Chart *chart, int index, const double *others, const double *own)
{
    const double negatives = total_of(others), positives = total_of(own);
    if (negatives == 0 || positives == 0)
        return NAN;
    Label style;
    snprintf(style.text, sizeof style.text, "c%d", index);
    double x = 0, y = 0, area = 0, drawn = 0;
    path_begin(chart, style.text);
    path_line_to(chart, 0, 0);
    for (int bin = SCORE_BINS - 1; bin >= 0; bin--) {
        area += others[bin] / negatives * (y + own[bin] / positives / 2);
        x += others[bin] / negatives;
        y += own[bin] / positives;
        if (x + y > drawn + 0.002) {
            path_line_to(chart, x, y);
            drawn = x + y;
        }
    }
    path_line_to(chart, 1, 1);
    path_end(chart);
    return area;
}

/* Where the model's threshold puts it on the curve. */
static void mark_answers(Chart *chart, const TargetReportData *target)
{
    path_begin(chart, "peak");
    path_dot(chart, count_at(target, 0, 1) / (count_at(target, 0, 0) + count_at(target, 0, 1)),
             count_at(target, 1, 1) / (count_at(target, 1, 0) + count_at(target, 1, 1)));
    path_end(chart);
}

static void write_curves(Text *page, const TargetReportData *target)
{
    const bool binary = target->curve_count == 1;
    double areas[MOST_CURVES];
    html_format(page, "<figure class=\"card tall\"><h3>ROC curve <small>true positive rate%s</small></h3>\n",
                binary ? "" : ", each class against the rest");
    Chart chart = chart_begin(page, "ROC curve", (ChartAxis){0, 1}, (ChartAxis){0, 1});
    chart_diagonal(&chart);
    for (int i = 0; i < target->curve_count; i++)
        areas[i] = draw_curve(&chart, i, target->curves[i][0], target->curves[i][1]);
    if (binary)
        mark_answers(&chart, target);
    chart_end(&chart, "false positive rate");
    html_format(page, "<p class=legend>");
    for (int i = 0; i < target->curve_count; i++)
        if (!isnan(areas[i]))
            html_format(page, "<span class=c%d><bdi>%.40s</bdi> <small>area %.2f</small></span>", i,
                        target->names.items[binary ? 1 : i], areas[i]);
    if (binary)
        html_format(page, "<span class=peak>the model's answers</span>");
    html_format(page, "</p></figure>\n");
}

/* Rows go together in rising order of probability, until they are a tenth of all or span a fifth of the axis.
 */
static void draw_calibration(Chart *chart, int index, const double *others, const double *own)
{
    enum { GROUPS = 10, FEWEST_ROWS = 10 };
    const double tenth = (total_of(others) + total_of(own)) / GROUPS;
    Label style;
    snprintf(style.text, sizeof style.text, "c%d", index);
    path_begin(chart, style.text);
    double rows = 0, expected = 0, found = 0, lowest = 0;
    for (int bin = 0; bin < SCORE_BINS; bin++) {
        const double probability = score_bin_probability(bin);
        lowest = rows == 0 ? probability : lowest;
        rows += others[bin] + own[bin];
        expected += (others[bin] + own[bin]) * probability;
        found += own[bin];
        if (rows < FEWEST_ROWS || (rows < tenth && probability - lowest < 0.2 && bin < SCORE_BINS - 1))
            continue;
        path_line_to(chart, expected / rows, found / rows);
        rows = expected = found = 0;
    }
    path_end(chart);
}

static void write_calibration(Text *page, const TargetReportData *target)
{
    html_format(page,
                "<figure class=\"card tall\"><h3>Calibration <small>how often it came true</small></h3>\n");
    Chart chart = chart_begin(page, "calibration", (ChartAxis){0, 1}, (ChartAxis){0, 1});
    chart_diagonal(&chart);
    for (int i = 0; i < target->curve_count; i++)
        draw_calibration(&chart, i, target->curves[i][0], target->curves[i][1]);
    chart_end(&chart, "predicted probability");
    html_format(page, "</figure>\n");
}

void section_classes(Text *page, const TargetReportData *target)
{
    html_format(page, "<div class=grid>\n");
    write_matrix(page, target);
    if (target->curve_count > 0)
        write_curves(page, target);
    if (target->curve_count > 0 && target->objective->predicted != ACTIVATION_LINEAR)
        write_calibration(page, target);
    html_format(page, "</div>\n");
}
