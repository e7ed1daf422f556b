/* JSON values as the cells of a snapshot. */
#pragma once

#include <jansson.h>

#include "data/sources/snapshot.h"

/* Also takes NaN and Infinity, as Python writes them, and keeps integers beyond 64 bits as text. */
json_t *json_cells_parse(Slice text, json_error_t *problem);

/* An object's members as the current row; those of an object within it are named a.b. */
void json_cells_put_row(Snapshot *snapshot, json_t *object);

/* A list of numbers, or of equal such lists, is an array; one of texts is their join. */
void json_cells_put_list(Snapshot *snapshot, int64_t column, const json_t *list);

/* The length of the string that the text starts with, quotes included; 0 if it does not close there. */
int64_t json_quoted_length(Slice text);
