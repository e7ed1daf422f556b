/* The sizes that one program is compiled for, and the lengths of sequences within them. */
#pragma once

#include "engine/graph/graph.h"

/* Unused entries are zero, so that two extents can be compared with memcmp. */
typedef struct {
    int64_t rows;
    int64_t steps[MAX_TIMELINES]; /* the padded length */
    int64_t
        frames[MAX_TIMELINES]; /* of a packed timeline: room for its real steps or frames, over all rows */
} Extent;

/* `shape` with the extent's padded length as its first size, if it has a timeline. */
Shape extent_shape(const Extent *extent, Shape shape, int timeline);

/* How many of the graph's fields have lengths of their own that vary. */
int varying_lengths(const Graph *graph);

/* One example's length on any timeline. A field without lengths, as a target is when predicting, is empty. */
int64_t example_length(const Graph *graph, int timeline, const int32_t *const *field_lengths,
                       int64_t example);
