/* One time step of an LSTM, a GRU or a plain RNN, forwards and backwards. */
#include "backends/cuda/kernels/launch.cuh"

/* The gates of four neighbouring units, from a tensor that holds COUNT blocks of units side by side. */
template <int COUNT> struct Gates {
    Quad quads[COUNT];

    static DEVICE Tensor block(Tensor gates, int gate)
    {
        gates.columns /= COUNT;
        gates.data =
            static_cast<char *>(gates.data) + gate * gates.columns * (gates.type == TYPE_F32 ? 4 : 2);
        return gates;
    }

    static DEVICE Gates load(const Tensor &tensor, int64_t r, int64_t c)
    {
        Gates gates;
#pragma unroll
        for (int gate = 0; gate < COUNT; gate++)
            gates.quads[gate] = load_quad(block(tensor, gate), r, c);
        return gates;
    }

    /* With row `part` of a cell's optional bias added. */
    DEVICE Gates biased(const Tensor &bias, int part, int64_t c) const
    {
        Gates sums = *this;
#pragma unroll
        for (int gate = 0; gate < COUNT; gate++)
            if (part < bias.rows)
                sums.quads[gate] = sums.quads[gate] + load_quad(block(bias, gate), part, c);
        return sums;
    }

    DEVICE void store(const Tensor &tensor, int64_t r, int64_t c) const
    {
#pragma unroll
        for (int gate = 0; gate < COUNT; gate++)
            store_quad(block(tensor, gate), r, c, quads[gate]);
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
    return present(cell.lengths) && at<int32_t>(cell.lengths, r, 0) <= cell.step;
}

DEVICE void store_hidden(const Cell &cell, int64_t r, int64_t c, Quad hidden)
{
    bool padding = is_padding(cell, r);
    store_quad(cell.hidden_after, r, c, padding ? load_quad(cell.hidden_before, r, c) : hidden);
    store_quad(cell.output, r, c, padding ? Quad{} : hidden);
}

void queue_lstm_cell(Queue *queue, const Op *op)
{
    Cell cell = op->cell;
    each_quad(queue, cell.hidden_after, [=] __device__(int64_t r, int64_t c) {
        Gates<4> gates = Gates<4>::load(cell.gates, r, c).biased(cell.bias, 0, c);
        Quad before = load_quad(cell.memory_before, r, c), memory = before, hidden;
        FOR_QUAD (i) {
            LstmGates own = unit(gates, i);
            hidden[i] = lstm_forward(cell.activation, cell.gate_slope, &own, &memory[i]);
            set_unit(gates, i, own);
        }
        gates.store(cell.gates, r, c);
        store_quad(cell.memory_after, r, c, is_padding(cell, r) ? before : memory);
        store_hidden(cell, r, c, hidden);
    });
}

void queue_gru_cell(Queue *queue, const Op *op)
{
    Cell cell = op->cell;
    each_quad(queue, cell.hidden_after, [=] __device__(int64_t r, int64_t c) {
        Gates<3> gates = Gates<3>::load(cell.gates, r, c).biased(cell.bias, 0, c);
        Gates<3> recurrent = Gates<3>::load(cell.recurrent, r, c).biased(cell.bias, 1, c);
        if (cell.bias.rows > 1)
            recurrent.store(cell.recurrent, r, c);
        Quad hidden = load_quad(cell.hidden_before, r, c);
        FOR_QUAD (i) {
            GruGates own = unit(gates, i);
            hidden[i] = gru_forward(cell.activation, cell.gate_slope, &own, unit(recurrent, i), hidden[i]);
            set_unit(gates, i, own);
        }
        gates.store(cell.gates, r, c);
        store_hidden(cell, r, c, hidden);
    });
}

DEVICE Quad whole_hidden_gradient(const CellGradient &cell, int64_t r, int64_t c)
{
    return load_quad(cell.hidden_gradient, r, c) + load_quad(cell.output_gradient, r, c);
}

void queue_lstm_cell_gradient(Queue *queue, const Op *op)
{
    CellGradient cell = op->cell_gradient;
    each_quad(queue, cell.hidden_gradient, [=] __device__(int64_t r, int64_t c) {
        Gates<4> gates = {};
        if (!is_padding(cell, r)) {
            gates = Gates<4>::load(cell.gates, r, c);
            Quad before = load_quad(cell.memory_before, r, c), after = load_quad(cell.memory_after, r, c);
            Quad by_hidden = whole_hidden_gradient(cell, r, c),
                 by_memory = load_quad(cell.memory_gradient, r, c);
            FOR_QUAD (i)
                set_unit(gates, i,
                         lstm_backward(cell.activation, cell.gate_slope, unit(gates, i), before[i], after[i],
                                       by_hidden[i], &by_memory[i]));
            store_quad(cell.memory_gradient, r, c, by_memory);
            store_quad(cell.hidden_gradient, r, c, {});
        }
        gates.store(cell.gates, r, c);
    });
}

void queue_gru_cell_gradient(Queue *queue, const Op *op)
{
    CellGradient cell = op->cell_gradient;
    each_quad(queue, cell.hidden_gradient, [=] __device__(int64_t r, int64_t c) {
        Gates<3> gates = {}, recurrent = {};
        if (!is_padding(cell, r)) {
            gates = Gates<3>::load(cell.gates, r, c);
            recurrent = Gates<3>::load(cell.recurrent, r, c);
            Quad before = load_quad(cell.hidden_before, r, c), by_hidden = whole_hidden_gradient(cell, r, c);
            FOR_QUAD (i) {
                GruGates own = unit(recurrent, i);
                set_unit(gates, i,
                         gru_backward(cell.activation, cell.gate_slope, unit(gates, i), &own, before[i],
                                      &by_hidden[i]));
                set_unit(recurrent, i, own);
            }
            store_quad(cell.hidden_gradient, r, c, by_hidden);
        }
        gates.store(cell.gates, r, c);
        recurrent.store(cell.recurrent, r, c);
    });
}

void queue_simple_cell(Queue *queue, const Op *op)
{
    Cell cell = op->cell;
    each_quad(queue, cell.hidden_after, [=] __device__(int64_t r, int64_t c) {
        Quad sums = Gates<1>::load(cell.gates, r, c).biased(cell.bias, 0, c).quads[0];
        Quad hidden = quad_of([&](int i) { return activate(cell.activation, sums[i]); });
        store_quad(cell.gates, r, c, hidden);
        store_hidden(cell, r, c, hidden);
    });
}

void queue_simple_cell_gradient(Queue *queue, const Op *op)
{
    CellGradient cell = op->cell_gradient;
    each_quad(queue, cell.gates, [=] __device__(int64_t r, int64_t c) {
        if (is_padding(cell, r))
            return store_quad(cell.gates, r, c, Quad{});
        Quad hidden = load_quad(cell.gates, r, c);
        Quad slopes = quad_of([&](int i) { return activation_slope(cell.activation, hidden[i]); });
        Quad gradient = load_quad(cell.hidden_gradient, r, c) + load_quad(cell.output_gradient, r, c);
        store_quad(cell.gates, r, c, gradient * slopes);
        store_quad(cell.hidden_gradient, r, c, Quad{});
    });
}
