/* Draws the background, and packs it for a model file. */
#include "engine/explain/background.h"

#include <stdlib.h>
#include <string.h>

#include "engine/core/random.h"

enum { SAMPLED_EXAMPLES = 512, MOST_PACKED_BYTES = 1 << 20 };

typedef struct {
    double key;
    int64_t index;
} Keyed;

static int compare_keys(const void *left, const void *right)
{
    const Keyed *a = left, *b = right;
    return a->key != b->key ? (a->key > b->key) - (a->key < b->key)
                            : (a->index > b->index) - (a->index < b->index);
}

/* It sorts amounts by size, and brings the rows of a class together. */
static double sort_key(const HeldExamples *sample, const ColumnSpan *span, int64_t example)
{
    const Field *field = &sample->schema->fields.items[span->field];
    if (field->type != TYPE_F32 || field->shape.rank != 1)
        return 0;
    const float *values = (const float *)(sample->fields[span->field] + example * field_bytes(field));
    double key = 0;
    for (int64_t i = 0; i < span->count; i++)
        key += (double)(i + 1) * values[span->first + i];
    return key;
}

/* Picks the example that each background example takes this column from. */
static void choose_donors(const HeldExamples *sample, const ColumnSpan *span, int64_t *donors)
{
    Keyed sorted[SAMPLED_EXAMPLES], order[BACKGROUND_EXAMPLES];
    for (int64_t i = 0; i < sample->count; i++)
        sorted[i] = (Keyed){sort_key(sample, span, i), i};
    qsort(sorted, (size_t)sample->count, sizeof *sorted, compare_keys);
    const uint64_t seed = random_mix((uint64_t)span->field, (uint64_t)span->first);
    for (int64_t i = 0; i < BACKGROUND_EXAMPLES; i++)
        order[i] = (Keyed){random_fraction(random_mix(seed, (uint64_t)i)), i};
    qsort(order, BACKGROUND_EXAMPLES, sizeof *order, compare_keys);
    for (int64_t i = 0; i < BACKGROUND_EXAMPLES; i++)
        donors[i] = sorted[(2 * order[i].index + 1) * sample->count / 2 / BACKGROUND_EXAMPLES].index;
}

/* All the spans of one column take the donors of its first. */
static void deal_columns(HeldExamples *background, const HeldExamples *sample, ColumnSpans spans)
{
    for (int64_t i = 0; i < spans.count; i++) {
        const ColumnSpan *span = &spans.items[i], *first = span;
        for (int64_t k = 0; !span->feature && first == span && k < i; k++)
            first = text_equal(spans.items[k].column, span->column) ? &spans.items[k] : span;
        int64_t donors[BACKGROUND_EXAMPLES];
        choose_donors(sample, first, donors);
        const Field *field = &sample->schema->fields.items[span->field];
        for (int64_t e = 0; e < BACKGROUND_EXAMPLES; e++) {
            span_copy(span, field, sample->fields[span->field] + donors[e] * field_bytes(field),
                      background->fields[span->field] + e * field_bytes(field));
            if (field->timeline)
                background->lengths[span->field][e] = sample->lengths[span->field][donors[e]];
        }
    }
    background->count = BACKGROUND_EXAMPLES;
}

bool background_draw(HeldExamples *background, Dataset *dataset, Split split, Error *error)
{
    HeldExamples sample = {0};
    const bool drawn = examples_allocate(background, &dataset->schema, BACKGROUND_EXAMPLES, false, error) &&
                       examples_allocate(&sample, &dataset->schema, SAMPLED_EXAMPLES, false, error) &&
                       examples_sample(&sample, dataset, split, error);
    Region scratch = {0};
    if (drawn && sample.count > 0)
        deal_columns(background, &sample, dataset->spans(dataset, &scratch));
    region_free(&scratch);
    examples_free(&sample);
    return drawn;
}

/* 0 if it is not to be packed. */
static int64_t packed_bytes(const Schema *schema)
{
    int64_t bytes = 0;
    for (int i = 0; i < schema->input_count; i++) {
        const Field *field = &schema->fields.items[i];
        if (field->timeline || field->columns.count == 0)
            return 0;
        bytes += BACKGROUND_EXAMPLES * field_bytes(field);
    }
    return bytes <= MOST_PACKED_BYTES ? bytes : 0;
}

bool background_pack(Region *region, Dataset *dataset, const void **bytes, int64_t *count, Error *error)
{
    const Schema *schema = &dataset->schema;
    *count = packed_bytes(schema);
    if (*count == 0)
        return true;
    HeldExamples background;
    const bool drawn = background_draw(&background, dataset, SPLIT_TRAIN, error);
    char *end = region_allocate(region, (size_t)*count);
    *bytes = end;
    for (int i = 0; drawn && i < schema->input_count; i++)
        end = mempcpy(end, background.fields[i],
                      (size_t)(BACKGROUND_EXAMPLES * field_bytes(&schema->fields.items[i])));
    examples_free(&background);
    return drawn;
}

bool background_unpack(HeldExamples *background, const Schema *schema, const void *bytes, int64_t count,
                       Error *error)
{
    *background = (HeldExamples){0};
    if (count == 0 || count != packed_bytes(schema))
        return true;
    TRY(examples_allocate(background, schema, BACKGROUND_EXAMPLES, false, error));
    for (int64_t i = 0, done = 0; i < schema->input_count; i++) {
        const int64_t size = BACKGROUND_EXAMPLES * field_bytes(&schema->fields.items[i]);
        memcpy(background->fields[i], (const char *)bytes + done, (size_t)size);
        done += size;
    }
    background->count = BACKGROUND_EXAMPLES;
    return true;
}
