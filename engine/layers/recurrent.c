/* The lstm, gru and simple_rnn layers: stacked, residual and bidirectional; and their final states. */
#include "engine/layers/masking.h"

typedef enum { MERGE_CONCAT, MERGE_SUM, MERGE_MUL, MERGE_AVE } MergeMode;

typedef struct {
    LayerCommon common;
    int64_t units, layers;
    ActivationKind activation;
    bool return_sequences, bidirectional, residual;
    double dropout;
    Weighted weighted;
    MergeMode merge_mode;
    GateKind recurrent_activation;
    bool go_backwards, zero_output_for_mask, reset_after;
} Recurrent;

static const char *const merge_modes[] = {"concat", "sum", "mul", "ave", NULL};
static const char *const gate_names[] = {"sigmoid", "hard_sigmoid", "legacy_hard_sigmoid", NULL};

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
    OPTION(Recurrent, merge_mode, WORD, "how the outputs of two directions are joined", .fallback = "concat",
           .words = merge_modes, .omit_when_default = true),
    OPTION(Recurrent, go_backwards, FLAG, "reads the steps last first, and outputs them in that order",
           .fallback = "false", .omit_when_default = true),
    OPTION(Recurrent, recurrent_activation, WORD,
           "of the gates; legacy_hard_sigmoid is Keras 2's hard_sigmoid", .fallback = "sigmoid",
           .words = gate_names, .omit_when_default = true),
    OPTION(Recurrent, reset_after, FLAG,
           "gru: false applies the reset gate before the product with the state", .fallback = "true",
           .omit_when_default = true),
    OPTION(
        Recurrent, zero_output_for_mask, FLAG,
        "a masked step of the sequence is zeros, as it always is if bidirectional, and not the step before",
        .fallback = "false", .omit_when_default = true),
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
    /*
     * Without gates to damp it, the rounding of an int8 state would pile up from step to step. A GRU that
     * resets first multiplies two inputs by this kernel, and int8 has one range for a kernel's input.
     */
    const Shape recurrent = SHAPE(cell.units, gates);
    cell.recurrent_kernel = cell.simple || cell.resets_first
                                ? add_parameter(b, "recurrent_kernel", recurrent, INIT_ORTHOGONAL)
                                : add_kernel(b, "recurrent_kernel", recurrent, INIT_ORTHOGONAL, 0);
    if (weighted->use_bias)
        cell.bias = add_parameter(b, "bias",
                                  cell_is_gru(&cell) && !cell.resets_first ? SHAPE(2, gates) : SHAPE(gates),
                                  cell.lstm ? INIT_FORGET_BIAS : INIT_ZEROS);
    return cell;
}

/* What the levels of a stack have in common. */
typedef struct {
    const Recurrent *layer;
    CellSpec cell;
    Value *mask;
    ValueList initial; /* the states not yet taken: by level, then direction, hidden before memory */
} Stack;

/* Returns the sequence, and gives the final state. */
static Value *build_direction(Builder *b, Stack *stack, Value *in, bool reverse, State *last)
{
    scope_push(b, reverse ? "backward" : NULL);
    RecurrentNode spec = {add_cell(b, stack->cell, shape_last(in->shape), &stack->layer->weighted), reverse};
    scope_pop(b);
    Node *node = append_node(b, &recurrent_node, &spec, sizeof spec);
    add_input(b, node, in);
    for (int part = 0; stack->initial.count > 0 && part <= spec.cell.lstm; part++, stack->initial.count--)
        add_input(b, node, *stack->initial.items++);
    add_weights(b, node, WEIGHTS(spec.cell.kernel, spec.cell.recurrent_kernel, spec.cell.bias));
    Value *sequence = add_output(b, node, value_with_width(b, in, spec.cell.units));
    *last = (State){add_output(b, node, new_value(b, SHAPE(spec.cell.units), NO_TIMELINE))};
    if (spec.cell.lstm)
        last->memory = add_output(b, node, new_value(b, SHAPE(spec.cell.units), NO_TIMELINE));
    return sequence;
}

static Value *add_merge(Builder *b, MergeMode mode, Value *forward, Value *backward)
{
    assert(forward && backward);
    if (mode == MERGE_CONCAT)
        return add_concatenation(b, (ValueList){(Value *[]){forward, backward}, 2}, forward->shape.rank - 1);
    Value *merged = add_combination(b, mode == MERGE_MUL ? &multiply_node : &add_node, forward, backward);
    return add_scaling(b, merged, mode == MERGE_AVE ? 0.5 : 1);
}

typedef struct {
    Value *sequence, *final;
    State state;
} Level;

static Level build_level(Builder *b, Stack *stack, Value *in)
{
    const Recurrent *layer = stack->layer;
    State *states = NEW_ARRAY(b->region, State, 2);
    in = add_sifting(b, in, stack->mask);
    Value *forward = build_direction(b, stack, in, false, &states[0]);
    if (!layer->bidirectional)
        return (Level){add_unsifting(b, forward, stack->mask, !layer->zero_output_for_mask), states->hidden,
                       *states};
    Value *backward = build_direction(b, stack, in, true, &states[1]);
    Level level = {
        .state = {add_merge(b, MERGE_CONCAT, states[0].hidden, states[1].hidden), .directions = states}};
    if (stack->cell.lstm)
        level.state.memory = add_merge(b, MERGE_CONCAT, states[0].memory, states[1].memory);
    level.final = layer->merge_mode == MERGE_CONCAT
                      ? level.state.hidden
                      : add_merge(b, layer->merge_mode, states[0].hidden, states[1].hidden);
    level.sequence = add_unsifting(b, add_merge(b, layer->merge_mode, forward, backward), stack->mask, false);
    return level;
}

/* Those whose slope follows from their output, and which ONNX's cells have. */
static bool suits_cell(ActivationKind kind)
{
    return kind <= ACTIVATION_SOFTPLUS && !slope_needs_input(kind);
}

static bool check_layer(Builder *b, const Recurrent *layer, const CellSpec *cell, const Value *in)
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
    if (layer->merge_mode != MERGE_CONCAT && !layer->bidirectional)
        return layer_refuse(b, "merge_mode",
                            "has one direction, and so nothing to merge; set 'bidirectional: true'");
    if (layer->go_backwards && layer->bidirectional)
        return layer_refuse(b, "go_backwards", "is bidirectional, and so runs backwards already");
    if (layer->recurrent_activation != GATES_SIGMOID && cell->simple)
        return layer_refuse(b, "recurrent_activation", "has no gates");
    return layer->reset_after || cell_is_gru(cell) || layer_refuse(b, "reset_after", "has no reset gate");
}

/* The final states of the recurrent layer whose output this is; none for any other value. */
static StateList own_states(const Value *value)
{
    const bool direct =
        value->states.count && value->states.items[0].hidden->producer->layer == value->producer->layer;
    return direct ? value->states : (StateList){0};
}

static ValueList parts_of(Builder *b, StateList states)
{
    ValueList parts = {0};
    for (const State *level = states.items; level < states.items + states.count; level++) {
        for (int direction = 0; direction <= (level->directions != NULL); direction++) {
            const State *state = level->directions ? &level->directions[direction] : level;
            APPEND(b->region, parts, state->hidden);
            if (state->memory)
                APPEND(b->region, parts, state->memory);
        }
    }
    return parts;
}

/* The inputs after the first are the initial states, or one recurrent layer that has them all. */
static bool read_initial_states(Builder *b, Stack *stack, ValueList inputs)
{
    const Recurrent *layer = stack->layer;
    const int64_t wanted = layer->layers * (1 + layer->bidirectional) * (1 + stack->cell.lstm);
    stack->initial = (ValueList){inputs.items + 1, inputs.count - 1};
    if (inputs.count == 2 && (wanted > 1 || inputs.items[1]->shape.rank > 1) &&
        own_states(inputs.items[1]).count)
        stack->initial = parts_of(b, own_states(inputs.items[1]));
    bool fit = inputs.count == 1 || stack->initial.count == wanted;
    for (int64_t i = 0; i < stack->initial.count; i++)
        fit &= shape_equal(stack->initial.items[i]->shape, SHAPE(layer->units)) &&
               stack->initial.items[i]->timeline == NO_TIMELINE;
    return fit || layer_refuse(b, "from",
                               "takes one input, and after it perhaps its initial state: a recurrent layer "
                               "like itself, or %" PRId64 " of [%" PRId64
                               "]; join several inputs with a concatenate layer",
                               wanted, layer->units);
}

/* [steps, features] -> [units] or [steps, units] */
static Value *build(Builder *b, const Recurrent *layer, ValueList inputs, CellSpec cell)
{
    cell.units = layer->units;
    cell.activation = (Activation){layer->activation, activation_fused_part(layer->activation).slope};
    cell.gates = layer->recurrent_activation;
    cell.resets_first = !layer->reset_after;
    Stack stack = {layer, cell, b->masks.items[0]};
    Value *sequence = inputs.items[0], *final = NULL;
    if (!check_layer(b, layer, &cell, sequence) || !read_initial_states(b, &stack, inputs))
        return NULL;
    if (layer->go_backwards) {
        sequence = add_flip(b, sequence);
        stack.mask = add_flip(b, stack.mask);
    }
    StateList states = {0};
    for (int64_t index = 0; index < layer->layers; index++) {
        scope_push(b, stacked_cell_scope(b, index));
        const Level level = build_level(b, &stack, add_dropout(b, sequence, layer->dropout));
        scope_pop(b);
        bool adds = layer->residual && index > 0;
        sequence = adds ? add_combination(b, &add_node, sequence, level.sequence) : level.sequence;
        final = adds ? add_combination(b, &add_node, final, level.final) : level.final;
        APPEND(b->region, states, level.state);
    }
    Value *out = layer->return_sequences ? sequence : final;
    if (out)
        out->states = states;
    return out;
}

static Value *build_lstm(Builder *b, void *spec, ValueList in)
{
    return build(b, spec, in, (CellSpec){.lstm = true});
}

static Value *build_gru(Builder *b, void *spec, ValueList in)
{
    return build(b, spec, in, (CellSpec){0});
}

static Value *build_simple_rnn(Builder *b, void *spec, ValueList in)
{
    return build(b, spec, in, (CellSpec){.simple = true});
}

const LayerType lstm_layer = {
    {"lstm", "Long short-term memory over [steps, features].", options, sizeof(Recurrent)},
    build_lstm,
    .takes_any_count = true,
};

const LayerType gru_layer = {
    {"gru", "A gated recurrent unit over [steps, features].", options, sizeof(Recurrent)},
    build_gru,
    .takes_any_count = true,
};

const LayerType simple_rnn_layer = {
    {"simple_rnn", "A recurrent layer without gates, over [steps, features].", options, sizeof(Recurrent)},
    build_simple_rnn,
    .takes_any_count = true,
};

typedef struct {
    LayerCommon common;
    enum { PART_HIDDEN, PART_MEMORY } part;
    enum { BOTH_DIRECTIONS, FORWARD_ONLY, BACKWARD_ONLY } direction;
} FinalState;

static const char *const part_names[] = {"hidden", "memory", NULL};
static const char *const direction_names[] = {"both", "forward", "backward", NULL};

static const Option state_options[] = {
    OPTION(FinalState, part, WORD, "memory is an LSTM's cell state", .fallback = "hidden",
           .words = part_names),
    OPTION(FinalState, direction, WORD, "of a bidirectional layer; both are side by side", .fallback = "both",
           .words = direction_names),
    LAYER_OPTIONS(FinalState),
    {0},
};

static Value *build_final_state(Builder *b, void *spec, ValueList in)
{
    const FinalState *layer = spec;
    const StateList states = own_states(in.items[0]);
    if (states.count == 0)
        return layer_refuse(b, "from", "must read an lstm, gru or simple_rnn layer");
    const State *state = &states.items[states.count - 1];
    if (layer->direction != BOTH_DIRECTIONS && !state->directions)
        return layer_refuse(b, "direction", "reads a layer that is not bidirectional");
    if (layer->direction != BOTH_DIRECTIONS)
        state = &state->directions[layer->direction == BACKWARD_ONLY];
    if (layer->part == PART_MEMORY && !state->memory)
        return layer_refuse(b, "part", "reads a layer without a memory; only an lstm has one");
    return layer->part == PART_MEMORY ? state->memory : state->hidden;
}

const LayerType final_state_layer = {
    {"final_state", "The state in which a recurrent layer ends; of a stack, the last level's.", state_options,
     sizeof(FinalState)},
    build_final_state,
};
