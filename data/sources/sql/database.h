/* A connection that can only read, to either kind of database. */
#pragma once

#include "data/sources/snapshot.h"
#include "data/sources/sql/query.h"

enum { LOCK_WAIT_SECONDS = 5 };

typedef struct {
    const char *name;
    bool is_sortable;
} ResultColumn;

typedef LIST(ResultColumn) ResultColumnList;

/* It lives in the region that it was opened with; always end with `close`. */
typedef struct Database Database;
struct Database {
    Region *region;
    Reporter *reporter;
    const char *name; /* with no password */

    /* Runs nothing. */
    bool (*describe)(Database *self, const char *sql, ResultColumnList *columns, Error *error);
    /* The snapshot has a column for each of the query's. */
    bool (*fetch)(Database *self, const char *sql, Snapshot *snapshot, Error *error);
    void (*close)(Database *self);
};

Database *sqlite_connect(Region *region, const char *path, Reporter *reporter, Error *error);
Database *postgres_connect(Region *region, const char *url, Reporter *reporter, Error *error);

/* A table or a view of a SQLite file. */
typedef struct {
    const char *name;
    const char *order; /* what follows ORDER BY for a table; NULL for a view */
    bool is_ordered;   /* a table, or a view with an ORDER BY of its own */
} Relation;

/* By name in any letter case; without one, the only table. */
bool sqlite_find_relation(Database *database, const char *name, Relation *relation, Error *error);
