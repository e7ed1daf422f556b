/* A dataset that gives kept features in place of the inputs that they came from, and the passes that fill it.
 */
#include "engine/train/kept_features.h"

#include <stdlib.h>
#include <string.h>

#include "engine/model/cut.h"
#include "engine/train/feature_store.h"

struct KeptFeatures {
    Dataset dataset; /* first, so that its methods can cast it */
    Region region;
    Dataset *inputs;
    const Model *whole;
    Model *head;
    Cuts cuts;
    FeatureStore *stores; /* by cut */
};

typedef struct {
    Cursor cursor;
    Cursor *inputs;
    const KeptFeatures *kept;
    Split split;
    const int64_t *examples; /* of the batch */
} KeptCursor;

static bool next(Cursor *self, Batch *batch, Error *error)
{
    KeptCursor *cursor = (KeptCursor *)self;
    TRY(cursor->inputs->next(cursor->inputs, batch, error));
    cursor->examples = batch->examples;
    batch->is_divisible = false; /* features may have spilled, and reading those can fail */
    return true;
}

static bool read_features(const KeptCursor *cursor, int64_t cut, const int64_t *examples, int64_t count,
                          Destination to, Error *error)
{
    const KeptFeatures *kept = cursor->kept;
    const Field *field = &kept->dataset.schema.fields.items[kept->cuts.items[cut].field];
    const int64_t whole = shape_count(field->shape) * (int64_t)sizeof(float);
    const int64_t bytes = field->timeline ? whole / field->shape.sizes[0] * to.steps : whole;
    if (field->timeline)
        memset(to.data, 0, (size_t)(count * bytes));
    for (int64_t row = 0; row < count; row++)
        TRY(feature_store_read(&kept->stores[cut], cursor->split, examples[row],
                               (char *)to.data + row * bytes, error));
    return true;
}

static bool read_rows(Cursor *self, int64_t first, int64_t count, const Destination *fields, Error *error)
{
    const KeptCursor *cursor = (const KeptCursor *)self;
    const KeptFeatures *kept = cursor->kept;
    Destination others[MAX_FIELDS];
    memcpy(others, fields, (size_t)kept->dataset.schema.fields.count * sizeof *fields);
    for (int64_t cut = 0; cut < kept->cuts.count; cut++) {
        Destination *to = &others[kept->cuts.items[cut].field];
        if (to->data)
            TRY(read_features(cursor, cut, cursor->examples + first, count, *to, error));
        to->data = NULL;
    }
    return cursor->inputs->read(cursor->inputs, first, count, others, error);
}

static void close_cursor(Cursor *self)
{
    Cursor *inputs = ((KeptCursor *)self)->inputs;
    inputs->close(inputs);
    free(self);
}

static Cursor *start(Dataset *self, const Pass *pass, Error *error)
{
    const KeptFeatures *kept = (const KeptFeatures *)self;
    Cursor *inputs = kept->inputs->start(kept->inputs, pass, error);
    if (!inputs)
        return NULL;
    KeptCursor *cursor = allocate(sizeof *cursor);
    *cursor = (KeptCursor){{next, read_rows, close_cursor}, inputs, kept, pass->split};
    return &cursor->cursor;
}

static const char *spill_folder(const char *cache)
{
    const char *folder = cache ? cache : getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

/* Features may take half of the memory that the whole model leaves when it runs one example at a time. */
static bool open_stores(KeptFeatures *kept, const RunnerRequest *request, const char *cache, Error *error)
{
    Dataset *dataset = &kept->dataset;
    RunnerRequest singly = *request;
    singly.micro_batch = 1;
    singly.partition = (Partition){0};
    MemoryPlan least;
    TRY(runner_plan(&singly, &least, error));
    const MemoryLimits memory = request->memory;
    int64_t room = (memory.host_bytes - memory.reserved_bytes - dataset->memory_bytes - least.host_bytes) / 2;
    for (int64_t i = 0; i < kept->cuts.count; i++) {
        FeatureStore *store = &kept->stores[i];
        const int field = kept->cuts.items[i].field;
        TRY(feature_store_lay_out(store, dataset, field, error));
        const bool fits = store->bytes <= room;
        TRY(feature_store_open(store, fits ? NULL : spill_folder(cache), error));
        room -= fits ? store->bytes : 0;
        dataset->memory_bytes += store->index_bytes + (fits ? store->bytes : 0);
        dataset->streamed |= !fits;
    }
    return true;
}

bool kept_features_open(RunnerRequest *request, const char *cache, bool skips_test, KeptFeatures **out,
                        Error *error)
{
    Region region = {0};
    const Cuts cuts = model_find_cuts(&region, request->model);
    if (cuts.count == 0 || request->dataset->windowed) { /* a row is then part of many examples */
        region_free(&region);
        return true;
    }
    KeptFeatures *kept = *out = allocate(sizeof *kept);
    FeatureStore *stores = NEW_ARRAY(&region, FeatureStore, cuts.count);
    Dataset *inputs = request->dataset;
    *kept = (KeptFeatures){
        .region = region, .inputs = inputs, .whole = request->model, .cuts = cuts, .stores = stores};
    TRY(kept->head = model_after_cuts(request->model, cuts, error));
    /* It has only what a runner's passes need. A GPU must not take inputs as it opens, before there are any.
     */
    kept->dataset = (Dataset){*kept->head->schema, .memory_bytes = inputs->memory_bytes,
                              .shuffle_bytes = inputs->shuffle_bytes,
                              .streamed = inputs->streamed || request->backend->remote, .start = start};
    memcpy(kept->dataset.examples, inputs->examples, sizeof inputs->examples);
    kept->dataset.examples[SPLIT_TEST] *= !skips_test;
    TRY(open_stores(kept, request, cache, error));
    request->model = kept->head;
    request->dataset = &kept->dataset;
    request->origin = inputs;
    request->whole = kept->whole;
    return true;
}

typedef struct {
    const KeptFeatures *kept;
    int64_t cut;
    Runner *runner;
    const char *task;
    int64_t done, total;
} Filling;

static bool keep_outcome(Filling *filling, Split split, const Outcome *outcome, Error *error)
{
    const RunnerRequest *request = runner_request(filling->runner);
    const TargetOutcome *features = &outcome->targets[0];
    const int64_t values = features->rows * objective_width(&request->model->objectives.items[0]);
    for (int64_t row = 0; row < outcome->count; row++)
        TRY(feature_store_write(&filling->kept->stores[filling->cut], split, outcome->examples[row],
                                features->predictions + row * values, error));
    filling->done += outcome->count;
    return report_progress(request->reporter, filling->task, filling->done, filling->total, "examples",
                           error);
}

/* In the order of the source, so that a resumed run rounds every feature as the first start did. */
static bool fill_split(Filling *filling, Split split, Error *error)
{
    bool going = runner_start_inference(filling->runner, split, (Work){PURPOSE_PREDICT}, error);
    for (bool more = true; going && more;) {
        Outcome outcome;
        going = runner_next_outcome(filling->runner, &outcome, &more, error) &&
                (!more || keep_outcome(filling, split, &outcome, error));
    }
    runner_stop_inference(filling->runner);
    return going;
}

/* For a runner of the backbone, in the memory that the head's leaves. The two share the weights on the host.
 */
static RunnerRequest request_beside(const KeptFeatures *kept, const Runner *head, const Model *backbone)
{
    const RunnerRequest *other = runner_request(head);
    const MemoryPlan *held = runner_memory(head); /* it has compiled no program yet */
    MemoryLimits memory = other->memory;
    memory.reserved_bytes += held->weight_bytes - backbone->graph.weight_bytes + held->batch_bytes +
                             (other->backend->remote ? 0 : held->arena_bytes) + kept->dataset.memory_bytes -
                             kept->inputs->memory_bytes;
    memory.device_bytes -= held->device_bytes;
    return (RunnerRequest){backbone,
                           kept->inputs,
                           other->backend,
                           .batch_size = other->batch_size,
                           .micro_batch = other->micro_batch,
                           .memory = memory,
                           .weights = other->weights,
                           .reporter = other->reporter,
                           .whole = kept->whole};
}

static bool fill_store(KeptFeatures *kept, int64_t cut, const Runner *head, const Model *backbone,
                       Error *error)
{
    const RunnerRequest request = request_beside(kept, head, backbone);
    const int64_t *examples = kept->dataset.examples;
    Filling filling = {kept, cut, runner_open(&request, error),
                       region_format(&kept->region, "running %.60s", kept->cuts.items[cut].layer),
                       .total = examples[SPLIT_TRAIN] + examples[SPLIT_VALIDATION] + examples[SPLIT_TEST]};
    bool going = filling.runner && runner_return(filling.runner, BLOCK_WEIGHTS, error);
    for (Split split = 0; going && split < SPLIT_COUNT; split++)
        going = examples[split] == 0 || fill_split(&filling, split, error);
    runner_close(filling.runner);
    return going;
}

bool kept_features_compute(KeptFeatures *kept, Runner *runner, Error *error)
{
    for (int64_t cut = 0; kept && cut < kept->cuts.count; cut++) {
        TRY(runner_borrow(runner, BLOCK_WEIGHTS, error)); /* from a GPU, into the request's block */
        Model *backbone = model_before_cut(kept->whole, kept->cuts.items[cut], error);
        const bool filled = backbone && fill_store(kept, cut, runner, backbone, error);
        model_free(backbone);
        TRY(filled);
        const FeatureStore *store = &kept->stores[cut];
        report_note(runner_request(runner)->reporter,
                    "'%s' is frozen, so its features are computed once: %s in %s",
                    kept->cuts.items[cut].layer, format_bytes(store->bytes).text,
                    store->folder ? store->folder : "memory");
    }
    return true;
}

void kept_features_close(KeptFeatures *kept)
{
    if (!kept)
        return;
    for (int64_t i = 0; i < kept->cuts.count; i++)
        feature_store_close(&kept->stores[i]);
    model_free(kept->head);
    region_free(&kept->region);
    free(kept);
}
