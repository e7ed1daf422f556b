/* The pooling layers. */
#include <string.h>

#include "engine/layers/masking.h"
#include "engine/layers/sliding.h"

typedef struct {
    LayerCommon common;
    Sliding sliding;
} Pooling;

static const char *const paddings[] = {"valid", "same", NULL};

static const Option options[] = {
    NAMED_OPTION("pool_size", Pooling, sliding.size, INTEGERS, "the window: one size, or one for each axis",
                 .fallback = "2", .min = 1, .max = MAX_SIDE),
    NAMED_OPTION("strides", Pooling, sliding.strides, INTEGERS,
                 "how far the window moves; by default its size", .min = 1, .max = MAX_SIDE),
    NAMED_OPTION("padding", Pooling, sliding.padding, WORD, "same lets windows hang over the edges",
                 .fallback = "valid", .words = paddings),
    LAYER_OPTIONS(Pooling),
    {0},
};

static bool kind_mentions(const Builder *b, const char *word)
{
    return strstr(b->choice->kind->name, word) != NULL;
}

static Value *build_pool(Builder *b, void *spec, ValueList in)
{
    Sliding *sliding = &((Pooling *)spec)->sliding;
    if (sliding->strides.count == 0)
        sliding->strides = sliding->size;
    PoolNode node = {.average = kind_mentions(b, "average")};
    int axes = kind_mentions(b, "2d") ? 2 : 1;
    Value *out = sliding_output(b, sliding, "pool_size", axes, in.items[0], &node.height, &node.width);
    return out ? UNARY(b, pool_node, node, in.items[0], out) : NULL;
}

/* [..., channels] -> [channels] */
static Value *build_global_pool(Builder *b, void *spec __attribute__((unused)), ValueList inputs)
{
    Value *in = inputs.items[0];
    if (in->shape.rank < 2)
        return layer_refuse(b, NULL, "needs an axis to pool over before the channels, but gets %s",
                            describe_shape(in->shape, in->timeline).text);
    PoolNode node = {.average = kind_mentions(b, "average"), .global = true};
    if (node.average) /* as in Keras, a maximum takes in masked steps too */
        in = add_sifting(b, in, b->masks.items[0]);
    return UNARY(b, pool_node, node, in, new_value(b, SHAPE(shape_last(in->shape)), NO_TIMELINE));
}

const LayerType max_pool1d_layer = {
    {"max_pool1d", "The maximum of each window along [steps, channels].", options, sizeof(Pooling)},
    build_pool,
};

const LayerType max_pool2d_layer = {
    {"max_pool2d", "The maximum of each window over [height, width, channels].", options, sizeof(Pooling)},
    build_pool,
};

const LayerType average_pool1d_layer = {
    {"average_pool1d", "The mean of each window along [steps, channels].", options, sizeof(Pooling)},
    build_pool,
};

const LayerType average_pool2d_layer = {
    {"average_pool2d", "The mean of each window over [height, width, channels].", options, sizeof(Pooling)},
    build_pool,
};

const LayerType global_average_pool_layer = {
    {"global_average_pool", "Each channel's mean over all other axes.", layer_options, sizeof(LayerCommon)},
    build_global_pool,
};

const LayerType global_max_pool_layer = {
    {"global_max_pool", "Each channel's maximum over all other axes.", layer_options, sizeof(LayerCommon)},
    build_global_pool,
};
