/* The layers that merge several inputs: concatenate, and the elementwise ones. */
#include "engine/layers/merge.h"

typedef struct {
    LayerCommon common;
    int64_t axis;
} Merge;

/* A bare value sets the first option, so `from` comes first to let `add: [a, b]` work. */
const Option merge_options[] = {
    NAMED_OPTION("from", LayerCommon, from, TEXTS, "the inputs or earlier layers to merge", .required = true),
    NAMED_OPTION("name", LayerCommon, name, TEXT, "its name in summaries and `from`; by default KIND_N"),
    NAMED_OPTION("trainable", LayerCommon, trainable, FLAG, "it has no weights to freeze",
                 .fallback = "true"),
    NAMED_OPTION("shares", LayerCommon, shares, TEXT, "it has no weights to share",
                 .omit_when_default = true),
    NAMED_OPTION("learning_rate_factor", LayerCommon, learning_rate_factor, NUMBER,
                 "it has no weights to train", .fallback = "1", .max = 1e6, .omit_when_default = true),
    {0},
};

static const Option concatenate_options[] = {
    INCLUDE_OPTIONS(Merge, common, merge_options),
    OPTION(Merge, axis, INTEGER, "the axis to join along, from 1; -1 is the last", .fallback = "-1",
           .min = -MAX_RANK, .max = MAX_RANK),
    {0},
};

static bool refuse_pair(Builder *b, const LayerCommon *merge, ValueList in, int64_t one, int64_t another)
{
    const Value *first = in.items[one], *other = in.items[another];
    bool both_vary = other->timeline != NO_TIMELINE && first->timeline != NO_TIMELINE;
    return layer_refuse(b, "from", "cannot merge '%s', which is %s, with '%s', which is %s%s",
                        merge->from.items[one], describe_shape(first->shape, first->timeline).text,
                        merge->from.items[another], describe_shape(other->shape, other->timeline).text,
                        both_vary && other->timeline != first->timeline ? ": their lengths differ" : "");
}

/* Refuses unless all inputs agree in shape and lengths, `free_axis` aside. */
static bool shapes_agree(Builder *b, const LayerCommon *merge, ValueList in, int free_axis)
{
    const Value *first = in.items[0];
    for (int64_t i = 1; i < in.count; i++) {
        const Value *other = in.items[i];
        Shape expected = first->shape;
        expected.sizes[free_axis] = other->shape.sizes[free_axis];
        if (!shape_equal(other->shape, expected) || other->timeline != first->timeline)
            return refuse_pair(b, merge, in, 0, i);
    }
    return true;
}

static Value *build_concatenate(Builder *b, void *spec, ValueList in)
{
    const Merge *merge = spec;
    const int rank = in.items[0]->shape.rank,
              axis = (int)(merge->axis < 0 ? rank + merge->axis : merge->axis - 1);
    if (axis < 0 || axis >= rank)
        return layer_refuse(b, "axis", "needs an axis from 1 to %d", rank);
    if (axis == 0 && in.items[0]->timeline != NO_TIMELINE)
        return layer_refuse(b, "axis", "cannot join sequences of different lengths end to end");
    return shapes_agree(b, &merge->common, in, axis) ? add_concatenation(b, in, axis) : NULL;
}

/* Counted from the last axis, with 1 for those that the shape lacks. */
static int64_t size_from_end(Shape shape, int place)
{
    return place < shape.rank ? shape.sizes[shape.rank - 1 - place] : 1;
}

/* Steps that vary in number stay the first axis, and meet only the same steps or a size of 1. */
static bool keeps_steps(const Value *sequence, const Value *other)
{
    const int rank = sequence->shape.rank;
    if (sequence->timeline == NO_TIMELINE)
        return true;
    if (other->timeline != NO_TIMELINE)
        return other->timeline == sequence->timeline && other->shape.rank == rank;
    return other->shape.rank <= rank && size_from_end(other->shape, rank - 1) == 1;
}

static bool can_broadcast(const Value *x, const Value *y)
{
    for (int place = 0; place < MAX_RANK; place++) {
        const int64_t of_x = size_from_end(x->shape, place), of_y = size_from_end(y->shape, place);
        if (of_x != of_y && of_x != 1 && of_y != 1)
            return false;
    }
    return keeps_steps(x, y) && keeps_steps(y, x);
}

static Value *combine(Builder *b, const NodeType *type, Value *x, Value *y)
{
    Shape shape = {(int)max64(x->shape.rank, y->shape.rank)};
    for (int place = 0; place < shape.rank; place++)
        shape.sizes[shape.rank - 1 - place] =
            max64(size_from_end(x->shape, place), size_from_end(y->shape, place));
    const int timeline = x->timeline == NO_TIMELINE ? y->timeline : x->timeline;
    x = add_broadcast(b, x, shape, timeline);
    y = add_broadcast(b, y, shape, timeline);
    return add_combination(b, type, x, y);
}

static bool all_broadcast(Builder *b, const LayerCommon *merge, ValueList in)
{
    for (int64_t i = 1; i < in.count; i++)
        for (int64_t earlier = 0; earlier < i; earlier++)
            if (!can_broadcast(in.items[earlier], in.items[i]))
                return refuse_pair(b, merge, in, earlier, i);
    return true;
}

static Value *fold(Builder *b, const LayerCommon *merge, ValueList in, const NodeType *type)
{
    Value *out = all_broadcast(b, merge, in) ? in.items[0] : NULL;
    for (int64_t i = 1; out && i < in.count; i++)
        out = combine(b, type, out, in.items[i]);
    return out;
}

static Value *build_subtract(Builder *b, void *spec, ValueList in)
{
    if (in.count != 2)
        return layer_refuse(b, "from", "takes two inputs");
    return all_broadcast(b, spec, in) ? combine(b, &add_node, in.items[0], add_scaling(b, in.items[1], -1))
                                      : NULL;
}

static Value *build_average(Builder *b, void *spec, ValueList in)
{
    Value *sum = fold(b, spec, in, &add_node);
    return sum ? add_scaling(b, sum, 1 / (double)in.count) : NULL;
}

static Value *build_add(Builder *b, void *spec, ValueList in)
{
    return fold(b, spec, in, &add_node);
}

static Value *build_multiply(Builder *b, void *spec, ValueList in)
{
    return fold(b, spec, in, &multiply_node);
}

/* max(x, y) = y + relu(x - y), and a minimum is the same with the signs turned. */
static Value *fold_extremes(Builder *b, const LayerCommon *merge, ValueList in, double sign)
{
    Value *out = all_broadcast(b, merge, in) ? in.items[0] : NULL;
    for (int64_t i = 1; out && i < in.count; i++) {
        Value *own = add_scaling(b, out, sign), *other = add_scaling(b, in.items[i], -sign);
        Value *lead = add_activation(b, combine(b, &add_node, own, other), (Activation){ACTIVATION_RELU});
        out = combine(b, &add_node, add_scaling(b, lead, sign), in.items[i]);
    }
    return out;
}

static Value *build_maximum(Builder *b, void *spec, ValueList in)
{
    return fold_extremes(b, spec, in, 1);
}

static Value *build_minimum(Builder *b, void *spec, ValueList in)
{
    return fold_extremes(b, spec, in, -1);
}

const LayerType concatenate_layer = {
    {"concatenate", "Joins its inputs along an axis.", concatenate_options, sizeof(Merge)},
    build_concatenate,
    .merges = true,
};

const LayerType add_layer = {
    {"add", "The sum of its inputs.", merge_options, sizeof(LayerCommon)},
    build_add,
    .merges = true,
};

const LayerType multiply_layer = {
    {"multiply", "The elementwise product of its inputs.", merge_options, sizeof(LayerCommon)},
    build_multiply,
    .merges = true,
};

const LayerType subtract_layer = {
    {"subtract", "The first input less the second.", merge_options, sizeof(LayerCommon)},
    build_subtract,
    .merges = true,
};

const LayerType average_layer = {
    {"average", "The mean of its inputs.", merge_options, sizeof(LayerCommon)},
    build_average,
    .merges = true,
};

const LayerType maximum_layer = {
    {"maximum", "The elementwise maximum of its inputs.", merge_options, sizeof(LayerCommon)},
    build_maximum,
    .merges = true,
};

const LayerType minimum_layer = {
    {"minimum", "The elementwise minimum of its inputs.", merge_options, sizeof(LayerCommon)},
    build_minimum,
    .merges = true,
};
