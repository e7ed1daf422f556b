/* Decides what becomes of a row that is not plainly data, and tells the user. */
#pragma once

#include "data/sources/block.h"

typedef enum { VERDICT_READ, VERDICT_EMPTY, VERDICT_PASSED_OVER } Verdict;

/* For the block's last row, which was cut from `text`. Adds to its faults and oddities. */
Verdict odd_row_judge(Block *block, RowOutcome outcome, Slice text);

/* Treats the block's faults as table_reject does. Its rows start at the table's `first_row`. */
bool odd_rows_reject(const Block *block, Table *table, int64_t first_row, const char *advice, Error *error);

void odd_rows_report(const Oddity oddities[ODDITY_KINDS], const Dialect *dialect, const char *name,
                     Reporter *reporter);
