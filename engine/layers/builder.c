/* Adds values, nodes and parameters to the graph under construction. */
#include <stdarg.h>
#include <stdio.h>

#include "engine/layers/sharing.h"

const Option layer_options[] = {
    OPTION(LayerCommon, name, TEXT, "its name in summaries, `from` and model files; by default KIND_N"),
    OPTION(LayerCommon, from, TEXTS, "the input or earlier layer that it reads; by default the layer before"),
    OPTION(LayerCommon, trainable, FLAG, "false freezes its weights", .fallback = "true"),
    OPTION(LayerCommon, shares, TEXT, "an earlier layer of the same kind, whose weights it uses",
           .omit_when_default = true),
    OPTION(LayerCommon, learning_rate_factor, NUMBER, "multiplies the learning rate of its weights",
           .fallback = "1", .max = 1e6, .omit_when_default = true),
    {0},
};

const char *const initializer_names[] = {
    "glorot_uniform", "glorot_normal",  "he_uniform",    "he_normal", "lecun_uniform", "lecun_normal",
    "orthogonal",     "random_uniform", "random_normal", "zeros",     "ones",          NULL,
};

const Option weighted_options[] = {
    OPTION(Weighted, use_bias, FLAG, "adds a learned offset", .fallback = "true"),
    OPTION(Weighted, kernel_initializer, WORD, "how the kernel starts", .fallback = "glorot_uniform",
           .words = initializer_names),
    OPTION(Weighted, l2, NUMBER, "adds this times the kernel's sum of squares to the loss", .fallback = "0"),
    {0},
};

Value *layer_refuse(Builder *b, const char *key, const char *format, ...)
{
    char message[sizeof b->error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    const Tree *option = tree_get(b->choice->written, key);
    error_set_at(b->error, option ? option->place : b->choice->place, "%s '%s' %s", b->choice->kind->name,
                 b->layer, message);
    return NULL;
}

Label describe_shape(Shape shape, int timeline)
{
    Label label = format_shape(shape);
    if (timeline == NO_TIMELINE)
        return label;
    Label sizes = label;
    int first_size = snprintf(NULL, 0, "[%" PRId64, shape.sizes[0]);
    snprintf(label.text, sizeof label.text, "[steps%s", sizes.text + first_size);
    return label;
}

Value *new_value(Builder *b, Shape shape, int timeline)
{
    Value *value = NEW(b->region, Value);
    *value =
        (Value){.shape = shape, .timeline = timeline, .type = TYPE_F32, .index = b->graph->value_count++};
    return value;
}

Value *value_like(Builder *b, const Value *value)
{
    Value *other = new_value(b, value->shape, value->timeline);
    other->packed = value->packed;
    return other;
}

Value *value_with_width(Builder *b, const Value *value, int64_t width)
{
    Value *other = value_like(b, value);
    other->shape.sizes[other->shape.rank - 1] = width;
    return other;
}

int64_t target_width(const Builder *b)
{
    if (b->target->kind == FIELD_NUMBERS)
        return shape_last(b->output_shape);
    const bool one_is_enough = b->target->classes.count == 2 && b->target_activation != ACTIVATION_SOFTMAX;
    return one_is_enough ? 1 : b->target->classes.count;
}

int new_timeline(Builder *b, Timeline timeline)
{
    for (int i = 0; i < b->graph->timelines.count; i++) {
        const Timeline *known = &b->graph->timelines.items[i];
        if (known->field == timeline.field && known->parent == timeline.parent &&
            known->add == timeline.add && known->divide == timeline.divide && known->mask == timeline.mask)
            return i;
    }
    if (b->graph->timelines.count == MAX_TIMELINES)
        return NO_TIMELINE;
    APPEND(b->region, b->graph->timelines, timeline);
    return (int)b->graph->timelines.count - 1;
}

Node *append_node(Builder *b, const NodeType *type, const void *spec, size_t spec_bytes)
{
    Node *node = NEW(b->region, Node);
    *node = (Node){type, b->layer, b->graph->node_count++, .spec = region_copy(b->region, spec, spec_bytes)};
    APPEND(b->region, *b->nodes, node);
    return node;
}

void add_input(Builder *b, Node *node, Value *in)
{
    APPEND(b->region, node->inputs, in);
}

void add_weights(Builder *b, Node *node, ParameterList weights)
{
    for (int64_t i = 0; i < weights.count; i++) {
        const Parameter *parameter = weights.items[i];
        if (!parameter)
            continue;
        b->graph->parameters.items[parameter->index]->uses++;
        node->has_trainable_weights |= parameter->trainable;
        add_weights(b, node, WEIGHTS(parameter->scales));
    }
}

Value *add_output(Builder *b, Node *node, Value *out)
{
    const NodeTraits traits = node_traits(node);
    /* An output that lost its input's timeline would have its padding taken for real steps. */
    assert(traits.mixes_steps || node->inputs.count == 0 || out->timeline == node->inputs.items[0]->timeline);
    b->graph->mixes_examples |= traits.mixes_examples;
    b->graph->mixes_frames |= traits.mixes_examples && b->framed;

    out->producer = node;
    out->needs_gradient = node->has_trainable_weights;
    for (int64_t i = 0; i < node->inputs.count; i++) {
        out->needs_gradient |= node->inputs.items[i]->needs_gradient;
        if (node->inputs.items[i]->states.count && !out->states.count)
            out->states = node->inputs.items[i]->states;
    }
    APPEND(b->region, node->outputs, out);
    return out;
}

Value *add_unary(Builder *b, const NodeType *type, const void *spec, size_t spec_bytes, Value *in, Value *out,
                 ParameterList weights)
{
    Node *node = append_node(b, type, spec, spec_bytes);
    add_input(b, node, in);
    add_weights(b, node, weights);
    return add_output(b, node, out);
}

void scope_push(Builder *b, const char *name)
{
    APPEND(b->region, b->scopes, name);
}

void scope_pop(Builder *b)
{
    assert(b->scopes.count > 0);
    b->scopes.count--;
}

static const char *scoped_name(const Builder *b, const char *name)
{
    for (int64_t i = b->scopes.count - 1; i >= 0; i--)
        if (b->scopes.items[i])
            name = region_format(b->region, "%s/%s", b->scopes.items[i], name);
    return name;
}

static int rate_factor_index(Builder *b)
{
    Graph *graph = b->graph;
    int index = 0;
    while (index < graph->rate_factors.count && graph->rate_factors.items[index] != (float)b->rate_factor)
        index++;
    if (index == graph->rate_factors.count)
        APPEND(b->region, graph->rate_factors, (float)b->rate_factor);
    return index;
}

static Parameter *new_parameter(Builder *b, const char *name, Shape shape, Initializer initializer)
{
    Parameter *parameter = NEW(b->region, Parameter);
    *parameter = (Parameter){
        .layer = b->layer,
        .path = region_format(b->region, "%s/%s", b->layer, scoped_name(b, name)),
        .shape = shape,
        .index = (int)b->graph->parameters.count,
        .trainable = b->trainable,
        .initializer = initializer,
        .rate_factor = rate_factor_index(b),
    };
    APPEND(b->region, b->graph->parameters, parameter);
    return parameter;
}

Parameter *add_parameter(Builder *b, const char *name, Shape shape, Initializer initializer)
{
    Claim claim = {NULL,      b->layer,    b->choice->kind, region_text(b->region, scoped_name(b, name)),
                   b->tokens, b->trainable};
    Parameter *shared = sharing_take(b, &claim, shape);
    claim.parameter = shared ? shared : new_parameter(b, name, shape, initializer);
    APPEND(b->region, b->claims, claim);
    return claim.parameter;
}

Parameter *add_statistic(Builder *b, const char *name, Shape shape, Initializer initializer)
{
    Parameter *parameter = add_parameter(b, name, shape, initializer);
    parameter->trainable = false;
    return parameter;
}

void add_penalty(Builder *b, Parameter *parameter, double l2)
{
    if (!parameter->trainable) /* as in Keras, a frozen weight adds no penalty */
        return;
    if (parameter->layer == b->layer)
        parameter->l2 = (float)l2;
    else if (l2 > 0 && (float)l2 != parameter->l2)
        b->refused =
            !layer_refuse(b, "l2", "has an l2 of %g, but shares '%s', which has %g; set it there alone", l2,
                          parameter->path, parameter->l2);
}

Parameter *add_kernel(Builder *b, const char *name, Shape shape, Initializer initializer, double l2)
{
    Parameter *kernel = add_parameter(b, name, shape, initializer);
    add_penalty(b, kernel, l2);
    if (kernel->in_product) /* it is shared, and set up already */
        return kernel;
    kernel->in_product = true;

    const Tree *quantized = tree_get(b->quantization, kernel->path);
    double scale;
    int64_t zero;
    if (!tree_number(tree_get(quantized, "input_scale"), &scale) ||
        !tree_integer(tree_get(quantized, "input_zero"), &zero) || zero < 0 || zero > UINT8_MAX)
        return kernel;
    kernel->type = TYPE_I8;
    kernel->trainable = false;
    kernel->l2 = 0;
    kernel->input_scale = (float)scale;
    kernel->input_zero = (int32_t)zero;
    /* No claim is made, since a layer that shares the kernel gets the scales with it. */
    Parameter *scales =
        new_parameter(b, region_format(b->region, "%s_scales", name), SHAPE(shape_last(shape)), INIT_ONES);
    scales->trainable = false;
    kernel->scales = scales;
    return kernel;
}
