/* Times training steps, data pipeline included, and finds where their time goes. */
#pragma once

#include "engine/setup/setup.h"

typedef struct {
    int64_t steps; /* to time; 0 for as many as fit in `seconds` */
    double seconds;
    bool by_op;    /* split each layer's time by the kind of op */
    bool untraced; /* leave out the time by layer */
} BenchRequest;

/* A layer's share of one step, forward and backward. */
typedef struct {
    const char *layer;
    const char *op; /* NULL unless by op */
    double calls, seconds, flops;
} LayerTime;

typedef struct {
    int64_t batch_size, steps;
    double median_seconds, fastest_seconds, slowest_seconds; /* of the steps with a whole batch */
    double mean_seconds; /* all the time taken, for each whole batch's worth of examples */
    double flops;        /* of a step */
    int64_t device_bytes;
    Partition partition;
    LIST(LayerTime) layers; /* in the order in which they first run */
} Benchmark;

/* `setup` has only been begun, and its region holds the layers. Nothing is written or kept. */
bool bench_run(Setup *setup, const Settings *settings, const BenchRequest *request, Benchmark *benchmark,
               Error *error);
