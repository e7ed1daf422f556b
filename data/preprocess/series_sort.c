/* Sorts as many series at a time as fit in memory. Each such load takes a pass over the table. */
#include "data/preprocess/series_sort.h"

#include "data/parse/time_step.h"

enum { MOST_LOADS = 32 };

int compare_times(const Key *a, const Key *b, const Times *times)
{
    for (int i = 0; i < times->count; i++)
        if (a->when[i] != b->when[i])
            return a->when[i] < b->when[i] ? -1 : 1;
    return 0;
}

int compare_keys(const void *left, const void *right, void *times)
{
    const Key *a = left, *b = right;
    if (a->series != b->series)
        return a->series < b->series ? -1 : 1;
    int order = compare_times(a, b, times);
    return order ? order : (a->row > b->row) - (a->row < b->row);
}

/* The keys of a load. Their `row` is a place in `rows`, which has the same order. */
typedef struct {
    char *bytes;
    int64_t key_bytes, count;
    int64_t *rows;
} Keys;

static Key *key_at(Keys keys, int64_t index)
{
    return (Key *)(void *)(keys.bytes + index * keys.key_bytes);
}

static int compare_rows(const void *left, const void *right, void *direction)
{
    const Key *a = left, *b = right;
    return *(int *)direction * ((a->row > b->row) - (a->row < b->row));
}

/*
 * Local times with no zone go through an hour twice when the clocks are put back. Such rows take the file's
 * order (or its reverse, if the newest come first), provided that this runs through the hour just twice.
 */
static void unfold_repeated_hours(Keys keys, Times *times)
{
    for (int64_t first = 1, end; first < keys.count; first = end) {
        Key *start = key_at(keys, first);
        const Key *before = key_at(keys, first - 1);
        double instant = times_instant(times, start->when),
               next_hour = (floor(instant / HOUR_SECONDS) + 1) * HOUR_SECONDS;
        end = first + 1;
        if (before->series != start->series || isnan(instant) || !clocks_may_change(instant))
            continue;
        bool repeats = false;
        for (; end < keys.count && key_at(keys, end)->series == start->series &&
               times_instant(times, key_at(keys, end)->when) < next_hour;
             end++)
            repeats |= compare_times(key_at(keys, end - 1), key_at(keys, end), times) == 0;
        if (!repeats)
            continue;
        int direction = before->row < start->row ? 1 : -1, passes = 1;
        qsort_r(start, (size_t)(end - first), (size_t)keys.key_bytes, compare_rows, &direction);
        for (int64_t i = first + 1; i < end; i++)
            passes += compare_times(key_at(keys, i - 1), key_at(keys, i), times) >= 0;
        if (passes != 2)
            qsort_r(start, (size_t)(end - first), (size_t)keys.key_bytes, compare_keys, times);
    }
}

static void load_keys(Keys *keys, Cells *all, int64_t first_series, int64_t end_series)
{
    Scan in = {all};
    keys->count = 0;
    for (int64_t row = 0; row < all->count; row++) {
        const Key *key = scan_run(&in, row, 1);
        if (key->series < first_series || key->series >= end_series)
            continue;
        Key *copy = memcpy(key_at(*keys, keys->count), key, (size_t)keys->key_bytes);
        copy->row = keys->count;
        keys->rows[keys->count++] = row;
    }
    scan_finish(&in);
}

/* Small cells that are on disk are gathered first, in the room that qsort had, which saves a read for each.
 */
static bool append_sorted(Cells *sorted, int64_t first, Cells *cells, Keys keys, Error *error)
{
    const size_t bytes = (size_t)cells->cell_bytes;
    char *gathered = NULL;
    if (!cells_resident(cells) && cells->cell_bytes <= keys.key_bytes)
        TRY(gathered = allocate_large(keys.count * cells->cell_bytes, "sorting rows into series", error));
    Scan in = {cells}, out = {sorted};
    for (int64_t i = 0; gathered && i < keys.count; i++)
        memcpy(gathered + i * bytes, scan_run(&in, keys.rows[i], 1), bytes);
    for (int64_t i = 0; i < keys.count; i++) {
        const int64_t place = key_at(keys, i)->row;
        if (gathered)
            memcpy(scan_edit(&out, first + i), gathered + place * bytes, bytes);
        else
            cells_get(cells, keys.rows[place], 1, scan_edit(&out, first + i));
    }
    scan_finish(&in);
    scan_finish(&out);
    free(gathered);
    return true;
}

/* The marks, the places, and then the columns. */
static Cells **cells_of(Table *table, int64_t index)
{
    return index == 0   ? &table->marks.cells
           : index == 1 ? &table->places
                        : &table->columns.items[index - 2]->cells;
}

typedef struct {
    Table *table;
    Times *times;
    Keys keys;
    Cells *sorted_keys, **sorted; /* the latter as cells_of numbers them */
    int64_t rows_done;
} Sorting;

static bool sort_load(Sorting *sorting, Error *error)
{
    Table *table = sorting->table;
    const Keys keys = sorting->keys;
    const int64_t first = sorting->rows_done;
    qsort_r(keys.bytes, (size_t)keys.count, (size_t)keys.key_bytes, compare_keys, sorting->times);
    if (table->version >= PREPROCESSING_V2 && sorting->times->count > 0)
        unfold_repeated_hours(keys, sorting->times);
    cells_write(sorting->sorted_keys, first, keys.count, keys.bytes);
    sorting->rows_done += keys.count;
    for (int64_t i = 0; i < 2 + table->columns.count; i++) {
        Cells **cells = cells_of(table, i), **sorted = &sorting->sorted[i];
        if (first == 0)
            *sorted = cells_new((*cells)->storage, (*cells)->cell_bytes, table->rows);
        TRY(append_sorted(*sorted, first, *cells, keys, error));
        if (sorting->rows_done == table->rows) {
            cells_release(*cells);
            *cells = *sorted;
        }
    }
    return true;
}

static bool sort_loads(Sorting *sorting, Cells *keys, const int64_t *sizes, int64_t capacity, Error *error)
{
    sorting->keys = (Keys){.key_bytes = keys->cell_bytes};
    TRY(sorting->keys.bytes = allocate_large(capacity * keys->cell_bytes, "sorting rows into series", error));
    TRY(sorting->keys.rows =
            allocate_large(capacity * (int64_t)sizeof(int64_t), "sorting rows into series", error));
    for (int64_t first = 0, end = 0; sorting->rows_done < keys->count; first = end) {
        for (int64_t rows = 0; sorting->rows_done + rows < keys->count && rows + sizes[end] <= capacity;
             end++)
            rows += sizes[end];
        load_keys(&sorting->keys, keys, first, end);
        TRY(sort_load(sorting, error));
    }
    return true;
}

/* Returns the largest. */
static int64_t count_series_rows(Cells *keys, int64_t *sizes)
{
    Scan in = {keys};
    int64_t largest = 0;
    for (int64_t row = 0; row < keys->count; row++)
        largest = max64(largest, ++sizes[((const Key *)scan_run(&in, row, 1))->series]);
    scan_finish(&in);
    return largest;
}

bool series_sort(Table *table, Cells **keys, int64_t series_count, Times *times, Error *error)
{
    const int64_t row_bytes = 2 * (*keys)->cell_bytes + (int64_t)sizeof(int64_t); /* qsort copies the keys */
    storage_make_room(&table->storage, size_product(table->rows, 2 * (*keys)->cell_bytes));
    const int64_t capacity = min64(table->rows, (table->memory_bytes - table->storage.held) / row_bytes);
    Region scratch = {0};
    int64_t *sizes = NEW_ARRAY(&scratch, int64_t, series_count);
    const int64_t needed = max64(count_series_rows(*keys, sizes), table->rows / MOST_LOADS);
    Sorting sorting = {table, times, .sorted = NEW_ARRAY(&scratch, Cells *, 2 + table->columns.count)};
    scan_finish(&table->marks);
    sorting.sorted_keys =
        capacity == table->rows ? *keys : cells_new(&table->storage, (*keys)->cell_bytes, table->rows);
    const bool sorted = needed <= capacity
                            ? sort_loads(&sorting, *keys, sizes, capacity, error)
                            : fail(error, STATUS_RESOURCE,
                                   "sorting %s rows into series takes %s; sort the file by series and time "
                                   "first, or raise memory_limit",
                                   format_count(table->rows).text, format_bytes(needed * row_bytes).text);
    if (sorting.sorted_keys != *keys)
        cells_release(*keys);
    *keys = sorting.sorted_keys;
    free(sorting.keys.bytes);
    free(sorting.keys.rows);
    region_free(&scratch);
    return sorted;
}
