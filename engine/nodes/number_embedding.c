/* The rules of the number_embedding node, and how it places its bins. */
#include "engine/nodes/number_embedding.h"

#include <stdlib.h>

#include "engine/base/quantiles.h"
#include "engine/graph/lowering.h"

static void embedding_forward(Lowering *l, const Node *node)
{
    const NumberEmbeddingNode *spec = node->spec;
    const Tensor in = tensor_of(l, node->inputs.items[0]), out = define_value(l, node->outputs.items[0]);
    const Tensor slopes = weights_of(l, spec->slopes);
    Tensor *amounts = SAVE(l, node, Tensor);
    *amounts = new_exact_temporary(l, in.rows, slopes.rows);
    int64_t gathered = 0, passed = tensor_count(slopes);
    for (const ColumnRun *run = spec->runs.items; run < spec->runs.items + spec->runs.count; run++) {
        int64_t *next = run->amounts ? &gathered : &passed;
        EMIT(l, CONVERT, convert, .in = tensor_columns(in, run->first, run->count),
             .out = tensor_columns(run->amounts ? *amounts : out, *next, run->count));
        *next += run->count;
    }
    EMIT(l, PIECEWISE, piecewise, .in = *amounts, .edges = weights_of(l, spec->edges),
         .centres = weights_of(l, spec->centres), .kernel = weights_of(l, spec->kernel), .slopes = slopes,
         .out = tensor_columns(out, 0, tensor_count(slopes)));
}

/* Its input is a field, which needs no gradient. */
static void embedding_backward(Lowering *l, const Node *node)
{
    const NumberEmbeddingNode *spec = node->spec;
    const Tensor gradient = gradient_of(l, node->outputs.items[0]);
    gradient_accumulates(l, spec->slopes); /* always as the kernel's does */
    EMIT(l, PIECEWISE_GRADIENT, piecewise, .in = *SAVED(l, node, Tensor), .edges = weights_of(l, spec->edges),
         .centres = weights_of(l, spec->centres), .kernel = weight_gradient_of(l, spec->kernel),
         .slopes = weight_gradient_of(l, spec->slopes),
         .out = tensor_columns(gradient, 0, shape_count(spec->slopes->shape)),
         .accumulate = gradient_accumulates(l, spec->kernel));
}

static int64_t drop_repeats(double *sorted, int64_t count)
{
    int64_t kept = 1;
    for (int64_t i = 1; i < count; i++)
        if (sorted[i] > sorted[kept - 1])
            sorted[kept++] = sorted[i];
    return kept;
}

/*
 * Half the edges are quantiles of the values, and half are quantiles of the distinct values, which resolve
 * the tail of a column that is mostly zeros. Bins that are left over have no width. It overwrites `values`.
 */
static void place_edges(double *values, int64_t count, int64_t bins, float *edges)
{
    double chosen[MAX_PIECEWISE_BINS + 1];
    const int64_t half = divide_up(bins, 2);
    numbers_sort(values, count);
    for (int64_t i = 0; i <= half; i++)
        chosen[i] = values[i * (count - 1) / half];
    count = drop_repeats(values, count);
    for (int64_t i = 1; i <= bins - half; i++)
        chosen[half + i] = values[i * (count - 1) / (bins - half + 1)];
    numbers_sort(chosen, bins + 1);
    const int64_t distinct = drop_repeats(chosen, bins + 1);
    for (int64_t i = 0; i <= bins; i++)
        edges[i] = (float)chosen[min64(i, distinct - 1)];
}

/* A bin's centre is its mean fill. Without it, a step in one bin's weights would shift most rows alike. */
static void find_centres(const float *column, int64_t rows, int64_t stride, const float *edges, int64_t bins,
                         float *centres)
{
    for (int64_t r = 0; r < rows; r++)
        for (int64_t b = 0; b < bins; b++)
            centres[b] += bin_fill(column[r * stride], edges[b], edges[b + 1]) / (float)rows;
}

static bool embedding_adapt(const Node *node, Tensor sample, void *weights, Error *error)
{
    const NumberEmbeddingNode *spec = node->spec;
    const int64_t bins = shape_last(spec->centres->shape);
    float *edges = (float *)((char *)weights + spec->edges->offset);
    float *centres = (float *)((char *)weights + spec->centres->offset);
    double *values = allocate_large(sample.rows * (int64_t)sizeof *values, "a sample of a column", error);
    TRY(values);
    for (const ColumnRun *run = spec->runs.items; run < spec->runs.items + spec->runs.count; run++) {
        for (int64_t i = 0; run->amounts && i < run->count; i++, edges += bins + 1, centres += bins) {
            const float *column = (const float *)sample.data + run->first + i;
            for (int64_t r = 0; r < sample.rows; r++)
                values[r] = column[r * sample.stride];
            place_edges(values, sample.rows, bins, edges);
            find_centres(column, sample.rows, sample.stride, edges, bins, centres);
        }
    }
    free(values);
    return true;
}

static NodeTraits embedding_describe(const Node *node)
{
    const Shape slopes = ((const NumberEmbeddingNode *)node->spec)->slopes->shape;
    return (NodeTraits){.vectors = {slopes.sizes[0], slopes.sizes[1]}};
}

const NodeType number_embedding_node = {"number_embedding", embedding_forward, embedding_backward,
                                        embedding_describe, .adapt = embedding_adapt};
