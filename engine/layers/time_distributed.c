/* The time_distributed layer. */
#include <string.h>

#include "engine/layers/layer.h"
#include "engine/layers/wiring.h"

typedef struct {
    LayerCommon common;
    ChoiceList layers;
} TimeDistributed;

static const Option options[] = {
    OPTION(TimeDistributed, layers, KINDS, "the layers to run on each step", .required = true,
           .kinds = layer_kinds, .item = "layer"),
    LAYER_OPTIONS(TimeDistributed),
    {0},
};

static Value *frame_of(Builder *b, const Value *in)
{
    Shape shape = {.rank = in->shape.rank - 1};
    memcpy(shape.sizes, in->shape.sizes + 1, (size_t)shape.rank * sizeof shape.sizes[0]);
    Value *frame = new_value(b, shape, NO_TIMELINE);
    frame->type = in->type;
    frame->field = in->field;
    frame->needs_gradient = in->needs_gradient;
    return frame;
}

/* [steps, frame...] -> [steps, result...] */
static Value *build(Builder *b, void *layer, ValueList inputs)
{
    Value *in = inputs.items[0];
    if (b->framed)
        return layer_refuse(b, NULL, "cannot stand inside another time_distributed");
    if (in->shape.rank < 2)
        return layer_refuse(b, NULL,
                            "needs [steps, ...], but gets %s; a column of folders of frames needs the type "
                            "'frames' under data.columns",
                            describe_shape(in->shape, in->timeline).text);
    Body spec = {.frame = frame_of(b, in), .timeline = in->timeline};
    if (spec.timeline == NO_TIMELINE)
        spec.timeline = new_timeline(b, (Timeline){-1, NO_TIMELINE, in->shape.sizes[0], 1});
    if (spec.timeline == NO_TIMELINE)
        return layer_refuse(b, NULL, "goes past the limit of %d different sequence lengths in a model",
                            MAX_TIMELINES);
    b->graph->timelines.items[spec.timeline].framed = true;
    b->graph->timelines.items[spec.timeline].packed = true;

    NodeList *outer = b->nodes;
    b->nodes = &spec.nodes;
    b->framed = true;
    spec.result = build_nested_layers(b, ((TimeDistributed *)layer)->layers, spec.frame);
    b->framed = false;
    b->nodes = outer;
    if (!spec.result)
        return NULL;
    if (spec.result->shape.rank == MAX_RANK)
        return layer_refuse(b, NULL, "would make more than %d axes", MAX_RANK);

    /* A closing activation moves from the body to after it, where a loss can reach the logits before it. */
    const Activation closing = value_closing_activation(spec.result);
    if (closing.kind != ACTIVATION_LINEAR)
        spec.result = spec.result->producer->inputs.items[0];
    Shape shape = {spec.result->shape.rank + 1, {in->shape.sizes[0]}};
    memcpy(shape.sizes + 1, spec.result->shape.sizes,
           (size_t)spec.result->shape.rank * sizeof shape.sizes[0]);
    Value *out = UNARY(b, frames_node, spec, in, new_value(b, shape, in->timeline));
    out->needs_gradient = spec.result->needs_gradient;
    return add_activation(b, out, closing);
}

const LayerType time_distributed_layer = {
    {"time_distributed", "Runs the same layers on each step of a sequence, such as each frame of a video.",
     options, sizeof(TimeDistributed)},
    build,
    .takes_field = true,
};
