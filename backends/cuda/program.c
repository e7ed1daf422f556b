/*
 * Runs a line of ops as one CUDA graph. The libraries load code and build plans on a shape's first call,
 * which is not safe under capture, and a trial call would change operands. So the first run queues the ops
 * one by one, and the second captures the very same calls. A program that runs once never pays for a graph.
 */
#include "backends/cuda/program.h"

#include <stdlib.h>

#include "backends/cuda/queue.h"
#include "engine/base/memory.h"

struct Prepared {
    const Op *ops;
    int64_t count;
    bool may_be_captured, wants_graph;
    cudaGraphExec_t graph;
    Turn turns[];
};

/* A failure here, such as a missing cuDNN, waits in the device for the next call that can report it. */
int64_t program_workspace_bytes(Backend *self, const Op *op)
{
    Queue queue = {(Device *)self, op};
    queue_op(&queue);
    return queue.most_used;
}

static int stretch_length(const Prepared *prepared, int64_t first)
{
    return (int)min64(STRETCH_OPS, prepared->count - first);
}

Prepared *program_prepare(Backend *self, const Op *ops, int64_t count, Error *error)
{
    for (const Op *op = ops; op < ops + count; op++)
        if (program_workspace_bytes(self, op) > tensor_span(op->workspace)) {
            error_set(error, STATUS_BUG, "%s has less workspace than it asked for", op_name(op->kind));
            return NULL;
        }
    if (!device_healthy((Device *)self, error))
        return NULL;
    Prepared *prepared = allocate(sizeof *prepared + sizeof(Turn) * (size_t)count);
    prepared->ops = ops;
    prepared->count = count;
    prepared->may_be_captured = count > 1 && !getenv("TRAINER_NO_GRAPHS"); /* one op gains nothing */
    int lane_count = getenv("TRAINER_ONE_STREAM") ? 1 : LANE_COUNT;
    for (int64_t first = 0; first < count; first += STRETCH_OPS)
        schedule_stretch(ops + first, stretch_length(prepared, first), lane_count, prepared->turns + first);
    return prepared;
}

static void take_turn(Device *device, const Op *op, Turn turn, cudaEvent_t done)
{
    Queue queue = {device, op, turn.lane, device->streams[turn.lane]};
    for (int lane = 0; lane < LANE_COUNT; lane++)
        if (turn.awaits[lane] != NO_OP)
            device_check(device, cudaStreamWaitEvent(queue.stream, device->events[turn.awaits[lane]], 0),
                         "ordering work");
    queue_op(&queue);
    if (turn.awaited)
        device_check(device, cudaEventRecord(done, queue.stream), "ordering work");
}

/* The lanes in use branch off the first one and rejoin it, as a capture demands. */
static void queue_stretch(Device *device, const Op *ops, const Turn *turns, int count)
{
    bool in_use[LANE_COUNT] = {false};
    for (int i = 0; i < count; i++)
        in_use[turns[i].lane] = true;
    for (int lane = STREAM_RUNS + 1; lane < LANE_COUNT; lane++)
        if (in_use[lane])
            device_order(device, STREAM_RUNS, lane);
    for (int i = 0; i < count && !device->failure.status; i++)
        take_turn(device, &ops[turns[i].op], turns[i], device->events[i]);
    for (int lane = STREAM_RUNS + 1; lane < LANE_COUNT; lane++)
        if (in_use[lane])
            device_order(device, lane, STREAM_RUNS);
}

static void queue_all(Device *device, const Prepared *prepared)
{
    for (int64_t first = 0; first < prepared->count; first += STRETCH_OPS)
        queue_stretch(device, prepared->ops + first, prepared->turns + first,
                      stretch_length(prepared, first));
}

static bool capture(Device *device, Prepared *prepared)
{
    const char *doing = "capturing a graph";
    cudaStream_t stream = device->streams[STREAM_RUNS];
    cudaGraph_t graph = NULL;
    if (!device_check(device, cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed), doing))
        return false;
    queue_all(device, prepared);
    bool ok = device_check(device, cudaStreamEndCapture(stream, &graph), doing) &&
              device_check(device, cudaGraphInstantiateWithFlags(&prepared->graph, graph, 0), doing);
    if (graph)
        cudaGraphDestroy(graph);
    return ok;
}

bool program_run(Backend *self, Prepared *prepared, Error *error)
{
    Device *device = (Device *)self;
    device_order(device, STREAM_UPLOADS, STREAM_RUNS);
    if (!device_healthy(device, error))
        return false;
    if (!prepared->wants_graph)
        queue_all(device, prepared);
    else if (prepared->graph || capture(device, prepared))
        device_check(device, cudaGraphLaunch(prepared->graph, device->streams[STREAM_RUNS]),
                     "launching a graph");
    prepared->wants_graph = prepared->may_be_captured;
    return device_healthy(device, error);
}

void program_discard(Backend *self, Prepared *prepared)
{
    if (prepared && prepared->graph)
        device_check((Device *)self, cudaGraphExecDestroy(prepared->graph), "freeing a graph");
    free(prepared);
}
