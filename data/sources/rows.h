/* Cuts delimited text into rows and cells. */
#pragma once

#include "data/sources/source.h"

enum {
    NO_DELIMITER = '\n', /* one cell to a line */
    ALIGNED = ' ',       /* any run of spaces and tabs */
    MAX_COLUMNS = 65536,
};

typedef enum {
    ROW_READ,
    ROW_COMMENT,
    ROW_UNFINISHED, /* the text ends inside quotes, and none of it is taken */
    ROW_MISQUOTED,  /* one line is taken, with its quotes as text */
} RowOutcome;

typedef struct {
    char delimiter;
    const char *comment;
    bool literal_quotes, counts_rows;
    Buffer unquoted;

    /* The last row. Cells are trimmed unless they were quoted, and there are at most MAX_COLUMNS + 1. */
    Slice *cells;
    int64_t count;
    int64_t lines;
    bool copied; /* its cells are not in the text, and last only until the next row */
} RowCutter;

void row_cutter_start(RowCutter *cutter, char delimiter, const CsvOptions *options);
void row_cutter_free(RowCutter *cutter);

/* Returns `cells`, which the caller may then move on by up to `count` to keep rows, and must move back. */
Slice *row_cutter_make_room(RowCutter *cutter, int64_t count);

/* Takes one row off the front of text that ends where a line or the file does. */
RowOutcome row_cut(RowCutter *cutter, Slice *text);

int64_t cells_filled(const Slice *cells, int64_t count);

static inline bool row_is_blank(const RowCutter *cutter)
{
    return cutter->count == 0 ||
           (cutter->cells[0].length == 0 && cells_filled(cutter->cells, cutter->count) == 0);
}
