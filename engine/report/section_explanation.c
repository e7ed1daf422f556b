/* Which columns the model relies on, and what the first few do to its answer. */
#include <stdio.h>

#include "engine/report/sections.h"

enum { MOST_RANKED = 15 };

static void write_importances(Text *page, const Explanation *explanation)
{
    const Importance *ranked = explanation->importances.items;
    html_format(
        page,
        "<figure class=\"card scroll\"><h3>Importance <small>the rise in loss when the column is shuffled, "
        "from %s</small></h3>\n<table class=bars>",
        format_score(explanation->score.value).text);
    for (int64_t i = 0; i < min64(explanation->importances.count, MOST_RANKED); i++) {
        html_format(page, "\n<tr><td><bdi>%.60s</bdi><td class=n>%s<td class=wide>", ranked[i].column,
                    format_score(ranked[i].cost).text);
        report_write_bar(page, "model", ranked[i].cost, ranked[0].cost);
    }
    html_format(page, "</table>");
    if (explanation->importances.count > MOST_RANKED)
        html_format(page, "<p class=dim>And %s more, which <code>trainer explain</code> lists.</p>",
                    format_count(explanation->importances.count - MOST_RANKED).text);
    html_format(page, "</figure>\n");
}

/* All charts share it, so that their slopes can be compared. */
static ChartAxis span_of_answers(const Explanation *explanation)
{
    ChartAxis axis = EMPTY_AXIS;
    for (const Effect *effect = explanation->effects.items;
         effect < explanation->effects.items + explanation->effects.count; effect++)
        for (int64_t i = 0; i < effect->points.count; i++)
            for (int64_t c = 0; c < max64(1, explanation->classes.count); c++)
                axis_take(&axis, effect->points.items[i].answers[c]);
    return axis;
}

static void write_curve(Text *page, const Explanation *explanation, const Effect *effect)
{
    const EffectPoint *points = effect->points.items;
    const ChartAxis x = {points[0].value.amount, points[effect->points.count - 1].value.amount,
                         .tight = true};
    Chart chart = chart_begin(page, "effect", x, span_of_answers(explanation));
    for (int c = 0; c < max64(1, explanation->classes.count); c++) {
        Label style;
        snprintf(style.text, sizeof style.text, "c%d", c);
        path_begin(&chart, style.text);
        for (int64_t i = 0; i < effect->points.count; i++)
            path_line_to(&chart, points[i].value.amount, points[i].answers[c]);
        path_end(&chart);
    }
    chart_end(&chart, "");
}

static void write_classes(Text *page, const Explanation *explanation, const Effect *effect)
{
    const ChartAxis span = span_of_answers(explanation);
    html_format(page, "<div class=scroll><table class=bars>");
    for (int64_t c = 0; explanation->classes.count > 1 && c < explanation->classes.count; c++)
        html_format(page, c ? "<th class=n>%.12s" : "<tr><th><th class=n>%.12s",
                    explanation->classes.items[c]);
    for (const EffectPoint *point = effect->points.items; point < effect->points.items + effect->points.count;
         point++) {
        html_format(page, "\n<tr><td><bdi>%.40s</bdi>", point->value.class_name);
        for (int64_t c = 0; c < max64(1, explanation->classes.count); c++)
            html_format(page, "<td class=n>%s", format_score(point->answers[c]).text);
        if (explanation->classes.count > 1)
            continue;
        html_format(page, "<td class=wide>");
        report_write_bar(page, "model", point->answers[0] - fmin(span.low, 0), span.high - fmin(span.low, 0));
    }
    html_format(page, "</table></div>");
}

static void write_effects(Text *page, const Explanation *explanation)
{
    html_format(page, "<h2>Effects <small>the mean %s",
                explanation->classes.count ? "probability" : "answer");
    if (explanation->classes.count == 1)
        html_format(page, " of <bdi>%.40s</bdi>", explanation->classes.items[0]);
    html_format(page, " if every row had this value</small></h2>\n");
    if (explanation->classes.count > 1) {
        html_format(page, "<p class=legend>");
        for (int c = 0; c < explanation->classes.count; c++)
            html_format(page, "<span class=c%d><bdi>%.40s</bdi></span>", c, explanation->classes.items[c]);
        html_format(page, "</p>\n");
    }
    html_format(page, "<div class=grid>\n");
    for (const Effect *effect = explanation->effects.items;
         effect < explanation->effects.items + explanation->effects.count; effect++) {
        html_format(page, "<figure class=card><h3><bdi>%.60s</bdi></h3>\n", effect->column);
        (effect->points.items[0].value.class_name ? write_classes : write_curve)(page, explanation, effect);
        html_format(page, "</figure>\n");
    }
    html_format(page, "</div>");
}

void section_explanation(Text *page, const Explanation *explanation)
{
    if (explanation->importances.count == 0)
        return;
    html_format(page, "<section><h2>What the model relies on <small>in %s %s examples</small></h2>\n",
                format_count(explanation->rows).text, split_words[explanation->split]);
    write_importances(page, explanation);
    if (explanation->effects.count > 0)
        write_effects(page, explanation);
    html_format(page, "</section>\n");
}
