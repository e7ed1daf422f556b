/* Gathers a snapshot's cells in buffers, and moves them to its storage a megabyte at a time. */
#include <stdio.h>

#include "data/sources/rows.h"
#include "data/sources/snapshot_cells.h"
#include "data/table/column_chunk.h"

enum { PENDING_BYTES = 1 << 20, MOST_RESIDENT_BYTES = 8 << 20, COLUMN_BYTES = 1536 };

static void start_column(Snapshot *snapshot, SnapshotColumn *column)
{
    column->spans = cells_new(snapshot->storage, sizeof(Span), 0);
    column->heap = cells_new(snapshot->storage, 1, 0);
}

Snapshot *snapshot_new(Region *region, Storage *storage, const char *name)
{
    Snapshot *snapshot = NEW(region, Snapshot);
    *snapshot = (Snapshot){region, storage, region_text(region, name)};
    start_column(snapshot, &snapshot->lines);
    start_column(snapshot, &snapshot->faults);
    return snapshot;
}

int64_t snapshot_add_column(Snapshot *snapshot, const char *name)
{
    SnapshotColumn *column = NEW(snapshot->region, SnapshotColumn);
    column->name = region_text(snapshot->region, name);
    start_column(snapshot, column);
    APPEND(snapshot->region, snapshot->columns, column);
    Error error;
    if (!storage_add_overhead(snapshot->storage, COLUMN_BYTES, &error))
        storage_fail(snapshot->storage, &error);
    return snapshot->columns.count - 1;
}

int64_t snapshot_column(Snapshot *snapshot, const char *name)
{
    const int64_t column = dictionary_add(&snapshot->names, slice_of(name));
    return column < snapshot->columns.count ? column : snapshot_add_column(snapshot, name);
}

void snapshot_refuse(Snapshot *snapshot, int64_t column, const char *reason)
{
    SnapshotColumn *refused = snapshot->columns.items[column];
    if (!refused->refusal)
        refused->refusal = region_text(snapshot->region, reason);
}

void snapshot_state_text(Snapshot *snapshot, int64_t column)
{
    snapshot->columns.items[column]->states_text = true;
}

static void put(Snapshot *snapshot, SnapshotColumn *column, CellKind kind, const void *bytes, int64_t length)
{
    if (column->pending_spans.length == 0)
        column->first_pending = snapshot->rows;
    const int64_t nulls = snapshot->rows - column->first_pending - BUFFER_COUNT(&column->pending_spans, Span);
    if (nulls < 0)
        column->refusal = "a row has two values under this name";
    if (column->refusal)
        return;
    const int64_t null_bytes = nulls * (int64_t)sizeof(Span);
    memset(buffer_extend(&column->pending_spans, null_bytes), 0, (size_t)null_bytes);
    BUFFER_PUSH(&column->pending_spans, Span,
                span_new(column->heap->count + column->pending_heap.length, length + 1));
    BUFFER_PUSH(&column->pending_heap, char, (char)kind);
    buffer_append(&column->pending_heap, bytes, length);
    column->counts[kind]++;
    snapshot->pending_bytes += null_bytes + (int64_t)sizeof(Span) + length;
}

/* Numbers may come as text, whose decimal mark only the column as a whole can show. */
static void count_text(SnapshotColumn *column, Slice text)
{
    double value;
    const bool point = numeral_read(text, DECIMAL_POINT, &value),
               comma = numeral_read(text, DECIMAL_COMMA, &value);
    column->words += !point && !comma;
    column->with_point += point && !comma;
    column->with_comma += comma && !point;
    column->ambiguous += point && comma && memchr(text.bytes, ',', (size_t)text.length);
}

void snapshot_put_text(Snapshot *snapshot, int64_t column, Slice text)
{
    if (text.length == 0)
        return;
    text.length = min64(text.length, MAX_CELL_BYTES + 1); /* enough for the table to refuse it */
    count_text(snapshot->columns.items[column], text);
    put(snapshot, snapshot->columns.items[column], CELL_TEXT, text.bytes, text.length);
}

void snapshot_put_number(Snapshot *snapshot, int64_t column, double value)
{
    if (!isnan(value))
        put(snapshot, snapshot->columns.items[column], CELL_NUMBER, &value, sizeof value);
}

/* A long key keeps its last digit as text. */
void snapshot_put_integer(Snapshot *snapshot, int64_t column, int64_t value)
{
    char digits[24];
    if (fabs((double)value) < 1e15)
        snapshot_put_number(snapshot, column, (double)value);
    else
        snapshot_put_text(snapshot, column, (Slice){digits, sprintf(digits, "%" PRId64, value)});
}

void snapshot_put_boolean(Snapshot *snapshot, int64_t column, bool value)
{
    put(snapshot, snapshot->columns.items[column], CELL_BOOLEAN, &value, sizeof value);
}

void snapshot_put_array(Snapshot *snapshot, int64_t column, Shape shape, const double *values)
{
    SnapshotColumn *arrays = snapshot->columns.items[column];
    const int64_t bytes = shape_count(shape) * (int64_t)sizeof(double);
    if (arrays->counts[CELL_ARRAY] == 0)
        arrays->shape = shape;
    if (!shape_equal(shape, arrays->shape))
        snapshot_refuse(snapshot, column, RAGGED_LISTS);
    if (bytes >= LONGEST_SPAN)
        snapshot_refuse(snapshot, column,
                        "its lists are beyond the limit of 524,287 numbers; use Parquet or HDF5");
    put(snapshot, arrays, CELL_ARRAY, values, bytes);
}

void snapshot_put_fault(Snapshot *snapshot, const char *reason)
{
    put(snapshot, &snapshot->faults, CELL_TEXT, reason, (int64_t)strlen(reason));
}

/* The table is about to need the memory for the same values. On disk, the nulls before `first` are a hole. */
static void store(Cells *cells, int64_t first, int64_t count, const void *in)
{
    const Storage *storage = cells->storage;
    const int64_t wanted = storage->held + 2 * (first + count) * cells->cell_bytes;
    if (wanted > min64(storage->limit / 8, MOST_RESIDENT_BYTES))
        cells_spill(cells);
    while (cells_resident(cells) && cells->count < first && !storage->failed)
        cells_append(cells, 1, &(Span){0});
    cells_write(cells, first, count, in);
}

static void flush_column(SnapshotColumn *column)
{
    if (column->pending_spans.length == 0)
        return;
    store(column->spans, column->first_pending, BUFFER_COUNT(&column->pending_spans, Span),
          column->pending_spans.bytes);
    store(column->heap, column->heap->count, column->pending_heap.length, column->pending_heap.bytes);
    buffer_free(&column->pending_spans);
    buffer_free(&column->pending_heap);
}

static void flush(Snapshot *snapshot)
{
    for (int64_t i = 0; i < snapshot->columns.count; i++)
        flush_column(snapshot->columns.items[i]);
    flush_column(&snapshot->lines);
    flush_column(&snapshot->faults);
    snapshot->pending_bytes = 0;
}

bool snapshot_end_row(Snapshot *snapshot, int64_t line, Error *error)
{
    if (line > 0)
        put(snapshot, &snapshot->lines, CELL_NUMBER, &(double){(double)line}, sizeof(double));
    snapshot->rows++;
    if (snapshot->columns.count > MAX_COLUMNS)
        return fail(error, STATUS_DATA, "%s has more columns than the limit of 65,536", snapshot->name);
    if (snapshot->pending_bytes >= PENDING_BYTES)
        flush(snapshot);
    return storage_check(snapshot->storage, error);
}

bool snapshot_finish(Snapshot *snapshot, Error *error)
{
    flush(snapshot);
    dictionary_free(&snapshot->names);
    return storage_check(snapshot->storage, error);
}

int64_t snapshot_rows(const Snapshot *snapshot)
{
    return snapshot->rows;
}
