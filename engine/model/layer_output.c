/* Makes a layer's output the one objective of a model, so that nothing after that layer is computed. */
#include "engine/model/layer_output.h"

enum { MOST_NAMED = 12 };

static bool fail_unknown(const Graph *graph, const char *name, Error *error)
{
    Suggestion suggestion = {.wanted = name};
    for (int64_t i = 0; i < graph->layers.count; i++)
        suggestion_offer(&suggestion, graph->layers.items[i].name);
    error_set(error, STATUS_USAGE, "the model has no layer '%.100s'%s", name,
              suggestion_phrase(&suggestion).text);
    for (int64_t i = 0, named = 0; !suggestion.best && i < graph->layers.count && named <= MOST_NAMED; i++)
        if (graph->layers.items[i].depth == 0) {
            error_append(error, "%s%.100s", named ? ", " : "; it has ",
                         named < MOST_NAMED ? graph->layers.items[i].name : "and more");
            named++;
        }
    return false;
}

/* The nodes that run on each frame are not among the graph's own. */
static bool is_per_example(const Graph *graph, const Value *value)
{
    for (int64_t i = 0; i < graph->nodes.count; i++)
        if (graph->nodes.items[i] == value->producer)
            return true;
    return false;
}

bool layer_output_check(const Graph *graph, const char *name, Error *error)
{
    const Layer *layer = graph_find_layer(graph, name), *outer = layer;
    if (!layer)
        return fail_unknown(graph, name, error);
    while (outer->depth > 0 && !is_per_example(graph, outer->output))
        for (const int depth = outer->depth; outer->depth >= depth;)
            outer--;
    if (outer != layer)
        return fail(error, STATUS_USAGE, "layer '%s' works on one step at a time; name '%s', which holds it",
                    name, outer->name);
    if (layer->output->producer == graph->decoder)
        return fail(error, STATUS_USAGE,
                    "layer '%s' is a decoder, whose output is the prediction; name an earlier layer", name);
    return layer->output->type == TYPE_F32 ||
           fail(error, STATUS_USAGE, "layer '%s' only passes on its input, which 'trainer preview' shows",
                name);
}

bool model_add_layer_output(Model *model, const char *name, Error *error)
{
    TRY(layer_output_check(&model->graph, name, error));
    const Layer *layer = graph_find_layer(&model->graph, name);
    Field *target = NEW(&model->region, Field);
    *target = (Field){layer->name, FIELD_NUMBERS, TYPE_F32, layer->output->shape};
    APPEND(&model->region, model->objectives, (Objective){model->schema->input_count, target, layer->output});
    graph_mark_used(layer->output);
    model->graph.decoder = NULL;
    return true;
}
