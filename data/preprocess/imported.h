/* The preprocessing of an imported model, whose fields are arrays that are taken as they are. */
#pragma once

#include "engine/core/dataset.h"

/* Where a field is read from: one column, or one for each value of its last axis. */
typedef struct {
    TextList columns;
    bool takes_indices; /* it is one-hot, and a single column may hold a class's index instead */
} ArraySource;

/* Gives a tree for preprocessor_read. `sources` has an entry for each field. */
Tree *data_fitted_arrays(Region *region, const Schema *schema, const ArraySource *sources);
