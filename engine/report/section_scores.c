/* The delivered model's scores beside the trivial baseline's, the gates and the folds. */
#include <math.h>
#include <string.h>

#include "engine/report/sections.h"

enum { MOST_CARDS = 4 };

void report_write_bar(Text *page, const char *css_class, double value, double longest)
{
    const double share = value / longest;
    html_format(page, "<svg class=bar aria-hidden=true><rect class=%s height=6 rx=3 width=\"%.1f%%\"/></svg>",
                css_class, share > 0 && share <= 1 ? 100 * share : 0);
}

static void write_card(Text *page, const Score *score, const NaiveScore *naive)
{
    const double longest = fmax(score->value, naive->value);
    html_format(page, "<div class=card><h3>%.80s <small>%s is better</small></h3><p class=figure>%s</p>",
                score->name, score->higher_is_better ? "higher" : "lower", format_score(score->value).text);
    report_write_bar(page, "model", score->value, longest);
    report_write_bar(page, "trivial", naive->value, longest);
    html_format(page, "<p class=%s>%s the %s: <b>%s</b></p></div>\n", naive->beaten ? "dim" : "bad",
                naive->beaten ? "beats" : "no better than", naive->method, format_score(naive->value).text);
}

/* For the split that says most about new data. */
static void write_cards(Text *page, Region *region, const Report *report)
{
    Scores names = {0};
    scores_add_names(region, &names, report->model->objectives, report->report_data->split);
    html_format(page, "<div class=cards>\n");
    for (int64_t i = 0, cards = 0; i < names.count && cards < MOST_CARDS; i++) {
        const Score *score = scores_find(report->summary->metrics, names.items[i].name);
        const NaiveScore *naive = naive_find(report->summary->naive, names.items[i].name);
        if (!score || !naive)
            continue;
        write_card(page, &(Score){score->name, score->value, names.items[i].higher_is_better}, naive);
        cards++;
    }
    html_format(page, "</div>\n");
}

static const char *name_on(Region *region, Split split, const char *metric)
{
    return region_format(region, "%s%s", split_prefix(split), metric);
}

static void write_row(Text *page, Region *region, const Summary *summary, const char *metric)
{
    html_format(page, "\n<tr><td>%.80s", metric);
    for (Split split = 0; split < SPLIT_COUNT; split++) {
        const Score *score = scores_find(summary->metrics, name_on(region, split, metric));
        if (summary->examples[split])
            html_format(page, "<td class=n>%s", score ? format_score(score->value).text : "");
    }
}

static void write_naive_row(Text *page, Region *region, const Summary *summary, const char *metric)
{
    const NaiveScore *scores[SPLIT_COUNT], *any = NULL;
    for (Split split = 0; split < SPLIT_COUNT; split++) {
        scores[split] = naive_find(summary->naive, name_on(region, split, metric));
        any = scores[split] ? scores[split] : any;
    }
    if (!any)
        return;
    html_format(page, "\n<tr class=baseline><td>%s", any->method);
    for (Split split = 0; split < SPLIT_COUNT; split++)
        if (summary->examples[split])
            html_format(page, "<td class=\"n%s\">%s", scores[split] && !scores[split]->beaten ? " bad" : "",
                        scores[split] ? format_score(scores[split]->value).text : "");
}

static void write_table(Text *page, Region *region, const Report *report)
{
    const Summary *summary = report->summary;
    Scores names = {0};
    scores_add_names(region, &names, report->model->objectives, SPLIT_VALIDATION);
    html_format(page, "<div class=\"card scroll\"><table><tr><th>");
    for (Split split = 0; split < SPLIT_COUNT; split++)
        if (summary->examples[split])
            html_format(page, "<th class=n>%s", split_words[split]);
    html_format(page, "\n<tr><td>examples");
    for (Split split = 0; split < SPLIT_COUNT; split++)
        if (summary->examples[split])
            html_format(page, "<td class=n>%s", format_count(summary->examples[split]).text);
    for (int64_t i = 0; i < names.count; i++) {
        const char *metric = names.items[i].name + strlen(split_prefix(SPLIT_VALIDATION));
        write_row(page, region, summary, metric);
        write_naive_row(page, region, summary, metric);
    }
    html_format(page, "</table></div>\n");
}

void section_scores(Text *page, const Report *report)
{
    const Summary *summary = report->summary;
    if (!summary->model)
        return;
    Region region = {0};
    html_format(page, "<section><h2>Scores</h2>\n");
    if (!summary->examples[SPLIT_VALIDATION] && !summary->examples[SPLIT_TEST])
        html_format(
            page,
            "<p class=\"notice warn\">No examples were held out, so nothing here tells how the model does on "
            "new data. Set data.validation.</p>\n");
    html_format(page, "<div class=beside>\n");
    if (summary->naive.count > 0)
        write_cards(page, &region, report);
    write_table(page, &region, report);
    html_format(page, "</div></section>\n");
    region_free(&region);
}

void section_gates(Text *page, const Report *report)
{
    const Verdicts verdicts = report->summary->verdicts;
    if (verdicts.count == 0)
        return;
    html_format(page, "<section><h2>Gates</h2>\n<div class=\"card scroll\"><table>"
                      "<tr><th><th class=wide>rule<th class=n>value<th class=n>bound");
    for (const Verdict *verdict = verdicts.items; verdict < verdicts.items + verdicts.count; verdict++)
        html_format(
            page,
            "\n<tr><td><span class=\"badge %s\">%s</span><td><code>%s</code><td class=n>%s<td class=n>%s",
            verdict->met ? "good" : "bad", verdict->met ? "met" : "not met", verdict->gate->rule,
            format_score(verdict->value).text,
            isnan(verdict->bound) ? "none" : format_score(verdict->bound).text);
    html_format(page, "</table></div></section>\n");
}

void section_folds(Text *page, const Summary *summary)
{
    if (summary->folds.count == 0)
        return;
    html_format(page, "<section><h2>Folds <small>each member on the rows that it never saw</small></h2>\n"
                      "<div class=\"card scroll\"><table><tr><th>fold<th class=n>best epoch");
    for (int64_t i = 0; i < summary->spread.count; i++)
        html_format(page, "<th class=n>%.80s", summary->spread.items[i].name);
    for (int number = 1; number <= summary->folds.count; number++) {
        const FoldSummary *fold = &summary->folds.items[number - 1];
        html_format(page, "\n<tr><td>%d<td class=n>%s of %s", number, format_count(fold->best_epoch).text,
                    format_count(fold->epochs).text);
        for (int64_t i = 0; i < fold->metrics.count; i++)
            html_format(page, "<td class=n>%s", format_score(fold->metrics.items[i].value).text);
    }
    html_format(page, "\n<tr class=target><td>all<td>");
    for (int64_t i = 0; i < summary->spread.count; i++)
        html_format(
            page, "<td class=n>%s",
            format_with_spread(scores_find(summary->metrics, summary->spread.items[i].name), summary->spread)
                .text);
    html_format(page, "</table></div></section>\n");
}
