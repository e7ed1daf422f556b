/*
 * Fake streams, events and graphs. Work runs as late as its order allows, and now and then as early, so that
 * a missing wait gives a wrong result. The choices are seeded.
 */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "engine/base/memory.h"
#include "engine/core/random.h"
#include "tests/gpu/shim/shim.h"

enum { MAX_STREAMS = 64, PATIENCE_MILLISECONDS = 20000 };

typedef struct Line Line;

typedef struct {
    Line *line;
    int64_t count; /* of its tasks */
    int64_t depth; /* the longest chain of launches that leads here */
} Place;

typedef struct Task {
    Place awaited;
    void (*run)(const void *arguments);   /* NULL for a wait, and on an idle card */
    bool (*ready)(const void *arguments); /* optional */
    void *arguments;
    struct Task *next;
} Task;

/* The tasks of a stream, or those that a graph captured from one. */
struct Line {
    Task *first, *last, *due;
    int64_t count, done, sound; /* the last: how many were done before the card broke */
    int64_t launches, depth;
    bool kept; /* for replays */
};

struct CUstream_st {
    Line own;
    Line *captured; /* while it is part of a capture */
};

struct CUevent_st {
    Place place;
    int64_t capture; /* the number of the one that it was recorded in, or 0 */
};

struct CUgraph_st {
    Line lines[MAX_STREAMS];
    int line_count, references;
    int64_t launches_due;
};

static struct {
    cudaStream_t streams[MAX_STREAMS];
    cudaGraph_t capture;
    bool broken; /* nothing runs any more */
    uint64_t random;
    bool rehearsing; /* follows the order without running anything */
} world;

static uint64_t draw(int64_t below)
{
    world.random = random_mix(world.random, 0);
    return world.random % (uint64_t)below;
}

static void free_first_task(Line *line)
{
    Task *task = line->first;
    line->first = task->next;
    free(task->arguments);
    free(task);
}

bool card_is_broken(void)
{
    return world.broken;
}

bool card_idles(void)
{
    return getenv("SHIM_IDLES");
}

/* The host hears of a failure as late as it can: once it asks after work that was lost. */
static cudaError_t status_at(Place place)
{
    return place.line && place.line->sound < place.count ? cudaErrorECCUncorrectable : cudaSuccess;
}

/* False if it has met a task that is not ready. */
static bool advance(Place place)
{
    for (Line *line = place.line; line && line->done < place.count; line->done++) {
        Task *task = line->due;
        if (!advance(task->awaited) || (task->ready && !world.broken && !task->ready(task->arguments)))
            return false;
        if (task->run && !world.rehearsing && !world.broken) {
            open_device_memory(true);
            task->run(task->arguments);
        }
        line->sound += !world.broken;
        line->due = task->next;
        if (!line->kept)
            free_first_task(line);
    }
    return true;
}

static Place end_of(Line *line)
{
    return (Place){line, line->count, line->depth};
}

static Line *line_of(cudaStream_t stream)
{
    REQUIRE(stream != NULL); /* the default stream would serialise everything and break a capture */
    return stream->captured ? stream->captured : &stream->own;
}

static void append(Line *line, Task task)
{
    Task *added = memcpy(allocate(sizeof task), &task, sizeof task);
    *(line->first ? &line->last->next : &line->first) = added;
    line->last = added;
    line->due = line->due ? line->due : added;
    line->count++;
    line->launches += task.arguments != NULL;
    line->depth = max64(line->depth, task.awaited.depth) + (task.arguments != NULL);
}

void stream_add(cudaStream_t stream, void (*run)(const void *arguments), const void *arguments, size_t bytes)
{
    stream_add_when(stream, NULL, card_idles() ? NULL : run, arguments, bytes);
}

void stream_add_when(cudaStream_t stream, bool (*ready)(const void *arguments),
                     void (*run)(const void *arguments), const void *arguments, size_t bytes)
{
    Line *line = line_of(stream);
    REQUIRE(line->kept == is_capturing());
    append(line, (Task){.run = run, .ready = ready, .arguments = memcpy(allocate(bytes), arguments, bytes)});
    counts.loose_launches += !line->kept;
    if (!line->kept && draw(4) == 0)
        advance(end_of(line));
}

bool is_capturing(void)
{
    return world.capture;
}

static cudaStream_t *slot_of(cudaStream_t stream)
{
    int i = 0;
    while (i < MAX_STREAMS && world.streams[i] != stream)
        i++;
    REQUIRE(i < MAX_STREAMS);
    return &world.streams[i];
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *pStream, unsigned flags)
{
    REQUIRE(flags == cudaStreamNonBlocking);
    *pStream = *slot_of(NULL) = allocate(sizeof **pStream);
    return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream)
{
    REQUIRE(!stream->own.first);
    *slot_of(stream) = NULL;
    free(stream);
    return cudaSuccess;
}

static cudaError_t wait_on_host(Place place)
{
    REQUIRE(!is_capturing());
    counts.host_waits += place.line && place.line->done < place.count;
    for (int milliseconds = 0; !advance(place); milliseconds++) {
        REQUIRE(milliseconds < PATIENCE_MILLISECONDS); /* else a real host would hang here */
        usleep(1000);
    }
    if (draw(8) == 0) /* closing it is slow, and a fault of the host's repeats */
        open_device_memory(false);
    return status_at(place);
}

static cudaError_t query(Place place)
{
    REQUIRE(!is_capturing());
    return advance(place) ? status_at(place) : cudaErrorNotReady;
}

cudaError_t cudaStreamQuery(cudaStream_t stream)
{
    return query(end_of(line_of(stream)));
}

cudaError_t cudaEventQuery(cudaEvent_t event)
{
    REQUIRE(!event->capture);
    return query(event->place);
}

cudaError_t cudaDeviceSynchronize(void)
{
    for (int i = 0; i < MAX_STREAMS; i++)
        if (world.streams[i])
            wait_on_host(end_of(&world.streams[i]->own));
    return world.broken ? cudaErrorECCUncorrectable : cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags)
{
    REQUIRE(flags == cudaEventDisableTiming);
    *event = allocate(sizeof **event);
    return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event)
{
    free(event);
    return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
    *event = (struct CUevent_st){end_of(line_of(stream)), stream->captured ? counts.captures : 0};
    return cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event)
{
    REQUIRE(!event->capture);
    return wait_on_host(event->place);
}

static void join_capture(cudaStream_t stream)
{
    stream->captured = &world.capture->lines[world.capture->line_count++];
    stream->captured->kept = true;
}

/* No wait may cross the border of a capture, but one on a captured event brings its stream in. */
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags)
{
    REQUIRE(flags == 0 && event->place.line && event->capture == (is_capturing() ? counts.captures : 0));
    if (event->capture && !stream->captured)
        join_capture(stream);
    append(line_of(stream), (Task){event->place});
    return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode)
{
    REQUIRE(!is_capturing() && mode == cudaStreamCaptureModeRelaxed);
    world.capture = allocate(sizeof *world.capture);
    world.capture->references = 1;
    counts.captures++;
    join_capture(stream);
    return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *pGraph)
{
    cudaGraph_t graph = *pGraph = world.capture;
    REQUIRE(graph && stream->captured == graph->lines);
    world.rehearsing = true;
    advance(end_of(graph->lines));
    world.rehearsing = false;
    int64_t launches = 0;
    for (Line *branch = graph->lines; branch < graph->lines + graph->line_count; branch++) {
        REQUIRE(branch->done == branch->count); /* it has rejoined the first stream */
        launches += branch->launches;
    }
    if (launches > counts.most_launches) {
        counts.most_launches = launches;
        counts.critical_path = graph->lines[0].depth;
    }
    for (int i = 0; i < MAX_STREAMS; i++)
        if (world.streams[i])
            world.streams[i]->captured = NULL;
    world.capture = NULL;
    return cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *pGraphExec, cudaGraph_t graph,
                                          unsigned long long flags)
{
    REQUIRE(flags == 0);
    graph->references++;
    *pGraphExec = (cudaGraphExec_t)graph;
    return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph)
{
    REQUIRE(graph->launches_due == 0 || world.broken);
    if (--graph->references > 0)
        return cudaSuccess;
    for (Line *line = graph->lines; line < graph->lines + graph->line_count; line++)
        while (line->first)
            free_first_task(line);
    free(graph);
    return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graphExec)
{
    return cudaGraphDestroy((cudaGraph_t)graphExec);
}

static void replay(const void *arguments)
{
    cudaGraph_t graph = *(const cudaGraph_t *)arguments;
    for (Line *line = graph->lines; line < graph->lines + graph->line_count; line++) {
        line->due = line->first;
        line->done = 0;
    }
    while (graph->lines[0].due) {
        Line *line = &graph->lines[draw(graph->line_count)];
        advance((Place){line, min64(line->count, line->done + 1 + (int64_t)draw(16))});
    }
    graph->launches_due--;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graphExec, cudaStream_t stream)
{
    cudaGraph_t graph = (cudaGraph_t)graphExec;
    graph->launches_due++;
    counts.graph_launches++;
    const char *breaks = getenv("SHIM_BREAKS");
    if (breaks && counts.graph_launches == strtol(breaks, NULL, 10)) {
        cudaDeviceSynchronize(); /* so that what is lost does not depend on timing */
        world.broken = true;
    }
    counts.loose_launches--; /* stream_add_when counts it as one */
    stream_add_when(stream, NULL, replay, &graph, sizeof graph);
    return cudaSuccess;
}
