/* The cursor of a Mixer. */
#include "engine/explain/mixer.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    Cursor cursor;
    const Mixer *mixer;
    Region region;
    int64_t batch_size, next;
    int64_t *examples;
    Mix *mixes;
    int32_t *lengths[MAX_FIELDS];
    float *weights;
    char *whole; /* room for one example of any input */
} MixCursor;

static const HeldExamples *donors_of(const Mixer *mixer)
{
    return mixer->background.count > 0 ? &mixer->background : &mixer->rows;
}

static int32_t length_of(const Mixer *mixer, Mix mix, int field)
{
    for (int64_t i = 0; i < mix.count; i++) {
        const ColumnSpans spans = mixer->spans[mix.columns[i]];
        for (int64_t k = 0; k < spans.count; k++)
            if (spans.items[k].field == field)
                return donors_of(mixer)->lengths[field][mix.donor];
    }
    return mixer->rows.lengths[field][mix.row];
}

static bool next_batch(Cursor *self, Batch *batch, Error *error __attribute__((unused)))
{
    MixCursor *cursor = (MixCursor *)self;
    const Mixer *mixer = cursor->mixer;
    *batch = (Batch){min64(cursor->batch_size, mixer->dataset.examples[SPLIT_TEST] - cursor->next),
                     cursor->examples, .weights = mixer->rows.weights ? cursor->weights : NULL};
    for (int64_t i = 0; i < batch->rows; i++) {
        cursor->examples[i] = cursor->next++;
        cursor->mixes[i] = mixer->mixing->mix(mixer->mixing, mixer->member, cursor->examples[i]);
        cursor->weights[i] = mixer->rows.weights ? mixer->rows.weights[cursor->mixes[i].row] : 1;
    }
    for (int field = 0; field < mixer->dataset.schema.fields.count; field++) {
        batch->lengths[field] = cursor->lengths[field];
        for (int64_t i = 0; cursor->lengths[field] && i < batch->rows; i++)
            cursor->lengths[field][i] = length_of(mixer, cursor->mixes[i], field);
    }
    return true;
}

static void compose(const Mixer *mixer, Mix mix, int index, char *out)
{
    const Field *field = &mixer->dataset.schema.fields.items[index];
    const int64_t bytes = field_bytes(field);
    memcpy(out, mixer->rows.fields[index] + mix.row * bytes, (size_t)bytes);
    for (int64_t i = 0; index < mixer->dataset.schema.input_count && i < mix.count; i++) {
        const ColumnSpans spans = mixer->spans[mix.columns[i]];
        for (int64_t k = 0; k < spans.count; k++)
            if (spans.items[k].field == index)
                span_copy(&spans.items[k], field, donors_of(mixer)->fields[index] + mix.donor * bytes, out);
    }
}

static bool read_rows(Cursor *self, int64_t first, int64_t count, const Destination *fields,
                      Error *error __attribute__((unused)))
{
    const MixCursor *cursor = (MixCursor *)self;
    const Schema *schema = &cursor->mixer->dataset.schema;
    for (int index = 0; index < schema->fields.count; index++) {
        const Field *field = &schema->fields.items[index];
        const int64_t bytes = field->timeline
                                  ? field_bytes(field) / field->shape.sizes[0] * fields[index].steps
                                  : field_bytes(field);
        for (int64_t i = 0; fields[index].data && i < count; i++) {
            char *out = (char *)fields[index].data + i * bytes;
            compose(cursor->mixer, cursor->mixes[first + i], index, field->timeline ? cursor->whole : out);
            if (field->timeline)
                memcpy(out, cursor->whole, (size_t)bytes);
        }
        const char *held = cursor->mixer->rows.forecasts[index];
        const int64_t forecast_bytes = field_forecast_bytes(field);
        for (int64_t i = 0; fields[index].forecast && i < count; i++) {
            char *out =
                memset((char *)fields[index].forecast + i * forecast_bytes, 0, (size_t)forecast_bytes);
            if (held)
                memcpy(out, held + cursor->mixes[first + i].row * forecast_bytes, (size_t)forecast_bytes);
        }
    }
    return true;
}

static void close_cursor(Cursor *self)
{
    region_free(&((MixCursor *)self)->region);
    free(self);
}

static Cursor *start(Dataset *self, const Pass *pass, Error *error __attribute__((unused)))
{
    MixCursor *cursor = allocate(sizeof *cursor);
    *cursor = (MixCursor){{next_batch, read_rows, close_cursor},
                          (Mixer *)self,
                          .batch_size = min64(pass->batch_size, self->examples[SPLIT_TEST])};
    Region *region = &cursor->region;
    cursor->examples = NEW_ARRAY(region, int64_t, cursor->batch_size);
    cursor->mixes = NEW_ARRAY(region, Mix, cursor->batch_size);
    cursor->weights = NEW_ARRAY(region, float, cursor->batch_size);
    int64_t largest = 0;
    for (int i = 0; i < self->schema.input_count; i++) {
        if (!self->schema.fields.items[i].timeline)
            continue;
        cursor->lengths[i] = NEW_ARRAY(region, int32_t, cursor->batch_size);
        largest = max64(largest, field_bytes(&self->schema.fields.items[i]));
    }
    cursor->whole = region_allocate(region, (size_t)largest);
    return &cursor->cursor;
}

Mixer mixer_of(const Dataset *view, int64_t member)
{
    return (Mixer){{view->schema, .fold = view->fold, .start = start}, member};
}

void mixer_prepare_pass(Mixer *mixer, const Mixing *mixing, int64_t examples)
{
    mixer->mixing = mixing;
    for (Split split = 0; split < SPLIT_COUNT; split++)
        mixer->dataset.examples[split] = examples;
}
