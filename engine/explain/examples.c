/* Reads examples into memory, and copies columns between them. */
#include "engine/explain/examples.h"

#include <stdlib.h>
#include <string.h>

#include "engine/core/random.h"

enum { FEWEST_EXAMPLES = 16, SCAN_BATCH = 256, MOST_STREAMED = 1 << 18 };

bool examples_allocate(HeldExamples *held, const Schema *schema, int64_t wanted, bool with_targets,
                       Error *error)
{
    const int64_t fields = with_targets ? schema->fields.count : schema->input_count;
    int64_t bytes = 1;
    for (int64_t i = 0; i < fields; i++)
        bytes += field_bytes(&schema->fields.items[i]) + field_forecast_bytes(&schema->fields.items[i]);
    *held = (HeldExamples){
        schema, .capacity = max64(1, min64(wanted, max64(FEWEST_EXAMPLES, HELD_EXAMPLES_BYTES / bytes)))};
    for (int64_t i = 0; i < fields; i++) {
        const Field *field = &schema->fields.items[i];
        held->fields[i] =
            allocate_large(size_product(held->capacity, field_bytes(field)), "a sample of the rows", error);
        TRY(held->fields[i]);
        if (field->forecast)
            TRY(held->forecasts[i] = allocate_large(held->capacity * field_forecast_bytes(field),
                                                    "a sample of the rows", error));
        held->lengths[i] = field->timeline ? allocate((size_t)held->capacity * sizeof(int32_t)) : NULL;
    }
    held->weights = schema->weighted ? allocate((size_t)held->capacity * sizeof(float)) : NULL;
    return true;
}

void examples_free(HeldExamples *held)
{
    for (int i = 0; i < MAX_FIELDS; i++) {
        free(held->fields[i]);
        free(held->forecasts[i]);
        free(held->lengths[i]);
    }
    free(held->weights);
    *held = (HeldExamples){0};
}

bool examples_take(HeldExamples *held, Cursor *cursor, const Batch *batch, int64_t row, Error *error)
{
    Destination destinations[MAX_FIELDS] = {0};
    for (int64_t i = 0; i < held->schema->fields.count && held->fields[i]; i++) {
        const Field *field = &held->schema->fields.items[i];
        destinations[i] =
            (Destination){held->fields[i] + held->count * field_bytes(field), field->shape.sizes[0]};
        if (held->forecasts[i])
            destinations[i].forecast =
                (void *)(held->forecasts[i] + held->count * field_forecast_bytes(field));
        if (held->lengths[i])
            held->lengths[i][held->count] = batch->lengths[i][row];
    }
    if (held->weights)
        held->weights[held->count] = batch->weights[row];
    held->count++;
    return cursor->read(cursor, row, 1, destinations, error);
}

/* One example by chance from each equal stretch: a fixed stride could lock onto a season. */
static int64_t sampled_place(int64_t index, int64_t count, int64_t total)
{
    const int64_t first = index * total / count, end = (index + 1) * total / count;
    return first + (int64_t)(random_mix(0, (uint64_t)index) % (uint64_t)(end - first));
}

static bool take_sample(HeldExamples *held, Cursor *cursor, int64_t total, Error *error)
{
    const int64_t count = min64(held->capacity, total);
    Batch batch = {0};
    for (int64_t passed = 0; held->count < count;) {
        const int64_t row = sampled_place(held->count, count, total) - passed;
        if (row < batch.rows) {
            TRY(examples_take(held, cursor, &batch, row, error));
            continue;
        }
        passed += batch.rows;
        TRY(cursor->next(cursor, &batch, error));
        assert(batch.rows > 0);
    }
    return true;
}

bool examples_sample(HeldExamples *held, Dataset *dataset, Split split, Error *error)
{
    Cursor *cursor =
        dataset->start(dataset, &(Pass){split, SCAN_BATCH, .shuffle_bytes = dataset->shuffle_bytes}, error);
    TRY(cursor);
    held->count = 0;
    const int64_t total = min64(dataset->examples[split], dataset->streamed ? MOST_STREAMED : HUGE_SIZE);
    const bool taken = take_sample(held, cursor, total, error);
    cursor->close(cursor);
    return taken;
}

void span_copy(const ColumnSpan *span, const Field *field, const char *from, char *to)
{
    const int64_t element = element_bytes(field->type), width = shape_last(field->shape) * element;
    /* A window of single indices has no axis of columns. */
    if (field->timeline || span->count == shape_last(field->shape) || field->columns.count == 0) {
        memcpy(to, from, (size_t)field_bytes(field));
        return;
    }
    for (int64_t at = span->first * element, end = field_bytes(field); at < end; at += width)
        memcpy(to + at, from + at, (size_t)(span->count * element));
}
