/* Writes the page on a search. */
#include "engine/report/search_page.h"

#include <stdlib.h>

#include "engine/base/quantiles.h"
#include "engine/config/json.h"
#include "engine/report/sections.h"

enum { MOST_LISTED = 50 };

/* A few very poor trials must not squeeze the rest together, so they are drawn on the edge. */
static ChartAxis span_of_scores(const Study *study)
{
    double *sorted = allocate((size_t)study->trials.count * sizeof *sorted);
    int64_t count = 0;
    for (int64_t i = 0; i < study->trials.count; i++) {
        sorted[count] = trial_score(&study->trials.items[i]);
        count += !isnan(sorted[count]);
    }
    numbers_sort(sorted, count);
    const double lower = sorted_quantile(sorted, count, 0.25), upper = sorted_quantile(sorted, count, 0.75);
    const double reach = upper > lower ? 3 * (upper - lower) : INFINITY;
    const ChartAxis axis = {study->higher_is_better ? fmax(sorted[0], lower - reach) : sorted[0],
                            study->higher_is_better ? sorted[count - 1]
                                                    : fmin(sorted[count - 1], upper + reach)};
    free(sorted);
    return axis;
}

/* A trial's number; or on an axis, its value or the number of its choice. */
static double place_of(const SearchAxis *axis, int64_t index, const SearchTrial *trial)
{
    if (!axis)
        return (double)trial->number;
    Region scratch = {0};
    const double choices = (double)tree_count(axis->choices);
    double value = fmin(floor(trial->point.items[index] * choices) + 1, choices);
    if (!axis->choices)
        tree_number(axis_value(&scratch, axis, trial->point.items[index]), &value);
    region_free(&scratch);
    return value;
}

static void draw_trials(Chart *chart, const Study *study, const SearchAxis *axis)
{
    const int64_t index = axis ? axis - study->tuning->axes.items : 0;
    for (TrialStatus status = TRIAL_STOPPED; status >= TRIAL_FINISHED; status--) {
        path_begin(chart, status == TRIAL_FINISHED ? "c0 dots" : "c9 dots");
        for (const SearchTrial *trial = study->trials.items;
             trial < study->trials.items + study->trials.count; trial++)
            if (trial->status == status)
                path_dot(chart, place_of(axis, index, trial),
                         fmax(chart->y.low, fmin(trial_score(trial), chart->y.high)));
        path_end(chart);
    }
    path_begin(chart, "peak");
    path_dot(chart, place_of(axis, index, study_best(study)), trial_score(study_best(study)));
    path_end(chart);
}

static void write_progress(Text *page, const Study *study)
{
    html_format(page,
                "<section><h2>Progress</h2>\n<p class=legend><span class=c0>finished</span><span "
                "class=c9>stopped early</span>"
                "<span class=c2>best so far</span></p>\n<figure class=\"card tall\"><h3>%.80s <small>%s is "
                "better</small></h3>\n",
                study->tuning->metric, study->higher_is_better ? "higher" : "lower");
    Chart chart = chart_begin(page, "scores by trial",
                              (ChartAxis){0, (double)study->trials.count + 1, .whole = true, .tight = true},
                              span_of_scores(study));
    path_begin(&chart, "c2 thin");
    double best = NAN;
    for (const SearchTrial *trial = study->trials.items; trial < study->trials.items + study->trials.count;
         trial++) {
        path_line_to(&chart, (double)trial->number, best);
        best = trial->status == TRIAL_FINISHED
                   ? (study->higher_is_better ? fmax : fmin)(best, trial_score(trial))
                   : best;
        path_line_to(&chart, (double)trial->number, best);
    }
    path_end(&chart);
    draw_trials(&chart, study, NULL);
    chart_end(&chart, "trial");
    html_format(page, "</figure></section>\n");
}

static void write_value(Text *page, const Tree *value)
{
    Text json = {0};
    json_write(value, JSON_ONE_LINE, &json);
    html_format(page, "%.80s", tree_text(value) ? tree_text(value) : json.bytes);
    text_free(&json);
}

static void write_axis(Text *page, const Study *study, const SearchAxis *axis)
{
    const int choices = (int)tree_count(axis->choices);
    html_format(page, "<figure class=card><h3><code>%.80s</code></h3>\n", axis->path);
    const ChartAxis x =
        choices ? (ChartAxis){0.5, choices + 0.5, .whole = true, .tight = true}
                : (ChartAxis){axis->low, axis->high, axis->logarithmic, axis->whole, .tight = true};
    Chart chart = chart_begin(page, axis->path, x, span_of_scores(study));
    draw_trials(&chart, study, axis);
    chart_end(&chart, choices ? "choice" : "");
    for (int i = 0; i < choices; i++) {
        html_format(page, i ? " &middot; %d: " : "<p class=dim>%d: ", i + 1);
        write_value(page, tree_item(axis->choices, i));
    }
    html_format(page, "</figure>\n");
}

static int compare_ranks(const void *left, const void *right, void *study)
{
    const SearchTrial *a = left, *b = right;
    const double sign = ((const Study *)study)->higher_is_better ? -1 : 1,
                 gap = sign * (trial_score(a) - trial_score(b));
    return a->status != b->status ? (int)a->status - (int)b->status
           : gap < 0              ? -1
           : gap > 0              ? 1
                                  : (int)(a->number - b->number);
}

static void write_trials(Text *page, const Study *study)
{
    Region region = {0};
    const int64_t count = study->trials.count;
    SearchTrial *sorted = region_copy(&region, study->trials.items, (size_t)count * sizeof *sorted);
    qsort_r(sorted, (size_t)count, sizeof *sorted, compare_ranks, (void *)study);
    html_format(page,
                "<section><h2>Trials <small>the best first; trials.csv has all</small></h2>\n"
                "<div class=\"card scroll\"><table><tr><th class=n>trial<th>status<th class=n>%.80s",
                study->tuning->metric);
    for (int64_t i = 0; i < study->tuning->axes.count; i++)
        html_format(page, "<th class=n>%.80s", study->tuning->axes.items[i].path);
    html_format(page, "<th class=n>time");
    for (const SearchTrial *trial = sorted; trial < sorted + min64(count, MOST_LISTED); trial++) {
        if (trial->status == TRIAL_RUNNING)
            continue;
        html_format(page, "\n<tr><td class=n>%d<td class=%s title=\"%s\">%s<td class=n>%s",
                    (int)trial->number,
                    trial->failure                   ? "bad"
                    : trial->status == TRIAL_STOPPED ? "dim"
                                                     : "other",
                    trial->failure ? trial->failure : "", trial_status_names[trial->status],
                    trial->failure ? "" : format_score(trial_score(trial)).text);
        const Tree *settings = trial_settings(&region, study, trial);
        for (int64_t i = 0; i < tree_count(settings); i++) {
            html_format(page, "<td class=n>");
            write_value(page, tree_item(settings, i));
        }
        html_format(page, "<td class=n>%s", format_seconds(trial->seconds).text);
    }
    html_format(page, "</table></div></section>\n");
    region_free(&region);
}

void search_page_write(const char *name, const Study *study, double seconds, Text *page)
{
    const SearchTrial *best = study_best(study);
    report_begin_page(page, name, "search");
    html_format(page, "<header><h1>%s <small>search</small></h1>\n<p>%s trials in %s.", name,
                format_count(study->trials.count).text, format_seconds(seconds).text);
    if (best)
        html_format(page,
                    " The best is trial %d, with %s %s; <code>best.yaml</code> has its config. As it was "
                    "picked for that score, new data will give a somewhat worse one.",
                    (int)best->number, study->tuning->metric, format_score(trial_score(best)).text);
    html_format(page, "</p></header>\n");
    if (best) {
        write_progress(page, study);
        html_format(page, "<section><h2>Settings <small>%.80s against each</small></h2>\n<div class=grid>\n",
                    study->tuning->metric);
        for (int64_t i = 0; i < study->tuning->axes.count; i++)
            write_axis(page, study, &study->tuning->axes.items[i]);
        html_format(page, "</div></section>\n");
    }
    if (study->trials.count > 0)
        write_trials(page, study);
    html_format(page, "<footer>trainer %s</footer>\n</main>\n</html>\n", TRAINER_VERSION);
}
