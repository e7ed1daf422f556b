/* Reckons the memory that grows with the columns and their classes, so that a wide table is refused in time.
 */
#pragma once

#include "data/preprocess/plan.h"

/* Once the sources are open, for the columns that are about to be read. */
bool overhead_add_columns(const Plan *plan, Error *error);

/* For the table's dictionaries from `first` on. */
bool overhead_add_dictionaries(Table *table, int64_t first, Error *error);

/* For texts that the model file will hold. */
bool overhead_add_texts(Table *table, TextList texts, Error *error);

/* For a feature's classes or vocabulary. */
bool overhead_add_learned(const Feature *feature, Error *error);
