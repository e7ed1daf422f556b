/* What a server counts. Any thread may add to it. */
#pragma once

#include <stdatomic.h>

#include "engine/base/text.h"

typedef enum {
    ROUTE_PREDICT,
    ROUTE_INFER,
    ROUTE_INVOCATIONS,
    PREDICTING_ROUTES,
    ROUTE_HEALTH = PREDICTING_ROUTES,
    ROUTE_METADATA,
    ROUTE_METRICS,
    ROUTE_PAGE,
    ROUTE_UNKNOWN,
    ROUTE_KINDS
} RouteKind;

enum { HTTP_STATUSES = 600, LATENCY_BOUNDS = 17 };

typedef _Atomic int64_t Counter;

typedef struct {
    Counter replies[ROUTE_KINDS][HTTP_STATUSES];
    Counter latencies[PREDICTING_ROUTES][LATENCY_BOUNDS + 1], nanoseconds[PREDICTING_ROUTES];
    Counter answered, unusable, warned;
    Counter reloads, failed_reloads, connections;
} Statistics;

void statistics_count_reply(Statistics *statistics, RouteKind route, int status, double seconds);
