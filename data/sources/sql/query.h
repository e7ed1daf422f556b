/* The little that must be known of a query's text. The database does all the parsing. */
#pragma once

#include "data/parse/slice.h"
#include "engine/base/options.h"

typedef enum { SQL_SQLITE, SQL_POSTGRES } SqlDialect;

typedef struct {
    int64_t length;    /* without the semicolon and the comments at its end */
    int64_t order_end; /* of its outermost ORDER BY; 0 if it has none */
    bool keeps_ties;   /* FETCH ... WITH TIES, where further keys would change the rows */
    bool has_more;     /* another statement follows */
} QueryShape;

/* Whether a SOURCE is written as a query, and not as a path. */
bool query_is_source(const char *text);

QueryShape query_shape(const char *sql, SqlDialect dialect);

/* The same rows, with whatever order the query leaves open settled by these of its columns, from 1. */
const char *query_sorted(Region *region, const char *sql, QueryShape shape, IntegerList columns);

/* Appends a table's or a column's name, so that it can be nothing but a name. */
void query_append_name(Text *sql, const char *name);
