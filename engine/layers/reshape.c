/* The flatten, reshape and permute layers. */
#include "engine/layers/layer.h"

static Value *build_flatten(Builder *b, void *spec __attribute__((unused)), ValueList inputs)
{
    Value *in = inputs.items[0];
    if (in->timeline != NO_TIMELINE)
        return layer_refuse(b, NULL,
                            "cannot flatten sequences of different lengths; use global_average_pool, "
                            "global_max_pool or a recurrent layer");
    return add_reshape(b, in, SHAPE(shape_count(in->shape)));
}

const LayerType flatten_layer = {
    {"flatten", "Joins all axes into one.", layer_options, sizeof(LayerCommon)},
    build_flatten,
    .transparent = true,
};

typedef struct {
    LayerCommon common;
    IntegerList target_shape;
} Reshape;

static const Option reshape_options[] = {
    OPTION(Reshape, target_shape, INTEGERS,
           "the new shape, without the batch; one size may be -1, for the rest", .required = true, .min = -1,
           .max = MAX_SIDE),
    LAYER_OPTIONS(Reshape),
    {0},
};

static Value *build_reshape(Builder *b, void *spec, ValueList inputs)
{
    const IntegerList sizes = ((const Reshape *)spec)->target_shape;
    Value *in = inputs.items[0];
    if (sizes.count < 1 || sizes.count > MAX_RANK)
        return layer_refuse(b, "target_shape", "needs from 1 to %d sizes", MAX_RANK);
    Shape shape = {.rank = (int)sizes.count};
    int open_axis = -1;
    for (int axis = 0; axis < shape.rank; axis++) {
        if (sizes.items[axis] == 0 || (sizes.items[axis] == -1 && open_axis >= 0))
            return layer_refuse(b, "target_shape", "needs sizes of at least 1, and at most one -1");
        open_axis = sizes.items[axis] == -1 ? axis : open_axis;
        shape.sizes[axis] = max64(sizes.items[axis], 1);
    }
    Shape wanted = shape;
    if (open_axis >= 0) {
        wanted.sizes[open_axis] = -1;
        shape.sizes[open_axis] = shape_count(in->shape) / shape_count(shape);
    }
    if (shape_count(shape) != shape_count(in->shape))
        return layer_refuse(b, "target_shape", "cannot make %s of the %s values in %s",
                            format_shape(wanted).text, format_count(shape_count(in->shape)).text,
                            format_shape(in->shape).text);
    if (in->timeline != NO_TIMELINE && (open_axis != 0 || shape.sizes[0] != in->shape.sizes[0]))
        return layer_refuse(b, "target_shape",
                            "must keep the steps of %s, whose number varies: write -1 for them first",
                            describe_shape(in->shape, in->timeline).text);
    return add_reshape(b, in, shape);
}

const LayerType reshape_layer = {
    {"reshape", "Gives the same values another shape.", reshape_options, sizeof(Reshape)},
    build_reshape,
    .transparent = true,
};

typedef struct {
    LayerCommon common;
    IntegerList dims;
} PermuteLayer;

static const Option permute_options[] = {
    OPTION(PermuteLayer, dims, INTEGERS, "the input's axes, from 1, in their new order", .required = true,
           .min = 1),
    LAYER_OPTIONS(PermuteLayer),
    {0},
};

static Value *build_permute(Builder *b, void *spec, ValueList inputs)
{
    const IntegerList dims = ((const PermuteLayer *)spec)->dims;
    Value *in = inputs.items[0];
    PermuteNode permute = {{0}};
    unsigned seen = 0;
    for (int axis = 0; dims.count == in->shape.rank && axis < dims.count && dims.items[axis] <= dims.count;
         axis++) {
        permute.order[axis] = (int)dims.items[axis] - 1;
        seen |= 1U << permute.order[axis];
    }
    if (seen != (1U << in->shape.rank) - 1)
        return layer_refuse(b, "dims", "must name each axis of %s once, from 1 to %d",
                            describe_shape(in->shape, in->timeline).text, in->shape.rank);
    if (in->timeline != NO_TIMELINE && permute.order[0] != 0)
        return layer_refuse(b, "dims", "cannot move the first axis of sequences of different lengths");
    return add_permutation(b, in, permute);
}

const LayerType permute_layer = {
    {"permute", "Reorders the axes.", permute_options, sizeof(PermuteLayer)},
    build_permute,
    .transparent = true,
};
