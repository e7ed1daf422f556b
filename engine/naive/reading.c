/* Holds a cursor and the room for its batches. */
#include "engine/naive/reading.h"

#include <stdlib.h>

enum { BATCH_BYTES = 256 << 10 };

static int64_t example_bytes(const Field *field)
{
    return size_product(shape_count(field->shape), element_bytes(field->type));
}

bool reading_open(Reading *reading, Dataset *dataset, Pass pass, const bool *wanted, Error *error)
{
    const Schema *schema = &dataset->schema;
    int64_t bytes = 1;
    for (int64_t i = 0; i < schema->fields.count; i++)
        bytes += wanted[i] ? example_bytes(&schema->fields.items[i]) : 0;
    pass.batch_size = max64(1, min64(pass.batch_size, BATCH_BYTES / bytes));
    *reading = (Reading){.capacity = pass.batch_size};
    for (int64_t i = 0; i < schema->fields.count; i++) {
        const Field *field = &schema->fields.items[i];
        if (!wanted[i])
            continue;
        void *data = allocate_large(pass.batch_size * example_bytes(field), "the trivial baseline", error);
        if (!data)
            return false;
        reading->fields[i] = (Destination){data, field->shape.sizes[0]};
    }
    reading->cursor = dataset->start(dataset, &pass, error);
    return reading->cursor != NULL;
}

bool reading_next(Reading *reading, Error *error)
{
    Cursor *cursor = reading->cursor;
    return cursor->next(cursor, &reading->batch, error) &&
           (reading->batch.rows == 0 || cursor->read(cursor, 0, reading->batch.rows, reading->fields, error));
}

void reading_close(Reading *reading)
{
    if (reading->cursor)
        reading->cursor->close(reading->cursor);
    for (int i = 0; i < MAX_FIELDS; i++)
        free(reading->fields[i].data);
}

int64_t reading_real_values(const Reading *reading, const Schema *schema, int field, int64_t example)
{
    const Shape shape = schema->fields.items[field].shape;
    if (!schema->fields.items[field].timeline)
        return shape_count(shape);
    return shape_count(shape) / shape.sizes[0] * reading->batch.lengths[field][example];
}
