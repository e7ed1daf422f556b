/* Walks the rows once and lists the examples that they make. With no window, one is a window of one row. */
#include "data/batches/examples.h"

#include "data/batches/fields.h"
#include "data/batches/window_inputs.h"
#include "data/encoders/category.h"

enum { LACKS_TARGET, LACKS_INPUT, STRADDLES, IS_BAD, IS_TOO_LONG, REASONS };
enum { WAITING_BYTES = 256 << 10 };

typedef struct {
    Table *table;
    Examples *examples;
    RowWindow window;
    bool last_only;
    Buffer waiting[SPLIT_COUNT];
    int64_t dropped[REASONS], short_series;
    int64_t holed, first_hole;       /* the windows that span a hole, and the row after the first such */
    int64_t brief;                   /* series with a brief history */
    int64_t first_brief, brief_rows; /* where the first such starts, and its length */

    /* Where the series starts, and the latest row so far of each kind. Inputs lag by the horizon. */
    int64_t start, bad_input, incomplete, bad_target, no_target, split_change, after_hole, has_target;
    bool masks_gaps; /* a window needs only one of its steps to have a target */
    Scan inputs, backtest;
} Walk;

static void flush(Walk *walk, int split)
{
    Examples *examples = walk->examples;
    const int64_t *anchors = (const int64_t *)walk->waiting[split].bytes;
    const int64_t count = BUFFER_COUNT(&walk->waiting[split], int64_t);
    if (count == 0)
        return;
    if (examples->anchors[split]->count == 0)
        examples->first_row[split] = anchor_row(anchors[0]);
    examples->last_row[split] = anchor_row(anchors[count - 1]);
    cells_append(examples->anchors[split], count, anchors);
    walk->waiting[split].length = 0;
}

static inline void add(Walk *walk, int split, int64_t anchor)
{
    BUFFER_PUSH(&walk->waiting[split], int64_t, anchor);
    if (walk->waiting[split].length >= WAITING_BYTES)
        flush(walk, split);
}

/* Why the example that ends in `row` cannot be used, or REASONS. */
static int find_fault(const Walk *walk, int64_t row, uint8_t marks)
{
    int64_t first_input = max64(row - walk->examples->after - walk->examples->length + 1, walk->start);
    int64_t first_target = row - max64(walk->examples->after - 1, 0);
    if (walk->bad_input >= first_input || walk->bad_target >= first_target)
        return IS_BAD;
    const bool is_future = walk->table->predicting && walk->examples->after > 0;
    if (!is_future && (walk->masks_gaps ? walk->has_target < first_target : walk->no_target >= first_target))
        return LACKS_TARGET;
    if (walk->incomplete >= first_input)
        return LACKS_INPUT;
    return walk->split_change > first_target ? STRADDLES : marks & ROW_TOO_LONG ? IS_TOO_LONG : REASONS;
}

/* Under `pad` any history gets a forecast, so one that was cut short would otherwise pass unnoticed. */
static void note_history(Walk *walk, int64_t rows)
{
    const bool forecasts = walk->table->predicting && walk->window.horizon > 0;
    if (!forecasts || 2 * rows >= walk->window.length || walk->brief++ > 0)
        return;
    walk->first_brief = walk->start;
    walk->brief_rows = rows;
}

static void visit(Walk *walk, int64_t row, uint8_t marks, bool ends_series)
{
    int64_t anchor = row - walk->examples->after, offset = anchor - walk->examples->length + 1 - walk->start;
    bool exists = anchor >= walk->start && (offset >= 0 || walk->window.pad);
    if (anchor >= walk->start) {
        uint8_t input = anchor == row ? marks : SCAN_GET(&walk->inputs, uint8_t, anchor);
        walk->bad_input = input & ROW_BAD ? anchor : walk->bad_input;
        walk->incomplete = input & ROW_INCOMPLETE ? anchor : walk->incomplete;
    }
    walk->short_series += ends_series && !exists;
    if ((marks & ROW_SPLIT) == SPLIT_NONE)
        return;
    if (walk->last_only ? !ends_series
                        : !exists || (walk->window.stride > 1 && offset % walk->window.stride != 0))
        return;
    int fault = find_fault(walk, row, marks);
    if (fault < REASONS)
        walk->dropped[fault]++;
    if (fault == REASONS && exists) {
        add(walk, marks & ROW_SPLIT, anchor);
        if (walk->after_hole > walk->start + max64(offset, 0) && walk->holed++ == 0)
            walk->first_hole = walk->after_hole;
        if (ends_series)
            note_history(walk, anchor + 1 - walk->start);
    } else if (walk->table->predicting) {
        add(walk, marks & ROW_SPLIT, ~anchor);
    }
}

/* Most rows of most tables are an example each and have nothing to report. Returns the next that is not. */
static int64_t add_plain_rows(Walk *walk, int64_t row)
{
    enum { AT_ONCE = 256 };
    Table *table = walk->table;
    while (row < table->rows && row_marks(table, row) < SPLIT_COUNT) {
        const int64_t end = min64(row + AT_ONCE, table->rows);
        const uint8_t *marks = scan_run(&table->marks, row, end - row);
        int64_t anchors[SPLIT_COUNT][AT_ONCE], counts[SPLIT_COUNT] = {0};
        for (; row < end && *marks < SPLIT_COUNT; row++, marks++)
            anchors[*marks][counts[*marks]++] = row;
        for (int split = 0; split < SPLIT_COUNT; split++) {
            buffer_append(&walk->waiting[split], anchors[split], counts[split] * (int64_t)sizeof(int64_t));
            if (walk->waiting[split].length >= WAITING_BYTES)
                flush(walk, split);
        }
    }
    return row;
}

static void walk_rows(Walk *walk)
{
    Table *table = walk->table;
    Scan positions = {walk->examples->positions};
    const int unread = walk->last_only && walk->examples->after == 0 ? ROW_NO_TARGET : 0; /* see future.h */
    uint8_t previous = 0, previous_fold = 0;
    for (int64_t row = 0; row < table->rows; row++) {
        if (!walk->window.length && (row = add_plain_rows(walk, row)) == table->rows)
            break;
        uint8_t marks = row_marks(table, row);
        walk->start = marks & ROW_STARTS_SERIES ? row : walk->start;
        walk->bad_target = marks & ROW_BAD ? row : walk->bad_target;
        walk->no_target = marks & ROW_NO_TARGET ? row : walk->no_target;
        walk->has_target = marks & ROW_NO_TARGET ? walk->has_target : row;
        const bool in_fold = walk->backtest.cells && (marks & ROW_SPLIT) == SPLIT_VALIDATION;
        const uint8_t fold = in_fold ? SCAN_GET(&walk->backtest, uint8_t, row) : 0;
        walk->split_change =
            (marks ^ previous) & ROW_SPLIT || fold != previous_fold ? row : walk->split_change;
        previous_fold = fold;
        walk->after_hole = marks & ROW_AFTER_HOLE ? row : walk->after_hole;
        previous = marks;
        if (positions.cells)
            SCAN_SET(&positions, int64_t, row, row - walk->start);
        if (!(marks & unread))
            visit(walk, row, marks,
                  row + 1 == table->rows || (row_marks(table, row + 1) & (ROW_STARTS_SERIES | unread)));
    }
    scan_finish(&positions);
    scan_finish(&walk->inputs);
    scan_finish(&walk->backtest);
    for (int split = 0; split < SPLIT_COUNT; split++) {
        flush(walk, split);
        buffer_free(&walk->waiting[split]);
    }
}

/* Ends the warning about rows with no target, whose target may in truth be a class such as NA. */
static const char *gap_word_advice(const Plan *plan)
{
    for (int64_t i = 0; i < plan->features.count; i++) {
        const Feature *feature = plan->features.items[i];
        if (feature->is_target && feature_encoder(feature) == &category_encoder && category_gap_word(feature))
            return region_format(plan->region,
                                 "; if '%s' is a class of '%.100s', give that column {type: category, "
                                 "missing: []} under data.columns",
                                 category_gap_word(feature), feature->name);
    }
    return "";
}

static void report_losses(const Plan *plan, const Walk *walk)
{
    static const char *const reasons[] = {"no target", "a missing input, whose fill is drop",
                                          "targets in two splits"};
    Reporter *reporter = walk->table->reporter;
    const char *noun = walk->window.length ? "window" : "row";
    for (int reason = 0; reason < COUNT_OF(reasons); reason++) {
        int64_t count = walk->dropped[reason];
        if (count > 0 && !(reason == STRADDLES && window_season(&walk->window)))
            (reason == STRADDLES ? report_note : report_warning)(
                reporter, "%s %s%s %s: %s%s", format_count(count).text, noun, count == 1 ? "" : "s",
                walk->table->predicting ? "without a prediction" : "dropped", reasons[reason],
                reason == LACKS_TARGET ? gap_word_advice(plan) : "");
    }
    if (walk->short_series > 0)
        report_warning(reporter, "%s series had too few rows for one window%s",
                       format_count(walk->short_series).text,
                       walk->window.pad ? " and its horizon" : "; window.pad would keep short ones");
}

static void report_holes(const Plan *plan, const Walk *walk)
{
    Error warning;
    error_set(&warning, STATUS_DATA,
              "'%s' leaps to this row, and %s %s such a hole as if no time had passed; add the rows that are "
              "missing, or a column to window.series that changes at each hole",
              columns_named(plan->region, plan->order), format_count(walk->holed).text,
              walk->holed == 1 ? "window spans" : "windows span");
    row_blame(plan->table, plan->order.items[0], walk->first_hole, &warning);
    report_warning(plan->table->reporter, "%s", warning.message);
}

static void report_brief_histories(const Plan *plan, const Walk *walk)
{
    Error warning;
    error_set(
        &warning, STATUS_DATA,
        "the series that starts here has %s %s of history, under half of the %s that the model looks back "
        "on, so its forecast is less sure; give the earlier rows, if there are any",
        format_count(walk->brief_rows).text, walk->brief_rows == 1 ? "step" : "steps",
        format_count(walk->window.length).text);
    if (walk->brief > 1)
        error_append(&warning, " (%s series are so short)", format_count(walk->brief).text);
    row_blame(plan->table, NULL, walk->first_brief, &warning);
    report_warning(plan->table->reporter, "%s", warning.message);
}

static bool check_counts(const Plan *plan, const Examples *examples, Error *error)
{
    static const char *const names[] = {"training", "validation", "test"};
    const Table *table = plan->table;
    bool training = table->sources[SPLIT_TRAIN].file_count > 0;
    for (int split = 0; split < SPLIT_COUNT && !table->predicting; split++) {
        if (table->reassigned && split != SPLIT_TEST) /* whoever divided the rows knows what is needed */
            continue;
        bool is_share = training && !table->reassigned && plan->settings->shares[split] > 0;
        if (examples->anchors[split]->count > 0 || !(is_share || table->sources[split].file_count > 0))
            continue;
        const SourceRange *source = &table->sources[is_share ? SPLIT_TRAIN : split];
        error_set(error, STATUS_DATA, "%s gives no %s examples from its %s rows",
                  table->files.items[source->first_file]->name, training ? names[split] : "usable",
                  format_count(source->rows).text);
        if (plan->window.length)
            error_append(error, "; each takes %" PRId64 " rows of one series, with its targets in one split",
                         examples->length + examples->after);
        else if (is_share)
            error_append(error, "; raise its share, or give it as a number of rows");
        return false;
    }
    return true;
}

bool examples_list(const Plan *plan, bool last_window, Examples *examples, Error *error)
{
    Table *table = plan->table;
    const RowWindow *window = &plan->window;
    if (last_window && !window->length)
        return fail(error, STATUS_USAGE,
                    "--last forecasts from each series' final window, but this model has no window");
    const int64_t season = plan_forecast_season(plan);
    *examples = (Examples){.length = max64(window->length, 1),
                           .before = max64(max64(window->length, season), 1) - 1,
                           .after = table->predicting && !window_looks_ahead(window) ? 0 : window->horizon};
    bool masks_gaps = window_season(window) > 0;
    for (const Group *group = plan->groups.items; group < plan->groups.items + plan->groups.count; group++)
        masks_gaps &= !group->is_target || group->field.forecast;
    for (int split = 0; split < SPLIT_COUNT; split++) {
        examples->anchors[split] = cells_new(&table->storage, sizeof(int64_t), 0);
        cells_reserve(examples->anchors[split], window->length ? 0 : table->sources[split].rows);
    }
    if (window->length && (window->pad || table->predicting || season > 0))
        examples->positions = cells_new(&table->storage, sizeof(int64_t), table->rows);
    scan_finish(&table->marks);
    Walk walk = {table,
                 examples,
                 *window,
                 last_window,
                 .bad_input = -1,
                 .incomplete = -1,
                 .bad_target = -1,
                 .no_target = -1,
                 .has_target = -1,
                 .masks_gaps = masks_gaps,
                 .inputs = {table->marks.cells},
                 .backtest = {plan->backtest}};
    walk_rows(&walk);
    for (int reason = 0; reason < REASONS && !table->predicting; reason++)
        examples->dropped += walk.dropped[reason];
    report_losses(plan, &walk);
    if (walk.holed > 0)
        report_holes(plan, &walk);
    if (walk.brief > 0)
        report_brief_histories(plan, &walk);
    return storage_check(&table->storage, error) && check_counts(plan, examples, error);
}

static void count_labels(const Group *group, Cells *rows, int64_t *counts)
{
    const Feature *feature = group->features.items[0];
    int32_t *labels = allocate((size_t)feature->field.shape.sizes[0] * sizeof *labels);
    Scan anchors = {rows}, cells = {feature->cells}, lengths = {feature->lengths};
    for (int64_t i = 0; i < rows->count; i++) {
        const int64_t row = SCAN_GET(&anchors, int64_t, i), steps = SCAN_GET(&lengths, int32_t, row);
        Error error;
        if (!feature_encoder(feature)->read_steps(feature, scan_run(&cells, row, 1), steps, labels, &error)) {
            storage_fail(&feature->table->storage, &error);
            break;
        }
        for (int64_t step = 0; step < steps; step++)
            counts[labels[step]]++;
    }
    scan_finish(&anchors);
    scan_finish(&cells);
    scan_finish(&lengths);
    free(labels);
}

static void count_pixels(const Group *group, Cells *rows, int64_t *counts)
{
    const Feature *feature = group->features.items[0];
    Error error;
    int32_t *classes = allocate_large(group_row_bytes(group), "a mask", &error);
    if (!classes)
        storage_fail(&feature->table->storage, &error);
    Scan anchors = {rows}, cells = {feature->cells};
    for (int64_t i = 0, pixels = shape_count(group->field.shape); classes && i < rows->count; i++) {
        const void *cell = scan_run(&cells, SCAN_GET(&anchors, int64_t, i), 1);
        group_encode(group, &cell, &(int64_t){0}, 1, classes);
        for (int64_t at = 0; at < pixels; at++)
            if (classes[at] != NO_CLASS)
                counts[classes[at]]++;
    }
    scan_finish(&anchors);
    scan_finish(&cells);
    free(classes);
}

const int64_t *group_count_classes(const Group *group, const Examples *examples)
{
    const Feature *feature = group->features.items[0];
    int64_t *counts = NEW_ARRAY(feature->region, int64_t, group->field.classes.count);
    if (group->field.timeline || field_is_mask(&group->field)) {
        if (feature_is_read(feature))
            (group->field.timeline ? count_labels : count_pixels)(group, examples->anchors[SPLIT_TRAIN],
                                                                  counts);
        return counts;
    }
    Scan anchors = {examples->anchors[SPLIT_TRAIN]}, classes = {feature->cells};
    for (int64_t i = 0; i < anchors.cells->count; i++)
        counts[SCAN_GET(&classes, int32_t, SCAN_GET(&anchors, int64_t, i) + examples->after)]++;
    scan_finish(&anchors);
    scan_finish(&classes);
    return counts;
}
