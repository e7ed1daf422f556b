/* The pretrained layer: the layers that a checkpoint describes, and the pooling of their output. */
#include "engine/layers/pretrained.h"

#include "engine/layers/wiring.h"
#include "engine/nodes/resample.h"

static const char *const outputs[] = {"pooled", "sequence", NULL};

static const Option options[] = {
    OPTION(PretrainedLayer, model, TEXT,
           "a folder with config.json and safetensors, or a name on the Hugging Face hub", .required = true),
    OPTION(PretrainedLayer, revision, TEXT, "a branch, tag or commit on the hub; by default main"),
    OPTION(PretrainedLayer, output, WORD,
           "the mean over tokens or positions, or a ViT's class token; or every token or position",
           .fallback = "pooled", .words = outputs),
    LAYER_OPTIONS(PretrainedLayer),
    OPTION(PretrainedLayer, layers, KINDS, "set from the checkpoint: its network", .kinds = layer_kinds,
           .item = "layer"),
    OPTION(PretrainedLayer, class_token, FLAG, "set from the checkpoint: pooling takes the first token",
           .omit_when_default = true),
    OPTION(PretrainedLayer, digest, TEXT, "set from the checkpoint: a hash of its files, if it is a folder"),
    {0},
};

static Value *add_pooling(Builder *b, const PretrainedLayer *layer, Value *in)
{
    const Shape width = SHAPE(shape_last(in->shape));
    if (in->shape.rank < 2 || (layer->class_token && (in->shape.rank > 2 || in->timeline != NO_TIMELINE)))
        return layer_refuse(b, "output", "cannot pool %s", describe_shape(in->shape, in->timeline).text);
    if (!layer->class_token) {
        const PoolNode mean = {.average = true, .global = true};
        return UNARY(b, pool_node, mean, in, new_value(b, width, NO_TIMELINE));
    }
    const ResampleNode first = {.height = {in->shape.sizes[0], 1, 0, 1}, .width = {1, 1, 0, 1}};
    Value *token = new_value(b, SHAPE(1, width.sizes[0]), NO_TIMELINE);
    return add_reshape(b, UNARY(b, resample_node, first, in, token), width);
}

/* A frozen backbone is a fixed function, whose features can be computed once. */
static ChoiceList without_dropout(Region *region, ChoiceList layers)
{
    ChoiceList copies = {0};
    for (int64_t i = 0; i < layers.count; i++) {
        Choice copy = layers.items[i];
        const char *kind = copy.kind->name;
        const Option *rate = text_equal(kind, "dropout") ? option_find(copy.kind->options, "rate")
                             : text_equal(kind, "transformer_encoder")
                                 ? option_find(copy.kind->options, "dropout")
                                 : NULL;
        if (rate) {
            copy.spec = region_copy(region, copy.spec, copy.kind->size);
            *(double *)((char *)copy.spec + rate->offset) = 0;
        }
        APPEND(region, copies, copy);
    }
    return copies;
}

static Value *build(Builder *b, void *spec, ValueList inputs)
{
    const PretrainedLayer *layer = spec;
    const ChoiceList layers = b->trainable ? layer->layers : without_dropout(b->region, layer->layers);
    Value *out = build_nested_layers(b, layers, inputs.items[0]);
    return out && layer->output == OUTPUT_POOLED ? add_pooling(b, layer, out) : out;
}

const LayerType pretrained_layer = {
    {"pretrained",
     "A published ResNet, ViT, DINOv2, BERT or DistilBERT, with its weights and without its head.", options,
     sizeof(PretrainedLayer)},
    build,
    .takes_field = true,
    .takes_tokens = true,
};

PretrainedLayer *layer_as_pretrained(const Choice *layer)
{
    return layer->kind == &pretrained_layer.kind ? layer->spec : NULL;
}

Graph graph_outline(Region *region, const Graph *graph)
{
    Graph outline = *graph;
    outline.layers.items = NEW_ARRAY(region, Layer, graph->layers.count);
    outline.layers.count = 0;
    Layer *last = NULL;
    for (const Layer *layer = graph->layers.items; layer < graph->layers.items + graph->layers.count;
         layer++) {
        if (last && layer_as_pretrained(last->choice) && layer->depth > last->depth) {
            last->parameters += layer->parameters;
        } else {
            last = &outline.layers.items[outline.layers.count++];
            *last = *layer;
        }
    }
    return outline;
}
