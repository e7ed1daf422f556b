/* Cases for one time step of an LSTM, a GRU or a plain RNN, forwards and backwards. */
#include "tests/reference/trial.h"

enum { RAGGED = 1, SHOWN = 2, IN_PLACE = 4, BIASED = 8, STEP = 2, STEPS = 4 };

typedef struct {
    int rows, units, options;
    ActivationKind activation;
    float gate_slope;
} CellCase;

static Activation gate_with(float slope)
{
    return (Activation){slope == 0      ? ACTIVATION_SIGMOID
                        : slope == 0.2f ? ACTIVATION_LEGACY_HARD_SIGMOID
                                        : ACTIVATION_HARD_SIGMOID};
}

static bool is_padding(const Trial *trial, Tensor lengths, int64_t row)
{
    return get_or(trial, lengths, row, 0, STEPS) <= STEP;
}

/* The input's part of a gate's sum, or the state's, with its bias. */
static double sum_of(const Trial *trial, const Cell *op, int part, int64_t r, int64_t c)
{
    return get(trial, part == 0 ? op->gates : op->recurrent, r, c) + get_or(trial, op->bias, part, c, 0);
}

static double lstm_unit(Trial *trial, const Cell *op, int64_t r, int64_t u)
{
    int64_t units = op->hidden_after.columns;
    double gates[4]; /* input, forget, candidate, output */
    FOR_EACH (g, 4) {
        gates[g] = true_activation(g == 2 ? op->activation : gate_with(op->gate_slope),
                                   sum_of(trial, op, 0, r, g * units + u));
        expect(trial, op->gates, r, g * units + u, gates[g]);
    }
    double memory = gates[1] * get(trial, op->memory_before, r, u) + gates[0] * gates[2];
    expect(trial, op->memory_after, r, u, memory);
    return gates[3] * true_activation(op->activation, memory);
}

static double gru_unit(Trial *trial, const Cell *op, int64_t r, int64_t u)
{
    int64_t units = op->hidden_after.columns;
    double gates[3]; /* update, reset, candidate */
    FOR_EACH (g, 3) {
        double recurrent = sum_of(trial, op, 1, r, g * units + u);
        expect(trial, op->recurrent, r, g * units + u, recurrent);
        gates[g] =
            true_activation(g == 2 ? op->activation : gate_with(op->gate_slope),
                            sum_of(trial, op, 0, r, g * units + u) + recurrent * (g == 2 ? gates[1] : 1));
        expect(trial, op->gates, r, g * units + u, gates[g]);
    }
    return gates[2] + gates[0] * (get(trial, op->hidden_before, r, u) - gates[2]);
}

static void forward_case(Trial *trial, CellCase is, bool lstm)
{
    int64_t gate_count = lstm ? 4 : 3;
    Cell op = {.gates = input(trial, ANY_FLOAT, is.rows, gate_count * is.units),
               .recurrent = lstm ? ABSENT : input(trial, ANY_FLOAT, is.rows, gate_count * is.units),
               .bias =
                   is.options & BIASED ? input(trial, TYPE_F32, lstm ? 1 : 2, gate_count * is.units) : ABSENT,
               .hidden_before = input(trial, ANY_FLOAT, is.rows, is.units),
               .memory_before = lstm ? input(trial, TYPE_F32, is.rows, is.units) : ABSENT,
               .output = is.options & SHOWN ? output(trial, ANY_FLOAT, is.rows, is.units) : ABSENT,
               .lengths = is.options & RAGGED ? lengths_up_to(trial, is.rows, STEPS) : ABSENT,
               .step = STEP,
               .activation = activation_number(is.activation),
               .gate_slope = is.gate_slope};
    op.hidden_after = is.options & IN_PLACE ? op.hidden_before : output(trial, ANY_FLOAT, is.rows, is.units);
    op.memory_after =
        is.options & IN_PLACE || !lstm ? op.memory_before : output(trial, TYPE_F32, is.rows, is.units);
    FOR_EACH (r, is.rows)
        FOR_EACH (u, is.units) {
            bool padding = is_padding(trial, op.lengths, r);
            double hidden = (lstm ? lstm_unit : gru_unit)(trial, &op, r, u);
            expect(trial, op.hidden_after, r, u, padding ? get(trial, op.hidden_before, r, u) : hidden);
            expect(trial, op.output, r, u, padding ? 0 : hidden);
            if (padding)
                expect(trial, op.memory_after, r, u, get_or(trial, op.memory_before, r, u, 0));
            FOR_EACH (g, padding ? gate_count : 0) {
                expect_only(trial, op.gates, r, g * is.units + u, MAY_BE_JUNK);
                if (!lstm)
                    expect_only(trial, op.recurrent, r, g * is.units + u, MAY_BE_JUNK);
            }
        }
    check(trial, (Op){.kind = lstm ? OP_LSTM_CELL : OP_GRU_CELL, .cell = op}, "options %d, activation %d",
          is.options, is.activation);
}

static void lstm_unit_gradient(Trial *trial, const CellGradient *op, int64_t r, int64_t u, double by_hidden)
{
    int64_t units = op->hidden_gradient.columns;
    double gates[4], memory = get(trial, op->memory_after, r, u);
    FOR_EACH (g, 4)
        gates[g] = get(trial, op->gates, r, g * units + u);
    double by_memory =
        get(trial, op->memory_gradient, r, u) + by_hidden * gates[3] * true_slope(op->activation, memory);
    double by_gate[4] = {by_memory * gates[2], by_memory * get(trial, op->memory_before, r, u),
                         by_memory * gates[0], by_hidden * true_activation(op->activation, memory)};
    FOR_EACH (g, 4)
        expect(trial, op->gates, r, g * units + u,
               by_gate[g] *
                   true_slope_at_output(g == 2 ? op->activation : gate_with(op->gate_slope), gates[g]));
    expect(trial, op->memory_gradient, r, u, by_memory * gates[1]);
    expect(trial, op->hidden_gradient, r, u, 0);
}

static void gru_unit_gradient(Trial *trial, const CellGradient *op, int64_t r, int64_t u, double by_hidden)
{
    int64_t units = op->hidden_gradient.columns;
    double gates[3], by_sum[3];
    FOR_EACH (g, 3)
        gates[g] = get(trial, op->gates, r, g * units + u);
    by_sum[0] = by_hidden * (get(trial, op->hidden_before, r, u) - gates[2]) *
                true_slope_at_output(gate_with(op->gate_slope), gates[0]);
    by_sum[2] = by_hidden * (1 - gates[0]) * true_slope_at_output(op->activation, gates[2]);
    by_sum[1] = by_sum[2] * get(trial, op->recurrent, r, 2 * units + u) *
                true_slope_at_output(gate_with(op->gate_slope), gates[1]);
    FOR_EACH (g, 3) {
        expect(trial, op->gates, r, g * units + u, by_sum[g]);
        expect(trial, op->recurrent, r, g * units + u, by_sum[g] * (g == 2 ? gates[1] : 1));
    }
    expect(trial, op->hidden_gradient, r, u, by_hidden * gates[0]);
}

/* Leaves the gates as a step would have: activated, or junk in padded rows, whose gradients are zero. */
static void settle_gates(Trial *trial, const CellGradient *op)
{
    FOR_EACH (r, op->gates.rows)
        FOR_EACH (c, op->gates.columns) {
            Activation activation =
                c / op->hidden_gradient.columns == 2 ? op->activation : gate_with(op->gate_slope);
            const double sum = get(trial, op->gates, r, c); /* doubled, it reaches a hard gate's flat parts */
            const bool hard = op->gate_slope > 0 && c / op->hidden_gradient.columns != 2;
            double gate = true_activation(activation, hard ? 2 * sum : sum);
            set(trial, op->gates, r, c, is_padding(trial, op->lengths, r) ? NAN : gate);
            expect(trial, op->gates, r, c, 0);
            expect(trial, op->recurrent, r, c, 0);
        }
}

static void backward_case(Trial *trial, CellCase is, bool lstm)
{
    int64_t gate_count = lstm ? 4 : 3;
    CellGradient op = {.gates = input(trial, ANY_FLOAT, is.rows, gate_count * is.units),
                       .output_gradient =
                           is.options & SHOWN ? input(trial, ANY_FLOAT, is.rows, is.units) : ABSENT,
                       .hidden_gradient = input(trial, TYPE_F32, is.rows, is.units),
                       .lengths = is.options & RAGGED ? lengths_up_to(trial, is.rows, STEPS) : ABSENT,
                       .step = STEP,
                       .activation = activation_number(is.activation),
                       .gate_slope = is.gate_slope};
    if (lstm) {
        op.memory_before = input(trial, TYPE_F32, is.rows, is.units);
        op.memory_after = input(trial, TYPE_F32, is.rows, is.units);
        op.memory_gradient = input(trial, TYPE_F32, is.rows, is.units);
    } else {
        op.recurrent = input(trial, ANY_FLOAT, is.rows, gate_count * is.units);
        op.hidden_before = input(trial, ANY_FLOAT, is.rows, is.units);
    }
    settle_gates(trial, &op);
    FOR_EACH (r, is.rows)
        FOR_EACH (u, is_padding(trial, op.lengths, r) ? 0 : is.units) {
            double by_hidden =
                get(trial, op.hidden_gradient, r, u) + get_or(trial, op.output_gradient, r, u, 0);
            (lstm ? lstm_unit_gradient : gru_unit_gradient)(trial, &op, r, u, by_hidden);
        }
    check(trial, (Op){.kind = lstm ? OP_LSTM_CELL_GRADIENT : OP_GRU_CELL_GRADIENT, .cell_gradient = op},
          "options %d, activation %d", is.options, is.activation);
}

static void simple_forward_case(Trial *trial, CellCase is)
{
    Cell op = {.gates = input(trial, ANY_FLOAT, is.rows, is.units),
               .bias = is.options & BIASED ? input(trial, TYPE_F32, 1, is.units) : ABSENT,
               .hidden_before = input(trial, ANY_FLOAT, is.rows, is.units),
               .output = is.options & SHOWN ? output(trial, ANY_FLOAT, is.rows, is.units) : ABSENT,
               .lengths = is.options & RAGGED ? lengths_up_to(trial, is.rows, STEPS) : ABSENT,
               .step = STEP,
               .activation = activation_number(is.activation)};
    op.hidden_after = is.options & IN_PLACE ? op.hidden_before : output(trial, ANY_FLOAT, is.rows, is.units);
    FOR_EACH (r, is.rows)
        FOR_EACH (u, is.units) {
            bool padding = is_padding(trial, op.lengths, r);
            double hidden = true_activation(op.activation, sum_of(trial, &op, 0, r, u));
            expect(trial, op.hidden_after, r, u, padding ? get(trial, op.hidden_before, r, u) : hidden);
            expect(trial, op.output, r, u, padding ? 0 : hidden);
            expect(trial, op.gates, r, u, hidden);
            if (padding)
                expect_only(trial, op.gates, r, u, MAY_BE_JUNK);
        }
    check(trial, (Op){.kind = OP_SIMPLE_CELL, .cell = op}, "options %d, activation %d", is.options,
          is.activation);
}

static void simple_backward_case(Trial *trial, CellCase is)
{
    CellGradient op = {.gates = input(trial, ANY_FLOAT, is.rows, is.units),
                       .output_gradient =
                           is.options & SHOWN ? input(trial, ANY_FLOAT, is.rows, is.units) : ABSENT,
                       .hidden_gradient = input(trial, TYPE_F32, is.rows, is.units),
                       .lengths = is.options & RAGGED ? lengths_up_to(trial, is.rows, STEPS) : ABSENT,
                       .step = STEP,
                       .activation = activation_number(is.activation)};
    FOR_EACH (r, is.rows)
        FOR_EACH (u, is.units) {
            bool padding = is_padding(trial, op.lengths, r);
            set(trial, op.gates, r, u,
                padding ? NAN : true_activation(op.activation, get(trial, op.gates, r, u)));
            double by_hidden =
                get(trial, op.hidden_gradient, r, u) + get_or(trial, op.output_gradient, r, u, 0);
            double slope = true_slope_at_output(op.activation, get(trial, op.gates, r, u));
            expect(trial, op.gates, r, u, padding ? 0 : by_hidden * slope);
            if (!padding)
                expect(trial, op.hidden_gradient, r, u, 0);
        }
    check(trial, (Op){.kind = OP_SIMPLE_CELL_GRADIENT, .cell_gradient = op}, "options %d, activation %d",
          is.options, is.activation);
}

void cell_cases(Trial *trial)
{
    static const CellCase cases[] = {
        {1, 1, 0, ACTIVATION_TANH},
        {5, 19, SHOWN, ACTIVATION_TANH},
        {9, 16, RAGGED | SHOWN, ACTIVATION_TANH},
        {9, 7, RAGGED | IN_PLACE, ACTIVATION_RELU},
        {4, 9, IN_PLACE | SHOWN, ACTIVATION_LINEAR},
        {4, 9, 0, ACTIVATION_LEAKY_RELU},
        {4, 9, SHOWN, ACTIVATION_ELU},
        {4, 9, RAGGED, ACTIVATION_SIGMOID},
        {4, 9, IN_PLACE, ACTIVATION_SOFTPLUS},
        {9, 7, RAGGED | BIASED, ACTIVATION_TANH},
        {9, 12, RAGGED | BIASED | SHOWN, ACTIVATION_TANH},
        {9, 19, RAGGED | BIASED, ACTIVATION_TANH, 0.2f},
        {4, 9, SHOWN, ACTIVATION_RELU, 1.0f / 6},
        {1, 1100, SHOWN, ACTIVATION_TANH},
        {2, 1100, BIASED, ACTIVATION_TANH},
        {64, 136, RAGGED | SHOWN, ACTIVATION_TANH},
    };
    FOR_EACH (i, COUNT_OF(cases))
        FOR_EACH (lstm, 2) {
            forward_case(trial, cases[i], lstm);
            backward_case(trial, cases[i], lstm);
        }
    FOR_EACH (i, COUNT_OF(cases)) {
        simple_forward_case(trial, cases[i]);
        simple_backward_case(trial, cases[i]);
    }
    masking_cases(trial);
}
