/* Columns that a formula computes. */
#pragma once

#include "data/encoders/encoder.h"

/* From the feature's operands, once the rows are arranged, in the form that its encoder takes. */
Column *feature_compute(const Feature *feature);
