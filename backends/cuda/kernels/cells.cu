/* One time step of an LSTM, a GRU or a plain RNN, forwards and backwards. */
#include "backends/cuda/kernels/launch.cuh"

/* The gates of four neighbouring units, from a tensor that holds COUNT blocks of units side by side. */
template <int COUNT> struct Gates {
    Quad quads[COUNT];

    static DEVICE Tensor block(Tensor gates, int gate, bool f32)
    {
        gates.columns = (int64_t)((uint64_t)gates.columns / COUNT);
        gates.data = static_cast<char *>(gates.data) + gate * gates.columns * (f32 ? 4 : 2);
        return gates;
    }

    static DEVICE Gates load(const Tensor &tensor, int64_t r, Column c)
    {
        Gates gates;
#pragma unroll
        for (int gate = 0; gate < COUNT; gate++)
            gates.quads[gate] = load_quad(block(tensor, gate, is_f32(tensor, c.form)), r, c);
        return gates;
    }

    /* With row `part` of a cell's optional bias added. */
    DEVICE Gates biased(const Tensor &bias, int part, Column c) const
    {
        Gates sums = *this;
#pragma unroll
        for (int gate = 0; gate < COUNT; gate++)
            sums.quads[gate] =
                sums.quads[gate] + load_four<float>(block(bias, gate, true), part, c, part < bias.rows);
        return sums;
    }

    DEVICE void store(const Tensor &tensor, int64_t r, Column c) const
    {
#pragma unroll
        for (int gate = 0; gate < COUNT; gate++)
            store_quad(block(tensor, gate, is_f32(tensor, c.form)), r, c, quads[gate]);
    }
};

DEVICE LstmGates unit(Gates<4> &gates, int i)
{
    return {gates.quads[0][i], gates.quads[1][i], gates.quads[2][i], gates.quads[3][i]};
}

DEVICE GruGates unit(Gates<3> &gates, int i)
{
    return {gates.quads[0][i], gates.quads[1][i], gates.quads[2][i]};
}

DEVICE void set_unit(Gates<4> &gates, int i, LstmGates unit)
{
    gates.quads[0][i] = unit.input;
    gates.quads[1][i] = unit.forget;
    gates.quads[2][i] = unit.candidate;
    gates.quads[3][i] = unit.output;
}

DEVICE void set_unit(Gates<3> &gates, int i, GruGates unit)
{
    gates.quads[0][i] = unit.update;
    gates.quads[1][i] = unit.reset;
    gates.quads[2][i] = unit.candidate;
}

/* `cell` is a Cell or a CellGradient. */
template <class Step> DEVICE bool is_padding(const Step &cell, int64_t r)
{
    return (present(cell.lengths) ? at<int32_t>(cell.lengths, r, 0) : INT32_MAX) <= cell.step;
}

/* Only the usual cell is compiled in every Form, and there it needs no switch on its activations. */
template <class Step> static Moved if_usual(const Step &cell, Moved moved)
{
    moved.form = cell.activation.kind == ACTIVATION_TANH && cell.gate_slope == 0 ? moved.form : ANY;
    return moved;
}

/* Calls unit(i, activation, gate slope) over a quad. */
template <class Step, class Unit> DEVICE void for_units(const Step &cell, Column c, Unit unit)
{
    FOR_QUAD (i)
        unit(i, c.form == ANY ? cell.activation : Activation{ACTIVATION_TANH},
             c.form == ANY ? cell.gate_slope : 0);
}

static Moved moved_by(const Cell &cell)
{
    return Moved({cell.hidden_after, cell.hidden_before, cell.gates, cell.recurrent, cell.output},
                 {cell.bias, cell.memory_before, cell.memory_after});
}

static Moved moved_by(const CellGradient &cell)
{
    const Tensor first_gate = tensor_columns(cell.gates, 0, cell.hidden_gradient.columns);
    return Moved({first_gate, cell.recurrent, cell.hidden_before, cell.output_gradient},
                 {cell.hidden_gradient, cell.memory_gradient, cell.memory_before, cell.memory_after});
}

DEVICE void store_hidden(const Cell &cell, int64_t r, Column c, Quad hidden, bool padding)
{
    store_quad(cell.hidden_after, r, c, padding ? load_quad(cell.hidden_before, r, c) : hidden);
    store_quad(cell.output, r, c, padding ? Quad{} : hidden);
}

void queue_lstm_cell(Queue *queue, const Op *op)
{
    Cell cell = op->cell;
    each_quad(queue, if_usual(cell, moved_by(cell)), [=] __device__(int64_t r, Column c) {
        Gates<4> gates = Gates<4>::load(cell.gates, r, c).biased(cell.bias, 0, c);
        Quad before = load_four<float>(cell.memory_before, r, c), memory = before, hidden;
        const bool padding = is_padding(cell, r);
        for_units(cell, c, [&](int i, Activation activation, float gate_slope) {
            LstmGates own = unit(gates, i);
            hidden[i] = lstm_forward(activation, gate_slope, &own, &memory[i]);
            set_unit(gates, i, own);
        });
        gates.store(cell.gates, r, c);
        store_four(cell.memory_after, r, c, padding ? before : memory);
        store_hidden(cell, r, c, hidden, padding);
    });
}

void queue_gru_cell(Queue *queue, const Op *op)
{
    Cell cell = op->cell;
    each_quad(queue, if_usual(cell, moved_by(cell)), [=] __device__(int64_t r, Column c) {
        Gates<3> gates = Gates<3>::load(cell.gates, r, c).biased(cell.bias, 0, c);
        Gates<3> recurrent = Gates<3>::load(cell.recurrent, r, c).biased(cell.bias, 1, c);
        Quad hidden = load_quad(cell.hidden_before, r, c);
        const bool padding = is_padding(cell, r);
        for_units(cell, c, [&](int i, Activation activation, float gate_slope) {
            GruGates own = unit(gates, i);
            hidden[i] = gru_forward(activation, gate_slope, &own, unit(recurrent, i), hidden[i]);
            set_unit(gates, i, own);
        });
        if (cell.bias.rows > 1)
            recurrent.store(cell.recurrent, r, c);
        gates.store(cell.gates, r, c);
        store_hidden(cell, r, c, hidden, padding);
    });
}

DEVICE Quad whole_hidden_gradient(const CellGradient &cell, int64_t r, Column c)
{
    return load_four<float>(cell.hidden_gradient, r, c) + load_quad(cell.output_gradient, r, c);
}

/* Padded rows are worked out like the others and then dropped, so that no load waits for their length. */
void queue_lstm_cell_gradient(Queue *queue, const Op *op)
{
    CellGradient cell = op->cell_gradient;
    each_quad(queue, if_usual(cell, moved_by(cell)), [=] __device__(int64_t r, Column c) {
        Gates<4> gates = Gates<4>::load(cell.gates, r, c);
        Quad before = load_four<float>(cell.memory_before, r, c),
             after = load_four<float>(cell.memory_after, r, c);
        Quad by_hidden = whole_hidden_gradient(cell, r, c),
             by_memory = load_four<float>(cell.memory_gradient, r, c);
        const bool padding = is_padding(cell, r);
        for_units(cell, c, [&](int i, Activation activation, float gate_slope) {
            set_unit(gates, i,
                     lstm_backward(activation, gate_slope, unit(gates, i), before[i], after[i], by_hidden[i],
                                   &by_memory[i]));
        });
        (padding ? Gates<4>{} : gates).store(cell.gates, r, c);
        if (padding)
            return;
        store_four(cell.memory_gradient, r, c, by_memory);
        store_four(cell.hidden_gradient, r, c, Quad{});
    });
}

void queue_gru_cell_gradient(Queue *queue, const Op *op)
{
    CellGradient cell = op->cell_gradient;
    each_quad(queue, if_usual(cell, moved_by(cell)), [=] __device__(int64_t r, Column c) {
        Gates<3> gates = Gates<3>::load(cell.gates, r, c), recurrent = Gates<3>::load(cell.recurrent, r, c);
        Quad before = load_quad(cell.hidden_before, r, c), by_hidden = whole_hidden_gradient(cell, r, c);
        const bool padding = is_padding(cell, r);
        for_units(cell, c, [&](int i, Activation activation, float gate_slope) {
            GruGates own = unit(recurrent, i);
            set_unit(gates, i,
                     gru_backward(activation, gate_slope, unit(gates, i), &own, before[i], &by_hidden[i]));
            set_unit(recurrent, i, own);
        });
        (padding ? Gates<3>{} : gates).store(cell.gates, r, c);
        (padding ? Gates<3>{} : recurrent).store(cell.recurrent, r, c);
        if (!padding)
            store_four(cell.hidden_gradient, r, c, by_hidden);
    });
}

void queue_simple_cell(Queue *queue, const Op *op)
{
    Cell cell = op->cell;
    each_quad(queue, moved_by(cell), [=] __device__(int64_t r, Column c) {
        Quad hidden =
            activated(cell.activation, Gates<1>::load(cell.gates, r, c).biased(cell.bias, 0, c).quads[0]);
        store_quad(cell.gates, r, c, hidden);
        store_hidden(cell, r, c, hidden, is_padding(cell, r));
    });
}

void queue_simple_cell_gradient(Queue *queue, const Op *op)
{
    CellGradient cell = op->cell_gradient;
    each_quad(queue, moved_by(cell), [=] __device__(int64_t r, Column c) {
        if (is_padding(cell, r))
            return store_quad(cell.gates, r, c, Quad{});
        Quad slopes = slopes_at(cell.activation, load_quad(cell.gates, r, c));
        store_quad(cell.gates, r, c, whole_hidden_gradient(cell, r, c) * slopes);
        store_four(cell.hidden_gradient, r, c, Quad{});
    });
}
