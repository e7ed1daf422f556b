/* Totals the training rows' targets by class and by pair of classes. */
#include "data/encoders/totals.h"
#include "data/preprocess/overhead.h"
#include "data/preprocess/statistics.h"

/* Whenever there are too many pairs the rare ones go, so it says whether the rest may have lost rows. */
static bool gather(Table *table, KeyScan *keys, Scan *targets, Totals *totals)
{
    bool lossy = false;
    for (int64_t row = 0; row < targets->cells->count; row++) {
        const int64_t key = key_scan_at(keys, row);
        if (key < 0 || !row_trains(table, row) || *(const float *)scan_run(targets, row, 1) == 0)
            continue;
        totals_add_row(totals_include(totals, key), scan_run(targets, row, 1), totals->values);
        if (keys->second.cells && totals->keys.count == 2 * MAX_PAIRS_KEPT) {
            totals_keep_commonest(totals, MAX_PAIRS_KEPT);
            lossy = true;
        }
    }
    return lossy;
}

static void recount(Table *table, KeyScan *keys, Scan *targets, Totals *totals)
{
    if (totals->entries.length > 0)
        memset(totals->entries.bytes, 0, (size_t)totals->entries.length);
    for (int64_t row = 0; row < targets->cells->count; row++) {
        const int32_t entry = row_trains(table, row) ? totals_find(totals, key_scan_at(keys, row)) : -1;
        if (entry >= 0)
            totals_add_row(totals_entry(totals, entry), scan_run(targets, row, 1), totals->values);
    }
}

static const char *total_targets(const Feature *feature, const Feature *partner, const TargetValues *values)
{
    Totals totals = {values->count};
    KeyScan keys = key_scan_start(feature->cells, partner ? partner->cells : NULL);
    Scan targets = {values->cells};
    if (gather(feature->table, &keys, &targets, &totals))
        recount(feature->table, &keys, &targets, &totals);
    if (partner)
        totals_keep_commonest(&totals, MAX_PAIRS_KEPT);
    key_scan_finish(&keys);
    scan_finish(&targets);
    const char *text = totals_write(feature->region, &totals);
    totals_free(&totals);
    return text;
}

/* A copy whose cells are classes or numbers as a view will have them. It shares the feature's `learned`. */
static bool add_applied_copy(const Feature *feature, FeatureList *copies, Error *error)
{
    Feature *copy = region_copy(feature->region, feature, sizeof *feature);
    const Encoder *encoder = feature_encoder(feature);
    APPEND(feature->region, *copies, copy);
    return !encoder->apply || encoder->apply(copy, error);
}

static bool apply_copies(const Plan *plan, FeatureList *inputs, FeatureList *targets, Error *error)
{
    for (int64_t i = 0; i < plan->features.count; i++) {
        const Feature *feature = plan->features.items[i];
        if (category_statistics(feature))
            TRY(add_applied_copy(feature, inputs, error));
        else if (feature->is_target && inputs->count > 0)
            TRY(add_applied_copy(feature, targets, error));
    }
    return true;
}

static bool fit_feature(const Feature *feature, FeatureList *paired, const TargetValues *values, Error *error)
{
    Region *region = feature->region;
    TargetStatistics *statistics = category_statistics(feature);
    statistics->targets = values->names;
    APPEND(region, statistics->totals, total_targets(feature, NULL, values));
    if (category_forms_pairs(feature)) {
        if (paired->count == MAX_PAIRED_COLUMNS)
            return feature_fail(feature, "pairs", error, "is one more with 'pairs' than the limit of %d",
                                MAX_PAIRED_COLUMNS);
        for (int64_t i = 0; i < paired->count; i++) {
            APPEND(region, statistics->partners, paired->items[i]->name);
            APPEND(region, statistics->totals, total_targets(feature, paired->items[i], values));
        }
        APPEND(region, *paired, (Feature *)feature);
    }
    return overhead_add_texts(feature->table, statistics->totals, error);
}

bool statistics_fit(Plan *plan, Error *error)
{
    Table *table = plan->table;
    FeatureList inputs = {0}, targets = {0}, paired = {0};
    bool needed = false;
    for (int64_t i = 0; i < plan->features.count; i++)
        needed |= category_statistics(plan->features.items[i]) != NULL;
    if (!needed)
        return true;
    table_own_marks(table);
    Reporter *reporter = table->reporter;
    table->reporter = NULL; /* the view will warn */
    const bool applied = apply_copies(plan, &inputs, &targets, error);
    table->reporter = reporter;
    if (!applied || inputs.count == 0)
        return applied;

    TargetValues values;
    TRY(target_values_measure(plan, targets, inputs.items[0], &values, error));
    for (int64_t i = 0; i < inputs.count; i++) {
        TRY(fit_feature(inputs.items[i], &paired, &values, error));
        TRY(report_progress(reporter, "totalling", i + 1, inputs.count, "columns", error));
    }
    for (int64_t i = 0; i < plan->features.count; i++)
        if (category_statistics(plan->features.items[i])) /* its width is known only now */
            TRY(category_encoder.describe(plan->features.items[i], error));
    return true;
}
