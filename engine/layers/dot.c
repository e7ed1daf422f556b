/* The dot layer. */
#include "engine/layers/merge.h"

typedef struct {
    LayerCommon common;
    IntegerList axes;
    bool normalize;
} Dot;

static const Option options[] = {
    INCLUDE_OPTIONS(Dot, common, merge_options),
    OPTION(Dot, axes, INTEGERS, "the axis to sum over, from 1; -1 is the last. One, or one for each input",
           .fallback = "-1", .min = -MAX_RANK, .max = MAX_RANK),
    OPTION(Dot, normalize, FLAG, "gives the cosine of the angle instead", .fallback = "false"),
    {0},
};

/* As [the other axes together, `axis`]. The other axes are appended to `rest`. */
static Value *as_vectors(Builder *b, Value *in, int axis, Shape *rest)
{
    PermuteNode permute = {{0}};
    for (int from = 0, to = 0; from < in->shape.rank; from++) {
        permute.order[from == axis ? in->shape.rank - 1 : to++] = from;
        if (from != axis)
            rest->sizes[rest->rank++] = in->shape.sizes[from];
    }
    const int64_t depth = in->shape.sizes[axis];
    if (axis != in->shape.rank - 1)
        in = add_permutation(b, in, permute);
    return add_reshape(b, in, SHAPE(shape_count(in->shape) / depth, depth));
}

/* Beside its negative a vector has a mean of 0, so layer norm leaves its direction and a mean square of 1. */
static Value *as_directions(Builder *b, Value *vectors)
{
    const NormNode norm = {.epsilon = 1e-14f / (float)shape_last(vectors->shape)};
    Value *both = add_concatenation(b, (ValueList){(Value *[]){vectors, add_scaling(b, vectors, -1)}, 2}, 1);
    return UNARY(b, layer_norm_node, norm, both, value_like(b, both));
}

/* ([m, depth], [n, depth]) -> [m * n], the mean of the products of each pair of vectors */
static Value *add_mean_products(Builder *b, Value *x, Value *y)
{
    const int64_t m = x->shape.sizes[0], n = y->shape.sizes[0], depth = x->shape.sizes[1];
    const Shape pairs = SHAPE(m, n, depth);
    x = add_broadcast(b, add_reshape(b, x, SHAPE(m, 1, depth)), pairs, NO_TIMELINE);
    y = add_broadcast(b, y, pairs, NO_TIMELINE);
    Value *products = add_permutation(b, add_combination(b, &multiply_node, x, y), (PermuteNode){{2, 0, 1}});
    products = add_reshape(b, products, SHAPE(depth, m * n));
    const PoolNode mean = {.average = true, .global = true};
    return UNARY(b, pool_node, mean, products, new_value(b, SHAPE(m * n), NO_TIMELINE));
}

static Value *build(Builder *b, void *spec, ValueList in)
{
    const Dot *dot = spec;
    if (in.count != 2)
        return layer_refuse(b, "from", "takes two inputs");
    if (dot->axes.count < 1 || dot->axes.count > 2)
        return layer_refuse(b, "axes", "takes one number or two for 'axes'");
    if (in.items[0]->shape.rank + in.items[1]->shape.rank - 2 > MAX_RANK)
        return layer_refuse(b, "from", "would make more than %d axes", MAX_RANK);
    Shape shape = {0};
    Value *sides[2];
    for (int i = 0; i < 2; i++) {
        const int64_t rank = in.items[i]->shape.rank, written = dot->axes.items[i % dot->axes.count];
        const int64_t axis = written < 0 ? rank + written : written - 1;
        if (in.items[i]->timeline != NO_TIMELINE)
            return layer_refuse(
                b, "from",
                "cannot take '%s', whose sequences differ in length; pool it, or use multi_head_attention",
                dot->common.from.items[i]);
        if (axis < 0 || axis >= rank)
            return layer_refuse(b, "axes", "needs an axis from 1 to %" PRId64 " for '%s'", rank,
                                dot->common.from.items[i]);
        sides[i] = as_vectors(b, in.items[i], (int)axis, &shape);
    }
    const int64_t depth = shape_last(sides[0]->shape);
    if (depth != shape_last(sides[1]->shape))
        return layer_refuse(b, "axes", "needs axes of one size, but they have %" PRId64 " and %" PRId64,
                            depth, shape_last(sides[1]->shape));
    if (size_product(shape_count(shape), 2 * depth) > MAX_SIDE)
        return layer_refuse(b, NULL, "would take more than 2^31 - 1 products for one example");
    for (int i = 0; dot->normalize && i < 2; i++)
        sides[i] = as_directions(b, sides[i]);
    Value *out = add_scaling(b, add_mean_products(b, sides[0], sides[1]), dot->normalize ? 1 : (double)depth);
    return add_reshape(b, out, shape.rank ? shape : SHAPE(1));
}

const LayerType dot_layer = {
    {"dot", "The dot products of two inputs along an axis of each.", options, sizeof(Dot)},
    build,
    .merges = true,
};
