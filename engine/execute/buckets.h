/* Cuts the gradient block into buckets, which ranks can sum while the backward pass computes the others. */
#pragma once

#include "engine/graph/graph.h"
#include "engine/graph/program.h"

enum { MAX_BUCKETS = 16 };

typedef struct {
    int64_t offset, bytes;
} Bucket;

/*
 * Buckets follow from the graph alone, so all ranks agree on them. The first lies at the block's end, which
 * the backward pass finishes first, and includes the alarm.
 */
typedef struct {
    int count;
    Bucket items[MAX_BUCKETS];
} Buckets;

Buckets buckets_of(const Graph *graph);

/* How many of a bound program's ops must have run before nothing more is written from `offset` on. */
int64_t buckets_ops_until_written(const Program *program, const Graph *graph, const char *gradients,
                                  int64_t offset);
