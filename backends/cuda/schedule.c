/*
 * Finds which ops depend on which from the memory that they touch. The critical path has the first lane to
 * itself, so that nothing holds it up, and every other op takes the lane where it can start soonest.
 */
#include "backends/cuda/schedule.h"

#include <stdlib.h>

#include "engine/base/memory.h"

/* What a large card does in the time of one small launch. They only rank ops, so rough figures serve. */
static const double FLOPS_A_LAUNCH = 4e8, BYTES_A_LAUNCH = 8e6;

/* From `start` to `end`, the first `width` bytes of every `pitch`. */
typedef struct {
    int64_t start, end, width, pitch;
    bool written;
} Range;

typedef struct {
    int count;
    Range ranges[MAX_OPERANDS];
    bool convolves; /* convolutions share one cuDNN handle, which serves one stream at a time */
    double start, duration, finish; /* estimates, in launches */
    bool needs[STRETCH_OPS];        /* by earlier op */
    int held_by;                    /* of those, the one that finishes last, or NO_OP */
    bool critical;
} Task;

static void describe(Task *task, Op op)
{
    Operand operands[MAX_OPERANDS];
    task->count = op_operands(&op, operands);
    task->convolves = op.kind >= OP_CONV && op.kind <= OP_CONV_KERNEL_GRADIENT;
    task->duration = 1 + op_flops(&op) / FLOPS_A_LAUNCH;
    for (int i = 0; i < task->count; i++) {
        const Tensor tensor = *operands[i].tensor;
        const int64_t start = (int64_t)(uintptr_t)tensor.data, size = element_bytes(tensor.type);
        task->ranges[i] = (Range){start, start + tensor_span(tensor), tensor.columns * size,
                                  tensor.stride * size, operands[i].written};
        task->duration += (double)(tensor_count(tensor) * size) / BYTES_A_LAUNCH;
    }
}

/* Strided views can interleave and share no byte, as the time steps of a batch of sequences do. */
static bool overlap(const Range *a, const Range *b)
{
    if (a->start >= b->end || b->start >= a->end)
        return false;
    if (a->pitch != b->pitch)
        return true;
    const int64_t shift = ((b->start - a->start) % a->pitch + a->pitch) % a->pitch;
    return shift < a->width || shift + b->width > a->pitch;
}

static bool conflict(const Task *first, const Task *second)
{
    for (const Range *a = first->ranges; a < first->ranges + first->count; a++)
        for (const Range *b = second->ranges; b < second->ranges + second->count; b++)
            if ((a->written || b->written) && overlap(a, b))
                return true;
    return first->convolves && second->convolves;
}

static double finish_of(const Task *tasks, int index)
{
    return index == NO_OP ? 0 : tasks[index].finish;
}

static void find_critical_path(Task *tasks, int count)
{
    int end = 0;
    for (int i = 0; i < count; i++) {
        Task *task = &tasks[i];
        task->held_by = NO_OP;
        for (int earlier = 0; earlier < i; earlier++) {
            task->needs[earlier] = conflict(&tasks[earlier], task);
            if (task->needs[earlier] && tasks[earlier].finish >= finish_of(tasks, task->held_by))
                task->held_by = earlier;
        }
        task->start = finish_of(tasks, task->held_by);
        task->finish = task->start + task->duration;
        end = task->finish >= tasks[end].finish ? i : end;
    }
    for (int i = end; i != NO_OP; i = tasks[i].held_by)
        tasks[i].critical = true;
}

/* A stream runs in order, so an op that could start early must not be queued behind one that cannot. */
static void sort_by_start(const Task *tasks, int count, Turn *turns)
{
    for (int i = 1; i < count; i++) {
        const Turn turn = turns[i];
        int at = i;
        for (; at > 0 && tasks[turns[at - 1].op].start > tasks[turn.op].start; at--)
            turns[at] = turns[at - 1];
        turns[at] = turn;
    }
}

/* Of the side lanes that are free by `ready`, the last to become free. If none is, the first to do so. */
static int side_lane(const Task *tasks, const int *last, int lane_count, double ready)
{
    int best = 1;
    for (int lane = 2; lane < lane_count; lane++) {
        const double free_at = finish_of(tasks, last[lane]), best_at = finish_of(tasks, last[best]);
        if (best_at > ready ? free_at < best_at : free_at <= ready && free_at > best_at)
            best = lane;
    }
    return best;
}

/* Drops the waits that the lane's earlier ops have made already; `behind` says how far those went. */
static void drop_needless_waits(Turn *turns, int index, int *behind)
{
    Turn *turn = &turns[index];
    behind[turn->lane] = index;
    for (int lane = 0; lane < LANE_COUNT; lane++)
        if (turn->awaits[lane] <= behind[lane])
            turn->awaits[lane] = NO_OP;
        else {
            behind[lane] = turn->awaits[lane];
            turns[behind[lane]].awaited = true;
        }
}

void schedule_stretch(const Op *ops, int count, int lane_count, Turn *turns)
{
    Task *tasks = allocate(sizeof(Task) * (size_t)count);
    int last[LANE_COUNT], behind[LANE_COUNT][LANE_COUNT];
    Turn unbound = {0};
    for (int i = 0; i < LANE_COUNT * LANE_COUNT; i++)
        unbound.awaits[i % LANE_COUNT] = last[i % LANE_COUNT] = behind[i / LANE_COUNT][i % LANE_COUNT] =
            NO_OP;
    for (int i = 0; i < count; i++) {
        describe(&tasks[i], ops[i]);
        turns[i] = unbound;
        turns[i].op = i;
    }
    find_critical_path(tasks, count);
    if (lane_count > 1)
        sort_by_start(tasks, count, turns);
    for (int i = 0; i < count; i++) {
        Turn *turn = &turns[i];
        Task *task = &tasks[turn->op];
        double ready = 0;
        for (int earlier = 0; earlier < i; earlier++)
            if (task->needs[turns[earlier].op]) {
                turn->awaits[turns[earlier].lane] = earlier;
                ready = fmax(ready, tasks[turns[earlier].op].finish);
            }
        turn->lane = task->critical || lane_count == 1 ? 0 : side_lane(tasks, last, lane_count, ready);
        task->finish = fmax(ready, finish_of(tasks, last[turn->lane])) + task->duration;
        last[turn->lane] = turn->op;
        drop_needless_waits(turns, i, behind[turn->lane]);
    }
    free(tasks);
}
