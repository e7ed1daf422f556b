/* The tree that travels in a model file and says how to encode data. docs/data.md gives its format. */
#pragma once

#include "data/preprocess/plan.h"

/* A failure is STATUS_DATA. The features come back described, so that their options are known to be sound. */
bool fitted_read(const Tree *fitted, Plan *plan, PreprocessingVersion *version, Error *error);
Tree *fitted_write(Region *region, const Plan *plan, const Tree *settings);

/* The `data` section that it was fitted under, or NULL. */
const Tree *fitted_settings(const Tree *fitted);

/* DECIMAL_EITHER if it does not say. */
DecimalMark fitted_decimal(const Tree *fitted);

/* Turns an error about a part of the tree into one about the model file. */
bool fitted_fail(Error *error);
