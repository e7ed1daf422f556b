/* What table_open makes: a Table, and its features with their cells prepared. */
#pragma once

#include "data/preprocess/folds.h"

/* Which of the table's features has the cells for each feature of a preprocessor. */
typedef struct {
    const Preprocessor *preprocessor;
    FeatureList prepared;
    IntegerList places; /* of those, among the table's features */
} Binding;

typedef struct {
    Table table;
    Region region; /* which holds this struct too */
    DataRequest request;
    DataSettings settings;
    const Tree *written_settings; /* for Dataset.settings */
    const Tree *profile;          /* for Dataset.profile */
    Plan plan;                    /* it has groups only if `settings` chose its features */
    LIST(Binding) bindings;       /* one for each of the request's preprocessors */
    const HeldOutFold *folds;     /* if the request asked for some */
    bool consumed;                /* a lone view has changed or freed its cells */
} PreparedTable;

static inline const PreparedTable *prepared_table_of(const Table *table)
{
    return (const PreparedTable *)table;
}

/*
 * A pattern has read its settings, bound its preprocessors and asked for its columns, but has no rows. Tables
 * of given rows take all that from it. Both close with table_close.
 */
PreparedTable *prepared_pattern_open(const DataRequest *request, Error *error);

/* The first asks for the columns of these rows, and the second reads them or others like them. */
PreparedTable *prepared_rows_open(const PreparedTable *pattern, const Rows *rows, const DataRequest *request);
bool prepared_rows_load(PreparedTable *prepared, const Rows *rows, const DataRequest *request, Error *error);
