/* The dense layer. */
#include "engine/layers/layer.h"

typedef struct {
    LayerCommon common;
    int64_t units;
    ActivationKind activation;
    Weighted weighted;
} Dense;

static const Option options[] = {
    OPTION(Dense, units, INTEGER, "width of the output; auto fits the target", .required = true, .min = 1,
           .max = MAX_SIDE, .allows_auto = true),
    ACTIVATION_OPTION(Dense, "linear"),
    INCLUDE_OPTIONS(Dense, weighted, weighted_options),
    LAYER_OPTIONS(Dense),
    {0},
};

/* What `units: auto` stands for: the target's last axis or, if the input is a vector, its whole shape. */
static Shape fitting_shape(const Builder *b, const Value *in)
{
    const bool whole = b->target->kind == FIELD_NUMBERS && in->shape.rank == 1 && !b->target->timeline;
    return whole ? b->output_shape : SHAPE(target_width(b));
}

/* [..., features] -> [..., units] */
static Value *build(Builder *b, void *spec, ValueList inputs)
{
    const Dense *dense = spec;
    const Weighted *weighted = &dense->weighted;
    Value *in = inputs.items[0];
    if (dense->units == AUTO && !b->target)
        return layer_refuse(b, "units", "has 'units: auto' but leads to no target; give a number");
    Shape shape = dense->units == AUTO ? fitting_shape(b, in) : SHAPE(dense->units);
    int64_t units = shape_count(shape);

    Parameter *kernel = add_kernel(b, "kernel", SHAPE(shape_last(in->shape), units),
                                   weighted->kernel_initializer, weighted->l2);
    Parameter *bias = weighted->use_bias ? add_parameter(b, "bias", SHAPE(units), INIT_ZEROS) : NULL;
    Value *out = add_linear(b, in, kernel, bias, activation_fused_part(dense->activation));
    return add_activation(b, shape.rank > 1 ? add_reshape(b, out, shape) : out,
                          activation_remaining_part(dense->activation));
}

const LayerType dense_layer = {{"dense", "A learned linear map of the last axis.", options, sizeof(Dense)},
                               build};
