/* Cuts the gradient block into buckets that ranks can sum while the backward pass is still at work on the
 * rest. */
#pragma once

#include "engine/graph/graph.h"
#include "engine/graph/program.h"

enum { MAX_BUCKETS = 16 };

/*
 * They follow from the graph alone, so all ranks agree. The first is at the block's end, and has the alarm.
 */
typedef struct {
    int count;
    struct {
        int64_t offset, bytes;
    } items[MAX_BUCKETS];
} Buckets;

Buckets buckets_of(const Graph *graph);

/* How many of a bound program's ops must have run before nothing more is written from `offset` on. */
int64_t ops_until_written(const Program *program, const Graph *graph, const char *gradients, int64_t offset);
