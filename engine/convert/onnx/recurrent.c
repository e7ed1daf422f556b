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

/* The functions of a cell in order. ONNX lists the parameters only of those that have any. */
typedef struct {
    const char *names[3];
    float alphas[3], betas[3];
    int count, alpha_count, beta_count;
} Functions;

static void add_function(Functions *functions, const char *name, float alpha, float beta)
{
    functions->names[functions->count++] = name;
    if (!isnan(alpha))
        functions->alphas[functions->alpha_count++] = alpha;
    if (!isnan(beta))
        functions->betas[functions->beta_count++] = beta;
}

static void set_activations(OnnxGraph *graph, const CellSpec *cell)
{
    static const char *const names[] = {
        [ACTIVATION_LINEAR] = "Affine",     [ACTIVATION_RELU] = "Relu", [ACTIVATION_LEAKY_RELU] = "LeakyRelu",
        [ACTIVATION_ELU] = "Elu",           [ACTIVATION_TANH] = "Tanh", [ACTIVATION_SIGMOID] = "Sigmoid",
        [ACTIVATION_SOFTPLUS] = "Softplus",
    };
    const ActivationKind kind = cell->activation.kind;
    const float alpha = kind == ACTIVATION_LEAKY_RELU                         ? cell->activation.slope
                        : kind == ACTIVATION_LINEAR || kind == ACTIVATION_ELU ? 1
                                                                              : NAN;
    if (kind == ACTIVATION_TANH && cell->gates == GATES_SIGMOID)
        return;
    Functions functions = {0};
    if (cell->gates != GATES_SIGMOID)
        add_function(&functions, "HardSigmoid", cell_gate_slope(cell), 0.5f);
    else if (!cell->simple)
        add_function(&functions, "Sigmoid", NAN, NAN);
    for (int use = 0; use <= cell->lstm; use++)
        add_function(&functions, names[kind], alpha, kind == ACTIVATION_LINEAR ? 0 : NAN);
    onnx_set_texts(graph, "activations", functions.names, functions.count);
    if (functions.alpha_count)
        onnx_set_floats(graph, "activation_alpha", functions.alphas, functions.alpha_count);
    if (functions.beta_count)
        onnx_set_floats(graph, "activation_beta", functions.betas, functions.beta_count);
}

static const char *with_direction(Exporter *e, const char *state)
{
    return state ? onnx_unsqueeze(e->graph, state, 0) : NULL;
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
    if (cell_is_gru(cell) && !cell->resets_first)
        onnx_set_integer(graph, "linear_before_reset", 1);
    set_activations(graph, cell);
    return out;
}

static const char *initial_state(Exporter *e, const Node *node, int part)
{
    return part < node->inputs.count ? onnx_tensor_in(e, node->inputs.items[part], CHANNELS_LAST) : NULL;
}

/* ONNX Runtime ends a sequence of no steps with zeros, and not with the state that it began with. */
static void bind_final_state(Exporter *e, const Node *node, int part, const char *state)
{
    OnnxGraph *graph = e->graph;
    if (part >= node->outputs.count || !node->outputs.items[part]->used)
        return;
    const char *initial = initial_state(e, node, part),
               *lengths = onnx_lengths_of(e, node->inputs.items[0]->timeline);
    state = onnx_without_direction(e, state);
    if (initial && lengths) {
        const char *has_steps = onnx_cast(graph, onnx_unsqueeze(graph, lengths, 1), ONNX_BOOL);
        state = NODE(graph, "Where", has_steps, state, initial);
    }
    onnx_bind_value(e, node->outputs.items[part], CHANNELS_LAST, state);
}

void export_recurrent(Exporter *e, const Node *node)
{
    const RecurrentNode *spec = node->spec;
    const Value *in = node->inputs.items[0], *sequence = node->outputs.items[RECURRENT_SEQUENCE];
    CellTensors start = {onnx_input_for(e, in, STEPS_FIRST, spec->cell.kernel)};
    start.hidden = initial_state(e, node, RECURRENT_HIDDEN);
    start.memory = initial_state(e, node, RECURRENT_MEMORY);
    const CellTensors out =
        export_cell(e, &spec->cell, start, onnx_lengths_of(e, in->timeline), spec->reverse);
    if (sequence->used)
        onnx_bind_value(e, sequence, STEPS_FIRST,
                        NODE(e->graph, "Squeeze", out.sequence, INTEGERS(e->graph, 1)));
    bind_final_state(e, node, RECURRENT_HIDDEN, out.hidden);
    bind_final_state(e, node, RECURRENT_MEMORY, out.memory);
}
