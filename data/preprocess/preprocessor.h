/* A Preprocessor: the inputs and targets, and what their encoders have learned. Once made, it is only read.
 */
#pragma once

#include "data/preprocess/prepared_table.h"

struct Preprocessor {
    Region region;
    Plan plan; /* its features are described, and none is left out */
    PreprocessingVersion version;
    const Tree *fitted;   /* the same as a tree: see fitted.h */
    const Table *table;   /* that it was fitted on; NULL if it was read */
    FeatureList prepared; /* that table's feature for each of the plan's */
};

/* The table's feature for each of the preprocessor's; NULL if the table was not opened for it. */
const FeatureList *preprocessor_find_prepared(const Preprocessor *preprocessor, const Table *table);
