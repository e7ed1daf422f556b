/*
 * Draws the validation and test shares from the training source, in memory that does not grow with its rows.
 */
#include "data/preprocess/splits.h"

#include <math.h>
#include <xxhash.h>

#include "data/encoders/classes.h"
#include "engine/core/random.h"

/* How many of some rows are still to be seen, and how many of them each split is still owed. */
typedef struct {
    int64_t left;
    int64_t owed[SPLIT_COUNT];
} Quota;

static bool is_eligible(Table *table, int64_t row)
{
    return table->windowed || !(row_marks(table, row) & ROW_NO_TARGET);
}

static int64_t rows_of_share(double share, int64_t rows)
{
    return share < 1 ? llround(share * (double)rows) : (int64_t)share;
}

static Quota quota_of(const DataSettings *settings, int64_t rows)
{
    return (Quota){rows,
                   {0, rows_of_share(settings->shares[SPLIT_VALIDATION], rows),
                    rows_of_share(settings->shares[SPLIT_TEST], rows)}};
}

/* `place` is from 0 up to quota->left. Drawn at random, it makes every choice of rows equally likely. */
static Split quota_take(Quota *quota, int64_t place)
{
    int64_t tested = quota->owed[SPLIT_TEST], held_out = tested + quota->owed[SPLIT_VALIDATION];
    Split split = place < tested ? SPLIT_TEST : place < held_out ? SPLIT_VALIDATION : SPLIT_TRAIN;
    quota->owed[split]--;
    quota->left--;
    return split;
}

static inline double draw(const DataSettings *settings, uint64_t key)
{
    return random_fraction(random_mix(random_mix(0, (uint64_t)settings->split_seed), key));
}

/* A key means the same whether a file spells it 7 or 7.0. */
static Slice key_at(const Column *column, TextScan *keys, int64_t row, Label *number)
{
    Slice text = slice_trim_fully(text_scan_at(keys, row));
    return class_number_name(text, column->decimal, number) ? slice_of(number->text) : text;
}

static uint64_t hash_of(Slice text)
{
    return XXH3_64bits(text.bytes, (size_t)text.length);
}

uint64_t split_key_hash(const Plan *plan, TextScan *keys, int64_t row)
{
    Label number;
    return hash_of(group_key(key_at(plan->split_key, keys, row, &number), plan->settings->group_by));
}

/* It rewrites its run's marks as cells, since row_mark serves one thread. */
static void split_run_by_fractions(void *context, int64_t first, int64_t count)
{
    static const uint8_t by_limits_passed[] = {SPLIT_TEST, SPLIT_VALIDATION, SPLIT_TRAIN};
    const Plan *plan = context;
    const DataSettings settings = *plan->settings;
    const double test = settings.shares[SPLIT_TEST], held_out = test + settings.shares[SPLIT_VALIDATION];
    TextScan keys = plan->split_key ? text_scan_start_in_place(plan->split_key) : (TextScan){0};
    uint8_t marks[RUN_ROWS];
    cells_get(plan->table->marks.cells, first, count, marks);
    for (int64_t row = first; row < first + count; row++) {
        const double chance =
            draw(&settings, plan->split_key ? split_key_hash(plan, &keys, row) : (uint64_t)row);
        marks[row - first] |= by_limits_passed[(chance >= test) + (chance >= held_out)];
    }
    cells_write(plan->table->marks.cells, first, count, marks);
    text_scan_finish(&keys);
}

static void split_in_order(const Plan *plan, int64_t rows)
{
    Table *table = plan->table;
    for (int64_t first = 0, end = 0; first < rows; first = end) {
        int64_t eligible = 0;
        do
            eligible += is_eligible(table, end++);
        while (end < rows && !(row_marks(table, end) & ROW_STARTS_SERIES));
        Quota quota = quota_of(plan->settings, eligible);
        for (int64_t row = first; row < end; row++)
            if (is_eligible(table, row))
                row_mark(table, row, quota_take(&quota, quota.left - 1));
    }
}

static int32_t stratum_at(Scan *classes, int64_t row)
{
    return classes->cells ? SCAN_GET(classes, int32_t, row) + 1 : 0;
}

/*
 * Rounding is carried from class to class, so that the totals come out right. Training keeps a row of each.
 */
static void apportion(Quota whole, Quota *strata, int64_t count)
{
    int64_t seen = 0, given[SPLIT_COUNT] = {0};
    for (Quota *stratum = strata; stratum < strata + count; stratum++) {
        int64_t spare = max64(stratum->left - 1, 0);
        seen += stratum->left;
        for (int split = SPLIT_TEST; split > SPLIT_TRAIN && seen > 0; split--) {
            int64_t due =
                llround((double)whole.owed[split] * (double)seen / (double)whole.left) - given[split];
            stratum->owed[split] = max64(0, min64(due, spare));
            given[split] += stratum->owed[split];
            spare -= stratum->owed[split];
        }
    }
}

/* With no classes, all rows are one stratum. */
static void split_by_counts(const Plan *plan, int64_t rows, Cells *classes)
{
    Table *table = plan->table;
    Scan scan = {classes};
    Buffer strata = {0};
    int64_t eligible = 0;
    BUFFER_PUSH(&strata, Quota, (Quota){0});
    for (int64_t row = 0; row < rows; row++) {
        while (BUFFER_COUNT(&strata, Quota) <= stratum_at(&scan, row))
            BUFFER_PUSH(&strata, Quota, (Quota){0});
        ((Quota *)strata.bytes)[stratum_at(&scan, row)].left += is_eligible(table, row);
        eligible += is_eligible(table, row);
    }
    apportion(quota_of(plan->settings, eligible), (Quota *)strata.bytes, BUFFER_COUNT(&strata, Quota));
    for (int64_t row = 0; row < rows; row++) {
        Quota *quota = (Quota *)strata.bytes + stratum_at(&scan, row);
        if (is_eligible(table, row))
            row_mark(table, row,
                     quota_take(quota, (int64_t)(draw(plan->settings, (uint64_t)row) * (double)quota->left)));
    }
    scan_finish(&scan);
    buffer_free(&strata);
}

/* The rows that agree in the column of {group: COLUMN}. */
typedef struct {
    double chance;
    int64_t rows;
    int32_t code, stratum;
} KeyGroup;

static int compare_key_groups(const void *left, const void *right)
{
    const KeyGroup *a = left, *b = right;
    return a->chance != b->chance ? (a->chance < b->chance ? -1 : 1) : a->code - b->code;
}

/*
 * Each share takes groups until it is as near its size as it can get, and at least one. Training keeps a
 * group of each stratum above 0.
 */
static uint8_t *deal_groups(const DataSettings *settings, KeyGroup *groups, int32_t count)
{
    int64_t rows = 0, strata = 1;
    for (int32_t i = 0; i < count; i++) {
        rows += groups[i].rows;
        strata = max64(strata, groups[i].stratum + 1);
    }
    int32_t *in_training = allocate((size_t)strata * sizeof *in_training);
    for (int32_t i = 0; i < count; i++)
        in_training[groups[i].stratum]++;
    Quota quota = quota_of(settings, rows);
    uint8_t *splits = allocate((size_t)count);
    qsort(groups, (size_t)count, sizeof *groups, compare_key_groups);
    int32_t next = 0;
    for (int split = SPLIT_TEST; split > SPLIT_TRAIN; split--) {
        int32_t end = count - 1 - (split == SPLIT_TEST && settings->shares[SPLIT_VALIDATION] > 0);
        for (int64_t taken = 0; settings->shares[split] > 0 && next < end; next++) {
            if (taken > 0 && 2 * taken + groups[next].rows > 2 * quota.owed[split])
                break;
            if (groups[next].stratum > 0 && in_training[groups[next].stratum] == 1)
                continue;
            in_training[groups[next].stratum]--;
            splits[groups[next].code] = (uint8_t)split;
            taken += groups[next].rows;
        }
    }
    free(in_training);
    return splits;
}

static bool split_by_groups(const Plan *plan, int64_t rows, Cells *classes, Error *error)
{
    const GroupBy by = plan->settings->group_by;
    Scan strata = {by == GROUP_BY_VALUE ? NULL : classes};
    Table *table = plan->table;
    TextScan keys = text_scan_start(plan->split_key);
    Dictionary names = {0};
    Buffer groups = {0};
    Label number;
    bool going = true;
    buffer_resize(&groups, 0);
    for (int64_t row = 0; going && row < rows; row++) {
        Slice key = group_key(key_at(plan->split_key, &keys, row, &number), by);
        int32_t code = dictionary_add(&names, key);
        if (code == BUFFER_COUNT(&groups, KeyGroup))
            BUFFER_PUSH(&groups, KeyGroup,
                        (KeyGroup){draw(plan->settings, hash_of(key)), 0, code, stratum_at(&strata, row)});
        ((KeyGroup *)groups.bytes)[code].rows += is_eligible(table, row);
        going = table_check_dictionary(table, &names, plan->split_key->name, error);
    }
    uint8_t *splits = deal_groups(plan->settings, (KeyGroup *)groups.bytes, names.count);
    for (int64_t row = 0; going && row < rows; row++)
        row_mark(table, row,
                 splits[max64(0, dictionary_find(
                                     &names, group_key(key_at(plan->split_key, &keys, row, &number), by)))]);
    free(splits);
    scan_finish(&strata);
    buffer_free(&groups);
    dictionary_free(&names);
    text_scan_finish(&keys);
    return going;
}

Cells *split_target_classes(const Plan *plan)
{
    for (int64_t i = 0; i < plan->features.count; i++) {
        const Feature *feature = plan->features.items[i];
        if (feature->is_target && feature_encoder(feature)->has_classes)
            return feature->cells;
    }
    return NULL;
}

/* Neighbouring frames are nearly the same image, so scoring one after training on the next proves little.
 */
static void warn_of_split_clips(const Plan *plan, int64_t rows)
{
    const Column *target = NULL;
    for (int64_t i = 0; !target && i < plan->features.count; i++)
        target = plan->features.items[i]->is_target ? plan->features.items[i]->column : NULL;
    for (int64_t i = 0; i < plan->features.count; i++) {
        const Feature *feature = plan->features.items[i];
        if (feature->is_target || feature_encoder(feature) != &image_encoder)
            continue;
        GroupBy by = clips_find(feature->column, target, rows);
        if (by == GROUP_BY_VALUE)
            continue;
        report_warning(
            plan->table->reporter,
            "column '%s': images that share a %s seem to be frames of one clip, and scores are too good "
            "when a clip is in several splits; set data.split to {group: {column: %s, by: %s}}, or use "
            "'by: file' there if they are unrelated",
            feature->name, by == GROUP_BY_FOLDER ? "folder" : "name but for its last number",
            feature->column->name, group_by_words[by]);
        return;
    }
}

bool split_check_rule(const Plan *plan, Error *error)
{
    const DataSettings *settings = plan->settings;
    if (settings->rule == SPLIT_STRATIFIED && !split_target_classes(plan))
        return fail_at(error, settings->split.place,
                       "a stratified split needs a target with classes: a category or bins");
    if (settings->rule != SPLIT_ORDERED && !plan->split_key)
        warn_of_split_clips(plan, table_train_rows(plan->table));
    return true;
}

static bool draw_shares(const Plan *plan, int64_t rows, Error *error)
{
    const DataSettings *settings = plan->settings;
    double counted = floor(settings->shares[SPLIT_VALIDATION]) + floor(settings->shares[SPLIT_TEST]);
    if (counted >= (double)rows)
        return fail(error, STATUS_DATA, "%s has %s rows, so holding out %.0f leaves none to train on",
                    plan->table->files.items[0]->name, format_count(rows).text, counted);
    if (settings->rule == SPLIT_GROUPED)
        return split_by_groups(plan, rows, split_target_classes(plan), error);
    TRY(split_check_rule(plan, error));
    if (settings->rule == SPLIT_ORDERED)
        split_in_order(plan, rows);
    else if (settings->rule == SPLIT_STRATIFIED || counted > 0)
        split_by_counts(plan, rows, settings->rule == SPLIT_STRATIFIED ? split_target_classes(plan) : NULL);
    else
        table_for_runs(plan->table, 0, rows, split_run_by_fractions, (void *)plan);
    return true;
}

bool splits_draw(const Plan *plan, Error *error)
{
    Table *table = plan->table;
    for (int split = SPLIT_VALIDATION; split < SPLIT_COUNT; split++)
        for (int64_t i = 0; i < table->sources[split].rows; i++)
            row_mark(table, table->sources[split].first_row + i, split);
    int64_t rows = table->sources[SPLIT_TRAIN].rows;
    const double *shares = plan->settings->shares;
    return rows == 0 || shares[SPLIT_VALIDATION] + shares[SPLIT_TEST] == 0 || draw_shares(plan, rows, error);
}

bool splits_reassign(Table *table, const RowSplits *splits, Error *error)
{
    table_own_marks(table);
    table->reassigned = true;
    const int64_t rows = table_train_rows(table);
    for (int64_t first = 0; first < rows; first += RUN_ROWS) {
        const int64_t count = min64(RUN_ROWS, rows - first);
        Split chosen[RUN_ROWS];
        for (int64_t i = 0; i < count; i++)
            chosen[i] = row_split(table, first + i);
        TRY(splits->reassign(splits, first, count, chosen, error));
        for (int64_t i = 0; i < count; i++) {
            assert(chosen[i] <= SPLIT_NONE);
            row_set_split(table, first + i, chosen[i]);
        }
    }
    scan_finish(&table->marks);
    return storage_check(&table->storage, error);
}
