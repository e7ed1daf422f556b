/* Builds the layers in order, each on the inputs or earlier layers that it names. */
#include "engine/layers/wiring.h"

#include "engine/graph/program.h"
#include "engine/layers/block.h"
#include "engine/layers/masking.h"
#include "engine/layers/sharing.h"

/* Something that `from` can name. */
typedef struct {
    const char *name;
    Value *value;
    int64_t
        layer; /* or NO_LAYER for an input: the model's, or under its name that of a layer with nested ones */
    Place place; /* for the error if nothing reads it */
    bool read;
    Value *mask;
} Source;

/* The inputs, then the layers built so far. Blocks add theirs to it, but time_distributed starts another. */
struct Sources {
    LIST(Source) list;
    int64_t first_layer; /* the sources before it are inputs */
};

/* A block's input counts as read by whichever name. */
static void mark_read(Sources *sources, Source *source)
{
    source->read = true;
    for (int64_t i = sources->first_layer; i < sources->list.count; i++)
        if (sources->list.items[i].layer == NO_LAYER && sources->list.items[i].value == source->value)
            sources->list.items[i].read = true;
}

static const Source *read_source(Builder *b, Sources *sources, const char *name)
{
    Suggestion suggestion = {.wanted = name};
    for (int64_t i = sources->list.count - 1; i >= 0; i--) {
        Source *source = &sources->list.items[i];
        if (text_equal(source->name, name)) {
            mark_read(sources, source);
            return source;
        }
        suggestion_offer(&suggestion, source->name);
    }
    layer_refuse(b, "from", "reads '%s', which is no input or earlier layer%s", name,
                 suggestion_phrase(&suggestion).text);
    if (!suggestion.best)
        error_append(b->error, "; the first input is called '%s'", sources->list.items[0].name);
    return NULL;
}

/* Refuses a decoder's output, and tokens or other sequences of bare numbers where a layer needs features. */
static bool check_input(Builder *b, const LayerType *type, const Value *in)
{
    if (in->producer && in->producer == b->graph->decoder)
        return layer_refuse(b, NULL, "follows a decoder, which must be the last layer");
    if (in->field && in->field->kind == FIELD_TOKENS && !type->takes_tokens)
        return layer_refuse(b, NULL, "cannot read the tokens of '%s'; put an embedding layer first",
                            in->field->name);
    if (in->timeline != NO_TIMELINE && in->shape.rank == 1 && !type->transparent && !type->takes_field)
        return layer_refuse(b, NULL,
                            "needs [steps, features], but gets [steps]; put 'reshape: [-1, 1]' first");
    return true;
}

static bool gather_inputs(Builder *b, Layer *layer, ValueList *inputs)
{
    Sources *sources = b->sources;
    TextList *from = &layer->from;
    const LayerType *type = (const LayerType *)b->choice->kind;
    assert(sources->list.items); /* every model has an input */
    const bool is_first = from->count == 0 && sources->list.count == sources->first_layer;
    if (is_first && type->reads_all_inputs && sources->first_layer == 1)
        return layer_refuse(
            b, NULL, "needs the past and the steps ahead as inputs of their own; set data.window.separate");
    for (int64_t i = 0; is_first && type->reads_all_inputs && i < sources->first_layer; i++)
        APPEND(b->region, *from, sources->list.items[i].name);
    if (from->count == 0 && is_first && sources->first_layer > 1)
        return layer_refuse(b, NULL,
                            "comes first in a model with several inputs; say which it reads, as 'from: %s'",
                            sources->list.items[0].name);
    if (from->count == 0)
        APPEND(b->region, *from, sources->list.items[sources->list.count - 1].name);
    if (type->merges != (from->count > 1) && !type->takes_any_count)
        return layer_refuse(b, "from", "%s",
                            type->merges ? "needs two or more names in 'from'"
                                         : "takes one input; join several with a concatenate layer");
    for (int64_t i = 0; i < from->count; i++) {
        const Source *source = read_source(b, sources, from->items[i]);
        TRY(source);
        Value *in = source->value;
        APPEND(b->region, layer->sources, source->layer);
        APPEND(b->region, b->masks, source->mask);
        TRY(check_input(b, type, in));
        b->tokens = in->field && in->field->kind == FIELD_TOKENS ? in->field : NULL;
        APPEND(b->region, *inputs, type->takes_field ? in : add_float_conversion(b, in));
    }
    return true;
}

static bool check_size(Builder *b, const Value *out)
{
    for (int axis = 0; axis < out->shape.rank; axis++)
        if (out->shape.sizes[axis] > MAX_SIDE)
            return layer_refuse(b, NULL, "makes %s, past the limit of 2^31 - 1 on a side",
                                format_shape(out->shape).text);
    if (shape_count(out->shape) >= HUGE_SIZE)
        return layer_refuse(b, NULL, "makes %s, which no memory holds", format_shape(out->shape).text);
    return true;
}

/* Refuses if a node from `first` on needs a gradient but has no backward rule. */
static bool check_gradients(Builder *b, int64_t first)
{
    for (int64_t i = first; i < b->nodes->count; i++) {
        const Node *node = b->nodes->items[i];
        if (!node->type->backward && node->outputs.items[0]->needs_gradient)
            return layer_refuse(b, NULL, "must come before the layers that are trained");
    }
    return true;
}

static int64_t own_parameters(const Builder *b, int64_t first)
{
    int64_t count = 0;
    for (int64_t i = first; i < b->graph->parameters.count; i++) {
        const Parameter *parameter = b->graph->parameters.items[i];
        assert(parameter->uses > 0 && "a node must list its parameters with add_weights");
        if (parameter->layer == b->layer)
            count += shape_count(parameter->shape) - (parameter->scales ? shape_last(parameter->shape) : 0);
    }
    return count;
}

/* What a layer takes from those that it is nested in. */
typedef struct {
    bool trainable;
    double rate_factor;
} Inheritance;

static Value *build_layer(Builder *b, const Choice *choice, Inheritance around)
{
    const LayerCommon *common = choice->spec;
    const int64_t index = b->graph->layers.count, first_parameter = b->graph->parameters.count;
    const int64_t first_node = b->nodes->count;
    Layer layer = {common->name,
                   choice,
                   common->from,
                   .depth = b->depth,
                   .trainable = around.trainable && common->trainable,
                   .first_claim = b->claims.count};
    b->layer = layer.name;
    b->choice = choice;
    b->masks = (ValueList){0};
    b->mask = NULL;
    b->trainable = layer.trainable;
    b->rate_factor = around.rate_factor * common->learning_rate_factor;
    APPEND(b->region, b->graph->layers, layer); /* now, so that it precedes the layers nested in it */

    ValueList inputs = {0};
    Sharing sharing = {0};
    if (!gather_inputs(b, &layer, &inputs) || !sharing_begin(b, &sharing))
        return NULL;
    Value *out = ((const LayerType *)choice->kind)->build(b, choice->spec, inputs);
    if (!out || b->refused || !sharing_end(b, &sharing) || !check_size(b, out) ||
        !check_gradients(b, first_node) || !settle_mask(b, out))
        return NULL;
    layer.output = out;
    layer.mask = b->mask;
    layer.end_claim = b->claims.count;
    layer.owner = sharing_owner(b, &layer);
    layer.parameters = own_parameters(b, first_parameter);
    b->graph->layers.items[index] = layer;
    APPEND(b->region, b->sources->list, (Source){layer.name, out, index, choice->place, .mask = b->mask});
    return out;
}

static bool check_all_read(const Sources *sources, Error *error)
{
    for (int64_t i = sources->list.count - 1; i >= 0; i--) {
        const Source *source = &sources->list.items[i];
        if (source->read)
            continue;
        if (source->layer == NO_LAYER)
            return fail_at(error, source->place, "no layer reads the input %s'%s'; add 'from: %s' to one",
                           i < sources->first_layer ? "" : "of the block ", source->name, source->name);
        return fail_at(error, source->place,
                       "layer '%s' leads to no target; name it in a later layer's 'from', or remove it",
                       source->name);
    }
    return true;
}

Value *build_nested_layers(Builder *b, ChoiceList layers, Value *in)
{
    const Builder outer = *b;
    if (layers.count == 0)
        return layer_refuse(b, "layers", "has no layers");
    Sources own = {.first_layer = 1};
    Sources *sources = b->sources = layer_as_block(b->choice) ? outer.sources : &own;
    Value *mask = sources == &own ? NULL : outer.masks.items[0];
    APPEND(b->region, sources->list,
           (Source){outer.layer, in, NO_LAYER, layers.items[0].place, .mask = mask});
    Value *out = in;
    b->depth++;
    for (int64_t i = 0; out && i < layers.count; i++)
        out = build_layer(b, &layers.items[i], (Inheritance){outer.trainable, outer.rate_factor});
    b->depth--;
    b->layer = outer.layer;
    b->choice = outer.choice;
    b->trainable = outer.trainable;
    b->rate_factor = outer.rate_factor;
    b->tokens = outer.tokens;
    b->masks = outer.masks;
    b->sources = outer.sources;
    sources->list.items[sources->list.count - 1].read = true;
    return out && check_all_read(&own, b->error) ? out : NULL;
}

static bool add_fields(Builder *b, Sources *sources, Place first_place)
{
    const Field *fields = b->schema->fields.items;
    for (int i = 0; i < b->schema->fields.count; i++) {
        int first = 0;
        while (!text_equal(fields[first].timeline, fields[i].timeline))
            first++;
        int timeline =
            fields[i].timeline ? new_timeline(b, (Timeline){first, NO_TIMELINE, 0, 1}) : NO_TIMELINE;
        if (fields[i].timeline && timeline == NO_TIMELINE)
            return fail(b->error, STATUS_USAGE,
                        "the data has more than %d different sequence lengths, the limit", MAX_TIMELINES);
        Value *value = new_value(b, fields[i].shape, timeline);
        value->type = fields[i].type;
        value->field = &fields[i];
        b->graph->field_timelines[i] = timeline;
        b->layer = fields[i].name;
        add_output(b, append_node(b, &field_node, &(FieldNode){i}, sizeof(FieldNode)), value);
        APPEND(b->region, b->fields, value);
        if (i < b->schema->input_count)
            APPEND(b->region, sources->list, (Source){fields[i].name, value, NO_LAYER, first_place});
    }
    sources->first_layer = sources->list.count;
    return true;
}

/* Sets targets[i] for each layer that predicts a target: the last layer, or with several the one so named. */
static bool match_targets(const Schema *schema, ChoiceList layers, const Field **targets, Error *error)
{
    for (int64_t field = schema->input_count; field < schema->fields.count; field++) {
        const Field *target = &schema->fields.items[field];
        int64_t index = layers.count - 1;
        bool by_name = schema->fields.count - schema->input_count > 1;
        while (by_name && index >= 0 && !text_equal(layer_name(&layers.items[index]), target->name))
            index--;
        if (index < 0)
            return fail_at(
                error, layers.items[layers.count - 1].place,
                "no layer is named '%s'; with several targets, each is predicted by the layer of its name",
                target->name);
        targets[index] = target;
    }
    return true;
}

/* Whether `reader`, or a layer in it, has in its `from` the name of `source` or of a layer in that. */
static bool names(const Choice *reader, const Choice *source)
{
    const TextList from = ((const LayerCommon *)reader->spec)->from;
    const ChoiceList *nested = layer_nested(reader);
    for (int64_t i = 0; i < from.count; i++)
        if (text_equal(from.items[i], layer_name(source)) || layer_holds(source, from.items[i]))
            return true;
    for (int64_t i = 0; nested && i < nested->count; i++)
        if (names(&nested->items[i], source))
            return true;
    return false;
}

static bool reads(ChoiceList layers, int64_t reader, int64_t source)
{
    const TextList from = ((const LayerCommon *)layers.items[reader].spec)->from;
    return names(&layers.items[reader], &layers.items[source]) || (from.count == 0 && reader == source + 1);
}

/* For each layer, the first target's layer that it leads to, or else the count of layers. */
static const int64_t *find_destinations(Region *region, ChoiceList layers, const Field *const *targets)
{
    int64_t *destinations = NEW_ARRAY(region, int64_t, layers.count);
    for (int64_t i = layers.count - 1; i >= 0; i--) {
        destinations[i] = targets[i] ? i : layers.count;
        for (int64_t reader = i + 1; reader < layers.count; reader++)
            if (reads(layers, reader, i))
                destinations[i] = min64(destinations[i], destinations[reader]);
    }
    return destinations;
}

/* The trainable ones come first, so that gradients and moments cover a prefix of the weight block. */
static void lay_out_parameters(Graph *graph)
{
    for (int trainable = 1; trainable >= 0; trainable--) {
        for (int64_t i = 0; i < graph->parameters.count; i++) {
            Parameter *parameter = graph->parameters.items[i];
            if (parameter->trainable != trainable)
                continue;
            const int64_t bytes = round_up(parameter_bytes(parameter), ARENA_ALIGNMENT);
            parameter->offset = graph->weight_bytes;
            graph->weight_bytes = min64(HUGE_SIZE, parameter->offset + bytes);
        }
        if (trainable)
            graph->trainable_bytes = graph->weight_bytes;
    }
}

bool graph_build(Region *region, Graph *graph, ChoiceList layers, const Schema *schema,
                 const Shape *output_shapes, const Tree *quantization, const Layer **outputs, Error *error)
{
    Sources sources = {0};
    Builder b = {region, graph, schema, quantization, error, &sources, &graph->nodes};
    const Field **targets = NEW_ARRAY(region, const Field *, layers.count);
    if (layers.count == 0)
        return fail(error, STATUS_USAGE, "the model has no layers; list them under 'model'");
    TRY(layers_name(region, layers, &graph->choices, error));
    TRY(layers_unroll(region, graph->choices, &layers, error));
    TRY(match_targets(schema, layers, targets, error));
    TRY(add_fields(&b, &sources, layers.items[0].place));

    int64_t *places = NEW_ARRAY(region, int64_t, layers.count);
    const int64_t *destinations = find_destinations(region, layers, targets);
    for (int64_t i = 0; i < layers.count; i++) {
        const int64_t ahead = destinations[i];
        b.target = ahead < layers.count ? targets[ahead] : NULL;
        b.output_shape = b.target ? output_shapes[b.target - schema->fields.items] : (Shape){0};
        b.target_activation = b.target ? layers_last_activation(layers, ahead) : ACTIVATION_LINEAR;
        places[i] = graph->layers.count;
        if (!build_layer(&b, &layers.items[i], (Inheritance){true, 1}))
            return false;
        sources.list.items[sources.list.count - 1].read = targets[i] != NULL;
    }
    for (int64_t i = 0; i < layers.count; i++)
        if (targets[i])
            outputs[targets[i] - schema->fields.items - schema->input_count] =
                &graph->layers.items[places[i]];
    lay_out_parameters(graph);
    return check_all_read(&sources, error);
}
