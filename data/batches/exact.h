/* Targets as they were written, for metrics: encoding rounds them to floats. */
#pragma once

#include "data/batches/examples.h"

bool group_has_exact_values(const Group *group);

/* Dataset.exact_values, for the thread that opened the dataset. */
bool group_read_exact_values(const Group *group, const Examples *examples, Split split,
                             const int64_t *indices, int64_t count, double *out, Error *error);
