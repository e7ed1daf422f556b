/* Converts cells to their column's form, and appends them to it. */
#include "data/table/column_chunk.h"

#include <float.h>
#include <stdio.h>
#include <xxhash.h>

#include "data/parse/word.h"

static void add_bad_cell(ColumnChunk *chunk, Flaw flaw, Slice text)
{
    BadCell bad_cell = {chunk->rows, memchr(text.bytes, 0, (size_t)text.length) ? FLAW_ZERO_BYTE : flaw};
    snprintf(bad_cell.text, sizeof bad_cell.text, "%s", slice_excerpt(text).text);
    BUFFER_PUSH(&chunk->bad_cells, BadCell, bad_cell);
}

/*
 * Says whether the text is ASCII with no NUL. Most cells are too short to repay a call of memcpy. It may
 * write a word past their end.
 */
static inline bool copy_text(char *out, Slice text)
{
    if (text.length == 0)
        return true;
    uint64_t seen = 0;
    for (; text.length > WORD_BYTES; text = slice_from(text, WORD_BYTES), out += WORD_BYTES) {
        const uint64_t word = word_load(text.bytes, WORD_BYTES);
        word_store(out, word, WORD_BYTES);
        seen |= word | (word - EVERY_BYTE);
    }
    const uint64_t word = word_load(text.bytes, text.length);
    word_store(out, word, text.length);
    return ((seen | word | (word - word_filled(1, text.length))) & HIGH_BITS) == 0;
}

static void add_strings(ColumnChunk *chunk, Slices texts)
{
    int64_t room = WORD_BYTES, at = chunk->heap.length;
    for (int64_t i = 0; i < texts.count; i++)
        room += min64(slices_at(texts, i).length, MAX_CELL_BYTES) + 1;
    char *heap = (char *)buffer_extend(&chunk->heap, room) - at;
    Span *spans = buffer_extend(&chunk->cells, texts.count * (int64_t)sizeof(Span));
    for (int64_t i = 0; i < texts.count; i++, chunk->rows++) {
        Slice text = slices_at(texts, i);
        const Flaw flaw = text.length > MAX_CELL_BYTES                        ? FLAW_TOO_LONG
                          : copy_text(heap + at, text) || slice_is_utf8(text) ? FLAW_NONE
                                                                              : FLAW_NOT_TEXT;
        if (flaw) {
            add_bad_cell(chunk, flaw, text);
            text.length = 0;
        }
        spans[i] = span_new(at, text.length);
        at += text.length;
        heap[at++] = '\0'; /* so that the fingerprint tells "ab", "c" from "a", "bc" */
    }
    chunk->heap.length = at;
}

/* Counts the cell for inference; NAN unless it is a number. */
static double classify(ColumnChunk *chunk, Slice text, Flaw *flaw)
{
    const Missing *missing = chunk->column->missing;
    double value;
    NumeralOutcome outcome = numeral_read(text, chunk->source_column->decimal, &value);
    chunk->numerals += outcome != NUMERAL_NONE;
    *flaw = FLAW_NONE;
    if (outcome == NUMERAL_READ)
        return missing_has_value(missing, value) ? NAN : value;
    if (!missing_has_text(missing, text, chunk->source_column->decimal)) {
        chunk->others += outcome == NUMERAL_NONE;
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

static void classify_strings(ColumnChunk *chunk, Slices texts)
{
    const Missing *missing = chunk->column->missing;
    int64_t others = 0;
    for (int64_t i = 0; i < texts.count; i++) {
        const Slice text = slices_at(texts, i);
        if (is_plainly_no_number(text))
            others += !missing_has_text(missing, text, chunk->source_column->decimal);
        else
            classify(chunk, text, &(Flaw){0});
    }
    chunk->others += others;
}

static void add_unusual_numeral(ColumnChunk *chunk, Slice text)
{
    Flaw flaw;
    BUFFER_PUSH(&chunk->cells, double, classify(chunk, text, &flaw));
    if (flaw)
        add_bad_cell(chunk, flaw, text);
    chunk->rows++;
}

/* Up to the first that is not a plain numeral; says how many were. */
static int64_t add_plain_numerals(ColumnChunk *chunk, Slices texts)
{
    const Missing *missing = chunk->column->missing;
    double *values = buffer_extend(&chunk->cells, texts.count * (int64_t)sizeof(double));
    int64_t read =
        numerals_read_plain(texts, chunk->source_column->decimal == DECIMAL_COMMA ? ',' : '.', values);
    chunk->cells.length -= (texts.count - read) * (int64_t)sizeof(double);
    for (int64_t i = 0; missing->values.count > 0 && i < read; i++)
        values[i] = missing_has_value(missing, values[i]) ? NAN : values[i];
    chunk->rows += read;
    chunk->numerals += read;
    return read;
}

void column_chunk_add_texts(ColumnChunk *chunk, Slices texts)
{
    if (chunk->column->form == FORM_TEXT) {
        if (chunk->column->inferred)
            classify_strings(chunk, texts);
        add_strings(chunk, texts);
        return;
    }
    bool marked = chunk->source_column->decimal != DECIMAL_EITHER;
    for (int64_t i = 0; i < texts.count; i++) {
        i += marked ? add_plain_numerals(chunk, slices_from(texts, i)) : 0;
        if (i < texts.count)
            add_unusual_numeral(chunk, slices_at(texts, i));
    }
}

void column_chunk_add_number(ColumnChunk *chunk, double value, bool single)
{
    if (chunk->column->form == FORM_TEXT) {
        const Label spelt = isnan(value) ? (Label){0} : numeral_spell(value, single);
        add_strings(chunk, (Slices){(Slice[]){slice_of(spelt.text)}, 1});
        return;
    }
    const Missing *missing = chunk->column->missing;
    bool absent = single ? missing_has_float(missing, (float)value) : missing_has_value(missing, value);
    if (isinf(value) && !(absent = missing_has_text(missing, slice_of(value > 0 ? "inf" : "-inf"), 0)))
        add_bad_cell(chunk, FLAW_NOT_A_NUMBER, slice_of(value > 0 ? "inf" : "-inf"));
    BUFFER_PUSH(&chunk->cells, double, absent || isinf(value) ? NAN : value);
    chunk->rows++;
    chunk->numerals++;
}

/* The bits of sizes are in the sizes' order, with NAN last. Subtracting them vectorises on any processor. */
static bool all_finite_as_floats(const double *values, int64_t count)
{
    const uint64_t limit = (union {
                               double size;
                               uint64_t bits;
                           }){FLT_MAX}
                               .bits;
    uint64_t below = UINT64_MAX;
#pragma omp simd reduction(& : below) simdlen(8)
    for (int64_t i = 0; i < count; i++) {
        uint64_t bits;
        memcpy(&bits, &values[i], sizeof bits);
        below &= (bits & INT64_MAX) - limit;
    }
    return below >> 63;
}

static bool has_infinity(const double *values, int64_t count)
{
    if (all_finite_as_floats(values, count))
        return false;
    bool found = false;
    for (int64_t i = 0; i < count; i++)
        found |= fabs(values[i]) == INFINITY;
    return found;
}

void column_chunk_add_numbers(ColumnChunk *chunk, Buffer *numbers, bool single)
{
    const Column *column = chunk->column;
    const double *values = (const double *)numbers->bytes;
    const int64_t count = BUFFER_COUNT(numbers, double);
    if (chunk->rows > 0 || column->form == FORM_TEXT || column->missing->values.count > 0 ||
        has_infinity(values, count)) {
        for (int64_t i = 0; i < count; i++)
            column_chunk_add_number(chunk, values[i], single);
        return;
    }
    const Buffer unused = chunk->cells;
    chunk->cells = *numbers;
    *numbers = unused;
    chunk->rows = chunk->numerals = count;
}

void column_chunk_deliver(ColumnChunk *chunk)
{
    Column *column = chunk->column;
    BadCell *bad_cells = (BadCell *)chunk->bad_cells.bytes;
    int64_t bad_cell_count = BUFFER_COUNT(&chunk->bad_cells, BadCell);
    for (int64_t i = 0; i < bad_cell_count; i++)
        bad_cells[i].row += column->cells->count;
    cells_append(column->bad_cells, bad_cell_count, bad_cells);
    const Buffer *content = column->form == FORM_TEXT ? &chunk->heap : &chunk->cells;
    column_hash(column, content->bytes, content->length);
    if (column->form == FORM_TEXT) {
        for (int64_t i = 0; i < chunk->rows; i++)
            ((Span *)chunk->cells.bytes)[i] += span_new(column->heap->count, 0);
        cells_append(column->heap, chunk->heap.length, chunk->heap.bytes);
    }
    column->all_finite =
        column->all_finite && all_finite_as_floats((const double *)chunk->cells.bytes, chunk->rows);
    cells_append(column->cells, chunk->rows, chunk->cells.bytes);
    column->numerals += chunk->numerals;
    column->others += chunk->others;
    column_chunk_clear(chunk);
}

void column_chunks_make_room(const Column *column, ColumnChunk *const *chunks, int count)
{
    int64_t rows = 0, bytes = 0, bad_cells = 0;
    for (int i = 0; i < count; i++) {
        rows += chunks[i]->rows;
        bytes += chunks[i]->heap.length;
        bad_cells += BUFFER_COUNT(&chunks[i]->bad_cells, BadCell);
    }
    cells_grow(column->cells, column->cells->count + rows);
    cells_grow(column->heap, column->heap->count + bytes);
    cells_grow(column->bad_cells, column->bad_cells->count + bad_cells);
}

void column_chunk_clear(ColumnChunk *chunk)
{
    chunk->cells.length = chunk->heap.length = chunk->bad_cells.length = 0;
    chunk->rows = chunk->numerals = chunk->others = 0;
}

void column_chunk_free(ColumnChunk *chunk)
{
    buffer_free(&chunk->cells);
    buffer_free(&chunk->heap);
    buffer_free(&chunk->bad_cells);
}

void row_sink_add(RowSink *sink, const int64_t *lines, int64_t count)
{
    enum { AT_ONCE = 4096 };
    static const uint8_t unmarked[AT_ONCE];
    Table *table = sink->table;
    for (int64_t first = 0; first < count; first += AT_ONCE) {
        int64_t places[AT_ONCE], taken = min64(AT_ONCE, count - first);
        for (int64_t i = 0; i < taken; i++)
            places[i] = sink->file << PLACE_LINE_BITS | lines[first + i];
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
    if (length > 0 && column->hasher)
        XXH3_64bits_update(column->hasher, bytes, (size_t)length);
}
