/* Plans memory before anything is allocated, and cuts batches and frames as small as it takes to fit. */
#include "engine/run/state.h"

enum { STREAMING_SLOTS = 2 };

int runner_ring_slots(const RunnerRequest *request)
{
    return request->backend->remote ? MAX_RING_SLOTS : request->dataset->streamed ? STREAMING_SLOTS : 1;
}

ExecutorSpec runner_executor_spec(const RunnerRequest *request, Partition partition, bool resident)
{
    const int ring = runner_ring_slots(request);
    /* A loader keeps training's ring filled during a validation, which then needs a ring of its own. */
    const bool two_rings = request->optimizer && ring > 1;
    return (ExecutorSpec){.model = request->model,
                          .backend = request->backend,
                          .optimizer = request->optimizer,
                          .averages = request->optimizer && request->average_decay > 0,
                          .rows = partition.rows,
                          .chunk_frames = partition.frames,
                          .slot_count = two_rings ? 2 * ring : ring,
                          .resident_examples = resident ? request->dataset->examples[SPLIT_TRAIN] : 0,
                          .weights = request->weights};
}

static MemoryPlan measure(const RunnerRequest *request, Partition partition, bool resident)
{
    const ExecutorSpec spec = runner_executor_spec(request, partition, resident);
    const ExecutorMemory memory = executor_measure(&spec);
    partition.ranks = team_size(request->team);
    MemoryPlan plan = {partition, .arena_bytes = memory.arena_bytes, .batch_bytes = memory.slot_bytes,
                       .resident_bytes = memory.resident_bytes};
    for (Block block = 0; block < BLOCK_COUNT; block++)
        plan.weight_bytes += memory.block_bytes[block];

    const int64_t on_backend = plan.weight_bytes + plan.arena_bytes + plan.batch_bytes + plan.resident_bytes +
                               request->backend->overhead_bytes;
    /* The host mirrors a remote backend's slots and blocks, but its gradients only to sum them over ranks. */
    const int64_t mirrors =
        plan.weight_bytes + plan.batch_bytes - (request->team ? 0 : memory.block_bytes[BLOCK_GRADIENTS]);
    const int64_t *examples = request->dataset->examples;
    const int64_t scorers =
        scorer_memory_bytes(request->model->objectives,
                            examples[SPLIT_TRAIN] + examples[SPLIT_VALIDATION] + examples[SPLIT_TEST]);
    plan.device_bytes = request->backend->remote ? on_backend : 0;
    plan.host_bytes = (request->backend->remote ? mirrors : on_backend) + memory.program_bytes + scorers;
    return plan;
}

static int64_t host_allowance(const RunnerRequest *request)
{
    return max64(0, request->memory.host_bytes - request->memory.reserved_bytes -
                        request->dataset->memory_bytes);
}

static int64_t device_allowance(const RunnerRequest *request)
{
    return max64(0, request->memory.device_bytes);
}

static bool fits(const RunnerRequest *request, const MemoryPlan *plan)
{
    return plan->host_bytes <= host_allowance(request) && plan->device_bytes <= device_allowance(request);
}

/* Explains a shortage of host memory in terms of the one key that the user can change. */
void runner_explain_shortage(const RunnerRequest *request, Error *error)
{
    const MemoryLimits *memory = &request->memory;
    if (error->status == STATUS_RESOURCE && !request->backend->remote)
        error_append(error, " (memory_limit is %s%s, of which the data holds %s and the program itself %s)",
                     format_bytes(memory->host_bytes).text, memory->by_default ? " by default" : "",
                     format_bytes(request->dataset->memory_bytes).text,
                     format_bytes(memory->reserved_bytes).text);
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
    const bool device = plan.device_bytes > device_allowance(request);
    const int64_t needed = device ? plan.device_bytes : plan.host_bytes;
    const int64_t allowed = device ? device_allowance(request) : host_allowance(request);
    return fail(error, STATUS_RESOURCE,
                "the model needs %s of %s (%" PRId64 " bytes) for %" PRId64
                " example%s at a time, of which %s are "
                "weights%s, but %s (%" PRId64 " bytes) is free for it",
                format_bytes(needed).text, device ? "device memory" : "memory", needed, smallest.rows,
                smallest.rows == 1 ? "" : "s", format_bytes(plan.weight_bytes).text,
                request->optimizer ? " and their optimizer" : "", format_bytes(allowed).text, allowed);
}

/* Tries fewer rows first, which costs next to nothing; chunks of frames are computed twice. */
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
        const int64_t micro_batches = divide_up(wanted, rows);
        *partition = (Partition){divide_up(wanted, micro_batches), frames}; /* of even size */
        return true;
    }
    fail_to_fit(request, (Partition){rows ? wanted : 1, frames}, error);
    if (rows)
        error_append(error,
                     "; splitting a batch changes what batch_norm or a masked loss computes, so it is not "
                     "done unasked: set training.micro_batch to %" PRId64 ", which fits",
                     rows);
    else
        error_append(error, "; raise %s, or make the model smaller",
                     request->backend->remote ? "memory_limit or device_memory_limit" : "memory_limit");
    runner_explain_shortage(request, error);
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

/* Of one example. Sequences are left out, since their length depends on the data that a command is given. */
static int64_t largest_value_bytes(const Graph *graph)
{
    int64_t largest = 0;
    for (int64_t i = 0; i < graph->nodes.count; i++) {
        const Value *value = graph->nodes.items[i]->outputs.items[0];
        if (value->used && value->timeline == NO_TIMELINE)
            largest = max64(largest, size_product(shape_count(value->shape), sizeof(float)));
    }
    return largest;
}

/*
 * Without training, a processor is fastest on so few examples that a layer's output about fills its last
 * cache. Each micro-batch reads all the weights, though, so those must remain the smaller part. The cut
 * changes rounding, so it follows from the model and the batch size alone: `fit` and `eval` must make the
 * same one.
 */
int64_t runner_inference_rows(const RunnerRequest *request)
{
    if (request->backend->remote || request->micro_batch)
        return request->batch_size;
    const Graph *graph = &(request->whole ? request->whole : request->model)->graph;
    const int64_t room = max64(32 * MIB, 4 * graph->weight_bytes);
    const int64_t micro_batches = size_product(request->batch_size, largest_value_bytes(graph)) / room;
    return divide_up(request->batch_size, max64(1, micro_batches));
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
    if (!request->optimizer)
        wanted = min64(wanted, runner_inference_rows(request));

    const bool repeats = request->partition.rows > 0 && max64(request->partition.ranks, 1) == ranks;
    *plan = measure(request, repeats ? request->partition : (Partition){wanted}, false);
    TRY(backend_finish(request->backend, error)); /* measuring may have found that a library is missing */
    if (!fits(request, plan)) {
        Partition partition;
        TRY(find_partition(request, wanted, &partition, error));
        *plan = measure(request, partition, false);
    }
    if (can_reside(request)) {
        MemoryPlan resident = measure(request, plan->partition, true);
        *plan = fits(request, &resident) ? resident : *plan;
    }
    return true;
}
