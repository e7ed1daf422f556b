/* A step of the recurrent decoder. */
#include "engine/convert/onnx/step.h"

static const DecoderNode *spec_of(const Decoding *d)
{
    return d->node->spec;
}

static Port state_port(const Decoding *d, const char *name)
{
    return (Port){name, ONNX_FLOAT, SHAPE(spec_of(d)->cells.items[0].units)};
}

static const char *take_state(Decoding *d, const char *part, int64_t level, const Value *start)
{
    if (!start)
        return NULL;
    const char *name = region_format(d->region, "state.%s_%" PRId64, part, level + 1);
    return step_take(d, state_port(d, name), onnx_tensor_in(d->encoder, start, CHANNELS_LAST));
}

static const char *take_feed(Decoding *d)
{
    OnnxGraph *graph = d->encoder->graph;
    const char *state = onnx_tensor_in(d->encoder, spec_of(d)->initial.items[0].hidden, CHANNELS_LAST);
    return step_take(d, state_port(d, "state.feed"),
                     NODE(graph, "ConstantOfShape", NODE(graph, "Shape", state)));
}

static const char *product(Exporter *e, const char *x, const Parameter *kernel, const Parameter *bias)
{
    return export_product(e, onnx_rounded_for(e, x, kernel), kernel, bias);
}

static const char *step_cell(Decoding *d, int64_t level, const char *x)
{
    Exporter *e = d->step;
    const CellSpec *cell = &spec_of(d)->cells.items[level];
    const State *start = &spec_of(d)->initial.items[level];
    CellTensors before = {onnx_rounded_for(e, onnx_unsqueeze(e->graph, x, 0), cell->kernel)};
    before.hidden = take_state(d, "hidden", level, start->hidden);
    before.memory = take_state(d, "memory", level, start->memory);
    const CellTensors after = export_cell(e, cell, before, NULL, false);
    const char *hidden = onnx_without_direction(e, after.hidden);
    step_give(d, state_port(d, before.hidden), hidden);
    step_give(d, state_port(d, before.memory), onnx_without_direction(e, after.memory));
    return level > 0 && spec_of(d)->residual ? NODE(e->graph, "Add", hidden, x) : hidden;
}

/* [batch, steps] */
static const char *attention_scores(Decoding *d, const char *x, const char *keys)
{
    Exporter *e = d->step;
    OnnxGraph *graph = e->graph;
    if (!spec_of(d)->query) {
        const char *column = NODE(graph, "MatMul", keys, onnx_unsqueeze(graph, x, 2));
        return NODE(graph, "Squeeze", column, INTEGERS(graph, 2));
    }
    const char *query = onnx_unsqueeze(graph, product(e, x, spec_of(d)->query, NULL), 1);
    const char *mixed = NODE(graph, "Tanh", NODE(graph, "Add", keys, query));
    return NODE(graph, "MatMul", mixed, onnx_parameter_tensor(e, spec_of(d)->vector));
}

static const char *attend(Decoding *d, const char *x)
{
    Exporter *e = d->step;
    OnnxGraph *graph = e->graph;
    const Value *encoded = d->node->inputs.items[DECODER_SOURCE];
    const int timeline = encoded->timeline;
    const char *source = step_take_sequence(d, "context.source", encoded);
    const char *scores = attention_scores(d, x, step_take_sequence(d, "context.keys", spec_of(d)->keys));
    step_take_lengths(d, timeline);
    const Value by_step = {SHAPE(encoded->shape.sizes[0]), timeline};
    const char *weights =
        NODE(graph, "Softmax", onnx_padded_with(e, &by_step, CHANNELS_LAST, scores, ONNX_NO_ATTENTION));
    const char *row = NODE(graph, "MatMul", onnx_unsqueeze(graph, weights, 1), source);
    const char *context = NODE(graph, "Squeeze", row, INTEGERS(graph, 1));
    return NODE(graph, "Tanh", product(e, onnx_concat(graph, x, context, 1), spec_of(d)->mix, NULL));
}

const char *export_recurrent_step(Decoding *d, const char *token)
{
    OnnxGraph *graph = d->step->graph;
    const DecoderNode *spec = spec_of(d);
    const char *x = NODE(graph, "Gather", onnx_parameter_tensor(d->step, spec->embeddings), token);
    const char *feed = spec->input_feeding ? take_feed(d) : NULL;
    if (feed)
        x = onnx_concat(graph, x, feed, 1);
    for (int64_t level = 0; level < spec->cells.count; level++)
        x = step_cell(d, level, x);
    if (spec->keys)
        x = attend(d, x);
    step_give(d, state_port(d, feed), x);
    return product(d->step, x, spec->kernel, spec->bias);
}
