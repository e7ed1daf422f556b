/* Loads a model, and tries it before anyone relies on it. */
#include "engine/serve/served_model.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <xxhash.h>

#include "engine/serve/lane.h"

enum { SMALL_WEIGHT_BYTES = 4 << 20, HASHED_AT_ONCE = 64 << 10 };

static bool hash_file(const char *path, Label *id, Error *error)
{
    FILE *file = fopen(path, "rbe");
    XXH64_state_t *state = XXH64_createState();
    bool read = file && state && XXH64_reset(state, 0) == XXH_OK;
    char bytes[HASHED_AT_ONCE];
    while (read && !feof(file)) {
        XXH64_update(state, bytes, fread(bytes, 1, sizeof bytes, file));
        read = !ferror(file);
    }
    if (read)
        snprintf(id->text, sizeof id->text, "%016" PRIx64, (uint64_t)XXH64_digest(state));
    else
        error_set(error, STATUS_DATA, "cannot read %s: %s", path, strerror(errno));
    XXH64_freeState(state);
    if (file)
        fclose(file);
    return read;
}

/* Over flat inputs a row's work is about that of its weights. Images and sequences use each many times. */
static bool is_small(const ServedModel *model)
{
    int64_t weight_bytes = 0;
    for (int64_t i = 0; i < model->members.count; i++)
        weight_bytes += model->members.items[i].model->graph.weight_bytes;
    const Model *first = model->members.items[0].model;
    bool flat = !model->reader->windowed && first->graph.timelines.count == 0;
    for (int i = 0; i < first->schema->input_count; i++)
        flat &= first->schema->fields.items[i].shape.rank == 1;
    return flat && weight_bytes <= SMALL_WEIGHT_BYTES;
}

static PredictorRequest predictor_request(const ServedModel *model, const ServingResources *resources)
{
    RunnerRequest batches = {.batch_size = resources->batch_size, .micro_batch = resources->micro_batch};
    setup_batch_as_trained(model->file, &batches);
    return (PredictorRequest){model->members,     NULL,
                              batches.batch_size, batches.micro_batch,
                              resources->memory,  .keeps_programs = true};
}

typedef struct {
    AnswerSink sink;
    ServedModel *model;
} FieldSink;

static bool take_fields(AnswerSink *self, const AnswerTable *table, Error *error)
{
    (void)error;
    ServedModel *model = ((FieldSink *)self)->model;
    for (int64_t i = 0; i < table->columns.count; i++) {
        const AnswerColumn *column = &table->columns.items[i];
        APPEND(&model->region, model->fields,
               (AnswerColumn){region_text(&model->region, column->name), column->part});
    }
    return true;
}

/* No rows at all go through every step but the computing. */
static bool try_out(ServedModel *model, const ServingResources *resources, Error *error)
{
    Lane lane = {resources, "cpu", 1, .model = model};
    FieldSink fields = {{take_fields}, model};
    Answering answering = {.sink = &fields.sink};
    Rows rows = {.origin = "the request"};
    const bool sound = rows_start(&rows, model->reader, &model->region, (TextList){0}, error) &&
                       rows_reserve(&rows, 0, error) && lane_answer(&lane, &answering, &rows, error);
    lane_close(&lane);
    return sound;
}

static bool load(ServedModel *model, const ModelSource *source, const ServingResources *resources,
                 Error *error)
{
    Region *region = &model->region;
    const Tree *data = NULL;
    model->file = source->open(source->context, region, &data, error);
    TRY(model->file);
    TRY(members_read(region, model->file, &model->members, error));
    model->reader = row_reader_open(members_preprocessors(region, model->members), data, error);
    TRY(model->reader);
    if (model->file->notes.profile)
        TRY(model->recent =
                recent_rows_open(model->file->notes.profile, model->reader->preprocessors, error));
    model->predicting = predictor_request(model, resources);
    TRY(try_out(model, resources, error));
    TRY(members_read_weights(model->file, model->members, error));
    /* HDF5 would take a file that is copied over this one for the one that it has open. */
    archive_close(&model->file->archive);
    model->is_small = !resources->remote && is_small(model);
    model->loaded_at = (double)time(NULL);
    return hash_file(model->file->path, &model->id, error);
}

ServedModel *served_model_load(const ModelSource *source, const ServingResources *resources, Error *error)
{
    ServedModel *model = allocate(sizeof *model);
    if (load(model, source, resources, error))
        return model;
    served_model_free(model);
    return NULL;
}

void served_model_free(ServedModel *model)
{
    if (!model)
        return;
    recent_rows_close(model->recent);
    row_reader_close(model->reader);
    members_free(model->members);
    model_file_close(model->file);
    region_free(&model->region);
    free(model);
}
