/* Reads a text column as dates. Whether day or month comes first is decided by all the rows of a source. */
#pragma once

#include "data/parse/date.h"
#include "data/table/table.h"

extern const char *const date_order_words[];

typedef struct {
    const char *format; /* NULL, one of those words, or a format for date_read_formatted */
    int order;          /* the DateOrder for a source that does not show its own, or -1; set once one does */
    const char *timezone; /* the user's, or NULL */
    bool
        needs_offsets; /* the times are to be moved to another zone, and `timezone` does not say from which */
} DateStyle;

/* The DateOrder that one of those words stands for, or -1. */
int date_order_named(const char *word);

/* Gives a Moment for each row, and rejects the rows that hold something else. */
Cells *column_read_dates(const Column *column, DateStyle *style, Error *error);

/* Going by a sample of the main source. */
bool column_holds_dates(const Column *column);

/* The first cell whose value is neither a date nor a number, and its row; or else -1. */
int64_t column_find_non_time(const Column *column, Label *excerpt);
