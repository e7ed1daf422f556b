/* Rebuilds a table from a list of the rows to keep, in their order, and of blank rows between them. */
#pragma once

#include "data/parse/date.h"
#include "data/preprocess/plan.h"

typedef struct {
    Plan *plan;
    int64_t count;
    int64_t source_ends[SPLIT_COUNT]; /* the caller sets each to `count`, when that source is done */
    Cells *list;    /* NULL for as long as the rows are the table's own first ones, as is usual */
    Buffer waiting; /* to be appended to that */
} NewRows;

void new_rows_start(NewRows *rows, Plan *plan);
void new_rows_keep(NewRows *rows, int64_t row, uint8_t marks);

/* It has its time, and the series and static columns of the row `before`. */
void new_rows_add_blank(NewRows *rows, int64_t before, Moment time);

/* Frees the list, after making it the table's if `apply`. */
void new_rows_finish(NewRows *rows, bool apply);
