/* Reads some fields of a split on the host, a few examples at a time, with no model involved. */
#pragma once

#include "engine/core/dataset.h"

typedef struct {
    Cursor *cursor;
    int64_t capacity; /* the most examples in a batch */
    Batch batch;
    Destination fields[MAX_FIELDS]; /* each example takes its field's whole shape */
} Reading;

/*
 * `wanted` is by field. It lowers the pass's batch size where examples are large. However it ends, close it.
 */
bool reading_open(Reading *reading, Dataset *dataset, Pass pass, const bool *wanted, Error *error);
bool reading_next(Reading *reading, Error *error); /* the batch has no rows once the pass is over */
void reading_close(Reading *reading);

/* How many of an example's values are real and not padding. */
int64_t reading_real_values(const Reading *reading, const Schema *schema, int field, int64_t example);
