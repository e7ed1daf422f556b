/* An open dataset: data.c builds it, and pipeline.c answers the engine from it. */
#pragma once

#include "data/batches/cursor.h"

typedef struct {
    Dataset dataset;
    Region region;
    Table table;
    DataSettings settings;
    Plan plan;
    Examples examples;
    RowStore store;
    Region annotation; /* the strings of the latest one */
} Pipeline;

/* An empty one, whose dataset has its functions. */
Pipeline *pipeline_new(const DataRequest *request);
