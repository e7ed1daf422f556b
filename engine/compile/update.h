/* Lowers the optimizer's step. */
#pragma once

#include "engine/graph/lowering.h"

/* How many norms the optimizer clips by: none, one, or one for each parameter. */
int64_t update_norm_count(const Graph *graph, const Choice *optimizer);

/* The rows of Inputs.update_states: one for each of the graph's rate factors, then the average's. */
int64_t update_state_count(const Graph *graph);

/* Fills those rows from the step's own state. `average_decay` is 0 if no average is kept. */
void update_write_states(const Graph *graph, StepState state, double average_decay, Tensor states);

/*
 * For a step's first gradient program, under an average: batch norm leaves the batch's own statistics in
 * place of its moving ones. Their average then spans the same steps as the weights', and owes nothing to
 * their start.
 */
void update_take_batch_statistics(Program *program);

/* A NULL share stands for all the weights. */
void lower_update(Lowering *l, const Choice *optimizer, const UpdateShare *share);
