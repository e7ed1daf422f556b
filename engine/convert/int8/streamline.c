/* Decides which layers can go, rewires the others, and moves batch norm's arithmetic into their weights. */
#include "engine/convert/int8/streamline.h"

#include <string.h>

#include "engine/convert/int8/lookup.h"
#include "engine/layers/layer.h"
#include "engine/layers/wiring.h"

static int64_t first_source(const Graph *graph, int64_t reader)
{
    return graph->layers.items[reader].sources.items[0];
}

/* The place after the last layer of the list that a layer is in, and after all that is nested there. */
static int64_t end_of_list(const Graph *graph, int64_t index)
{
    int64_t end = index + 1;
    while (end < graph->layers.count && graph->layers.items[end].depth >= graph->layers.items[index].depth)
        end++;
    return end;
}

/* Whether a layer without nested ones gives the output of the layer that it is in. */
static bool ends_nested_list(const Graph *graph, int64_t index)
{
    return graph->layers.items[index].depth > 0 && end_of_list(graph, index) == index + 1;
}

/* Whether a layer predicts a target. Files and predictions refer to it by name, so it has to stay. */
static bool is_output(const Model *model, int64_t index)
{
    const Graph *graph = &model->graph;
    const char *name = graph->layers.items[index].name;
    if (model->objectives.count == 1)
        return text_equal(name, layer_name(&graph->choices.items[graph->choices.count - 1]));
    for (int64_t i = 0; i < model->objectives.count; i++)
        if (text_equal(name, model->objectives.items[i].target->name))
            return true;
    return false;
}

static int64_t count_readers_from(const Graph *graph, int64_t index, int64_t first)
{
    int64_t readers = 0;
    for (int64_t i = first; i < graph->layers.count; i++)
        for (int64_t n = 0; n < graph->layers.items[i].sources.count; n++)
            readers += graph->layers.items[i].sources.items[n] == index;
    return readers;
}

static int64_t count_readers(const Model *model, int64_t index)
{
    const Graph *graph = &model->graph;
    return is_output(model, index) + ends_nested_list(graph, index) +
           count_readers_from(graph, index, index + 1);
}

static bool is_gone(const LayerDecision *decision)
{
    return decision->treatment == LAYER_DROPPED || decision->treatment == LAYER_FOLDED;
}

/* What a layer reads: a name, and the layer that it means or NO_LAYER. */
typedef struct {
    const char *name;
    int64_t layer;
} Reading;

/* What a layer reads in place of its nth source once the dropped and folded layers are gone. */
static Reading remaining_source(const Graph *graph, LayerDecisions decisions, int64_t reader, int64_t n)
{
    const Layer *layer = &graph->layers.items[reader];
    const int64_t source = layer->sources.items[n];
    if (source == NO_LAYER || !is_gone(&decisions.items[source]))
        return (Reading){layer->from.items[n], source};
    return remaining_source(graph, decisions, source, 0);
}

/* The remaining layer before this one in its list, or NO_LAYER. */
static int64_t remaining_neighbour(const Graph *graph, LayerDecisions decisions, int64_t index)
{
    const Layer *layers = graph->layers.items;
    for (int64_t i = index - 1; i >= 0 && layers[i].depth >= layers[index].depth; i--)
        if (layers[i].depth == layers[index].depth && !is_gone(&decisions.items[i]))
            return i;
    return NO_LAYER;
}

/* Whether all that follows a layer can read its source instead. */
static bool can_bypass(const Model *model, LayerDecisions decisions, int64_t index)
{
    const Graph *graph = &model->graph;
    const Reading source = remaining_source(graph, decisions, index, 0);
    if (is_output(model, index))
        return false;
    if (ends_nested_list(graph, index)) /* whose output will be that of the layer before */
        return source.layer != NO_LAYER && source.layer == remaining_neighbour(graph, decisions, index);
    const Layer *namesake = graph_find_layer(graph, source.name);
    if (source.layer != NO_LAYER || !namesake)
        return true;
    /* A layer with an input's name hides that input, and a block's name means its input only within it. */
    return layer_holds(namesake->choice, graph->layers.items[index].name) &&
           count_readers_from(graph, index, end_of_list(graph, index)) == 0;
}

/* Whether a layer ends in in * kernel + bias with no activation, and can be given a bias if it lacks one. */
static bool ends_in_sums(const Layer *layer)
{
    const Node *node = layer->output->producer;
    if (!node || !text_equal(node->layer, layer->name) ||
        !option_find(layer->choice->kind->options, "use_bias"))
        return false;
    const NodeTraits traits = node_traits(node);
    return traits.affine.kernel && traits.activation.kind == ACTIVATION_LINEAR;
}

/* Folding changes weights to suit one node, which would spoil them for another. */
static bool has_shared_weights(const Graph *graph, const Layer *layer)
{
    for (int64_t i = 0; i < graph->parameters.count; i++)
        if (graph->parameters.items[i]->uses > 1 &&
            text_equal(graph->parameters.items[i]->layer, layer->name))
            return true;
    return layer->owner != NULL;
}

static void plan_fold(Region *region, const Model *model, LayerDecisions decisions, int64_t index)
{
    const Graph *graph = &model->graph;
    LayerDecision *decision = &decisions.items[index];
    int64_t host = first_source(graph, index);
    while (host != NO_LAYER && is_gone(&decisions.items[host]) && count_readers(model, host) == 1)
        host = first_source(graph, host);
    if (host != NO_LAYER && count_readers(model, host) > 1) {
        decision->reason = region_format(region, "not folded: the values of %s are also used without it",
                                         decisions.items[host].layer);
    } else if (host == NO_LAYER || !ends_in_sums(&graph->layers.items[host])) {
        decision->reason = "not folded: it follows no dense or convolution layer without an activation";
    } else if (has_shared_weights(graph, &graph->layers.items[index]) ||
               has_shared_weights(graph, &graph->layers.items[host])) {
        decision->reason = "not folded: it or the layer before it has shared weights";
    } else if (is_output(model, index)) {
        decision->reason = "not folded: it is an output, whose name has to stay";
    } else if (!can_bypass(model, decisions, index)) {
        decision->reason = "not folded: it ends a block, but does not read the layer before it";
    } else {
        decision->treatment = LAYER_FOLDED;
        decision->host = decisions.items[host].layer;
        decision->reason = region_format(region, "into the weights of %s", decision->host);
    }
}

LayerDecisions streamline_plan(Region *region, const Model *model, TextList spared)
{
    LayerDecisions decisions = {0};
    for (int64_t i = 0; i < model->graph.layers.count; i++) {
        const Layer *layer = &model->graph.layers.items[i];
        APPEND(region, decisions,
               (LayerDecision){region_text(region, layer->name), layer->choice->kind->name, layer->depth,
                               .harm = NAN});
        if (texts_contain(spared, layer->name))
            continue;
        if (((const LayerType *)layer->choice->kind)->only_trains && can_bypass(model, decisions, i)) {
            decisions.items[i].treatment = LAYER_DROPPED;
            decisions.items[i].reason = "it acts only in training";
        } else if (text_equal(layer->choice->kind->name, "batch_norm")) {
            plan_fold(region, model, decisions, i);
        }
    }
    return decisions;
}

static bool is_host(LayerDecisions decisions, const char *layer)
{
    for (int64_t i = 0; i < decisions.count; i++)
        if (text_equal(decisions.items[i].host, layer))
            return true;
    return false;
}

/* Rewrites the layers from `*index` on, up to the end of their list. */
static Tree *rewrite_layers(Region *region, const Graph *graph, LayerDecisions decisions, int64_t *index)
{
    Tree *list = tree_new(region, TREE_LIST);
    const int depth = graph->layers.items[*index].depth;
    while (*index < graph->layers.count && graph->layers.items[*index].depth == depth) {
        const int64_t at = (*index)++;
        const Layer *layer = &graph->layers.items[at];
        if (is_gone(&decisions.items[at]))
            continue;
        Tree *options = tree_item(tree_append(region, list, choice_write(region, layer->choice)), 0);
        Tree *from = tree_set(region, options, "from", tree_new(region, TREE_LIST));
        for (int64_t n = 0; n < layer->from.count; n++)
            tree_append(region, from, tree_new_text(region, remaining_source(graph, decisions, at, n).name));
        if (is_host(decisions, layer->name))
            tree_set(region, options, "use_bias", tree_new_flag(region, true));
        if (layer_nested(layer->choice))
            tree_set(region, options, "layers", rewrite_layers(region, graph, decisions, index));
    }
    return list;
}

bool streamline_layers(Region *region, const Model *model, LayerDecisions decisions, ChoiceList *layers,
                       Error *error)
{
    int64_t index = 0;
    const Tree *list = rewrite_layers(region, &model->graph, decisions, &index);
    *layers = (ChoiceList){0};
    for (int64_t i = 0; i < tree_count(list); i++) {
        Choice layer;
        TRY(choice_read(region, layer_kinds, tree_item(list, i), "layer", &layer, error));
        APPEND(region, *layers, layer);
    }
    return true;
}

/* norm(sums + bias) = sums * factor + (bias - mean) * factor + beta, channel by channel. */
static void fold(const NormNode *norm, const void *weights, const Node *host, void *host_weights)
{
    const Affine affine = node_traits(host).affine;
    float *kernel = floats_to_write(host_weights, affine.kernel);
    float *bias = floats_to_write(host_weights, affine.bias);
    const int64_t channels = shape_count(affine.bias->shape), count = shape_count(affine.kernel->shape);
    for (int64_t c = 0; c < channels; c++) {
        const double gamma = norm->gamma ? floats_of(weights, norm->gamma)[c] : 1;
        const double beta = norm->beta ? floats_of(weights, norm->beta)[c] : 0;
        const double factor =
            gamma / sqrt((double)floats_of(weights, norm->moving_variance)[c] + norm->epsilon);
        for (int64_t at = c; at < count; at += channels)
            kernel[at] = (float)(kernel[at] * factor);
        bias[c] = (float)(((double)bias[c] - floats_of(weights, norm->moving_mean)[c]) * factor + beta);
    }
}

void streamline_weights(const Model *model, const void *weights, LayerDecisions decisions, const Model *plain,
                        void *plain_weights)
{
    memset(plain_weights, 0, (size_t)plain->graph.weight_bytes); /* a host may have had no bias */
    int8_copy_floats(&model->graph, weights, &plain->graph, plain_weights);
    for (int64_t i = 0; i < decisions.count; i++)
        if (decisions.items[i].treatment == LAYER_FOLDED)
            fold(model->graph.layers.items[i].output->producer->spec, weights,
                 graph_find_layer(&plain->graph, decisions.items[i].host)->output->producer, plain_weights);
}
