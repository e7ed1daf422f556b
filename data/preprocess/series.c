/* Keys the rows by series and time, has them sorted unless they are in order already, and marks the series.
 */
#include "data/preprocess/series.h"

#include "data/preprocess/holes.h"
#include "data/preprocess/series_sort.h"

enum { LARGEST_COUNT = 100000 /* beyond it, a number may be a year and its week or day */ };

typedef struct {
    Plan *plan;
    Times times;
    Cells *keys;
    bool sorted;

    /* While the keys are made */
    TextScan names[MAX_WINDOW_KEYS];
    Buffer joined_name;
    Dictionary series; /* of one source */
    int64_t earlier_series;
    Key last;
} Arrangement;

/* The cells of the series' columns, with a NUL after each. Returns a column that has no value, or NULL. */
static const Column *join_name(Arrangement *arrangement, int64_t row)
{
    const ColumnList columns = arrangement->plan->series;
    arrangement->joined_name.length = 0;
    for (int64_t i = 0; i < columns.count; i++) {
        Slice name = slice_trim_fully(text_scan_at(&arrangement->names[i], row));
        if (name.length == 0)
            return columns.items[i];
        char *room = buffer_extend(&arrangement->joined_name, name.length + 1);
        *(char *)mempcpy(room, name.bytes, (size_t)name.length) = '\0';
    }
    return NULL;
}

/* A row with no key is bad, and stays beside the row before it so that no window spans the gap. */
static bool key_row(Arrangement *arrangement, int64_t row, Scan *keys, Error *error)
{
    const Plan *plan = arrangement->plan;
    const Column *lacking = join_name(arrangement, row);
    const Buffer *name = &arrangement->joined_name;
    Key key = {arrangement->earlier_series, row}, *last = &arrangement->last;
    if (lacking)
        key.series = max64(last->series, key.series);
    else if (plan->series.count > 0)
        key.series += dictionary_add(&arrangement->series, (Slice){name->bytes, name->length});
    times_at(&arrangement->times, row, key.when);
    for (int64_t i = 0; i < plan->order.count; i++) {
        if (!isnan(key.when[i]))
            continue;
        lacking = plan->order.items[i];
        key.when[i] = key.series == last->series ? last->when[i] : -INFINITY;
    }
    arrangement->sorted &= compare_keys(last, &key, &arrangement->times) < 0;
    *last = key;
    memcpy(scan_edit(keys, row), &key, (size_t)keys->cells->cell_bytes);
    if (lacking)
        return table_reject(plan->table, lacking, row, error,
                            "column '%s' has no value, so the row has no place in a series", lacking->name);
    return plan->series.count == 0 ||
           table_check_dictionary(plan->table, &arrangement->series, plan->series.items[0]->name, error);
}

static bool key_rows(Arrangement *arrangement, Error *error)
{
    const Plan *plan = arrangement->plan;
    Table *table = plan->table;
    int64_t key_bytes = (int64_t)offsetof(Key, when) + plan->order.count * (int64_t)sizeof(double);
    Scan keys = {arrangement->keys = cells_new(&table->storage, key_bytes, table->rows)};
    for (int64_t i = 0; i < plan->series.count; i++)
        arrangement->names[i] = text_scan_start(plan->series.items[i]);
    bool going = true;
    for (const SourceRange *source = table->sources; going && source < table->sources + SPLIT_COUNT;
         source++) {
        for (int64_t row = source->first_row; going && row < source->first_row + source->rows; row++)
            going = key_row(arrangement, row, &keys, error);
        arrangement->earlier_series += arrangement->series.count + 1;
        dictionary_free(&arrangement->series);
    }
    for (int64_t i = 0; i < plan->series.count; i++)
        text_scan_finish(&arrangement->names[i]);
    buffer_free(&arrangement->joined_name);
    times_release(&arrangement->times);
    scan_finish(&keys);
    return going && storage_check(&table->storage, error);
}

static void mark_series(const Arrangement *arrangement)
{
    const Plan *plan = arrangement->plan;
    const Times *times = &arrangement->times;
    Table *table = plan->table;
    Scan keys = {arrangement->keys};
    Key key = {0}, last = {.series = -1};
    int64_t repeats = 0, last_repeat = -HUGE_SIZE;
    for (int64_t row = 0; row < table->rows; row++, last = key) {
        memcpy(&key, scan_run(&keys, row, 1), (size_t)keys.cells->cell_bytes);
        if (key.series != last.series)
            row_mark(table, row, ROW_STARTS_SERIES);
        if (key.series != last.series || times->count == 0 || compare_times(&key, &last, times) != 0 ||
            (row_marks(table, row) & ROW_BAD))
            continue;
        /* An hourly series has one repeat when the clocks are put back. */
        double instant = times_instant(times, key.when);
        bool put_back = row > last_repeat + 2 && !isnan(instant) && date_calendar(instant).hour > 0 &&
                        clocks_may_change(instant);
        repeats += !put_back;
        last_repeat = row;
    }
    scan_finish(&keys);
    if (repeats > 0 && !plan->window.every) /* steps.c deals with those */
        report_warning(table->reporter,
                       "column '%s' repeats a value in %s of the rows, which keep the file's order%s",
                       columns_named(table->region, plan->order), format_count(repeats).text,
                       plan->series.count ? "" : "; if the file holds several series, set window.series");
}

/* Holes show in dates, and in a lone number that counts steps. */
static void mark_holes(const Arrangement *arrangement)
{
    const Times *times = &arrangement->times;
    Table *table = arrangement->plan->table;
    Scan keys = {arrangement->keys}, values = {cells_new_unset(&table->storage, sizeof(double), table->rows)};
    int64_t dates = 0;
    for (int64_t row = 0; row < table->rows; row++) {
        double instant = times_instant(times, ((const Key *)scan_run(&keys, row, 1))->when);
        SCAN_SET(&values, double, row, instant);
        dates += !isnan(instant);
    }
    bool dated = dates >= table->rows - table->bad_rows;
    for (int64_t row = 0; !dated && row < table->rows; row++) {
        double count = ((const Key *)scan_run(&keys, row, 1))->when[0];
        SCAN_SET(&values, double, row, times->count == 1 && fabs(count) < LARGEST_COUNT ? count : NAN);
    }
    scan_finish(&keys);
    scan_finish(&values);
    holes_mark(table, values.cells, dated);
    cells_release(values.cells);
}

bool series_arrange(Plan *plan, Error *error)
{
    Table *table = plan->table;
    if (plan->series.count + plan->order.count == 0) {
        for (int source = 0; source < SPLIT_COUNT; source++)
            if (table->sources[source].rows > 0)
                row_mark(table, table->sources[source].first_row, ROW_STARTS_SERIES);
        return true;
    }
    Arrangement arrangement = {plan, .sorted = true, .last = {.series = -1}};
    TRY(times_read(plan, &arrangement.times, error));
    TRY(key_rows(&arrangement, error));
    if (!arrangement.sorted)
        TRY(series_sort(table, &arrangement.keys, arrangement.earlier_series, &arrangement.times, error));
    mark_series(&arrangement);
    if (plan->order.count > 0 && plan->window.length > 0 && !plan->window.every)
        mark_holes(&arrangement);
    cells_release(arrangement.keys);
    return storage_check(&table->storage, error);
}
