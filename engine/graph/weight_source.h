/* Fills a graph's weight block from anywhere that holds weights: a model file, or a Keras file. */
#pragma once

#include "engine/graph/graph.h"

typedef struct WeightSource WeightSource;

/* The first member of each source's own struct. */
struct WeightSource {
    /*
     * Reads a parameter's values into `out`, or with a NULL `out` only looks for them. It fails only if the
     * source is broken. If it has no values of this shape and type, it clears `found` and says so in `error`.
     */
    bool (*read)(WeightSource *self, const Parameter *parameter, void *out, bool *found, Error *error);
};

/* Reads every parameter, or names the first that is lacking. With a NULL block it only checks. */
bool weights_read_all(WeightSource *source, const Graph *graph, void *block, Error *error);

/* Parameters that the source lacks keep their values, and their paths are appended to `skipped`. */
bool weights_read_some(WeightSource *source, const Graph *graph, void *block, Region *region,
                       TextList *skipped, Error *error);
