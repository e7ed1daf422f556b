/* Columns whose cells are arrays: copied into memory if they fit, and else read in place. */
#pragma once

#include "data/table/table.h"

/* Settles the type and shape that serve every file. */
bool array_column_start(Column *column, Error *error);

/* Takes in the rows that the table counted for each file, looking at every value once. */
bool array_column_load(Column *column, const int64_t *file_rows, Error *error);

/* Finds the range of a column that came as single numbers. */
void array_column_survey(Column *column);

/* From text such as "1 2 3" or "[1, 2, 3]". Every row has `count` numbers, or if not `known`, as many as the
 * first. */
Column *array_column_parse(const Column *text, int64_t count, bool known, Error *error);
