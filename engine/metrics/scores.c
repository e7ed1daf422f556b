/* Names, checks and stores lists of scores. */
#include "engine/metrics/scores.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "engine/base/figures.h"
#include "engine/metrics/metric.h"

const char *split_prefix(Split split)
{
    static const char *const prefixes[SPLIT_COUNT] = {"", "val_", "test_"};
    return prefixes[split];
}

void scores_add(Region *region, Scores *scores, Scorer *scorer, Split split)
{
    scores_add_prefixed(region, scores, scorer_scores(region, scorer), split);
}

void scores_add_prefixed(Region *region, Scores *scores, Scores plain, Split split)
{
    for (int64_t i = 0; i < plain.count; i++) {
        Score score = plain.items[i];
        score.name = region_format(region, "%s%s", split_prefix(split), score.name);
        APPEND(region, *scores, score);
    }
}

void scores_add_names(Region *region, Scores *scores, ObjectiveList objectives, Split split)
{
    Scorer *scorer = scorer_new(objectives, NULL, split, split == SPLIT_TRAIN);
    scores_add(region, scores, scorer, split);
    scorer_free(scorer);
}

Scores scores_spread(Region *region, const Scores *lists, int64_t count)
{
    Scores spread = {0};
    for (int64_t i = 0; i < lists[0].count; i++) {
        const double origin = lists[0].items[i].value; /* so that equal scores have a spread of exactly 0 */
        double mean = 0, squares = 0;
        for (int64_t k = 0; k < count; k++)
            mean += (lists[k].items[i].value - origin) / (double)count;
        for (int64_t k = 0; k < count; k++)
            squares += pow(lists[k].items[i].value - origin - mean, 2);
        APPEND(region, spread,
               (Score){region_text(region, lists[0].items[i].name), sqrt(squares / (double)(count - 1))});
    }
    return spread;
}

Label format_with_spread(const Score *score, Scores spread)
{
    const Score *own = scores_find(spread, score->name);
    Label label = format_score(score->value);
    if (own && isfinite(own->value))
        snprintf(label.text + strlen(label.text), sizeof label.text - strlen(label.text), " \u00b1 %s",
                 format_score(own->value).text);
    return label;
}

const Kind *metric_named_in(const char *name)
{
    const Kind *metric = kind_find(metric_kinds, name);
    return metric || !strchr(name, '_') ? metric : metric_named_in(strchr(name, '_') + 1);
}

bool scores_require(Scores known, const char *name, const char *asker, Place place, Error *error)
{
    if (scores_find(known, name))
        return true;
    Suggestion suggestion = {.wanted = name};
    const Kind *unlisted = metric_named_in(name);
    error_set_at(error, place, "%s names '%.100s', but the metrics here are ", asker, name);
    for (int64_t i = 0; i < known.count; i++) {
        suggestion_offer(&suggestion, known.items[i].name);
        error_append(error, "%s%s", i ? ", " : "", known.items[i].name);
        unlisted = metric_named_in(known.items[i].name) == unlisted ? NULL : unlisted;
    }
    if (unlisted)
        error_append(error, "; add '%s' to training.metrics", unlisted->name);
    else
        error_append(error, "%s", suggestion_phrase(&suggestion).text);
    return false;
}

Tree *scores_write(Region *region, Scores scores)
{
    Tree *tree = tree_new(region, TREE_MAP);
    for (int64_t i = 0; i < scores.count; i++)
        tree_set(region, tree, scores.items[i].name, tree_new_number(region, scores.items[i].value));
    return tree;
}

Scores scores_read(Region *region, const Tree *tree)
{
    Scores scores = {0};
    for (int64_t i = 0; tree_is(tree, TREE_MAP) && i < tree_count(tree); i++) {
        Score score = {region_text(region, tree_item(tree, i)->key), NAN};
        tree_number(tree_item(tree, i), &score.value);
        APPEND(region, scores, score);
    }
    return scores;
}

void scores_warn_of_non_finite(Scores scores, const char *whose, Reporter *reporter)
{
    for (const Score *score = scores.items; score < scores.items + scores.count; score++) {
        if (isfinite(score->value))
            continue;
        const Metric *metric = (const Metric *)metric_named_in(score->name);
        const bool lacks_class = metric && metric->ranks && isfinite(scores.items[0].value);
        report_warning(
            reporter, "%s%s is %s; %s", score->name, whose, isnan(score->value) ? "not a number" : "infinite",
            lacks_class ? "it needs examples of both classes" : "look for extreme values in the data");
    }
}
