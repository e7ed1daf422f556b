/* A few encoded examples in memory. */
#pragma once

#include "engine/core/dataset.h"

typedef struct {
    const Schema *schema;
    int64_t count, capacity;
    char
        *fields[MAX_FIELDS]; /* each example at its field's whole shape; NULL for targets that are not read */
    int32_t *lengths[MAX_FIELDS]; /* of fields with a timeline */
    char *forecasts[MAX_FIELDS];  /* the ForecastValues of the targets that are read */
    float *weights;               /* if the schema has them */
} HeldExamples;

static inline int64_t field_bytes(const Field *field)
{
    return shape_count(field->shape) * element_bytes(field->type);
}

enum { HELD_EXAMPLES_BYTES = 4 << 20 };

/* Makes room for `wanted` examples, or as many as fit in those bytes. However it ends, free them. */
bool examples_allocate(HeldExamples *held, const Schema *schema, int64_t wanted, bool with_targets,
                       Error *error);
void examples_free(HeldExamples *held); /* accepts a zeroed one */

/* Appends one row of the cursor's batch. */
bool examples_take(HeldExamples *held, Cursor *cursor, const Batch *batch, int64_t row, Error *error);

/*
 * Fills them from all over a split or, if it is streamed and long, from its first part. Views of one table
 * give the same rows, unless the split is their fold.
 */
bool examples_sample(HeldExamples *held, Dataset *dataset, Split split, Error *error);

/* Gives an example the part of another that the span names. */
void span_copy(const ColumnSpan *span, const Field *field, const char *from, char *to);
