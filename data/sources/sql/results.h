/*
 * Runs each query once in the life of the process. A command may open its data again, to score the published
 * model or for another trial, and must then see the same rows.
 */
#pragma once

#include "data/sources/snapshot.h"

typedef struct {
    const char *database; /* a path or a URL */
    const char *sql;
    const char *name; /* for messages */
    bool has_order;   /* its rows come in a promised order even if its text does not show one */
} Query;

/* In an order that is the same whenever the rows are, if the context's `row_order` matters. */
const Snapshot *results_of(const Query *query, const SourceContext *context, Error *error);
