/* Finds a run of a text column's cells in a dictionary. */
#pragma once

#include "data/table/table.h"

/* What dictionary_find gives for each. For a task of table_for_runs. */
void column_look_up(const Column *column, const Dictionary *dictionary, int64_t first, int64_t count,
                    int32_t *codes);
