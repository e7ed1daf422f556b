/* A decoder as a graph of one step, and the outputs of the encoder that the steps start from. */
#include "engine/convert/onnx/rules.h"

/* A padded step's score, which softmax turns into 0. Infinity would give NaN if all steps were padding. */
static const float no_attention = -1e30f;

typedef struct {
    Region *region;
    Exporter *encoder, *step;
    const DecoderNode *spec;
    const Value *source;
    Tree *context; /* names of what every step takes as the encoder gave it */
    Tree *state;   /* name of what a step takes -> name of what it gives in its place */
} Decoding;

/* Makes a tensor of the encoder an output there and an input of the step. */
static const char *hand_over(Decoding *d, Port port, const char *tensor)
{
    port.name = onnx_new_name(d->step->graph, onnx_new_name(d->encoder->graph, port.name));
    onnx_add_output(d->encoder->graph, port, tensor);
    onnx_add_input(d->step->graph, port);
    return port.name;
}

static const char *take_context(Decoding *d, Port port, const char *tensor)
{
    const char *name = hand_over(d, port, tensor);
    tree_append(d->region, d->context, tree_new_text(d->region, name));
    return name;
}

static const char *take_sequence(Decoding *d, const char *name, const Value *value)
{
    Exporter *e = d->encoder;
    return take_context(
        d, (Port){name, ONNX_FLOAT, value->shape, onnx_steps_name(e, value->timeline)},
        onnx_padded_with(e, value, CHANNELS_LAST, onnx_tensor_in(e, value, CHANNELS_LAST), 0));
}

static Port state_port(const Decoding *d, const char *name)
{
    return (Port){name, ONNX_FLOAT, SHAPE(d->spec->cells.items[0].units)};
}

static const char *take_state(Decoding *d, const char *part, int64_t level, const Value *start)
{
    if (!start)
        return NULL;
    const char *name = region_format(d->region, "state.%s_%" PRId64, part, level + 1);
    return hand_over(d, state_port(d, name), onnx_tensor_in(d->encoder, start, CHANNELS_LAST));
}

static void give_state(Decoding *d, const char *taken, const char *tensor)
{
    if (!taken)
        return;
    const char *name = onnx_new_name(d->step->graph, region_format(d->region, "next_%s", taken));
    onnx_add_output(d->step->graph, state_port(d, name), tensor);
    tree_set(d->region, d->state, taken, tree_new_text(d->region, name));
}

static const char *take_feed(Decoding *d)
{
    OnnxGraph *graph = d->encoder->graph;
    const char *state = onnx_tensor_in(d->encoder, d->spec->initial.items[0].hidden, CHANNELS_LAST);
    return hand_over(d, state_port(d, "state.feed"),
                     NODE(graph, "ConstantOfShape", NODE(graph, "Shape", state)));
}

static const char *unsqueezed(OnnxGraph *graph, const char *tensor, int64_t axis)
{
    return NODE(graph, "Unsqueeze", tensor, INTEGERS(graph, axis));
}

static const char *product(Exporter *e, const char *x, const Parameter *kernel, const Parameter *bias)
{
    return export_product(e, onnx_rounded_for(e, x, kernel), kernel, bias);
}

static const char *step_cell(Decoding *d, int64_t level, const char *x)
{
    Exporter *e = d->step;
    const CellSpec *cell = &d->spec->cells.items[level];
    const State *start = &d->spec->initial.items[level];
    CellTensors before = {onnx_rounded_for(e, unsqueezed(e->graph, x, 0), cell->kernel)};
    before.hidden = take_state(d, "hidden", level, start->hidden);
    before.memory = take_state(d, "memory", level, start->memory);
    const CellTensors after = export_cell(e, cell, before, NULL, false);
    const char *hidden = onnx_without_direction(e, after.hidden);
    give_state(d, before.hidden, hidden);
    give_state(d, before.memory, onnx_without_direction(e, after.memory));
    return level > 0 && d->spec->residual ? NODE(e->graph, "Add", hidden, x) : hidden;
}

/* [batch, steps] */
static const char *attention_scores(Decoding *d, const char *x, const char *keys)
{
    Exporter *e = d->step;
    OnnxGraph *graph = e->graph;
    if (!d->spec->query) {
        const char *column = NODE(graph, "MatMul", keys, unsqueezed(graph, x, 2));
        return NODE(graph, "Squeeze", column, INTEGERS(graph, 2));
    }
    const char *query = unsqueezed(graph, product(e, x, d->spec->query, NULL), 1);
    const char *mixed = NODE(graph, "Tanh", NODE(graph, "Add", keys, query));
    return NODE(graph, "MatMul", mixed, onnx_parameter_tensor(e, d->spec->vector));
}

static const char *attend(Decoding *d, const char *x)
{
    Exporter *e = d->step;
    OnnxGraph *graph = e->graph;
    const int timeline = d->source->timeline;
    const char *source = take_sequence(d, "context.source", d->source);
    const char *scores = attention_scores(d, x, take_sequence(d, "context.keys", d->spec->keys));
    if (timeline != NO_TIMELINE)
        e->lengths[timeline] =
            take_context(d, (Port){"context.lengths", ONNX_INT32}, onnx_lengths_of(d->encoder, timeline));
    const Value by_step = {SHAPE(d->source->shape.sizes[0]), timeline};
    const char *weights =
        NODE(graph, "Softmax", onnx_padded_with(e, &by_step, CHANNELS_LAST, scores, no_attention));
    const char *row = NODE(graph, "MatMul", unsqueezed(graph, weights, 1), source);
    const char *context = NODE(graph, "Squeeze", row, INTEGERS(graph, 1));
    return NODE(graph, "Tanh", product(e, onnx_concat(graph, x, context, 1), d->spec->mix, NULL));
}

/* The tokens that a search never writes are ruled out, so that the largest value is the greedy choice. */
static void give_log_probabilities(Decoding *d, const char *features)
{
    OnnxGraph *graph = d->step->graph;
    const Shape vocabulary = SHAPE(shape_last(d->spec->kernel->shape));
    float *bans = onnx_block(graph, vocabulary.sizes[0] * (int64_t)sizeof *bans);
    for (int64_t token = 0; bans && token < vocabulary.sizes[0]; token++)
        bans[token] = token == TOKEN_PAD || token == TOKEN_START ? -INFINITY : 0;
    const char *scores =
        NODE(graph, "LogSoftmax", product(d->step, features, d->spec->kernel, d->spec->bias));
    const char *out =
        NODE(graph, "Add", scores, onnx_constant(graph, "never_written", ONNX_FLOAT, vocabulary, bans));
    onnx_add_output(graph, (Port){onnx_new_name(graph, "log_probabilities"), ONNX_FLOAT, vocabulary}, out);
}

static Tree *describe(const Decoding *d)
{
    Region *region = d->region;
    Tree *tree = tree_new(region, TREE_MAP);
    tree_set(region, tree, "context", d->context);
    tree_set(region, tree, "state", d->state);
    tree_set(region, tree, "start_token", tree_new_integer(region, TOKEN_START));
    tree_set(region, tree, "end_token", tree_new_integer(region, TOKEN_END));
    tree_set(region, tree, "max_length", tree_new_integer(region, d->spec->search.max_length));
    tree_set(region, tree, "beam_width", tree_new_integer(region, d->spec->search.beam_width));
    tree_set(region, tree, "length_penalty", tree_new_number(region, d->spec->search.length_penalty));
    return tree;
}

Tree *export_decoder(Region *region, Exporter *encoder, Exporter *step, const Node *node)
{
    const DecoderNode *spec = node->spec;
    Decoding d = {region,
                  encoder,
                  step,
                  spec,
                  node->inputs.items[DECODER_SOURCE],
                  tree_new(region, TREE_LIST),
                  tree_new(region, TREE_MAP)};
    OnnxGraph *graph = step->graph;
    encoder->graph->layer = graph->layer = node->layer;
    const Port token = {onnx_new_name(graph, "token"), ONNX_INT32};
    onnx_add_input(graph, token);
    const char *x = NODE(graph, "Gather", onnx_parameter_tensor(step, spec->embeddings), token.name);
    const char *feed = spec->input_feeding ? take_feed(&d) : NULL;
    if (feed)
        x = onnx_concat(graph, x, feed, 1);
    for (int64_t level = 0; level < spec->cells.count; level++)
        x = step_cell(&d, level, x);
    if (spec->keys)
        x = attend(&d, x);
    give_state(&d, feed, x);
    give_log_probabilities(&d, x);
    return describe(&d);
}
