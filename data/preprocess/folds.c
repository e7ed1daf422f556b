/* Draws folds as `split` says, in memory that does not grow with the rows. */
#include "data/preprocess/folds.h"

#include "data/preprocess/splits.h"
#include "engine/core/random.h"

typedef struct {
    const Plan *plan;
    int count;
    int64_t rows; /* of `data.train` */
    Scan folds;
    int64_t sizes[MAX_FOLDS];
} Dealing;

static bool takes_part(Table *table, int64_t row)
{
    return (row_marks(table, row) & (ROW_SPLIT | ROW_NO_TARGET)) == SPLIT_TRAIN;
}

static void deal(Dealing *dealing, int64_t row, uint64_t fold)
{
    SCAN_SET(&dealing->folds, uint8_t, row, (uint8_t)(fold + 1));
    dealing->sizes[fold]++;
}

static uint64_t chance_of(const Dealing *dealing, uint64_t key)
{
    return random_mix(random_mix(1, (uint64_t)dealing->plan->settings->split_seed), key);
}

/*
 * Each `count` successive rows of a class go to different folds, in a random order. So the folds are even,
 * and no row moves when the file grows.
 */
static void deal_by_chance(Dealing *dealing, Cells *classes)
{
    const uint64_t count = (uint64_t)dealing->count;
    Scan strata = {classes};
    Buffer seen = {0};
    for (int64_t row = 0; row < dealing->rows; row++) {
        if (!takes_part(dealing->plan->table, row))
            continue;
        const int32_t stratum = classes ? SCAN_GET(&strata, int32_t, row) + 1 : 0;
        while (BUFFER_COUNT(&seen, uint64_t) <= stratum)
            BUFFER_PUSH(&seen, uint64_t, 0);
        const uint64_t place = ((uint64_t *)seen.bytes)[stratum]++;
        const uint64_t round = random_mix(chance_of(dealing, place / count), (uint64_t)stratum);
        uint64_t fold = 0; /* the rank of this place's draw among those of its round */
        for (uint64_t other = 0; other < count; other++)
            fold += random_mix(round, other) < random_mix(round, place % count);
        deal(dealing, row, fold);
    }
    scan_finish(&strata);
    buffer_free(&seen);
}

static void deal_in_order(Dealing *dealing)
{
    Table *table = dealing->plan->table;
    int64_t total = 0;
    for (int64_t row = 0; row < dealing->rows; row++)
        total += takes_part(table, row);
    for (int64_t row = 0, place = 0; row < dealing->rows; row++)
        if (takes_part(table, row))
            deal(dealing, row, (uint64_t)(place++ * dealing->count / total));
}

static void deal_by_key(Dealing *dealing)
{
    const Plan *plan = dealing->plan;
    TextScan keys = text_scan_start(plan->split_key);
    for (int64_t row = 0; row < dealing->rows; row++)
        if (takes_part(plan->table, row))
            deal(dealing, row,
                 chance_of(dealing, split_key_hash(plan, &keys, row)) % (uint64_t)dealing->count);
    text_scan_finish(&keys);
}

/* A group goes where its first row finds the fewest rows; among equals, chance decides. */
static uint8_t smallest_fold(const Dealing *dealing, const int64_t *sizes, uint64_t key)
{
    const int first = (int)(chance_of(dealing, key) % (uint64_t)dealing->count);
    int smallest = first;
    for (int i = first; i < first + dealing->count; i++)
        smallest = sizes[i % dealing->count] < sizes[smallest] ? i % dealing->count : smallest;
    return (uint8_t)smallest;
}

typedef struct {
    int64_t rows;
    int fold; /* -1 until it is dealt */
} RowGroup;

static RowGroup *group_at(Dictionary *keys, Buffer *groups, uint64_t key)
{
    const int32_t code = dictionary_add(keys, (Slice){(const char *)&key, sizeof key});
    if (code == BUFFER_COUNT(groups, RowGroup))
        BUFFER_PUSH(groups, RowGroup, (RowGroup){0, -1});
    return (RowGroup *)groups->bytes + code;
}

static bool deal_groups(Dealing *dealing, Error *error)
{
    const Plan *plan = dealing->plan;
    TextScan cells = text_scan_start(plan->split_key);
    Dictionary keys = {0};
    Buffer groups = {0};
    bool going = true;
    for (int64_t row = 0; going && row < dealing->rows; row++) {
        group_at(&keys, &groups, split_key_hash(plan, &cells, row))->rows += takes_part(plan->table, row);
        going = table_check_dictionary(plan->table, &keys, plan->split_key->name, error);
    }
    int64_t promised[MAX_FOLDS] = {0};
    for (int64_t row = 0; going && row < dealing->rows; row++) {
        if (!takes_part(plan->table, row))
            continue;
        const uint64_t key = split_key_hash(plan, &cells, row);
        RowGroup *group = group_at(&keys, &groups, key);
        if (group->fold < 0) {
            group->fold = smallest_fold(dealing, promised, key);
            promised[group->fold] += group->rows;
        }
        deal(dealing, row, (uint64_t)group->fold);
    }
    buffer_free(&groups);
    dictionary_free(&keys);
    text_scan_finish(&cells);
    return going;
}

/* Each fold is as long as the series' validation share, or else a horizon. The first is the latest. */
static void deal_backtest(Dealing *dealing, int64_t first, int64_t end)
{
    const Plan *plan = dealing->plan;
    Table *table = plan->table;
    int64_t span = 0;
    for (int64_t row = first; row < end; row++)
        span += row_split(table, row) == SPLIT_VALIDATION;
    if (plan->settings->shares[SPLIT_VALIDATION] == 0)
        span = max64(plan->window.horizon, 1);
    while (end > first && row_split(table, end - 1) == SPLIT_TEST)
        end--;
    for (int64_t row = max64(first, end - dealing->count * span); row < end; row++)
        deal(dealing, row, (uint64_t)((end - 1 - row) / span));
}

static bool deal_series(Dealing *dealing, Error *error)
{
    const DataSettings *settings = dealing->plan->settings;
    Table *table = dealing->plan->table;
    if (settings->rule != SPLIT_ORDERED)
        return fail_at(
            error, settings->split.place,
            "with a window, training.folds and training.refits go by time, so 'split' must be ordered");
    for (int64_t first = 0, end; first < dealing->rows; first = end) {
        end = series_end(table, first, dealing->rows);
        deal_backtest(dealing, first, end);
    }
    return true;
}

/* A backtest's latest fold takes its place, so that the table's own split is that of the first member. */
static void give_up_validation(Table *table, Scan *backtest)
{
    if (table->sources[SPLIT_VALIDATION].file_count > 0)
        report_warning(table->reporter,
                       "with training.folds or refits, rows of data.train validate, so the rows of "
                       "data.validation are not used; add them to data.train, or make them data.test");
    for (int64_t row = 0; row < table->rows; row++)
        if (row_split(table, row) == SPLIT_VALIDATION)
            row_set_split(table, row, row < table_train_rows(table) ? SPLIT_TRAIN : SPLIT_NONE);
    for (int64_t row = 0; backtest && row < table_train_rows(table); row++)
        if (SCAN_GET(backtest, uint8_t, row) == 1)
            row_set_split(table, row, SPLIT_VALIDATION);
}

static bool hold_out(const RowSplits *self, int64_t first, int64_t count, Split *splits, Error *error)
{
    uint8_t folds[RUN_ROWS];
    TRY(cells_read(((const HeldOutFold *)self)->folds, first, count, folds, error));
    for (int64_t i = 0; i < count; i++)
        if (folds[i] && (folds[i] == self->fold || self->fold == EVERY_FOLD))
            splits[i] = SPLIT_VALIDATION;
    return true;
}

static bool hold_out_in_time(const RowSplits *self, int64_t first, int64_t count, Split *splits, Error *error)
{
    uint8_t folds[RUN_ROWS];
    TRY(cells_read(((const HeldOutFold *)self)->folds, first, count, folds, error));
    for (int64_t i = 0; i < count; i++)
        if (folds[i])
            splits[i] = folds[i] == self->fold || self->fold == EVERY_FOLD ? SPLIT_VALIDATION
                        : folds[i] < self->fold                            ? SPLIT_NONE
                                                                           : SPLIT_TRAIN;
    return true;
}

static bool deal_rows(Dealing *dealing, Error *error)
{
    const Plan *plan = dealing->plan;
    const SplitRule rule = plan->settings->rule;
    if (plan->table->windowed) {
        TRY(deal_series(dealing, error));
        give_up_validation(plan->table, &dealing->folds);
        return true;
    }
    give_up_validation(plan->table, NULL);
    if (rule == SPLIT_GROUPED)
        return deal_groups(dealing, error);
    TRY(split_check_rule(plan, error));
    if (rule == SPLIT_ORDERED)
        deal_in_order(dealing);
    else if (plan->split_key)
        deal_by_key(dealing);
    else
        deal_by_chance(dealing, rule == SPLIT_STRATIFIED ? split_target_classes(plan) : NULL);
    return true;
}

bool folds_draw(Plan *plan, const DataRequest *request, const HeldOutFold **held_out, Error *error)
{
    Table *table = plan->table;
    const int count = request->folds;
    if (request->refits && !table->windowed)
        return fail(error, STATUS_USAGE,
                    "training.refits is for data.window; for a table, use training.folds");
    const int64_t rows = table_train_rows(table);
    Dealing dealing = {plan, count, rows, {cells_new(&table->storage, sizeof(uint8_t), rows)}};
    const bool dealt = deal_rows(&dealing, error);
    scan_finish(&dealing.folds);
    TRY(dealt);
    for (int fold = 0; fold < count; fold++)
        if (dealing.sizes[fold] == 0)
            return fail(error, STATUS_DATA, "%s has too few %s to fill %d folds; lower training.folds",
                        table->files.items[0]->name, plan->split_key ? "groups" : "rows", count);
    HeldOutFold *all = NEW_ARRAY(plan->region, HeldOutFold, count + 1 - NO_FOLD);
    for (int fold = NO_FOLD; fold <= count; fold++)
        all[fold - NO_FOLD] =
            (HeldOutFold){{table->windowed ? hold_out_in_time : hold_out, fold}, dealing.folds.cells};
    plan->backtest = table->windowed ? dealing.folds.cells : NULL;
    *held_out = all;
    return true;
}
