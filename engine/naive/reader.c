/* Holds a cursor and the room for its batches. */
#include "engine/naive/reader.h"

#include <stdlib.h>

enum { BATCH_BYTES = 256 << 10 };

static int64_t example_bytes(const Field *field)
{
    return size_product(shape_count(field->shape), element_bytes(field->type));
}

bool naive_reader_open(NaiveReader *reader, Dataset *dataset, Pass pass, const bool *wanted, Error *error)
{
    const Schema *schema = &dataset->schema;
    int64_t bytes = 1;
    for (int64_t i = 0; i < schema->fields.count; i++)
        bytes += wanted[i] ? example_bytes(&schema->fields.items[i]) +
                                 field_forecast_bytes(&schema->fields.items[i])
                           : 0;
    pass.batch_size = max64(1, min64(pass.batch_size, BATCH_BYTES / bytes));
    *reader = (NaiveReader){.capacity = pass.batch_size};
    for (int64_t i = 0; i < schema->fields.count; i++) {
        const Field *field = &schema->fields.items[i];
        if (!wanted[i])
            continue;
        void *data = allocate_large(pass.batch_size * example_bytes(field), "the trivial baseline", error);
        if (!data)
            return false;
        reader->fields[i] = (Destination){data, field->shape.sizes[0]};
        if (field->forecast)
            TRY(reader->fields[i].forecast = allocate_large(pass.batch_size * field_forecast_bytes(field),
                                                            "the trivial baseline", error));
    }
    reader->cursor = dataset->start(dataset, &pass, error);
    return reader->cursor != NULL;
}

bool naive_reader_next(NaiveReader *reader, Error *error)
{
    Cursor *cursor = reader->cursor;
    TRY(cursor->next(cursor, &reader->batch, error));
    return reader->batch.rows == 0 || cursor->read(cursor, 0, reader->batch.rows, reader->fields, error);
}

void naive_reader_close(NaiveReader *reader)
{
    if (reader->cursor)
        reader->cursor->close(reader->cursor);
    for (int i = 0; i < MAX_FIELDS; i++) {
        free(reader->fields[i].data);
        free(reader->fields[i].forecast);
    }
}

int64_t naive_reader_real_values(const NaiveReader *reader, const Schema *schema, int field, int64_t example)
{
    const Shape shape = schema->fields.items[field].shape;
    if (!schema->fields.items[field].timeline)
        return shape_count(shape);
    return shape_count(shape) / shape.sizes[0] * reader->batch.lengths[field][example];
}
