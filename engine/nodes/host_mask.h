/* Finds a mask of steps on the host, with no model run, where it comes straight of the inputs. */
#pragma once

#include "engine/graph/graph.h"

/* False if it takes more than the inputs as they are. Otherwise it has set `wanted`, by field, for those. */
bool host_mask_find_fields(const Value *mask, bool *wanted);

/* Each example takes its field's whole shape, and `step` counts through all of them. */
bool host_mask_keeps(const Value *mask, const Destination *fields, int64_t step);
