/* Columns of indices that stand side by side in one input, and so are looked up in one embedding table. */
#pragma once

#include "data/preprocess/plan.h"

/* Numbers each category of an embedded input on from the one before, so that no two share a row. */
void indices_separate(Plan *plan, EmbeddingHints hints);

/* Whether a category of the group has indices that another of its columns has too. */
bool group_shares_indices(const Group *group);
