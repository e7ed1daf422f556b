/* Finds where rows are missing from a series that otherwise has one at every step. */
#pragma once

#include "data/table/table.h"

/*
 * Marks each row that follows such a hole with ROW_AFTER_HOLE. `times` has a double for each of the arranged
 * rows: seconds from 1970 if `dated`, and else a count.
 */
void holes_mark(Table *table, Cells *times, bool dated);
