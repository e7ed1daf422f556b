/* Rows of totals among a table's data, which reports and spreadsheets have under any label or none. */
#pragma once

#include "data/table/table.h"

/* Warns if one of the rows from `first_row` on is the sum of those above it, or the first is that of the
 * rest. */
void totals_warn(const Table *table, int64_t first_row, Reporter *reporter);
