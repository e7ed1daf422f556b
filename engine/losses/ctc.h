/* What the host needs to know of connectionist temporal classification. The loss itself is the Ctc op. */
#pragma once

#include "engine/core/op.h"

/* The fewest steps that can give these labels: one each, and a blank between two that are alike. */
int64_t ctc_steps_needed(const int32_t *labels, int64_t count);

/* Takes each step's likeliest token, merges repeats and drops blanks. `tokens` has room for `steps`. */
int64_t ctc_decode(const float *logits, int64_t steps, int64_t width, int32_t *tokens);
