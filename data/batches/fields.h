/* Joins features into the model's inputs and targets. */
#pragma once

#include "data/preprocess/plan.h"

/* Sets each group's field, and gives the schema, where a window adds its axis. */
bool fields_assemble(Plan *plan, Schema *schema, Error *error);

/* Of a stored plan: sets the fields that no rows can change, which views then take as they are. */
void fields_assemble_stored(const Plan *plan);

/* Encodes rows of a group with no timeline, contiguously. `cells` has an array for each of its features. */
void group_encode(const Group *group, const void *const *cells, const int64_t *rows, int64_t count,
                  void *out);

/*
 * Encodes the group's rows once and for all where that takes little more room, as gathering is then a copy.
 */
void group_pack(Group *group, Table *table);

static inline int64_t group_row_bytes(const Group *group)
{
    return size_product(shape_count(group->field.shape), element_bytes(group->field.type));
}
