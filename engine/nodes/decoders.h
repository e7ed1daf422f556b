/* What every decoder needs, for teacher forcing and for beam search. */
#pragma once

#include "engine/graph/lowering.h"

/* I32 [rows * steps, 1]: the start token, then each row of `target` without its last token. */
Tensor tokens_before(Lowering *l, Tensor target);

/*
 * F32 memory that lasts from one program of a search to the next. The program that starts a search shares
 * with its steps as much as both ask for in the same order.
 */
Tensor search_memory(Lowering *l, int64_t rows, int64_t columns);

void emit_beams_start(Lowering *l, int64_t width);
void emit_beams_step(Lowering *l, Tensor logits, int64_t width);
