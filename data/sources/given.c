/* Hands given cells to a table. A row with a fault has none but those that are only kept. */
#include "data/sources/given.h"

#include <stdio.h>

#include "data/table/column_chunk.h"

typedef struct {
    SourceFile base;
    const Rows *rows;
} Given;

static int64_t index_of(const Rows *rows, const SourceColumn *source_column)
{
    return (const InputColumn *)source_column->handle - rows->columns.items;
}

static const RowCell *cell_at(const Rows *rows, int64_t row, int64_t column)
{
    static const RowCell empty = {GIVEN_NULL};
    return rows->faults[row] && column < rows->reader->columns.count ? &empty : rows_cell(rows, row, column);
}

static const RowCell *cell_named(const Column *column, const char *name)
{
    static const RowCell none = {GIVEN_NULL};
    const Rows *rows = column->table->given;
    const int64_t index = index_of(rows, column->source_columns[0]);
    if (rows->columns.items[index].kind != INPUT_FILES || *name != '#')
        return &none;
    char *end;
    const RowCell *cell = rows_cell(rows, strtoll(name + 1, &end, 10), index);
    return *end == '/' ? &cell->list[strtoll(end + 1, NULL, 10)] : cell;
}

int64_t given_file_count(const Column *column, const char *name)
{
    const RowCell *cell = cell_named(column, name);
    return cell->kind == GIVEN_LIST ? cell->length : cell->kind == GIVEN_TEXT;
}

bool given_is_list(const Column *column, const char *name)
{
    return cell_named(column, name)->kind == GIVEN_LIST;
}

Slice given_file(const Column *column, const char *name)
{
    const RowCell *cell = cell_named(column, name);
    return cell->kind == GIVEN_TEXT ? (Slice){cell->text, cell->length} : slice_of("");
}

/* A file is too long for a table's cell, which holds a name for it instead. */
static void add_files(ColumnChunk *chunk, const RowCell *cell, int64_t row)
{
    const bool has_files = cell->kind >= GIVEN_TEXT && cell->length > 0;
    char text[24];
    snprintf(text, sizeof text, "#%" PRId64, row);
    column_chunk_add_text(chunk, slice_of(has_files ? text : ""));
}

static void add_cell(ColumnChunk *chunk, const RowCell *cell)
{
    const Slice text = {cell->text ? cell->text : "", cell->length};
    const bool keeps_spelling =
        chunk->column->form == FORM_TEXT && cell->text &&
        (chunk->source_column->decimal == DECIMAL_POINT || !memchr(text.bytes, '.', (size_t)text.length));
    if (cell->kind == GIVEN_NUMBER && !keeps_spelling)
        column_chunk_add_number(chunk, cell->number, false);
    else
        column_chunk_add_text(chunk, text);
}

/* An array column has one shape, and comes either as numbers or as text. */
static bool check_arrays(const Rows *rows, const SourceColumn *source_column, Error *error)
{
    for (int64_t row = 0; row < rows->count; row++) {
        const RowCell *cell = cell_at(rows, row, index_of(rows, source_column));
        const bool fits =
            cell->kind == GIVEN_ARRAY
                ? source_column->has_numbers && shape_equal(cell->array->shape, source_column->shape)
                : cell->kind != GIVEN_NUMBER || shape_count(source_column->shape) == 1;
        if (!fits)
            return fail(error, STATUS_DATA, "the arrays of column '%s' differ in shape", source_column->name);
    }
    return true;
}

static bool read_rows(SourceFile *self, RowSink *sink, Error *error)
{
    const Rows *rows = ((Given *)self)->rows;
    Table *table = sink->table;
    for (int64_t i = 0; i < self->columns.count; i++)
        if (rows->columns.items[i].kind == INPUT_ARRAY)
            TRY(check_arrays(rows, &self->columns.items[i], error));
    ColumnChunk chunk = {0};
    for (int64_t i = 0; i < table->columns.count; i++) {
        chunk.column = table->columns.items[i];
        chunk.source_column = chunk.column->source_columns[0];
        if (chunk.column->form == FORM_ARRAY)
            continue;
        const int64_t column = index_of(rows, chunk.source_column);
        const bool holds_files = rows->columns.items[column].kind == INPUT_FILES && given_holds_files(table);
        for (int64_t row = 0; row < rows->count; row++)
            if (holds_files)
                add_files(&chunk, cell_at(rows, row, column), row);
            else
                add_cell(&chunk, cell_at(rows, row, column));
        column_chunk_deliver(&chunk);
    }
    column_chunk_free(&chunk);
    row_sink_add(sink, rows->lines, rows->count);
    for (int64_t row = 0; row < rows->count; row++)
        if (rows->faults[row])
            TRY(table_reject(table, NULL, row, error, "%s", rows->faults[row]));
    return true;
}

static bool read_numbers(SourceFile *self, const SourceColumn *source_column, int64_t first, int64_t count,
                         NumberType type, void *out, Error *error)
{
    (void)error;
    const Rows *rows = ((Given *)self)->rows;
    const int64_t width = shape_count(source_column->shape);
    for (int64_t row = 0; row < count; row++) {
        const RowCell *cell = cell_at(rows, first + row, index_of(rows, source_column));
        const double lone = cell->kind == GIVEN_NUMBER ? cell->number : rows->faults[first + row] ? 0 : NAN;
        for (int64_t i = 0; i < width; i++) {
            const double value = cell->kind == GIVEN_ARRAY ? cell->array->values[i] : lone;
            if (type == NUMBER_U8)
                ((uint8_t *)out)[row * width + i] = (uint8_t)value;
            else
                ((double *)out)[row * width + i] = value;
        }
    }
    return true;
}

static bool holds_bytes(const RowCell *cell)
{
    bool bytes = cell->kind == GIVEN_ARRAY;
    for (int64_t i = 0, count = bytes ? shape_count(cell->array->shape) : 0; bytes && i < count; i++) {
        const double value = cell->array->values[i];
        bytes = value >= 0 && value <= UINT8_MAX && value == floor(value);
    }
    return bytes;
}

static void describe_arrays(const Rows *rows, int64_t column, SourceColumn *source_column)
{
    const InputColumn *input = &rows->columns.items[column];
    bool bytes = input->takes_bytes;
    source_column->shape = input->shape;
    if (input->shape.sizes[0] == AUTO)
        source_column->shape.sizes[0] = 1;
    for (int64_t row = rows->count - 1; row >= 0; row--) {
        const RowCell *cell = cell_at(rows, row, column);
        bytes &= rows->faults[row] || holds_bytes(cell);
        source_column->looks_textual |= cell->kind == GIVEN_TEXT && cell->length > 0;
        if (cell->kind == GIVEN_ARRAY || cell->kind == GIVEN_NUMBER)
            source_column->shape = cell->kind == GIVEN_ARRAY ? cell->array->shape : SHAPE(1);
    }
    source_column->has_numbers = !source_column->looks_textual;
    source_column->type = bytes ? NUMBER_U8 : NUMBER_F64;
    if (source_column->looks_textual)
        source_column->shape = (Shape){0};
}

void given_source_change_rows(SourceFile *file, const Rows *rows)
{
    ((Given *)file)->rows = rows;
    for (int64_t i = 0; i < file->columns.count; i++) {
        file->columns.items[i].rows = rows->count;
        file->columns.items[i].decimal = rows->decimal_comma ? DECIMAL_COMMA : DECIMAL_POINT;
    }
}

SourceFile *given_source_open(const Rows *rows, Region *region)
{
    Given *given = NEW(region, Given);
    *given = (Given){
        {rows->origin, .decimal = DECIMAL_EITHER, .read_rows = read_rows, .read_numbers = read_numbers}};
    for (int64_t i = 0; i < rows->columns.count; i++) {
        SourceColumn source_column = {rows->columns.items[i].name, rows->origin, rows->is_piped ? "" : NULL,
                                      .numbered_by_line = rows->is_piped, .handle = &rows->columns.items[i]};
        if (rows->columns.items[i].kind == INPUT_ARRAY)
            describe_arrays(rows, i, &source_column);
        source_file_add_column(&given->base, region, source_column);
    }
    given_source_change_rows(&given->base, rows);
    return &given->base;
}
