/* The node that embeds the amounts of an input, and passes its other columns on. */
#pragma once

#include "engine/graph/graph.h"

/* Neighbouring columns of the input that are all amounts, or all not. */
typedef struct {
    int64_t first, count;
    bool amounts;
} ColumnRun;

/* ([..., columns]) -> [..., amounts * units + the other columns]; see Piecewise. */
typedef struct {
    const Parameter *edges, *centres; /* [amounts, bins + 1] and [amounts, bins], from the training rows */
    const Parameter *kernel, *slopes; /* [amounts, bins, units] and [amounts, units] */
    LIST(ColumnRun) runs;
} NumberEmbeddingNode;
extern const NodeType number_embedding_node;
