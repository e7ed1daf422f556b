/* One thread's share of delimited text, parsed into a chunk for each of the table's columns. */
#pragma once

#include "data/sources/dialect.h"
#include "data/table/column_chunk.h"

typedef enum {
    FAULT_NONE,
    FAULT_CELL_COUNT,
    FAULT_COMMENT,
    FAULT_LONE_CR,
    FAULT_MISQUOTED,
    FAULT_OVERSIZED,
    FAULT_EMPTY,
    FAULT_REORDERED_HEADER,
} FaultKind;

/* A row of the wrong form. It joins the table with empty cells, to be counted or predicted as bad. */
typedef struct {
    FaultKind kind;
    int64_t row, cells;
} Fault;

/* Lines that are read or passed over without fault, but that the user must hear of. */
typedef enum {
    ODD_HEADING,
    ODD_COMMENT,
    ODD_SHORT_ROW,
    ODD_STRAY_QUOTE,
    ODD_SWALLOWED_ROWS,
    ODD_LONE_CR,
    ODDITY_KINDS
} OddityKind;

typedef struct {
    int64_t count, first_line;
} Oddity;

typedef struct {
    RowCutter cutter;
    const Dialect *dialect;
    int64_t column_count, *positions; /* of the table's columns in a row */
    Slice *waiting;                   /* up to `batch` rows, which the cutter writes one after another */
    int64_t batch;
    Buffer copies;         /* of those cells that do not lie in the text */
    bool keeps_empty_rows; /* of delimiters alone, so that predictions line up with the file */

    Slice text; /* SLICE_MARGIN bytes after it may be read too */
    int64_t taken_bytes, taken_lines;
    ColumnChunk *chunks;
    Buffer lines; /* int64_t: where each row starts, from 1 */
    Buffer faults;
    Oddity oddities[ODDITY_KINDS];
} __attribute__((aligned(64))) Block;

/* With a margin, as the cells that lie in the text have. */
static inline Slice block_empty_cell(void)
{
    static const char margin[SLICE_MARGIN];
    return (Slice){margin, 0};
}

void block_start(Block *block, const RowSink *sink, const Dialect *dialect);
void block_free(Block *block);

/* Parses `text` afresh, and stops short after `most_rows` or at a quote that does not close in it. */
void block_parse(Block *block, int64_t most_rows);
