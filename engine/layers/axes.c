/* The layers that work along an axis of the user's choice: slice, expand_dims, stack, reduce and softmax. */
#include "engine/layers/merge.h"
#include "engine/nodes/parts.h"

enum { MOST_STRIDED_PLACES = 4096 }; /* each takes an op of its own */

typedef enum { REDUCE_MEAN, REDUCE_SUM, REDUCE_MAX } Reduction;

typedef struct {
    LayerCommon common;
    int64_t axis, step;
    IntegerList index, start, stop, axes;
    Reduction reduction;
    bool keepdims;
} AlongAxis;

#define AXIS_OPTION(help)                                                                                 \
    OPTION(AlongAxis, axis, INTEGER, help ", from 1; -1 is the last", .fallback = "-1", .min = -MAX_RANK, \
           .max = MAX_RANK)
#define PLACE_OPTION(key, help) OPTION(AlongAxis, key, INTEGERS, help, .min = -MAX_SIDE, .max = MAX_SIDE)

/* Gives the axis as counted from 0 among `rank`. It may be that of varying steps only if `steps_too`. */
static bool read_axis(Builder *b, const Value *in, int64_t written, int rank, bool steps_too, int *axis)
{
    *axis = (int)(written < 0 ? rank + written : written - 1);
    if (*axis < 0 || *axis >= rank)
        return layer_refuse(b, "axis", "needs an axis from 1 to %d", rank);
    return steps_too || *axis > 0 || in->timeline == NO_TIMELINE ||
           layer_refuse(b, "axis", "cannot work along steps whose number varies");
}

/* Without the axes whose bits are set. One of size 1 stands for none at all. */
static Shape shape_without(Shape shape, unsigned axes)
{
    Shape rest = {0};
    for (int axis = 0; axis < shape.rank; axis++)
        if (!(axes >> axis & 1))
            rest.sizes[rest.rank++] = shape.sizes[axis];
    return rest.rank ? rest : SHAPE(1);
}

static const Option slice_options[] = {
    PLACE_OPTION(index, "one place, from 0 or back from -1; the axis then goes"),
    AXIS_OPTION("the axis to take a part of"),
    PLACE_OPTION(start, "without an index: the first place, counted likewise"),
    PLACE_OPTION(stop, "the place before which it ends"),
    OPTION(AlongAxis, step, INTEGER, "from one place to the next; -1 goes backwards", .fallback = "1",
           .min = -MAX_SIDE, .max = MAX_SIDE),
    LAYER_OPTIONS(AlongAxis),
    {0},
};

/* As Python settles the end of a slice. */
static int64_t place_within(IntegerList given, int64_t size, int64_t step, int64_t if_absent)
{
    if (given.count == 0)
        return if_absent;
    const int64_t place = given.items[0] < 0 ? given.items[0] + size : given.items[0];
    return step > 0 ? max64(0, min64(place, size)) : max64(-1, min64(place, size - 1));
}

/* Sets the node's first place, and returns how many it takes. */
static int64_t find_places(const AlongAxis *layer, int64_t size, SliceNode *node)
{
    const int64_t step = layer->step;
    if (layer->index.count) {
        node->first = layer->index.items[0] + (layer->index.items[0] < 0 ? size : 0);
        return node->first >= 0 && node->first < size;
    }
    node->first = place_within(layer->start, size, step, step > 0 ? 0 : size - 1);
    const int64_t stop = place_within(layer->stop, size, step, step > 0 ? size : -1);
    return step == 0 ? 0 : max64(0, (stop - node->first + step - (step > 0 ? 1 : -1)) / step);
}

static Value *build_slice(Builder *b, void *spec, ValueList inputs)
{
    const AlongAxis *layer = spec;
    Value *in = inputs.items[0];
    SliceNode node = {.step = layer->step};
    if (!read_axis(b, in, layer->axis, in->shape.rank, false, &node.axis))
        return NULL;
    if (layer->index.count > 1 || layer->start.count > 1 || layer->stop.count > 1 ||
        (layer->index.count && (layer->start.count || layer->stop.count || layer->step != 1)))
        return layer_refuse(b, NULL, "takes either one 'index', or one 'start', 'stop' and 'step'");
    const int64_t count = find_places(layer, in->shape.sizes[node.axis], &node);
    if (count == 0)
        return layer_refuse(b, NULL, "would leave nothing of %s",
                            describe_shape(in->shape, in->timeline).text);
    if (node.step != 1 && count > MOST_STRIDED_PLACES)
        return layer_refuse(b, "step", "takes at most %d places with a step other than 1",
                            MOST_STRIDED_PLACES);
    Value *out = value_like(b, in);
    out->shape.sizes[node.axis] = count;
    out = UNARY(b, slice_node, node, in, out);
    return layer->index.count ? add_reshape(b, out, shape_without(out->shape, 1U << node.axis)) : out;
}

const LayerType slice_layer = {
    {"slice", "A part of one axis, as Python's x[index] or x[start:stop:step].", slice_options,
     sizeof(AlongAxis)},
    build_slice,
};

static const Option expand_options[] = {
    AXIS_OPTION("the new axis"),
    LAYER_OPTIONS(AlongAxis),
    {0},
};

static const Option stack_options[] = {
    INCLUDE_OPTIONS(AlongAxis, common, merge_options),
    AXIS_OPTION("the new axis"),
    {0},
};

static Value *build_stack(Builder *b, void *spec, ValueList inputs)
{
    const Value *first = inputs.items[0];
    Shape shape = {first->shape.rank + 1};
    int added;
    if (shape.rank > MAX_RANK)
        return layer_refuse(b, NULL, "would make more than %d axes", MAX_RANK);
    if (!read_axis(b, first, ((const AlongAxis *)spec)->axis, shape.rank, false, &added))
        return NULL;
    for (int axis = 0; axis < shape.rank; axis++)
        shape.sizes[axis] = axis == added ? 1 : first->shape.sizes[axis - (axis > added)];
    ValueList parts = {0};
    for (int64_t i = 0; i < inputs.count; i++) {
        if (!shape_equal(inputs.items[i]->shape, first->shape) ||
            inputs.items[i]->timeline != first->timeline)
            return layer_refuse(b, "from", "needs inputs of one shape");
        APPEND(b->region, parts, add_reshape(b, inputs.items[i], shape));
    }
    return add_concatenation(b, parts, added);
}

const LayerType expand_dims_layer = {
    {"expand_dims", "Inserts an axis of size 1.", expand_options, sizeof(AlongAxis)},
    build_stack,
    .transparent = true,
};

const LayerType stack_layer = {
    {"stack", "Joins its inputs along a new axis.", stack_options, sizeof(AlongAxis)},
    build_stack,
    .merges = true,
};

static const char *const reductions[] = {"mean", "sum", "max", NULL};

static const Option reduce_options[] = {
    OPTION(AlongAxis, reduction, WORD, "what it takes", .required = true, .words = reductions),
    OPTION(AlongAxis, axes, INTEGERS, "the axes to take it over, from 1; -1 is the last", .fallback = "-1",
           .min = -MAX_RANK, .max = MAX_RANK),
    OPTION(AlongAxis, keepdims, FLAG, "leaves those axes with a size of 1", .fallback = "false"),
    LAYER_OPTIONS(AlongAxis),
    {0},
};

/* As [the axes whose bits are set, the rest], with each of the two groups joined into one. */
static Value *with_axes_first(Builder *b, Value *in, unsigned axes)
{
    PermuteNode permute = {{0}};
    bool moves = false;
    for (int chosen = 1, place = 0; chosen >= 0; chosen--) {
        for (int axis = 0; axis < in->shape.rank; axis++) {
            if ((int)(axes >> axis & 1) != chosen)
                continue;
            moves |= place != axis;
            permute.order[place++] = axis;
        }
    }
    const int64_t rest = shape_count(shape_without(in->shape, axes));
    return add_reshape(b, moves ? add_permutation(b, in, permute) : in,
                       SHAPE(shape_count(in->shape) / rest, rest));
}

static Value *build_reduce(Builder *b, void *spec, ValueList inputs)
{
    const AlongAxis *layer = spec;
    Value *in = inputs.items[0];
    Shape kept = in->shape;
    unsigned axes = 0;
    for (int i = 0, axis; i < layer->axes.count; i++) {
        if (!read_axis(b, in, layer->axes.items[i], in->shape.rank, true, &axis))
            return NULL;
        assert(axis >= 0 && axis < MAX_RANK);
        axes |= 1U << axis;
        kept.sizes[axis] = 1;
    }
    if (in->timeline != NO_TIMELINE && (axes != 1 || layer->reduction == REDUCE_SUM))
        return layer_refuse(
            b, NULL, "gets sequences whose length varies, and can only take their mean or max over axis 1");
    Value *rows = with_axes_first(b, in, axes);
    const PoolNode pool = {.average = layer->reduction != REDUCE_MAX, .global = true};
    Value *out = UNARY(b, pool_node, pool, rows, new_value(b, SHAPE(shape_last(rows->shape)), NO_TIMELINE));
    out = add_scaling(b, out, layer->reduction == REDUCE_SUM ? (double)rows->shape.sizes[0] : 1);
    return add_reshape(b, out, layer->keepdims ? kept : shape_without(in->shape, axes));
}

const LayerType reduce_layer = {
    {"reduce", "The mean, sum or maximum over some axes.", reduce_options, sizeof(AlongAxis)},
    build_reduce,
};

static const Option softmax_options[] = {
    AXIS_OPTION("the axis along which the values add up to 1"),
    LAYER_OPTIONS(AlongAxis),
    {0},
};

static Value *build_softmax(Builder *b, void *spec, ValueList inputs)
{
    Value *in = inputs.items[0];
    const int last = in->shape.rank - 1;
    int along;
    if (!read_axis(b, in, ((const AlongAxis *)spec)->axis, in->shape.rank, false, &along))
        return NULL;
    if (along == last && last > 0) /* it then mixes no steps, like any other activation */
        b->mask = b->masks.items[0];
    PermuteNode swap = {{0}};
    for (int axis = 0; axis <= last; axis++)
        swap.order[axis] = axis == along ? last : axis == last ? along : axis;
    Value *out = add_activation(b, along == last ? in : add_permutation(b, in, swap),
                                (Activation){ACTIVATION_SOFTMAX});
    return !out || along == last ? out : add_permutation(b, out, swap);
}

const LayerType softmax_layer = {
    {"softmax", "A softmax along any axis.", softmax_options, sizeof(AlongAxis)},
    build_softmax,
};
