/* A snapshot as a SourceFile. It only reads the snapshot, which several tables may therefore share. */
#include "data/sources/snapshot_cells.h"
#include "data/table/column_chunk.h"

enum { STEP_ROWS = 4096, STEP_BYTES = 1 << 20 };

typedef struct {
    CellKind kind;
    Slice bytes; /* none for a null, which counts as text */
} StoredCell;

/* Valid until the scan's next cell. */
static StoredCell cell_at(TextScan *scan, int64_t row)
{
    const Slice stored = row < scan->spans.cells->count ? text_scan_at(scan, row) : slice_of("");
    return stored.length ? (StoredCell){(CellKind)*stored.bytes, slice_from(stored, 1)}
                         : (StoredCell){CELL_TEXT, stored};
}

static TextScan scan_of(const SnapshotColumn *column)
{
    return (TextScan){{column->spans}, {column->heap}};
}

static double number_of(StoredCell cell)
{
    double value;
    memcpy(&value, cell.bytes.bytes, sizeof value);
    return value;
}

static void add_cell(ColumnChunk *chunk, StoredCell cell)
{
    const Column *column = chunk->column;
    if (cell.kind == CELL_NUMBER) {
        column_chunk_add_number(chunk, number_of(cell), false);
        chunk->numerals += column->form == FORM_TEXT;
    } else if (cell.kind == CELL_BOOLEAN && column->form == FORM_NUMBER && !column->inferred) {
        column_chunk_add_number(chunk, *cell.bytes.bytes, false);
    } else {
        column_chunk_add_text(chunk, cell.kind == CELL_BOOLEAN ? slice_of(boolean_spelling(*cell.bytes.bytes))
                                                               : cell.bytes);
    }
}

static bool read_text(SourceFile *self, const SourceColumn *source_column, int64_t first, int64_t count,
                      ColumnChunk *out, Error *error)
{
    TextScan scan = scan_of(source_column->handle);
    for (int64_t row = first; row < first + count; row++) {
        const StoredCell cell = cell_at(&scan, row);
        add_cell(out,
                 cell.kind == CELL_ARRAY ? (StoredCell){CELL_NUMBER, cell.bytes} : cell); /* of one number */
    }
    text_scan_finish(&scan);
    return storage_check(((const Snapshot *)self->handle)->storage, error);
}

static bool read_arrays(SourceFile *self, const SourceColumn *source_column, int64_t first, int64_t count,
                        NumberType type, void *out, Error *error)
{
    assert(type == NUMBER_F64);
    (void)type;
    const int64_t width = shape_count(source_column->shape);
    TextScan scan = scan_of(source_column->handle);
    for (double *values = out; count-- > 0; values += width) {
        const StoredCell cell = cell_at(&scan, first++);
        memcpy(values, cell.bytes.bytes, (size_t)cell.bytes.length);
        for (int64_t i = 0; cell.kind != CELL_ARRAY && i < width; i++)
            values[i] = NAN;
    }
    text_scan_finish(&scan);
    return storage_check(((const Snapshot *)self->handle)->storage, error);
}

static bool read_column(SourceFile *self, Column *column, const RowSink *sink, int64_t rows, Error *error)
{
    ColumnChunk chunk = {column, column->source_columns[sink->file]};
    const SnapshotColumn *stored = chunk.source_column->handle;
    const int64_t step = max64(1, min64(STEP_ROWS, STEP_BYTES / (1 + stored->heap->count / max64(rows, 1))));
    const char *task = region_format(sink->table->region, "reading %s", column->name);
    cells_grow(column->cells, column->cells->count + rows);
    bool read = true;
    for (int64_t first = 0; read && first < rows; first += step) {
        const int64_t count = min64(step, rows - first);
        read = read_text(self, chunk.source_column, first, count, &chunk, error) &&
               report_progress(sink->table->reporter, task, first + count, rows, "rows", error);
        column_chunk_deliver(&chunk);
    }
    column_chunk_free(&chunk);
    return read;
}

static void add_places(const Snapshot *snapshot, RowSink *sink, int64_t rows)
{
    TextScan scan = scan_of(&snapshot->lines);
    int64_t lines[STEP_ROWS];
    for (int64_t first = 0; first < rows; first += STEP_ROWS) {
        const int64_t count = min64(STEP_ROWS, rows - first);
        for (int64_t i = 0; i < count; i++) {
            const StoredCell line = cell_at(&scan, first + i);
            lines[i] = line.kind == CELL_NUMBER ? (int64_t)number_of(line) : first + i + 1;
        }
        row_sink_add(sink, lines, count);
    }
    text_scan_finish(&scan);
}

static bool reject_faults(const Snapshot *snapshot, Table *table, int64_t rows, Error *error)
{
    const char *advice = table_advise_skipping(table, snapshot->faults.counts[CELL_TEXT], table->rows);
    TextScan scan = scan_of(&snapshot->faults);
    bool going = true;
    for (int64_t row = 0; going && row < min64(rows, snapshot->faults.spans->count); row++) {
        const Slice reason = cell_at(&scan, row).bytes;
        going = reason.length == 0 ||
                table_reject(table, NULL, table->rows - rows + row, error, "%.*s; mend the row%s",
                             (int)reason.length, reason.bytes, advice);
    }
    text_scan_finish(&scan);
    return going;
}

static bool read_rows(SourceFile *self, RowSink *sink, Error *error)
{
    const Snapshot *snapshot = self->handle;
    Table *table = sink->table;
    const int64_t rows = min64(snapshot->rows, sink->room);
    for (int64_t i = 0; i < table->columns.count; i++)
        if (table->columns.items[i]->form != FORM_ARRAY)
            TRY(read_column(self, table->columns.items[i], sink, rows, error));
    add_places(snapshot, sink, rows);
    return storage_check(&table->storage, error) && reject_faults(snapshot, table, rows, error);
}

void snapshot_attach(const Snapshot *snapshot, SourceFile *file)
{
    file->handle = (void *)snapshot;
    file->read_rows = read_rows;
    file->read_text = read_text;
    file->read_numbers = read_arrays;
}

static DecimalMark evident_mark(const SnapshotColumn *column)
{
    return column->with_comma > column->with_point            ? DECIMAL_COMMA
           : column->with_point > 0 || column->ambiguous == 0 ? DECIMAL_POINT
                                                              : DECIMAL_EITHER;
}

void snapshot_describe(const Snapshot *snapshot, int64_t column, const CsvOptions *csv,
                       SourceColumn *source_column)
{
    SnapshotColumn *stored = snapshot->columns.items[column];
    const int64_t *counts = stored->counts;
    const int64_t singles = counts[CELL_TEXT] + counts[CELL_NUMBER] + counts[CELL_BOOLEAN];
    const int64_t others = stored->words + counts[CELL_BOOLEAN];
    source_column->handle = stored;
    source_column->rows = snapshot->rows;
    source_column->numbered_by_line = snapshot->lines.counts[CELL_NUMBER] > 0;
    source_column->refusal = stored->refusal                         ? stored->refusal
                             : counts[CELL_ARRAY] > 0 && singles > 0 ? "it holds both lists and single values"
                                                                     : NULL;
    source_column->has_numbers = source_column->is_read_once = counts[CELL_ARRAY] > 0;
    source_column->type = NUMBER_F64;
    source_column->shape = stored->shape;
    source_column->spells_booleans = counts[CELL_BOOLEAN] > 0;
    source_column->states_text = stored->states_text;
    source_column->looks_textual = stored->states_text || 9 * others > singles - others;
    source_column->decimal = csv->decimal >= 0 ? (DecimalMark)csv->decimal : evident_mark(stored);
}

/* `"a": null` in one row and `"a": {"b": 1}` in another make only a.b. */
static void hide_null_parents(SourceFile *file)
{
    for (int64_t i = 0; i < file->columns.count; i++) {
        const char *name = file->columns.items[i].name;
        for (const char *dot = name; (dot = strchr(dot, '.')); dot++) {
            const int32_t parent = dictionary_find(&file->names, (Slice){name, dot - name});
            if (parent >= 0 &&
                ((const SnapshotColumn *)file->columns.items[parent].handle)->spans->count == 0)
                file->columns.items[parent].only_by_name = true;
        }
    }
}

void snapshot_offer(const Snapshot *snapshot, SourceFile *file, const char *folder,
                    const SourceContext *context)
{
    snapshot_attach(snapshot, file);
    for (int64_t i = 0; i < snapshot->columns.count; i++) {
        SourceColumn source_column = {snapshot->columns.items[i]->name, file->name, folder};
        snapshot_describe(snapshot, i, context->csv, &source_column);
        source_file_add_column(file, context->region, source_column);
    }
    hide_null_parents(file);
}
