/* Reads a text column that holds one part of a date, such as month names or Q1 to Q4, as numbers. */
#pragma once

#include "data/parse/period.h"
#include "data/table/table.h"

/* Going by the first rows of the main source; UNIT_NONE if they hold something else. */
TimeUnit column_date_part(const Column *column);

/* Gives a double for each row, NAN if it is missing, and rejects the rows that hold something else. */
Cells *column_read_date_part(const Column *column, TimeUnit unit, Error *error);
