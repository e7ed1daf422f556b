/* How sources hand over cells: they fill chunks, on any thread, and the chunks join the table in order. */
#pragma once

#include <math.h>

#include "data/table/table.h"

enum { MAX_CELL_BYTES = 1 << 20 };

/* Consecutive cells of one column, already in its form. */
struct ColumnChunk {
    Column *column;
    const SourceColumn *source_column;
    int64_t rows;
    Buffer cells; /* a double or a Span for each row */
    Buffer heap, bad_cells;
    int64_t numerals, others;
};

void column_chunk_add_number(ColumnChunk *chunk, double value, bool single);
/* Of doubles. To save copying them, it may trade the buffer for another. */
void column_chunk_add_numbers(ColumnChunk *chunk, Buffer *numbers, bool single);
void column_chunk_add_texts(ColumnChunk *chunk, const Slices *texts);

static inline void column_chunk_add_text(ColumnChunk *chunk, Slice text)
{
    column_chunk_add_texts(chunk, &(Slices){&text, 1});
}

/* Appends the cells to their column and empties the chunk. */
void column_chunk_deliver(ColumnChunk *chunk);
/* Unless storage has overflowed, different columns can then be delivered side by side. */
void column_chunks_make_room(const Column *column, ColumnChunk *const *chunks, int count);
void column_chunk_clear(ColumnChunk *chunk);
void column_chunk_free(ColumnChunk *chunk);

/* One file on its way into the table. */
struct RowSink {
    Table *table;
    int64_t file;
    int64_t room; /* the rows that may still be taken */
};

/* Counts rows whose cells were delivered. `lines` says where each stood, from 1. */
void row_sink_add(RowSink *sink, const int64_t *lines, int64_t count);

/* Makes room for the whole file at once, given the share of it that has been taken, from `first_row` on. */
void row_sink_expect(RowSink *sink, int64_t first_row, double share);

/* Follows what a column holds, however it came in chunks. */
void column_hash(Column *column, const void *bytes, int64_t length);
