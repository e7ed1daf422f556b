/* Converts cells to their column's form, and appends them to it. */
#include "data/table/column_chunk.h"

#include <stdio.h>
#include <xxhash.h>

static void complain(ColumnChunk *piece, Flaw flaw, Slice text)
{
    BadCell bad_cell = {piece->rows, memchr(text.bytes, 0, (size_t)text.length) ? FLAW_ZERO_BYTE : flaw};
    snprintf(bad_cell.text, sizeof bad_cell.text, "%s", slice_excerpt(text).text);
    BUFFER_PUSH(&piece->bad_cells, BadCell, bad_cell);
}

static void add_string(ColumnChunk *piece, Slice text)
{
    Flaw flaw = text.length > MAX_CELL_BYTES ? FLAW_TOO_LONG
                : slice_is_utf8(text)        ? FLAW_NONE
                                             : FLAW_NOT_TEXT;
    if (flaw) {
        complain(piece, flaw, text);
        text.length = 0;
    }
    BUFFER_PUSH(&piece->cells, Span, span_new(piece->heap.length, text.length));
    char *end = mempcpy(buffer_extend(&piece->heap, text.length + 1), text.bytes, (size_t)text.length);
    *end = '\0'; /* so that the fingerprint tells "ab", "c" from "a", "bc" */
    piece->rows++;
}

/* Counts the cell for inference; NAN unless it is a number. */
static double classify(ColumnChunk *piece, Slice text, Flaw *flaw)
{
    const Missing *missing = piece->column->missing;
    double value;
    NumeralOutcome outcome = numeral_read(text, piece->offer->decimal, &value);
    piece->numerals += outcome != NUMERAL_NONE;
    *flaw = FLAW_NONE;
    if (outcome == NUMERAL_READ)
        return missing_has_value(missing, value) ? NAN : value;
    if (!missing_has_text(missing, text, piece->offer->decimal)) {
        piece->others += outcome == NUMERAL_NONE;
        *flaw = outcome == NUMERAL_NONE ? FLAW_NOT_A_NUMBER : FLAW_AMBIGUOUS;
    }
    return NAN;
}

/* It starts as a word does, or as 2024-01-31. */
static bool is_plainly_no_number(Slice text)
{
    return (text.length > 0 && (uint8_t)((text.bytes[0] | ' ') - 'a') < 26) ||
           (text.length > 5 && text.bytes[4] == '-' && is_digit(text.bytes[3]));
}

static void add_strings(ColumnChunk *piece, const Slice *texts, int64_t count)
{
    const Column *column = piece->column;
    Flaw flaw;
    for (int64_t i = 0; column->inferred && i < count; i++) {
        if (is_plainly_no_number(texts[i]))
            piece->others += !missing_has_text(column->missing, texts[i], piece->offer->decimal);
        else
            classify(piece, texts[i], &flaw);
    }
    for (int64_t i = 0; i < count; i++)
        add_string(piece, texts[i]);
}

static void add_unusual_numeral(ColumnChunk *piece, Slice text)
{
    Flaw flaw;
    BUFFER_PUSH(&piece->cells, double, classify(piece, text, &flaw));
    if (flaw)
        complain(piece, flaw, text);
    piece->rows++;
}

/* Up to the first that is not a plain numeral; says how many were. */
static int64_t add_plain_numerals(ColumnChunk *piece, const Slice *texts, int64_t count)
{
    const Missing *missing = piece->column->missing;
    double *values = buffer_extend(&piece->cells, count * (int64_t)sizeof(double));
    int64_t read =
        numerals_read_plain(texts, count, piece->offer->decimal == DECIMAL_COMMA ? ',' : '.', values);
    piece->cells.length -= (count - read) * (int64_t)sizeof(double);
    for (int64_t i = 0; missing->values.count > 0 && i < read; i++)
        values[i] = missing_has_value(missing, values[i]) ? NAN : values[i];
    piece->rows += read;
    piece->numerals += read;
    return read;
}

void column_chunk_add_texts(ColumnChunk *piece, const Slice *texts, int64_t count)
{
    if (piece->column->form == FORM_TEXT) {
        add_strings(piece, texts, count);
        return;
    }
    bool marked = piece->offer->decimal != DECIMAL_EITHER;
    for (int64_t i = 0; i < count; i++) {
        i += marked ? add_plain_numerals(piece, texts + i, count - i) : 0;
        if (i < count)
            add_unusual_numeral(piece, texts[i]);
    }
}

void column_chunk_add_number(ColumnChunk *piece, double value, bool single)
{
    if (piece->column->form == FORM_TEXT) {
        add_string(piece, slice_of(isnan(value) ? "" : numeral_spell(value, single).text));
        return;
    }
    const Missing *missing = piece->column->missing;
    bool absent = single ? missing_has_float(missing, (float)value) : missing_has_value(missing, value);
    if (isinf(value) && !(absent = missing_has_text(missing, slice_of(value > 0 ? "inf" : "-inf"), 0)))
        complain(piece, FLAW_NOT_A_NUMBER, slice_of(value > 0 ? "inf" : "-inf"));
    BUFFER_PUSH(&piece->cells, double, absent || isinf(value) ? NAN : value);
    piece->rows++;
    piece->numerals++;
}

void column_chunk_deliver(ColumnChunk *piece)
{
    Column *column = piece->column;
    BadCell *bad_cells = (BadCell *)piece->bad_cells.bytes;
    int64_t bad_cell_count = BUFFER_COUNT(&piece->bad_cells, BadCell);
    for (int64_t i = 0; i < bad_cell_count; i++)
        bad_cells[i].row += column->cells->count;
    cells_append(column->bad_cells, bad_cell_count, bad_cells);
    const Buffer *content = column->form == FORM_TEXT ? &piece->heap : &piece->cells;
    column_hash(column, content->bytes, content->length);
    if (column->form == FORM_TEXT) {
        for (int64_t i = 0; i < piece->rows; i++)
            ((Span *)piece->cells.bytes)[i] += span_new(column->heap->count, 0);
        cells_append(column->heap, piece->heap.length, piece->heap.bytes);
    }
    cells_append(column->cells, piece->rows, piece->cells.bytes);
    column->numerals += piece->numerals;
    column->others += piece->others;
    column_chunk_clear(piece);
}

void column_chunks_make_room(const Column *column, ColumnChunk *const *pieces, int count)
{
    int64_t rows = 0, bytes = 0, bad_cells = 0;
    for (int i = 0; i < count; i++) {
        rows += pieces[i]->rows;
        bytes += pieces[i]->heap.length;
        bad_cells += BUFFER_COUNT(&pieces[i]->bad_cells, BadCell);
    }
    cells_grow(column->cells, column->cells->count + rows);
    cells_grow(column->heap, column->heap->count + bytes);
    cells_grow(column->bad_cells, column->bad_cells->count + bad_cells);
}

void column_chunk_clear(ColumnChunk *piece)
{
    piece->cells.length = piece->heap.length = piece->bad_cells.length = 0;
    piece->rows = piece->numerals = piece->others = 0;
}

void column_chunk_free(ColumnChunk *piece)
{
    buffer_free(&piece->cells);
    buffer_free(&piece->heap);
    buffer_free(&piece->bad_cells);
}

void row_sink_add(RowSink *sink, const int64_t *lines, int64_t count)
{
    enum { AT_ONCE = 4096 };
    static const uint8_t unmarked[AT_ONCE];
    Table *table = sink->table;
    for (int64_t first = 0; first < count; first += AT_ONCE) {
        int64_t places[AT_ONCE], taken = min64(AT_ONCE, count - first);
        for (int64_t i = 0; i < taken; i++)
            places[i] = sink->part << PLACE_LINE_BITS | lines[first + i];
        cells_append(table->places, taken, places);
        cells_append(table->marks.cells, taken, unmarked);
    }
    table->rows += count;
    sink->room -= count;
}

static void foresee(Cells *cells, double growth)
{
    double expected = fmin((double)cells->count * growth, (double)HUGE_SIZE);
    if (expected > (double)cells->capacity)
        cells_reserve(cells, (int64_t)fmax(1.05 * expected, 1.5 * (double)cells->capacity));
}

void row_sink_expect(RowSink *sink, int64_t first_row, double share)
{
    const Table *table = sink->table;
    double taken = (double)(table->rows - first_row);
    double coming = fmin(taken / share - taken, (double)sink->room);
    if (!(coming > 0))
        return;
    double growth = 1 + coming / (double)table->rows;
    for (int64_t i = 0; i < table->columns.count; i++) {
        foresee(table->columns.items[i]->cells, growth);
        foresee(table->columns.items[i]->heap, growth);
    }
    foresee(table->places, growth);
}

void column_hash(Column *column, const void *bytes, int64_t length)
{
    if (length > 0)
        XXH3_64bits_update(column->hasher, bytes, (size_t)length);
}

uint64_t column_fingerprint(const Column *column)
{
    return XXH3_64bits_digest(column->hasher);
}
