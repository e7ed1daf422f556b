/*
 * A recurrent cell unrolled over time, for recurrent layers and decoders alike. The caller puts the
 * input's part into `gates`; a step adds one product and one fused cell; weight gradients are taken over all
 * steps at once.
 */
#pragma once

#include "engine/nodes/nodes.h"
#include "engine/nodes/products.h"

typedef struct {
    Tensor hidden, memory; /* [rows, units]; a GRU has no memory */
} CellState;

typedef struct {
    /* The caller sets these. */
    const CellSpec *cell;
    int64_t rows, steps;
    bool reverse;
    Tensor lengths;

    Tensor gates;     /* [rows * steps, gates]; after the backward steps, their gradients */
    Tensor recurrent; /* a GRU's products with its state, likewise */
    CellState before; /* the state that enters each step. Without training, only the newest is kept */
    CellState last;
    bool from_zeros;
    Matmul product;
    struct {
        Tensor gates, hidden; /* kept like `before`: the reset gates, and the state times those */
        Matmul product;       /* of that with the candidate's weights; the other product has the rest */
    } reset;                  /* of a GRU that resets first */
    CellState gradient;       /* of the state, as far back as the backward steps have come */
} Unrolled;

/* The product that takes the cell's input to its part of the gates. */
Matmul unrolled_input_product(Lowering *l, const CellSpec *cell);

/*
 * An absent initial state is zeros. `turn` counts from 0 in running order, which is time's unless reversed.
 */
void unrolled_begin(Lowering *l, Unrolled *u, CellState initial);
void unrolled_step(Lowering *l, Unrolled *u, int64_t turn, Tensor output);

/* `last_gradient` and `output_gradient` may be absent. */
void unrolled_begin_backward(Lowering *l, Unrolled *u, CellState last_gradient);
void unrolled_step_backward(Lowering *l, Unrolled *u, int64_t turn, Tensor output_gradient);

/* The gradients of the recurrent kernel and the bias; the input kernel's is the caller's. */
void unrolled_end_backward(Lowering *l, const Unrolled *u);

static inline int64_t unrolled_time(const Unrolled *u, int64_t turn)
{
    return u->reverse ? u->steps - 1 - turn : turn;
}
