/* The inputs and outputs of a decoder's step, and the outputs of the encoder that the steps start from. */
#include "engine/convert/onnx/step.h"

const char *step_take(Decoding *d, Port port, const char *tensor)
{
    port.name = onnx_new_name(d->step->graph, onnx_new_name(d->encoder->graph, port.name));
    onnx_add_output(d->encoder->graph, port, tensor);
    onnx_add_input(d->step->graph, port);
    return port.name;
}

static const char *take_context(Decoding *d, Port port, const char *tensor)
{
    const char *name = step_take(d, port, tensor);
    tree_append(d->region, d->context, tree_new_text(d->region, name));
    return name;
}

const char *step_take_sequence(Decoding *d, const char *name, const Value *value)
{
    Exporter *e = d->encoder;
    return take_context(
        d, (Port){name, ONNX_FLOAT, value->shape, onnx_steps_name(e, value->timeline)},
        onnx_padded_with(e, value, CHANNELS_LAST, onnx_tensor_in(e, value, CHANNELS_LAST), 0));
}

void step_take_lengths(Decoding *d, int timeline)
{
    if (timeline != NO_TIMELINE)
        d->step->lengths[timeline] =
            take_context(d, (Port){"context.lengths", ONNX_INT32}, onnx_lengths_of(d->encoder, timeline));
}

void step_give(Decoding *d, Port port, const char *tensor)
{
    const char *taken = port.name;
    if (!taken)
        return;
    port.name = onnx_new_name(d->step->graph, region_format(d->region, "next_%s", taken));
    onnx_add_output(d->step->graph, port, tensor);
    tree_set(d->region, d->state, taken, tree_new_text(d->region, port.name));
}

/* The tokens that a search never writes are ruled out, so that the largest value is the greedy choice. */
static void give_log_probabilities(Decoding *d, const char *logits)
{
    OnnxGraph *graph = d->step->graph;
    const Shape vocabulary = SHAPE(shape_last(d->node->outputs.items[0]->shape));
    float *bans = onnx_block(graph, vocabulary.sizes[0] * (int64_t)sizeof *bans);
    for (int64_t token = 0; bans && token < vocabulary.sizes[0]; token++)
        bans[token] = token == TOKEN_PAD || token == TOKEN_START ? -INFINITY : 0;
    const char *scores = NODE(graph, "LogSoftmax", logits);
    const char *out =
        NODE(graph, "Add", scores, onnx_constant(graph, "never_written", ONNX_FLOAT, vocabulary, bans));
    onnx_add_output(graph, (Port){onnx_new_name(graph, "log_probabilities"), ONNX_FLOAT, vocabulary}, out);
}

static Tree *describe(const Decoding *d)
{
    Region *region = d->region;
    const BeamSearch *search = node_traits(d->node).search;
    Tree *tree = tree_new(region, TREE_MAP);
    tree_set(region, tree, "context", d->context);
    tree_set(region, tree, "state", d->state);
    tree_set(region, tree, "start_token", tree_new_integer(region, TOKEN_START));
    tree_set(region, tree, "end_token", tree_new_integer(region, TOKEN_END));
    tree_set(region, tree, "max_length", tree_new_integer(region, search->max_length));
    tree_set(region, tree, "beam_width", tree_new_integer(region, search->beam_width));
    tree_set(region, tree, "length_penalty", tree_new_number(region, search->length_penalty));
    return tree;
}

Tree *export_decoder(Region *region, Exporter *encoder, Exporter *step, const Node *node)
{
    Decoding d = {region, encoder, step, node, tree_new(region, TREE_LIST), tree_new(region, TREE_MAP)};
    encoder->graph->layer = step->graph->layer = node->layer;
    const Port token = {onnx_new_name(step->graph, "token"), ONNX_INT32};
    onnx_add_input(step->graph, token);
    give_log_probabilities(&d, onnx_step_rule(node)(&d, token.name));
    return describe(&d);
}
