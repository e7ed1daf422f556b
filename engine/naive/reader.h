/* Reads some fields of a split on the host, a few examples at a time, with no model involved. */
#pragma once

#include "engine/core/dataset.h"

typedef struct {
    Cursor *cursor;
    int64_t capacity; /* the most examples in a batch */
    Batch batch;
    Destination fields[MAX_FIELDS]; /* each example takes its field's whole shape */
} NaiveReader;

/*
 * `wanted` is by field. It lowers the pass's batch size where examples are large. However it ends, close it.
 */
bool naive_reader_open(NaiveReader *reader, Dataset *dataset, Pass pass, const bool *wanted, Error *error);
bool naive_reader_next(NaiveReader *reader, Error *error); /* the batch has no rows once the pass is over */
void naive_reader_close(NaiveReader *reader);

/* How many of an example's values are real and not padding. */
int64_t naive_reader_real_values(const NaiveReader *reader, const Schema *schema, int field, int64_t example);
