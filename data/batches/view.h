/* A Dataset: view.c builds it from a table and a preprocessor, and view_methods.c answers the engine from it.
 */
#pragma once

#include "data/batches/cursor.h"
#include "data/preprocess/preprocessor.h"

typedef struct {
    Dataset dataset;
    Region region; /* which holds this struct too */
    Table overlay; /* unused in a lone view, whose plan works on the table itself */
    Plan plan;
    Examples examples;
    SeriesColumns series;
    RowStore store;
    Region annotation; /* the strings of the latest one */

    /* Those that dataset_open made for this view, and that close with it; else NULL. */
    Table *owned_table;
    Preprocessor *owned_preprocessor;
} View;

/* A Dataset that has nothing but its functions. */
extern const Dataset view_methods;
