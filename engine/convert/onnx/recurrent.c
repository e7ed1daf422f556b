/* The rule for recurrent cells, which become ONNX's own LSTM, GRU and RNN. */
#include <string.h>

#include "engine/convert/onnx/rules.h"

/* ONNX's LSTM has the gates i, o, f, c where ours has i, f, c, o. The GRUs agree. */
static int64_t our_column(const CellSpec *cell, int64_t column)
{
    static const int64_t lstm_gates[] = {0, 3, 1, 2};
    return cell->lstm ? lstm_gates[column / cell->units] * cell->units + column % cell->units : column;
}

/* [rows, gates] -> [gates in ONNX's order, rows] */
static void *by_gate(Exporter *e, const CellSpec *cell, const Parameter *parameter)
{
    if (!parameter)
        return NULL;
    const int64_t gates = shape_last(parameter->shape), rows = shape_count(parameter->shape) / gates;
    const int64_t each = element_bytes(parameter->type);
    char *data = onnx_block(e->graph, gates * rows * each), *to = data;
    for (int64_t gate = 0; data && gate < gates; gate++) {
        const char *column = (const char *)onnx_weight_values(e, parameter) + our_column(cell, gate) * each;
        for (int64_t row = 0; row < rows; row++, to += each)
            memcpy(to, column + row * gates * each, (size_t)each);
    }
    return data;
}

static const char *cell_kernel(Exporter *e, const CellSpec *cell, const Parameter *kernel)
{
    const Shape shape = SHAPE(1, kernel->shape.sizes[1], kernel->shape.sizes[0]);
    return onnx_kernel_tensor(e, kernel, shape, by_gate(e, cell, kernel), 1,
                              by_gate(e, cell, kernel->scales));
}

/* The input's biases and then the state's, which our LSTM does not have. */
static const char *cell_bias(Exporter *e, const CellSpec *cell)
{
    if (!cell->bias)
        return NULL;
    const int64_t gates = shape_last(cell->bias->shape), count = shape_count(cell->bias->shape);
    const float *ours = onnx_weight_values(e, cell->bias);
    float *data = onnx_block(e->graph, 2 * gates * (int64_t)sizeof *data);
    for (int64_t i = 0; data && i < 2 * gates; i++)
        data[i] = i < count ? ours[our_column(cell, i)] : 0;
    return onnx_constant(e->graph, cell->bias->path, ONNX_FLOAT, SHAPE(1, 2 * gates), data);
}

static void set_activations(OnnxGraph *graph, const CellSpec *cell)
{
    static const char *const names[] = {
        [ACTIVATION_LINEAR] = "Affine",        [ACTIVATION_RELU] = "Relu",
        [ACTIVATION_LEAKY_RELU] = "LeakyRelu", [ACTIVATION_ELU] = "Elu",
        [ACTIVATION_SIGMOID] = "Sigmoid",      [ACTIVATION_SOFTPLUS] = "Softplus",
    };
    const ActivationKind kind = cell->activation.kind;
    const int64_t uses = cell->lstm ? 2 : 1;
    const float alpha = kind == ACTIVATION_LEAKY_RELU ? cell->activation.slope : 1;
    if (kind == ACTIVATION_TANH)
        return;
    const char *const functions[] = {"Sigmoid", names[kind], names[kind]}; /* the first is for the gates */
    onnx_set_texts(graph, "activations", functions + cell->simple, 1 + uses - cell->simple);
    if (kind == ACTIVATION_LINEAR || kind == ACTIVATION_LEAKY_RELU || kind == ACTIVATION_ELU)
        onnx_set_floats(graph, "activation_alpha", (float[]){alpha, alpha}, uses);
    if (kind == ACTIVATION_LINEAR)
        onnx_set_floats(graph, "activation_beta", (float[]){0, 0}, uses);
}

static const char *with_direction(Exporter *e, const char *state)
{
    return state ? NODE(e->graph, "Unsqueeze", state, INTEGERS(e->graph, 0)) : NULL;
}

const char *onnx_without_direction(Exporter *e, const char *state)
{
    return state ? NODE(e->graph, "Squeeze", state, INTEGERS(e->graph, 0)) : NULL;
}

CellTensors export_cell(Exporter *e, const CellSpec *cell, CellTensors in, const char *lengths, bool reverse)
{
    OnnxGraph *graph = e->graph;
    const char *kernel = cell_kernel(e, cell, cell->kernel),
               *recurrent = cell_kernel(e, cell, cell->recurrent_kernel);
    const char *bias = cell_bias(e, cell), *hidden = with_direction(e, in.hidden);
    const char *type = cell->lstm ? "LSTM" : cell->simple ? "RNN" : "GRU";
    CellTensors out = {NODE(graph, type, in.sequence, kernel, recurrent, bias, lengths, hidden,
                            with_direction(e, in.memory))};
    out.hidden = onnx_next_output(graph);
    out.memory = cell->lstm ? onnx_next_output(graph) : NULL;
    onnx_name_after_layer(graph);
    onnx_set_integer(graph, "hidden_size", cell->units);
    if (reverse)
        onnx_set_text(graph, "direction", "reverse");
    if (cell_is_gru(cell))
        onnx_set_integer(graph, "linear_before_reset", 1);
    set_activations(graph, cell);
    return out;
}

void export_recurrent(Exporter *e, const Node *node)
{
    const RecurrentNode *spec = node->spec;
    const Value *in = node->inputs.items[0];
    Value *const *outputs = node->outputs.items;
    const CellTensors start = {onnx_input_for(e, in, STEPS_FIRST, spec->cell.kernel)};
    const CellTensors out =
        export_cell(e, &spec->cell, start, onnx_lengths_of(e, in->timeline), spec->reverse);
    if (outputs[RECURRENT_SEQUENCE]->used)
        onnx_bind_value(e, outputs[RECURRENT_SEQUENCE], STEPS_FIRST,
                        NODE(e->graph, "Squeeze", out.sequence, INTEGERS(e->graph, 1)));
    if (outputs[RECURRENT_HIDDEN]->used)
        onnx_bind_value(e, outputs[RECURRENT_HIDDEN], CHANNELS_LAST, onnx_without_direction(e, out.hidden));
    if (spec->cell.lstm && outputs[RECURRENT_MEMORY]->used)
        onnx_bind_value(e, outputs[RECURRENT_MEMORY], CHANNELS_LAST, onnx_without_direction(e, out.memory));
}
