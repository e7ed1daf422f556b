/* How sources hand over cells: they fill pieces, on any thread, and the pieces join the table in order. */
#pragma once

#include <math.h>

#include "data/table/table.h"

enum { MAX_CELL_BYTES = 1 << 20 };

/* Consecutive cells of one column, already in its form. */
struct Piece {
    Column *column;
    const Offer *offer;
    int64_t rows;
    Buffer cells; /* a double or a Span for each row */
    Buffer heap, complaints;
    int64_t numerals, others;
};

void piece_add_number(Piece *piece, double value, bool single);
void piece_add_texts(Piece *piece, const Slice *texts, int64_t count);

static inline void piece_add_text(Piece *piece, Slice text)
{
    piece_add_texts(piece, &text, 1);
}

/* Appends the cells to their column and empties the piece. */
void piece_deliver(Piece *piece);
/* Unless storage has overflowed, different columns can then be delivered side by side. */
void pieces_make_room(const Column *column, Piece *const *pieces, int count);
void piece_clear(Piece *piece);
void piece_free(Piece *piece);

/* One part on its way into the table. */
struct Intake {
    Table *table;
    int64_t part;
    int64_t room; /* the rows that may still be taken */
};

/* Counts rows whose cells were delivered. `lines` says where each stood, from 1. */
void intake_add_rows(Intake *intake, const int64_t *lines, int64_t count);

/* Makes room for the whole part at once, given the share of it that has been taken, from `first_row` on. */
void intake_foresee(Intake *intake, int64_t first_row, double share);

/* Follows what a column holds, however it came in pieces. */
void column_hash(Column *column, const void *bytes, int64_t length);
uint64_t column_fingerprint(const Column *column);
