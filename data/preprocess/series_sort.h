/* Puts a table's rows in the order of their series and times. */
#pragma once

#include "data/preprocess/times.h"

/* Only as much of `when` is stored as there are columns to order by. */
typedef struct {
    int64_t series; /* numbered as they first appear */
    int64_t row;
    double when[MAX_WINDOW_KEYS];
} Key;

int compare_times(const Key *a, const Key *b, const Times *times);
int compare_keys(const void *left, const void *right, void *times);

/* Replaces the table's cells and `keys`, which has one for each row, with a `series` below `series_count`. */
bool series_sort(Table *table, Cells **keys, int64_t series_count, Times *times, Error *error);
