/* The forecaster layer: a linear map of the past, corrected by a dense network and by what is known ahead. */
#include "engine/layers/layer.h"

enum { RECENT_UNITS = 4, STEP_CONTEXT = 8 };

typedef struct {
    LayerCommon common;
    int64_t units, blocks, step_units;
    double dropout, linear_share;
} Forecaster;

static const Option options[] = {
    OPTION(Forecaster, units, INTEGER, "width of the network that reads the whole window", .fallback = "256",
           .min = 1, .max = MAX_SIDE),
    OPTION(Forecaster, blocks, INTEGER, "its residual blocks", .fallback = "2", .max = 64),
    OPTION(Forecaster, step_units, INTEGER, "width of the network that reads each step ahead",
           .fallback = "32", .min = 1, .max = MAX_SIDE),
    OPTION(Forecaster, dropout, NUMBER, "the share of the first network's values to drop", .fallback = "0.1",
           FRACTION),
    OPTION(Forecaster, linear_share, NUMBER,
           "the share of windows that train without the first network, which averages in a linear forecast",
           .fallback = "0.25", FRACTION),
    LAYER_OPTIONS(Forecaster),
    {0},
};

static Value *dense(Builder *b, const char *name, Value *in, int64_t units, ActivationKind activation,
                    Initializer initializer)
{
    scope_push(b, name);
    Parameter *kernel = add_kernel(b, "kernel", SHAPE(shape_last(in->shape), units), initializer, 0);
    Parameter *bias = add_parameter(b, "bias", SHAPE(units), INIT_ZEROS);
    scope_pop(b);
    return add_linear(b, in, kernel, bias, activation_fused_part(activation));
}

static Value *linear(Builder *b, const char *name, Value *in, int64_t units)
{
    return dense(b, name, in, units, ACTIVATION_LINEAR, INIT_LECUN_UNIFORM);
}

/* It starts at 0, so that the untrained forecast is the window's own base. */
static Value *output(Builder *b, const char *name, Value *in, int64_t units)
{
    return dense(b, name, in, units, ACTIVATION_LINEAR, INIT_ZEROS);
}

static Value *flat(Builder *b, Value *in)
{
    return add_reshape(b, in, SHAPE(shape_count(in->shape)));
}

/* All inputs but the first, which is the target's past, are narrowed row by row. */
static Value *encode(Builder *b, const Forecaster *spec, ValueList in)
{
    ValueList parts = {0};
    for (int64_t i = 0; i < in.count; i++) {
        const char *name = region_format(b->region, "input_%" PRId64, i + 1);
        APPEND(b->region, parts, flat(b, i ? linear(b, name, in.items[i], RECENT_UNITS) : in.items[i]));
    }
    Value *state = linear(b, "first", add_concatenation(b, parts, 0), spec->units);
    for (int64_t block = 1; block <= spec->blocks; block++) {
        scope_push(b, region_format(b->region, "block_%" PRId64, block));
        Value *inner = dense(b, "inner", state, spec->units, ACTIVATION_RELU, INIT_LECUN_UNIFORM);
        state = add_combination(b, &add_node, state,
                                output(b, "outer", add_dropout(b, inner, spec->dropout), spec->units));
        scope_pop(b);
    }
    return add_row_dropout(b, add_dropout(b, state, spec->dropout), spec->linear_share);
}

static Value *correct_steps(Builder *b, const Forecaster *spec, Value *state, Value *ahead, int64_t width)
{
    const int64_t steps = ahead->shape.sizes[0];
    Value *context =
        add_reshape(b, linear(b, "context", state, steps * STEP_CONTEXT), SHAPE(steps, STEP_CONTEXT));
    Value *hidden = add_concatenation(b, (ValueList){(Value *[]){ahead, context}, 2}, 1);
    hidden = dense(b, "step_1", hidden, spec->step_units, ACTIVATION_RELU, INIT_LECUN_UNIFORM);
    hidden = dense(b, "step_2", hidden, spec->step_units, ACTIVATION_RELU, INIT_LECUN_UNIFORM);
    return output(b, "step_output", hidden, width);
}

/* [length, ...], ..., [horizon, ...] -> the target's shape */
static Value *build(Builder *b, void *spec, ValueList in)
{
    Value *past = in.items[0], *ahead = in.items[in.count - 1];
    if (!b->target || b->target->kind != FIELD_NUMBERS)
        return layer_refuse(b, NULL, "must lead to a target of numbers");
    const int64_t width = shape_last(b->output_shape), steps = shape_count(b->output_shape) / width;
    for (int64_t i = 0; i < in.count; i++)
        if (in.items[i]->shape.rank != 2 || in.items[i]->timeline != NO_TIMELINE ||
            ahead->shape.sizes[0] != steps)
            return layer_refuse(b, "from",
                                "reads rows of the past first, and last a row for each of the %" PRId64
                                " steps ahead, as data.window.separate gives them",
                                steps);
    Value *state = encode(b, spec, in);
    const int64_t columns = shape_last(b->target->shape);
    Value *trend = add_reshape(b, output(b, "linear", flat(b, past), steps * columns), SHAPE(steps, columns));
    ValueList levels = {0};
    while (levels.count < width / columns)
        APPEND(b->region, levels, trend);
    Value *sum = add_reshape(b, output(b, "output", state, steps * width), SHAPE(steps, width));
    sum = add_combination(b, &add_node, sum, add_concatenation(b, levels, 1));
    sum = add_combination(b, &add_node, sum, correct_steps(b, spec, state, ahead, width));
    return add_reshape(b, sum, b->output_shape);
}

const LayerType forecaster_layer = {
    {"forecaster",
     "Forecasts the target from the inputs of a separate window: a linear map of the past, plus a dense "
     "network's correction, plus one for each step from what is known of it.",
     options, sizeof(Forecaster)},
    build,
    .merges = true,
    .reads_all_inputs = true,
};
