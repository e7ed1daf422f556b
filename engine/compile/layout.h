/* Chooses the extent to compile a program for, and lays out its blocks of inputs and results. */
#pragma once

#include "engine/graph/program_io.h"
#include "engine/model/model.h"

/* The largest extent that `rows` examples of the model's data can need. */
Extent extent_largest(const Model *model, int64_t rows);

/*
 * The extent for some examples, given their fields' lengths. Sizes are rounded up so that few programs serve;
 * further if `coarse`, for a backend on which a new program costs more than some padding does.
 */
Extent extent_fitting(const Model *model, int64_t rows, const int32_t *const *field_lengths, bool coarse);

/* `base` is the block's address on the host or the device, or NULL to learn only the block's size. */
void inputs_lay_out(Inputs *inputs, const Model *model, const Extent *extent, bool resident, void *base);
void results_lay_out(Results *results, const Model *model, const Extent *extent, void *base);
