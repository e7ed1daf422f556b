/* Converts cells to their column's form, and appends them to it. */
#include "data/table/column_chunk.h"

#include <float.h>
#include <stdio.h>
#include <xxhash.h>
#if __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h> /* the same hashes, with the processor's widest vectors */
#endif

static void add_bad_cell(ColumnChunk *chunk, int64_t row, Flaw flaw, Slice text)
{
    BadCell bad_cell = {row, memchr(text.bytes, 0, (size_t)text.length) ? FLAW_ZERO_BYTE : flaw};
    snprintf(bad_cell.text, sizeof bad_cell.text, "%s", slice_excerpt(text).text);
    BUFFER_PUSH(&chunk->bad_cells, BadCell, bad_cell);
}

/* Most cells are short, and copying a fixed number of bytes for each saves a call and its branches. */
static void copy_strings(ColumnChunk *chunk, const Slices *texts, int64_t bytes)
{
    const Slices own = *texts; /* which no store to the heap can change */
    int64_t at = chunk->heap.length;
    char *heap = (char *)buffer_extend(&chunk->heap, bytes + SLICE_MARGIN) - at;
    Span *spans = buffer_extend(&chunk->cells, texts->count * (int64_t)sizeof(Span));
    for (int64_t i = 0; i < own.count; i++) {
        const Slice text = slices_at(&own, i);
        if (text.length <= SLICE_MARGIN && own.has_margin)
            memcpy(heap + at, text.bytes, SLICE_MARGIN);
        else if (text.length > 0)
            memcpy(heap + at, text.bytes, (size_t)text.length);
        spans[i] = span_new(at, text.length);
        at += text.length;
        heap[at++] = '\0'; /* so that the fingerprint tells "ab", "c" from "a", "bc" */
    }
    chunk->heap.length = at;
}

static void add_string_with_care(ColumnChunk *chunk, Slice text)
{
    const Flaw flaw = text.length > MAX_CELL_BYTES ? FLAW_TOO_LONG
                      : slice_is_utf8(text)        ? FLAW_NONE
                                                   : FLAW_NOT_TEXT;
    if (flaw) {
        add_bad_cell(chunk, chunk->rows, flaw, text);
        text.length = 0;
    }
    copy_strings(chunk, &(Slices){&text, 1}, text.length + 1);
    chunk->rows++;
}

/* Their copies are checked together, and are taken back unless they are ASCII with no NUL. */
static void add_strings(ColumnChunk *chunk, const Slices *texts)
{
    const int64_t cell_bytes = chunk->cells.length, heap_bytes = chunk->heap.length;
    int64_t bytes = texts->count;
    for (int64_t i = 0; i < texts->count; i++)
        bytes += slices_at(texts, i).length;
    if (bytes <= MAX_CELL_BYTES) {
        copy_strings(chunk, texts, bytes);
        if (slice_count_beyond_ascii((Slice){chunk->heap.bytes + heap_bytes, bytes}) == texts->count) {
            chunk->rows += texts->count;
            return;
        }
    }
    chunk->cells.length = cell_bytes;
    chunk->heap.length = heap_bytes;
    for (int64_t i = 0; i < texts->count; i++)
        add_string_with_care(chunk, slices_at(texts, i));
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

static void classify_strings(ColumnChunk *chunk, const Slices *texts)
{
    const Missing *missing = chunk->column->missing;
    int64_t others = 0;
    for (int64_t i = 0; i < texts->count; i++) {
        const Slice text = slices_at(texts, i);
        if (is_plainly_no_number(text))
            others += !missing_has_text(missing, text, chunk->source_column->decimal);
        else
            classify(chunk, text, &(Flaw){0});
    }
    chunk->others += others;
}

static void add_numerals(ColumnChunk *chunk, const Slices *texts)
{
    const Missing *missing = chunk->column->missing;
    const DecimalMark mark = chunk->source_column->decimal;
    double *values = buffer_extend(&chunk->cells, texts->count * (int64_t)sizeof(double));
    const bool is_marked = mark != DECIMAL_EITHER;
    const bool all_plain = is_marked && numerals_read_plain(texts, mark == DECIMAL_COMMA ? ',' : '.', values);
    int64_t plain = texts->count;
    for (int64_t i = 0; !all_plain && i < texts->count; i++) {
        if (is_marked && !isnan(values[i]))
            continue;
        Flaw flaw;
        values[i] = classify(chunk, slices_at(texts, i), &flaw);
        if (flaw)
            add_bad_cell(chunk, chunk->rows + i, flaw, slices_at(texts, i));
        plain--;
    }
    for (int64_t i = 0; missing->values.count > 0 && i < texts->count; i++)
        values[i] = missing_has_value(missing, values[i]) ? NAN : values[i];
    chunk->rows += texts->count;
    chunk->numerals += plain;
}

void column_chunk_add_texts(ColumnChunk *chunk, const Slices *texts)
{
    if (chunk->column->form != FORM_TEXT) {
        add_numerals(chunk, texts);
        return;
    }
    if (chunk->column->inferred)
        classify_strings(chunk, texts);
    add_strings(chunk, texts);
}

void column_chunk_add_number(ColumnChunk *chunk, double value, bool single)
{
    if (chunk->column->form == FORM_TEXT) {
        const Label spelt = isnan(value) ? (Label){0} : numeral_spell(value, single);
        add_strings(chunk, &(Slices){(Slice[]){slice_of(spelt.text)}, 1});
        return;
    }
    const Missing *missing = chunk->column->missing;
    bool absent = single ? missing_has_float(missing, (float)value) : missing_has_value(missing, value);
    if (isinf(value) && !(absent = missing_has_text(missing, slice_of(value > 0 ? "inf" : "-inf"), 0)))
        add_bad_cell(chunk, chunk->rows, FLAW_NOT_A_NUMBER, slice_of(value > 0 ? "inf" : "-inf"));
    BUFFER_PUSH(&chunk->cells, double, absent || isinf(value) ? NAN : value);
    chunk->rows++;
    chunk->numerals++;
}

typedef struct {
    bool has_gaps, fits_floats;
} Sizes;

static inline uint64_t bits_of_size(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits & INT64_MAX;
}

/* The bits of sizes are in the sizes' order, with NAN last. Subtracting them vectorises on any processor. */
static Sizes measure_sizes(const double *values, int64_t count)
{
    uint64_t gaps = 0, too_large = 0;
#pragma omp simd reduction(| : gaps, too_large) simdlen(8)
    for (int64_t i = 0; i < count; i++) {
        const uint64_t bits = bits_of_size(values[i]), is_gap = bits_of_size(INFINITY) - bits;
        gaps |= is_gap;
        too_large |= (bits_of_size(FLT_MAX) - 1 - bits) ^ is_gap;
    }
    return (Sizes){gaps >> 63, !(too_large >> 63)};
}

void column_chunk_add_numbers(ColumnChunk *chunk, Buffer *numbers, bool single)
{
    const Column *column = chunk->column;
    const double *values = (const double *)numbers->bytes;
    const int64_t count = BUFFER_COUNT(numbers, double);
    if (chunk->rows > 0 || column->form == FORM_TEXT || column->missing->values.count > 0 ||
        !measure_sizes(values, count).fits_floats) {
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
        Span *spans = (Span *)chunk->cells.bytes;
        const Span earlier = span_new(column->heap->count, 0);
#pragma omp simd
        for (int64_t i = 0; i < chunk->rows; i++)
            spans[i] += earlier;
        cells_append(column->heap, chunk->heap.length, chunk->heap.bytes);
    }
    if (column->fits_floats) {
        const Sizes sizes = measure_sizes((const double *)chunk->cells.bytes, chunk->rows);
        column->fits_floats = sizes.fits_floats;
        column->has_gaps |= sizes.has_gaps;
    }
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
