/* The losses of predictions that no Loss op has seen, such as the mean of several members'. */
#pragma once

#include "engine/metrics/scorer.h"

/* From the outcome's predictions and targets; two a row, as the Loss op gives them. */
void row_losses_of(const Objective *objective, const TargetOutcome *outcome, int64_t rows, float *losses);

/* The value that a link turns into this prediction. A probability that was rounded to 0 or 1 stays finite. */
float value_before_link(ActivationKind link, float prediction);
