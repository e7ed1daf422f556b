/* Cuts many rows at once, where they are as programs write them. */
#pragma once

#include "data/sources/rows.h"

enum { REGULAR_ROWS_SLACK = 128 };

/* It takes AVX2. Without that, no rows are cut. */
bool regular_rows_are_supported(void);

/*
 * Cuts the first rows of the text as row_cut would, and says how many: at most `most_rows`, and none unless
 * each is one line of `width` cells that ends in LF, whose quotes only enclose cells. `cells` needs room for
 * REGULAR_ROWS_SLACK more than theirs.
 */
int64_t regular_rows_cut(const RowCutter *cutter, Slice text, int64_t width, int64_t most_rows, Slice *cells);

/* Where the row after the one that ends in this cell starts. */
const char *regular_row_end(Slice last_cell);
