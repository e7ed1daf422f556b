/* Reads the rules of `expect` and judges scores by them. */
#include "engine/metrics/gate.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/metrics/metric.h"

static const char *const reference_names[] = {NULL, "published", "naive"};

/* By Relation. */
static const char *const signs[] = {">=", "<=", ">", "<", "=="};

static char *trimmed(Region *region, const char *start, const char *end)
{
    start += strspn(start, " \t");
    while (end > start && strchr(" \t", end[-1]))
        end--;
    return region_format(region, "%.*s", (int)max64(0, end - start), start);
}

static bool parse_number(Region *region, const char *text, double *number)
{
    return tree_number(tree_new_plain(region, text), number) && isfinite(*number);
}

static bool parse_bound(Region *region, const char *text, Gate *gate)
{
    const char *star = strchrnul(text, '*');
    const char *left = trimmed(region, text, star);
    const char *right = *star ? trimmed(region, star + 1, strchr(star, '\0')) : NULL;
    gate->number = 1;
    for (gate->reference = REFERENCE_NAIVE; gate->reference > REFERENCE_NONE; gate->reference--) {
        const char *name = reference_names[gate->reference];
        if (text_equal(left, name) || text_equal(right, name))
            return !right || parse_number(region, text_equal(left, name) ? right : left, &gate->number);
    }
    return !right && parse_number(region, left, &gate->number);
}

/* Looks for the sign from the end: a metric's name can hold a target's, and so any character. */
static bool parse_rule(Region *region, Gate *gate)
{
    const char *end = strchr(gate->rule, '\0');
    while (end > gate->rule && !strchr("<>=", end[-1]))
        end--;
    const char *start = end;
    while (start > gate->rule && strchr("<>=!", start[-1]))
        start--;
    gate->metric = trimmed(region, gate->rule, start);
    const char *sign = trimmed(region, start, end);
    for (gate->relation = 0; gate->relation < COUNT_OF(signs); gate->relation++)
        if (text_equal(sign, signs[gate->relation]))
            return *gate->metric && parse_bound(region, end, gate);
    return false;
}

static bool read_rule(Region *region, const Tree *rule, Gates *gates, Error *error)
{
    Gate gate = {.rule = tree_text(rule), .place = rule->place};
    if (gate.rule && parse_rule(region, &gate)) {
        APPEND(region, *gates, gate);
        return true;
    }
    error_set_at(error, rule->place,
                 "a rule is a metric, one of >= <= > < ==, and a bound, such as 'val_accuracy >= 0.9', "
                 "'test_rmse <= 1.01 * published' or 'val_mae <= 0.9 * naive'");
    if (gate.rule)
        error_append(error, "; not '%.200s'", gate.rule);
    return false;
}

bool gates_read(Region *region, const Tree *rules, Gates *gates, Error *error)
{
    if (!tree_is(rules, TREE_LIST))
        return tree_is(rules, TREE_NULL) || read_rule(region, rules, gates, error);
    for (int64_t i = 0; i < tree_count(rules); i++)
        TRY(read_rule(region, tree_item(rules, i), gates, error));
    return true;
}

bool gates_refer_to(Gates gates, Reference reference)
{
    for (int64_t i = 0; i < gates.count; i++)
        if (gates.items[i].reference == reference)
            return true;
    return false;
}

/* A bound beyond a metric's best value settles the rule before any training. */
static bool check_bound(const Gate *gate, Error *error)
{
    const Metric *metric = (const Metric *)metric_named_in(gate->metric);
    if (gate->reference == REFERENCE_NAIVE && (!metric || text_equal(metric->kind.name, "coverage")))
        return fail_at(error, gate->place, "the naive answer has no %s, so '%.200s' needs another metric",
                       metric ? "coverage" : "loss", gate->rule);
    if (!metric || gate->reference ||
        (metric->higher_is_better ? gate->number <= metric->best : gate->number >= metric->best))
        return true;
    error_set_at(error, gate->place, "the bound of '%.200s' is out of reach, since %s is at %s %g",
                 gate->rule, metric->kind.name, metric->higher_is_better ? "most" : "least", metric->best);
    if (metric->higher_is_better && metric->best == 1 && gate->number <= 100)
        error_append(error, "; write %g%% as %g", gate->number, gate->number / 100);
    return false;
}

bool gates_check(Gates gates, Scores known, Error *error)
{
    for (int64_t i = 0; i < gates.count; i++) {
        TRY(scores_require(known, gates.items[i].metric, "expect", gates.items[i].place, error));
        TRY(check_bound(&gates.items[i], error));
    }
    return true;
}

static double value_of(Scores scores, const char *name)
{
    const Score *score = scores_find(scores, name);
    return score ? score->value : NAN;
}

static bool holds(Relation relation, double value, double bound)
{
    switch (relation) {
    case RELATION_AT_LEAST:
        return value >= bound;
    case RELATION_AT_MOST:
        return value <= bound;
    case RELATION_ABOVE:
        return value > bound;
    case RELATION_BELOW:
        return value < bound;
    default:
        return value == bound;
    }
}

static Verdict judge(const Gate *gate, Scores scores, const Scores *reference)
{
    Verdict verdict = {gate, value_of(scores, gate->metric), gate->number};
    if (gate->reference)
        verdict.bound *= reference ? value_of(*reference, gate->metric) : NAN;
    verdict.met = gate->reference && !reference ? !isnan(verdict.value)
                                                : holds(gate->relation, verdict.value, verdict.bound);
    return verdict;
}

Verdicts gates_judge(Region *region, Gates gates, Scores scores, const Scores *baseline, Scores naive)
{
    Verdicts verdicts = {0};
    for (int64_t i = 0; i < gates.count; i++)
        APPEND(
            region, verdicts,
            judge(&gates.items[i], scores, gates.items[i].reference == REFERENCE_NAIVE ? &naive : baseline));
    return verdicts;
}

static void explain(const Verdict *verdict, Error *error)
{
    error_append(error, "'%s' (it is %.7g", verdict->gate->rule, verdict->value);
    if (verdict->gate->reference && isnan(verdict->bound))
        error_append(error, ", and the %s has no score",
                     verdict->gate->reference == REFERENCE_NAIVE ? "naive answer" : "published model");
    else if (verdict->gate->reference)
        error_append(error, ", against %.7g", verdict->bound);
    error_append(error, ")");
}

bool verdicts_pass(Verdicts verdicts, Error *error)
{
    bool passed = true;
    for (int64_t i = 0; i < verdicts.count; i++) {
        if (verdicts.items[i].met)
            continue;
        if (passed)
            error_set(error, STATUS_REJECTED, "expect not met: ");
        else
            error_append(error, ", ");
        explain(&verdicts.items[i], error);
        passed = false;
    }
    return passed;
}

Tree *verdicts_write(Region *region, Verdicts verdicts)
{
    Tree *list = tree_new(region, TREE_LIST);
    for (int64_t i = 0; i < verdicts.count; i++) {
        const Verdict *verdict = &verdicts.items[i];
        Tree *entry = tree_append(region, list, tree_new(region, TREE_MAP));
        tree_set(region, entry, "rule", tree_new_text(region, verdict->gate->rule));
        tree_set(region, entry, "value", tree_new_number(region, verdict->value));
        tree_set(region, entry, "bound", tree_new_number(region, verdict->bound));
        tree_set(region, entry, "met", tree_new_flag(region, verdict->met));
    }
    return list;
}
