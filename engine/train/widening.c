/* Counts how far beyond its quantile each held-out value lies, and reads the factors off those counts. */
#include "engine/train/widening.h"

#include <string.h>

#include "engine/losses/forecast.h"

/* The factors run from a half to 8, evenly in their logarithm. */
enum { BINS_A_DOUBLING = 64, BIN_OF_ONE = BINS_A_DOUBLING, BINS = 4 * BINS_A_DOUBLING + 1 };

/* Of one pair of levels. It is all sums, so that ranks and folds can be added up. */
typedef struct {
    double allowed; /* the values that may lie outside */
    double
        needing[BINS]; /* those that take more than the bin's factor to be inside, but not the next one's */
} Misses;

typedef struct {
    Misses pairs[MAX_LEVELS / 2];
} TargetMisses;

typedef struct {
    ObjectiveList objectives;
    DatasetList views;    /* empty for a lone member */
    TargetMisses *counts; /* by view, and then by objective */
} Counting;

static double factor_of_bin(int64_t bin)
{
    return exp2((double)(bin - BIN_OF_ONE) / BINS_A_DOUBLING);
}

static bool is_widened(const Objective *objective)
{
    return objective->target->forecast && objective->levels.count > 1;
}

static bool any_is_widened(ObjectiveList objectives)
{
    bool any = false;
    for (int64_t i = 0; i < objectives.count; i++)
        any |= is_widened(&objectives.items[i]);
    return any;
}

/* No factor moves a quantile that is at the median or at 0, as for counts that are mostly 0. */
static void count_side(Misses *misses, const Objective *objective, int64_t level, float quantile,
                       float median, float truth)
{
    const double share = objective->levels.items[level];
    if (quantile == median || (objective->target->rooted && quantile == 0))
        return;
    misses->allowed += quantile < median ? share : 1 - share;
    const double needed = (truth - median) / (quantile - median);
    if (needed > factor_of_bin(0))
        misses->needing[(int64_t)fmin(ceil(log2(needed) * BINS_A_DOUBLING) + BIN_OF_ONE - 1, BINS - 1)]++;
}

static void count_target(TargetMisses *counts, const Objective *objective, const TargetOutcome *outcome,
                         int64_t rows)
{
    const int64_t width = objective_width(objective), levels = objective->levels.count;
    for (int64_t row = 0; row < rows; row++) {
        const ForecastValue *forecast = outcome->forecast + row * width;
        for (int64_t i = 0, count = forecast_has_targets(forecast, width) ? levels * width : 0; i < count;
             i++) {
            const int64_t level = i / width, pair = min64(level, levels - 1 - level);
            if (pair < levels / 2)
                count_side(&counts->pairs[pair], objective, level,
                           outcome->quantiles[row * levels * width + i],
                           outcome->predictions[row * width + i % width], forecast[i % width].actual);
        }
    }
}

static bool count_outcome(void *context, const Outcome *outcome, Error *error __attribute__((unused)))
{
    const Counting *counting = context;
    const ObjectiveList objectives = counting->objectives;
    int64_t view = 0;
    while (view + 1 < counting->views.count && counting->views.items[view] != outcome->dataset)
        view++;
    for (int64_t i = 0; i < objectives.count; i++)
        if (is_widened(&objectives.items[i]))
            count_target(&counting->counts[view * objectives.count + i], &objectives.items[i],
                         &outcome->targets[i], outcome->count * outcome->targets[i].rows);
    return true;
}

static void add_counts(TargetMisses *sums, const void *counts, int64_t targets)
{
    for (size_t i = 0; i < (size_t)targets * sizeof *sums / sizeof(double); i++) {
        double count;
        memcpy(&count, (const double *)counts + i, sizeof count);
        ((double *)sums)[i] += count;
    }
}

static double factor_for(const Misses *misses)
{
    int64_t bin = BINS;
    for (double outside = 0; bin > 0 && outside + misses->needing[bin - 1] <= misses->allowed; bin--)
        outside += misses->needing[bin - 1];
    return misses->allowed > 0 ? factor_of_bin(min64(bin, BINS - 1)) : 1;
}

static void set_widening(Model *model, const TargetMisses *counts)
{
    for (int64_t i = 0; i < model->objectives.count; i++) {
        Objective *objective = &model->objectives.items[i];
        const int64_t levels = is_widened(objective) ? objective->levels.count : 0;
        for (int64_t level = 0; level < levels; level++) {
            const int64_t pair = min64(level, levels - 1 - level);
            APPEND(&model->region, objective->widening,
                   pair < levels / 2 ? factor_for(&counts[i].pairs[pair]) : 1);
        }
    }
}

static bool add_ranks_counts(void *sums, int rank __attribute__((unused)), const void *block, int64_t bytes,
                             Error *error __attribute__((unused)))
{
    add_counts(sums, block, bytes / (int64_t)sizeof(TargetMisses));
    return true;
}

bool widen_quantiles(const Loop *loop, Model *model, Error *error)
{
    const int64_t targets = model->objectives.count;
    if (!any_is_widened(model->objectives) || loop->dataset->examples[SPLIT_VALIDATION] == 0)
        return true;
    Region region = {0};
    Counting counting = {model->objectives, .counts = NEW_ARRAY(&region, TargetMisses, targets)};
    TargetMisses *pooled = loop->team ? NEW_ARRAY(&region, TargetMisses, targets) : counting.counts;
    Scorer *scorer = scorer_new(model->objectives, loop->dataset, SPLIT_VALIDATION, true);
    const bool counted =
        runner_evaluate_watched(loop->runner, SPLIT_VALIDATION, scorer, count_outcome, &counting, error) &&
        (!loop->team || team_gather(loop->team, counting.counts, targets * (int64_t)sizeof *pooled,
                                    add_ranks_counts, pooled, error));
    if (counted)
        set_widening(model, pooled);
    scorer_free(scorer);
    region_free(&region);
    return counted;
}

bool widen_members(Predictor *predictor, MemberList members, Error *error)
{
    const ObjectiveList objectives = members.items[0].model->objectives;
    if (!any_is_widened(objectives))
        return true;
    Region region = {0};
    const DatasetList views = predictor_views(predictor);
    Counting counting = {objectives, views,
                         NEW_ARRAY(&region, TargetMisses, (views.count * objectives.count))};
    Scorer *scorer = scorer_new(objectives, views.items[0], SPLIT_VALIDATION, true);
    const bool counted =
        predictor_score(predictor, SPLIT_VALIDATION, scorer, count_outcome, &counting, error);
    const bool backtests = views_count_folds(views) > 1;
    for (int64_t member = 0; counted && member < members.count; member++) {
        const int64_t own = views.items[member]->fold == NO_FOLD ? 0 : member;
        TargetMisses *sums = NEW_ARRAY(&region, TargetMisses, objectives.count);
        for (int64_t view = 0; view < views.count; view++)
            if (view != own || !backtests)
                add_counts(sums, counting.counts + view * objectives.count, objectives.count);
        set_widening(members.items[member].model, sums);
    }
    scorer_free(scorer);
    region_free(&region);
    return counted;
}
