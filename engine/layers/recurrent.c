/* The lstm, gru and simple_rnn layers: stacked, residual and bidirectional. */
#include "engine/layers/layer.h"

typedef struct {
    LayerCommon common;
    int64_t units, layers;
    ActivationKind activation;
    bool return_sequences, bidirectional, residual;
    double dropout;
    Weighted weighted;
} Recurrent;

static const Option options[] = {
    OPTION(Recurrent, units, INTEGER, "width of the state", .required = true, .min = 1, .max = MAX_SIDE >> 3),
    OPTION(Recurrent, activation, WORD,
           "of the candidate and the output: tanh, sigmoid, linear, relu, leaky_relu, elu or softplus",
           .fallback = "tanh", .words = activation_names),
    OPTION(Recurrent, return_sequences, FLAG, "outputs every step, not just the last", .fallback = "false"),
    OPTION(Recurrent, bidirectional, FLAG, "also runs backwards, and joins the two outputs",
           .fallback = "false"),
    OPTION(Recurrent, layers, INTEGER, "how many to stack", .fallback = "1", .min = 1, .max = 64),
    OPTION(Recurrent, residual, FLAG, "from the second layer on, adds its input to its output",
           .fallback = "false"),
    OPTION(Recurrent, dropout, NUMBER, "the share of each layer's input to zero in training", .fallback = "0",
           FRACTION),
    INCLUDE_OPTIONS(Recurrent, weighted, weighted_options),
    LAYER_OPTIONS(Recurrent),
    {0},
};

const char *stacked_cell_scope(Builder *b, int64_t level)
{
    return level > 0 ? region_format(b->region, "layer_%" PRId64, level + 1) : NULL;
}

CellSpec add_cell(Builder *b, CellSpec cell, int64_t inputs, const Weighted *weighted)
{
    const int64_t gates = (cell.lstm ? 4 : cell.simple ? 1 : 3) * cell.units;
    cell.kernel = add_kernel(b, "kernel", SHAPE(inputs, gates), weighted->kernel_initializer, weighted->l2);
    /* Without gates to damp it, the rounding of an int8 state would pile up from step to step. */
    const Shape recurrent = SHAPE(cell.units, gates);
    cell.recurrent_kernel = cell.simple ? add_parameter(b, "recurrent_kernel", recurrent, INIT_ORTHOGONAL)
                                        : add_kernel(b, "recurrent_kernel", recurrent, INIT_ORTHOGONAL, 0);
    if (weighted->use_bias)
        cell.bias = add_parameter(b, "bias", cell_is_gru(&cell) ? SHAPE(2, gates) : SHAPE(gates),
                                  cell.lstm ? INIT_FORGET_BIAS : INIT_ZEROS);
    return cell;
}

/* One layer of the stack. Returns its sequence and gives its final state, both directions side by side. */
static Value *build_level(Builder *b, const Recurrent *layer, CellSpec cell, Value *in, State *last)
{
    ValueList sequences = {0}, hiddens = {0}, memories = {0};
    for (int reverse = 0; reverse <= layer->bidirectional; reverse++) {
        scope_push(b, reverse ? "backward" : NULL);
        RecurrentNode spec = {add_cell(b, cell, shape_last(in->shape), &layer->weighted), reverse};
        scope_pop(b);
        Node *node = append_node(b, &recurrent_node, &spec, sizeof spec);
        add_input(b, node, in);
        add_weights(b, node, WEIGHTS(spec.cell.kernel, spec.cell.recurrent_kernel, spec.cell.bias));
        APPEND(b->region, sequences, add_output(b, node, value_with_width(b, in, cell.units)));
        APPEND(b->region, hiddens, add_output(b, node, new_value(b, SHAPE(cell.units), NO_TIMELINE)));
        if (cell.lstm)
            APPEND(b->region, memories, add_output(b, node, new_value(b, SHAPE(cell.units), NO_TIMELINE)));
    }
    *last = (State){add_concatenation(b, hiddens, 0), cell.lstm ? add_concatenation(b, memories, 0) : NULL};
    return add_concatenation(b, sequences, 1);
}

/* Those whose slope follows from their output, and which ONNX's cells have. */
static bool suits_cell(ActivationKind kind)
{
    return kind <= ACTIVATION_SOFTPLUS && !slope_needs_input(kind);
}

/* [steps, features] -> [units] or [steps, units] */
static Value *build(Builder *b, const Recurrent *layer, Value *in, CellSpec cell)
{
    if (in->shape.rank != 2)
        return layer_refuse(b, NULL, "needs [steps, features], but gets %s; %s",
                            describe_shape(in->shape, in->timeline).text,
                            in->states.count ? "set 'return_sequences: true' on the recurrent layer before it"
                            : in->shape.rank < 2 ? "add data.window, or a reshape layer"
                                                 : "put a reshape or time_distributed layer first");
    if (in->shape.sizes[0] > MAX_STEPS)
        return layer_refuse(b, NULL, "gets %" PRId64 " steps; the limit is %d", in->shape.sizes[0],
                            MAX_STEPS);
    if (!suits_cell(layer->activation))
        return layer_refuse(b, "activation", "cannot use %s inside its cell",
                            activation_names[layer->activation]);

    cell.units = layer->units;
    cell.activation = (Activation){layer->activation, activation_fused_part(layer->activation).slope};
    StateList states = {0};
    Value *sequence = in, *final = NULL;
    for (int64_t level = 0; level < layer->layers; level++) {
        State last;
        scope_push(b, stacked_cell_scope(b, level));
        Value *outputs = build_level(b, layer, cell, add_dropout(b, sequence, layer->dropout), &last);
        scope_pop(b);
        bool adds = layer->residual && level > 0;
        sequence = adds ? add_combination(b, &add_node, sequence, outputs) : outputs;
        final = adds ? add_combination(b, &add_node, final, last.hidden) : last.hidden;
        APPEND(b->region, states, last);
    }
    Value *out = layer->return_sequences ? sequence : final;
    if (out)
        out->states = states;
    return out;
}

static Value *build_lstm(Builder *b, void *spec, ValueList in)
{
    return build(b, spec, in.items[0], (CellSpec){.lstm = true});
}

static Value *build_gru(Builder *b, void *spec, ValueList in)
{
    return build(b, spec, in.items[0], (CellSpec){0});
}

static Value *build_simple_rnn(Builder *b, void *spec, ValueList in)
{
    return build(b, spec, in.items[0], (CellSpec){.simple = true});
}

const LayerType lstm_layer = {
    {"lstm", "Long short-term memory over [steps, features].", options, sizeof(Recurrent)},
    build_lstm,
};

const LayerType gru_layer = {
    {"gru", "A gated recurrent unit over [steps, features].", options, sizeof(Recurrent)},
    build_gru,
};

const LayerType simple_rnn_layer = {
    {"simple_rnn", "A recurrent layer without gates, over [steps, features].", options, sizeof(Recurrent)},
    build_simple_rnn,
};
