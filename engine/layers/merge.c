/* The layers that merge several inputs: concatenate, add and multiply. */
#include "engine/layers/layer.h"

typedef struct {
    LayerCommon common;
    int64_t axis;
} Merge;

/* A bare value sets the first option, so `from` comes first to let `add: [a, b]` work. */
static const Option options[] = {
    NAMED_OPTION("from", Merge, common.from, TEXTS, "the inputs or earlier layers to merge",
                 .required = true),
    NAMED_OPTION("name", Merge, common.name, TEXT, "its name in summaries and `from`; by default KIND_N"),
    NAMED_OPTION("trainable", Merge, common.trainable, FLAG, "it has no weights to freeze",
                 .fallback = "true"),
    NAMED_OPTION("shares", Merge, common.shares, TEXT, "it has no weights to share",
                 .omit_when_default = true),
    NAMED_OPTION("learning_rate_factor", Merge, common.learning_rate_factor, NUMBER,
                 "it has no weights to train", .fallback = "1", .max = 1e6, .omit_when_default = true),
    {0},
};

static const Option concatenate_options[] = {
    SHARE_OPTIONS(options),
    OPTION(Merge, axis, INTEGER, "the axis to join along, from 1; -1 is the last", .fallback = "-1",
           .min = -MAX_RANK, .max = MAX_RANK),
    {0},
};

/* Refuses unless all inputs agree in shape and lengths, `free_axis` (or -1) aside. */
static bool shapes_agree(Builder *b, const Merge *merge, ValueList in, int free_axis)
{
    const Value *first = in.items[0];
    for (int64_t i = 1; i < in.count; i++) {
        const Value *other = in.items[i];
        Shape expected = first->shape;
        if (free_axis >= 0)
            expected.sizes[free_axis] = other->shape.sizes[free_axis];
        if (shape_equal(other->shape, expected) && other->timeline == first->timeline)
            continue;
        bool both_vary = other->timeline != NO_TIMELINE && first->timeline != NO_TIMELINE;
        return layer_refuse(b, "from", "cannot merge '%s', which is %s, with '%s', which is %s%s",
                            merge->common.from.items[0], describe_shape(first->shape, first->timeline).text,
                            merge->common.from.items[i], describe_shape(other->shape, other->timeline).text,
                            both_vary && other->timeline != first->timeline ? ": their lengths differ" : "");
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
    return shapes_agree(b, merge, in, axis) ? add_concatenation(b, in, axis) : NULL;
}

static Value *fold(Builder *b, const Merge *merge, ValueList in, const NodeType *type)
{
    Value *out = shapes_agree(b, merge, in, -1) ? in.items[0] : NULL;
    for (int64_t i = 1; out && i < in.count; i++)
        out = add_combination(b, type, out, in.items[i]);
    return out;
}

static Value *build_add(Builder *b, void *spec, ValueList in)
{
    return fold(b, spec, in, &add_node);
}

static Value *build_multiply(Builder *b, void *spec, ValueList in)
{
    return fold(b, spec, in, &multiply_node);
}

const LayerType concatenate_layer = {
    {"concatenate", "Joins its inputs along an axis.", concatenate_options, sizeof(Merge)},
    build_concatenate,
    .merges = true,
};

const LayerType add_layer = {
    {"add", "The sum of inputs of one shape.", options, sizeof(Merge)},
    build_add,
    .merges = true,
};

const LayerType multiply_layer = {
    {"multiply", "The elementwise product of inputs of one shape.", options, sizeof(Merge)},
    build_multiply,
    .merges = true,
};
