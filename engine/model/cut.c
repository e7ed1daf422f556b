/* Builds a model again, and rewires the copy so that only one side of a cut is used. */
#include "engine/model/cut.h"

#include <string.h>

#include "engine/layers/pretrained.h"

/* Where a cut lies in one build of the model. */
typedef struct {
    Value *features;
    Node *frames; /* the time_distributed node that has them in its body, or NULL */
} Site;

static Node *find_frames(const Graph *graph, const Node *inner)
{
    for (int64_t i = 0; i < graph->nodes.count; i++) {
        const Body *body = node_traits(graph->nodes.items[i]).body;
        for (int64_t n = 0; body && n < body->nodes.count; n++)
            if (body->nodes.items[n] == inner)
                return graph->nodes.items[i];
    }
    return NULL;
}

static Site find_site(const Graph *graph, const char *layer)
{
    Value *features = graph_find_layer(graph, layer)->output;
    if (!features->used) /* time_distributed has moved its closing activation outside */
        features = features->producer->inputs.items[0];
    return (Site){features, find_frames(graph, features->producer)};
}

/* A list of the layers that are known to be, since a layer that is random would otherwise be missed. */
static bool is_constant(const Graph *graph, const Layer *backbone, const Node *node)
{
    static const char *const kinds[] = {"resizing",       "rescaling",     "normalization", "cropping2d",
                                        "zero_padding2d", "up_sampling2d", "reshape",       "permute"};
    const Layer *layer = graph_find_layer(graph, node->layer);
    bool constant = layer == backbone || layer_holds(backbone->choice, node->layer);
    for (int64_t i = 0; i < COUNT_OF(kinds); i++)
        constant |= text_equal(layer->choice->kind->name, kinds[i]);
    return constant;
}

/* The input that a value follows from by constant nodes alone, or NULL. */
static const Field *constant_source(const Graph *graph, const Layer *backbone, const Value *value)
{
    while (value->producer && !value->field) {
        const Body *body = node_traits(value->producer).body;
        if (body ? !constant_source(graph, backbone, body->result)
                 : !is_constant(graph, backbone, value->producer))
            return NULL;
        value = value->producer->inputs.items[0];
    }
    return value->field;
}

/* Whether a value depends on the field otherwise than through the features. `seen` is by value. */
static bool bypasses(const Value *value, Site site, const Field *field, bool *seen)
{
    if (value == site.features || seen[value->index])
        return false;
    seen[value->index] = true;
    const Node *node = value->producer;
    if (!node || value->field) /* a frame, or a field */
        return value->field == field || (site.frames && value == node_traits(site.frames).body->frame);
    const Body *body = node_traits(node).body;
    bool found = body && bypasses(body->result, site, field, seen);
    for (int64_t i = 0; node != site.frames && i < node->inputs.count; i++)
        found |= bypasses(node->inputs.items[i], site, field, seen);
    return found;
}

/* The features take the field's place, so nothing else may need its values or, if they go, its lengths. */
static bool is_sole_reader(Region *region, const Model *model, Site site, const Field *field)
{
    bool *seen = NEW_ARRAY(region, bool, model->graph.value_count);
    for (int64_t i = 0; i < model->objectives.count; i++)
        TRY(!bypasses(model->objectives.items[i].output, site, field, seen));
    const bool drops_lengths = field->timeline && !site.frames && site.features->timeline == NO_TIMELINE;
    for (int64_t i = 0; drops_lengths && i < model->schema->fields.count; i++) {
        const Field *other = &model->schema->fields.items[i];
        TRY(other == field || !text_equal(other->timeline, field->timeline));
    }
    return true;
}

Cuts model_find_cuts(Region *region, const Model *model)
{
    const Graph *graph = &model->graph;
    Cuts cuts = {0};
    for (const Layer *layer = graph->layers.items; layer < graph->layers.items + graph->layers.count;
         layer++) {
        if (!layer_as_pretrained(layer->choice) || layer->trainable)
            continue;
        const Site site = find_site(graph, layer->name);
        const Field *field = constant_source(graph, layer, site.features);
        if (field && is_sole_reader(region, model, site, field))
            APPEND(region, cuts, (Cut){layer->name, (int)(field - model->schema->fields.items)});
    }
    return cuts;
}

static void forget_uses(NodeList nodes)
{
    for (int64_t i = 0; i < nodes.count; i++) {
        const Body *body = node_traits(nodes.items[i]).body;
        for (int64_t n = 0; n < nodes.items[i]->outputs.count; n++)
            nodes.items[i]->outputs.items[n]->used = false;
        if (body) {
            body->frame->used = false;
            forget_uses(body->nodes);
        }
    }
}

static void mark_uses(Model *model)
{
    forget_uses(model->graph.nodes);
    for (int64_t i = 0; i < model->objectives.count; i++) {
        const Objective *objective = &model->objectives.items[i];
        graph_mark_used((Value *)objective->output);
        if (objective->step_mask)
            graph_mark_used((Value *)objective->step_mask);
    }
}

/* The shape of the features for a whole example. */
static Shape example_shape(Site site)
{
    Shape shape = site.features->shape;
    if (site.frames) {
        memmove(shape.sizes + 1, shape.sizes, (size_t)shape.rank++ * sizeof shape.sizes[0]);
        shape.sizes[0] = site.frames->inputs.items[0]->shape.sizes[0];
    }
    return shape;
}

Model *model_before_cut(const Model *whole, Cut cut, Error *error)
{
    const Node *frames = find_site(&whole->graph, cut.layer).frames;
    ModelSpec spec = whole->model_spec;
    spec.output_layer = frames ? frames->layer : cut.layer;
    Model *model = model_build(&spec, error);
    if (!model || !frames)
        return model;
    const Site site = find_site(&model->graph, cut.layer); /* the layers after it in the body must go */
    Value *output = site.frames->outputs.items[0];
    output->shape = example_shape(site);
    ((Body *)site.frames->spec)->result = site.features;
    model->objectives.items[0].output = output;
    mark_uses(model);
    return model;
}

static Value *copy_value(Model *model, const Value *value)
{
    Value *copy = region_copy(&model->region, value, sizeof *value);
    copy->index = model->graph.value_count++;
    return copy;
}

/* Makes the field's node give the features. */
static void feed_features(Model *model, Cut cut, Field *field)
{
    Graph *graph = &model->graph;
    const Site site = find_site(graph, cut.layer);
    Node *source = graph->nodes.items[cut.field]; /* the fields' nodes come first */
    Value *fed = site.features;
    site.features->producer->outputs.items[0] = copy_value(model, site.features);
    if (site.frames) {
        fed = copy_value(model, site.frames->inputs.items[0]);
        fed->shape = example_shape(site);
        fed->type = TYPE_F32;
        site.frames->inputs.items[0] = fed;
        ((Body *)site.frames->spec)->frame = site.features;
        site.features->producer = NULL;
    }
    fed->producer = source;
    source->outputs.items[0] = fed;
    *field = (Field){field->name, FIELD_NUMBERS, TYPE_F32, fed->shape,
                     fed->timeline == NO_TIMELINE ? NULL : field->timeline};

    const int timeline = graph->field_timelines[cut.field];
    if (timeline != NO_TIMELINE && fed->timeline == NO_TIMELINE)
        graph->timelines.items[timeline] = (Timeline){-1, NO_TIMELINE, 1, 1};
    graph->field_timelines[cut.field] = fed->timeline;
    graph->index_limits[cut.field] = 0;
}

Model *model_after_cuts(const Model *whole, Cuts cuts, Error *error)
{
    Model *model = model_build(&whole->model_spec, error);
    if (!model)
        return NULL;
    Schema *schema = region_copy(&model->region, whole->schema, sizeof *schema);
    schema->fields.items =
        region_copy(&model->region, schema->fields.items, (size_t)schema->fields.count * sizeof(Field));
    for (int64_t i = 0; i < cuts.count; i++)
        feed_features(model, cuts.items[i], &schema->fields.items[cuts.items[i].field]);
    model->schema = schema;
    mark_uses(model);
    return model;
}
