/* Plans memory before anything is allocated, and cuts batches and frames as small as it takes to fit. */
#include "engine/run/state.h"

enum { LOADER_SLOTS = 2 };

int slots_per_prefetcher(const RunnerRequest *request)
{
    return request->backend->remote ? MAX_SLOTS : request->dataset->streamed ? LOADER_SLOTS : 1;
}

int slot_count(const RunnerRequest *request)
{
    bool two_rings =
        request->optimizer && slots_per_prefetcher(request) > 1; /* training's stays filled meanwhile */
    return slots_per_prefetcher(request) * (two_rings ? 2 : 1);
}

bool slots_share_programs(const RunnerRequest *request)
{
    return request->backend->remote && varying_lengths(&request->model->graph) > 0;
}

int64_t block_bytes(const RunnerRequest *request, Block block)
{
    const Graph *graph = &request->model->graph;
    const Choice *optimizer = request->optimizer;
    if (block == BLOCK_WEIGHTS)
        return graph->weight_bytes;
    bool needed = optimizer &&
                  (block == BLOCK_GRADIENTS ||
                   (block == BLOCK_VELOCITIES ? optimizer_has_velocities : optimizer_has_squares)(optimizer));
    return needed ? graph->trainable_bytes : 0;
}

void slot_sizes(const Model *model, int64_t rows, int64_t *input_bytes, int64_t *result_bytes)
{
    Extent extent = extent_largest(model, rows);
    Inputs inputs;
    Results results;
    inputs_lay_out(&inputs, model, &extent, true, NULL);
    *input_bytes = inputs.bytes;
    inputs_lay_out(&inputs, model, &extent, false, NULL);
    *input_bytes = max64(*input_bytes, inputs.bytes);
    results_lay_out(&results, model, &extent, NULL);
    *result_bytes = results.bytes;
}

/* The arena that the hungriest purpose needs, and the host memory that the cached programs can come to. */
static void measure_programs(const RunnerRequest *request, bool resident, MemoryPlan *plan,
                             int64_t *program_bytes)
{
    const Model *model = request->model;
    const Compiler compiler = {model, request->backend, request->optimizer, plan->partition.frames,
                               request->dataset->examples[SPLIT_TRAIN]};
    const Purpose purposes[] = {PURPOSE_GRADIENT, PURPOSE_SCORE, PURPOSE_PREDICT, PURPOSE_SEARCH};
    int64_t largest = 0;
    for (int i = request->optimizer ? 0 : 1; i < (model->graph.decoder ? 4 : 2); i++) {
        const bool trains = purposes[i] == PURPOSE_GRADIENT;
        ProgramKey key = {purposes[i], .updates = trains, .resident = trains && resident,
                          .extent = extent_largest(model, plan->partition.rows)};
        Program program = compile_program(&compiler, &key);
        plan->arena_bytes = max64(plan->arena_bytes, program.arena_bytes);
        largest = max64(largest, program_host_bytes(&program));
        program_free(&program);
    }
    /* With fixed shapes a slot sees a first, a later and a last piece, of a full and of a short batch. */
    int64_t programs = model->graph.timelines.count ? PROGRAM_CACHE_ENTRIES : 6 * slot_count(request);
    *program_bytes = min64(programs * largest, PROGRAM_CACHE_BYTES + (MIN_PROGRAMS + 1) * largest);
}

static int64_t resident_bytes(const RunnerRequest *request)
{
    const Schema *schema = request->model->schema;
    int64_t bytes = 0;
    for (const Field *field = schema->fields.items; field < schema->fields.items + schema->input_count;
         field++)
        bytes += size_product(request->dataset->examples[SPLIT_TRAIN],
                              size_product(shape_count(field->shape), element_bytes(field->type)));
    return bytes;
}

static MemoryPlan measure(const RunnerRequest *request, Partition partition, bool resident)
{
    const int64_t *examples = request->dataset->examples;
    partition.ranks = team_size(request->team);
    MemoryPlan plan = {partition, .resident_bytes = resident ? resident_bytes(request) : 0};
    int64_t program_bytes, input_bytes, result_bytes;
    for (Block block = 0; block < BLOCK_COUNT; block++)
        plan.weight_bytes += block_bytes(request, block);
    measure_programs(request, resident, &plan, &program_bytes);
    slot_sizes(request->model, partition.rows, &input_bytes, &result_bytes);
    plan.batch_bytes = (slot_count(request) + slots_share_programs(request)) * (input_bytes + result_bytes);

    int64_t on_backend = plan.weight_bytes + plan.arena_bytes + plan.batch_bytes + plan.resident_bytes +
                         request->backend->overhead_bytes;
    int64_t mirrors =
        plan.weight_bytes + plan.batch_bytes - (request->team ? 0 : block_bytes(request, BLOCK_GRADIENTS));
    plan.device_bytes = request->backend->remote ? on_backend : 0;
    plan.host_bytes =
        (request->backend->remote ? mirrors : on_backend) + program_bytes +
        scorer_memory_bytes(request->model->objectives,
                            examples[SPLIT_TRAIN] + examples[SPLIT_VALIDATION] + examples[SPLIT_TEST]);
    return plan;
}

static bool fits(const RunnerRequest *request, const MemoryPlan *plan)
{
    return plan->host_bytes <= request->host_bytes && plan->device_bytes <= max64(request->device_bytes, 0);
}

/* The most rows up to `most` that fit with this many frames at a time; 0 if not even one does. */
static int64_t most_rows(const RunnerRequest *request, int64_t most, int64_t frames)
{
    int64_t fitting = 0, failing = most + 1;
    for (int64_t rows = most; failing - fitting > 1; rows = (fitting + failing) / 2) {
        MemoryPlan plan = measure(request, (Partition){rows, frames}, false);
        *(fits(request, &plan) ? &fitting : &failing) = rows;
    }
    return fitting;
}

static int64_t most_frames(const Model *model, int64_t rows)
{
    Extent extent = extent_largest(model, rows);
    int64_t frames = 0;
    for (int i = 0; i < model->graph.timelines.count; i++)
        frames = max64(frames, extent.frames[i]);
    return frames;
}

static bool fail_to_fit(const RunnerRequest *request, Partition smallest, Error *error)
{
    const MemoryPlan plan = measure(request, smallest, false);
    const bool device = plan.device_bytes > max64(request->device_bytes, 0);
    const int64_t needed = device ? plan.device_bytes : plan.host_bytes;
    const int64_t allowed = max64(0, device ? request->device_bytes : request->host_bytes);
    return fail(error, STATUS_RESOURCE,
                "the model needs %s of %s (%" PRId64 " bytes) for %" PRId64
                " example%s at a time, of which %s are "
                "weights%s, but %s (%" PRId64 " bytes) is free for it",
                format_bytes(needed).text, device ? "device memory" : "memory", needed, smallest.rows,
                smallest.rows == 1 ? "" : "s", format_bytes(plan.weight_bytes).text,
                request->optimizer ? " and their optimizer" : "", format_bytes(allowed).text, allowed);
}

/* Fewer rows cost next to nothing, so they come before chunks of frames, which are computed twice. */
static bool find_partition(const RunnerRequest *request, int64_t wanted, Partition *partition, Error *error)
{
    const Graph *graph = &request->model->graph;
    const bool keeps_rows = request->optimizer && graph->mixes_examples;
    const bool keeps_frames = request->optimizer && graph->mixes_frames;
    const int64_t least = keeps_rows ? wanted : 1;
    int64_t frames = 0, rows = most_rows(request, wanted, 0);
    for (int64_t chunk = most_frames(request->model, least); rows < least && chunk > 1 && !keeps_frames;) {
        frames = chunk = divide_up(chunk, 2);
        rows = most_rows(request, least, frames);
    }
    if (rows >= least) {
        *partition =
            (Partition){divide_up(wanted, divide_up(wanted, rows)), frames}; /* pieces of even size */
        return true;
    }
    fail_to_fit(request, (Partition){rows ? wanted : 1, frames}, error);
    if (rows)
        error_append(error,
                     "; splitting a batch changes what batch_norm computes, so it is not done unasked: set "
                     "training.micro_batch to %" PRId64 ", which fits",
                     rows);
    else
        error_append(error, "; raise %s, or make the model smaller",
                     request->backend->remote ? "memory_limit or device_memory_limit" : "memory_limit");
    return false;
}

static bool can_reside(const RunnerRequest *request)
{
    const Schema *schema = request->model->schema;
    for (int i = 0; i < schema->input_count; i++)
        if (schema->fields.items[i].timeline)
            return false;
    return request->optimizer && request->backend->remote && !request->dataset->streamed &&
           request->dataset->examples[SPLIT_TRAIN] <= INT32_MAX;
}

bool runner_plan(const RunnerRequest *request, MemoryPlan *plan, Error *error)
{
    const int64_t *examples = request->dataset->examples;
    if (request->optimizer && request->model->graph.trainable_bytes == 0)
        return fail(error, STATUS_USAGE, "the model has no trainable weights, so there is nothing to fit");
    const int64_t ranks = team_size(request->team), share = divide_up(request->batch_size, ranks);
    int64_t wanted = request->micro_batch ? min64(request->micro_batch, share) : share;
    wanted = min64(wanted, max64(1, max64(examples[SPLIT_TRAIN],
                                          max64(examples[SPLIT_VALIDATION], examples[SPLIT_TEST]))));

    const bool repeats = request->partition.rows > 0 && max64(request->partition.ranks, 1) == ranks;
    *plan = measure(request, repeats ? request->partition : (Partition){wanted}, false);
    if (!backend_finish(request->backend, error)) /* measuring may have found that a library is missing */
        return false;
    if (!fits(request, plan)) {
        Partition partition;
        if (!find_partition(request, wanted, &partition, error))
            return false;
        *plan = measure(request, partition, false);
    }
    if (can_reside(request)) {
        MemoryPlan resident = measure(request, plan->partition, true);
        *plan = fits(request, &resident) ? resident : *plan;
    }
    return true;
}
