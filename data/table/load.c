/* Fills the table from its sources, and settles which inferred columns are numbers. */
#include <xxhash.h>

#include "data/table/arrays.h"
#include "data/table/isolated_read.h"
#include "data/table/parallel_columns.h"

enum { ROWS_AT_ONCE = 16384, NUMERIC_PERCENT = 90, MOST_RECORD_BYTES = 16 << 20 };

static bool find_source_columns(Table *table, Column *column, Error *error)
{
    column->source_columns = NEW_ARRAY(table->region, const SourceColumn *, table->files.count);
    for (int64_t index = 0; index < table->files.count; index++) {
        const SourceFile *file = table->files.items[index];
        const SourceColumn *source_column = column->source_columns[index] =
            source_file_find(file, column->name);
        if (!source_column && column->if_absent)
            return fail(error, STATUS_DATA, "%s has no column '%.100s'; %s", file->name, column->name,
                        column->if_absent);
        if (!source_column)
            return source_file_fail_to_find(file, column->name, STATUS_DATA, error);
        if (source_column->refusal)
            return fail(error, STATUS_DATA, "%s: column '%s' cannot be read: %s", source_column->origin,
                        column->name, source_column->refusal);
    }
    return true;
}

static bool choose_form(Column *column, Error *error)
{
    const SourceColumn *first = column->source_columns[0];
    if (column->form == FORM_INFERRED)
        column->form = first->shape.rank > 0 ? FORM_ARRAY : first->looks_textual ? FORM_TEXT : FORM_NUMBER;
    bool all_numbers = true;
    for (int64_t file = 0; file < column->table->files.count; file++)
        all_numbers &= column->source_columns[file]->has_numbers;
    if (column->form == FORM_ARRAY && all_numbers)
        return array_column_start(column, error);
    if (column->form == FORM_ARRAY) /* text gives arrays of one number */
        column->form = FORM_NUMBER;
    column->type = NUMBER_F64;
    column->decimal = first->decimal;
    for (int64_t file = 0; file < column->table->files.count; file++) {
        const SourceColumn *source_column = column->source_columns[file];
        if (shape_count(source_column->shape) != 1)
            return fail(
                error, STATUS_DATA,
                "%s: column '%s' holds arrays of shape %s where single values are needed; such a column "
                "takes the encoder 'array'",
                source_column->origin, column->name, format_shape(source_column->shape).text);
    }
    return true;
}

static bool empty_column(Table *table, Column *column, Error *error)
{
    cells_release(column->cells);
    cells_release(column->heap);
    cells_release(column->bad_cells);
    column->cells = cells_new(&table->storage, sizeof(double), 0);
    column->heap = cells_new(&table->storage, 1, 0);
    column->bad_cells = cells_new(&table->storage, sizeof(BadCell), 0);
    column->numerals = column->others = 0;
    column->fits_floats = column->form == FORM_NUMBER;
    column->has_gaps = false;
    if (table->given) /* nothing is resumed on such rows, so they need no fingerprint */
        return true;
    if (!column->hasher && !(column->hasher = XXH3_createState()))
        return fail(error, STATUS_RESOURCE, "not enough memory for the columns");
    XXH3_64bits_reset(column->hasher);
    return true;
}

static bool count_rows(const RowSink *sink, int64_t *rows, Error *error)
{
    const Table *table = sink->table;
    const SourceColumn *first = table->columns.items[0]->source_columns[sink->file];
    for (int64_t i = 1; i < table->columns.count; i++) {
        const SourceColumn *source_column = table->columns.items[i]->source_columns[sink->file];
        if (source_column->rows != first->rows)
            return fail(error, STATUS_DATA,
                        "%s has %s %s, but %s has %s; columns that are used together must agree in length",
                        first->origin, format_count(first->rows).text,
                        first->numbered_by_line ? "lines" : "rows", source_column->origin,
                        format_count(source_column->rows).text);
    }
    *rows = min64(first->rows, sink->room);
    return true;
}

/* Reads some rows of each of these columns in turn, and then the next rows. Arrays are read later. */
static bool read_column_group(const RowSink *sink, Column **columns, int64_t column_count, int64_t rows,
                              Error *error)
{
    Table *table = sink->table;
    SourceFile *file = table->files.items[sink->file];
    int64_t step = min64(ROWS_AT_ONCE,
                         min64(table->working_bytes / 2, MOST_RECORD_BYTES) / max64(file->record_bytes, 1));
    for (int64_t i = 0; i < column_count; i++) {
        if (columns[i]->form == FORM_ARRAY)
            continue;
        step = min64(step, isolated_read_rows(columns[i]->source_columns[sink->file]));
        if (sink->file == 0)
            cells_reserve(columns[i]->cells, rows);
    }
    step = max64(step, 1);
    const char *task =
        region_format(table->region, "reading %s", column_count > 1 ? file->name : columns[0]->name);
    ColumnChunk chunk = {0};
    Buffer scratch = {0};
    bool read = true;
    for (int64_t first = 0; read && first < rows; first += step) {
        int64_t count = min64(step, rows - first);
        for (int64_t i = 0; read && i < column_count; i++) {
            if (columns[i]->form == FORM_ARRAY)
                continue;
            chunk.column = columns[i];
            chunk.source_column = columns[i]->source_columns[sink->file];
            read = isolated_read_chunk(table, file, first, count, &chunk, &scratch, error);
            column_chunk_deliver(&chunk);
        }
        read = read && storage_check(&table->storage, error) &&
               report_progress(table->reporter, task, first + count, rows, "rows", error);
    }
    column_chunk_free(&chunk);
    buffer_free(&scratch);
    return read;
}

static bool read_column_groups(const RowSink *sink, int64_t rows, Error *error)
{
    Table *table = sink->table;
    int64_t at_once = table->files.items[sink->file]->record_bytes ? table->columns.count : 1;
    for (int64_t i = 0; i < table->columns.count; i += at_once)
        if (at_once > 1 || table->columns.items[i]->form != FORM_ARRAY)
            TRY(read_column_group(sink, table->columns.items + i, at_once, rows, error));
    return true;
}

static bool read_columns(RowSink *sink, Error *error)
{
    Table *table = sink->table;
    int64_t rows;
    TRY(count_rows(sink, &rows, error));
    const bool side_by_side = table->files.items[sink->file]->finish_column != NULL;
    TRY((side_by_side ? parallel_columns_read : read_column_groups)(sink, rows, error));
    if (sink->file == 0)
        cells_reserve(table->places, rows);
    int64_t lines[1024];
    for (int64_t first = 0; first < rows && !table->storage.failed; first += COUNT_OF(lines)) {
        for (int64_t i = 0; i < COUNT_OF(lines); i++)
            lines[i] = first + i + 1;
        row_sink_add(sink, lines, min64(COUNT_OF(lines), rows - first));
    }
    return true;
}

static bool read_source(Table *table, SourceRange *source, int64_t room, int64_t *file_rows, Error *error)
{
    RowSink sink = {table, source->first_file, room};
    source->first_row = table->rows;
    for (; sink.file < source->first_file + source->file_count; sink.file++) {
        SourceFile *file = table->files.items[sink.file];
        int64_t before = table->rows;
        bool read = sink.room == 0 ||
                    (file->read_rows ? file->read_rows(file, &sink, error) : read_columns(&sink, error));
        source_file_rest(file);
        if (!read || !storage_check(&table->storage, error))
            return false;
        file_rows[sink.file] = table->rows - before;
    }
    source->rows = table->rows - source->first_row;
    if (source->rows == 0 && source->file_count > 0 && !table->predicting)
        return fail(error, STATUS_DATA, "%s has no rows", table->files.items[source->first_file]->name);
    return true;
}

/* Says whether the sample misled about any column, now that all of the main source has been counted. */
static bool correct_forms(Table *table)
{
    bool corrected = false;
    for (int64_t i = 0; i < table->columns.count; i++) {
        Column *column = table->columns.items[i];
        int64_t seen = column->numerals + column->others;
        const SourceColumn *first = column->source_columns[0];
        if (!column->inferred || first->has_numbers || first->states_text || seen == 0)
            continue;
        Form form = column->numerals * 100 >= seen * NUMERIC_PERCENT ? FORM_NUMBER : FORM_TEXT;
        corrected |= form != column->form;
        column->form = form;
    }
    return corrected;
}

static bool read_main_source(Table *table, SourceRange *source, int64_t room, int64_t *file_rows,
                             Error *error)
{
    for (int64_t i = 0; i < table->columns.count; i++)
        if (!empty_column(table, table->columns.items[i], error))
            return false;
    scan_finish(&table->marks);
    cells_release(table->marks.cells);
    cells_release(table->places);
    table->rows = table->bad_rows = 0;
    return read_source(table, source, room, file_rows, error);
}

/* Loading it again would repeat its warnings. */
static bool reread_quietly(Table *table, SourceRange *source, int64_t room, int64_t *file_rows, Error *error)
{
    table->rereading = true;
    bool read = read_main_source(table, source, room, file_rows, error);
    table->rereading = false;
    return read;
}

static bool read_sources(Table *table, int64_t row_limit, Error *error)
{
    int64_t *file_rows = NEW_ARRAY(table->region, int64_t, table->files.count);
    SourceRange *main_source = &table->sources[table_main_source(table) - table->sources];
    int64_t room = row_limit > 0 ? row_limit : HUGE_SIZE;
    if (!read_main_source(table, main_source, room, file_rows, error) ||
        (correct_forms(table) && !reread_quietly(table, main_source, room, file_rows, error)))
        return false;
    for (SourceRange *source = main_source + 1; source < table->sources + SPLIT_COUNT; source++)
        if (!read_source(table, source, HUGE_SIZE, file_rows, error))
            return false;
    for (int64_t i = 0; i < table->columns.count; i++)
        if (table->columns.items[i]->form == FORM_ARRAY &&
            !array_column_load(table->columns.items[i], file_rows, error))
            return false;
    for (int64_t i = 0; i < table->files.count; i++)
        source_file_rest(table->files.items[i]);
    return storage_check(&table->storage, error);
}

bool table_load(Table *table, int64_t row_limit, Error *error)
{
    for (int64_t i = 0; i < table->columns.count; i++)
        TRY(find_source_columns(table, table->columns.items[i], error));
    for (int64_t i = 0; i < table->files.count; i++)
        if (table->files.items[i]->prepare)
            TRY(table->files.items[i]->prepare(table->files.items[i], table, i, error));
    for (int64_t i = 0; i < table->columns.count; i++)
        TRY(choose_form(table->columns.items[i], error));
    TRY(isolated_read_start(table, error));
    bool read = read_sources(table, row_limit, error);
    isolated_stop(&table->isolated_reader);
    for (int64_t i = 0; !table->given && i < table->columns.count; i++) {
        Column *column = table->columns.items[i];
        column->fingerprint = read ? XXH3_64bits_digest(column->hasher) : 0;
        XXH3_freeState(column->hasher);
        column->hasher = NULL;
    }
    return read;
}
