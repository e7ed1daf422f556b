/* SQLite files. A statement sees one state of the database, from its first row to its last. */
#include <sqlite3.h>
#include <strings.h>

#include "data/sources/files.h"
#include "data/sources/sql/database.h"
#include "engine/base/on_demand.h"

enum { STEPS_BETWEEN_LOOKS = 100000 };

/* clang-format off */
#define SQLITE_FUNCTIONS(X) \
    X(sqlite3_open_v2) X(sqlite3_close) X(sqlite3_db_config) X(sqlite3_busy_timeout) X(sqlite3_progress_handler) \
    X(sqlite3_errcode) X(sqlite3_errmsg) X(sqlite3_prepare_v2) X(sqlite3_stmt_readonly) X(sqlite3_bind_text) \
    X(sqlite3_bind_parameter_count) X(sqlite3_step) X(sqlite3_finalize) X(sqlite3_column_count) \
    X(sqlite3_column_name) X(sqlite3_column_decltype) X(sqlite3_column_type) X(sqlite3_column_int64) \
    X(sqlite3_column_double) X(sqlite3_column_text) X(sqlite3_column_bytes)
/* clang-format on */

typedef struct {
    SQLITE_FUNCTIONS(ON_DEMAND_POINTER)
} Library;

static const char *const sqlite_names[] = {SQLITE_FUNCTIONS(ON_DEMAND_NAME) NULL};
static const OnDemand libsqlite = {"libsqlite3.so.0", "libsqlite3-0", sqlite_names};

typedef struct {
    Database base;
    Library with;
    sqlite3 *connection;
    int64_t rows;
    Error interruption;
} Sqlite;

static bool explain(const Sqlite *sqlite, Error *error)
{
    const int code = sqlite->with.sqlite3_errcode(sqlite->connection);
    const char *name = sqlite->base.name, *reason = sqlite->with.sqlite3_errmsg(sqlite->connection);
    if (sqlite->interruption.status)
        return fail(error, sqlite->interruption.status, "%s", sqlite->interruption.message);
    if (code == SQLITE_BUSY || code == SQLITE_LOCKED)
        return fail(error, STATUS_DATA,
                    "%s is locked by a writer, even after %d s; run again once that has finished", name,
                    LOCK_WAIT_SECONDS);
    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB)
        return fail(error, STATUS_DATA, "%s is damaged, cut short or no SQLite database (%s)", name, reason);
    return fail(error, code == SQLITE_NOMEM || code == SQLITE_FULL ? STATUS_RESOURCE : STATUS_DATA, "%s: %s",
                name, reason);
}

static int look_for_signal(void *context)
{
    Sqlite *sqlite = context;
    return !report_progress(sqlite->base.reporter, "querying", sqlite->rows + 1, 0, "rows",
                            &sqlite->interruption);
}

static sqlite3_stmt *prepare(Sqlite *sqlite, const char *sql, Error *error)
{
    const Library *with = &sqlite->with;
    sqlite3_stmt *statement = NULL;
    if (with->sqlite3_prepare_v2(sqlite->connection, sql, -1, &statement, NULL) != SQLITE_OK)
        explain(sqlite, error);
    else if (!statement || !with->sqlite3_stmt_readonly(statement) ||
             with->sqlite3_column_count(statement) == 0)
        error_set(error, STATUS_DATA, "%s is opened read-only, and this is no query that only reads",
                  sqlite->base.name);
    else
        return statement;
    with->sqlite3_finalize(statement);
    return NULL;
}

/* `outcome` is that of the last step. */
static bool finish(Sqlite *sqlite, sqlite3_stmt *statement, int outcome, Error *error)
{
    const bool done = outcome == SQLITE_DONE || (outcome != SQLITE_ROW && explain(sqlite, error));
    sqlite->with.sqlite3_finalize(statement);
    return done;
}

static const char *copy_text(Sqlite *sqlite, const void *text)
{
    return region_text(sqlite->base.region, text ? text : "");
}

static bool describe(Database *self, const char *sql, ResultColumnList *columns, Error *error)
{
    Sqlite *sqlite = (Sqlite *)self;
    const Library *with = &sqlite->with;
    sqlite3_stmt *statement = prepare(sqlite, sql, error);
    TRY(statement);
    for (int i = 0; i < with->sqlite3_column_count(statement); i++)
        APPEND(self->region, *columns,
               (ResultColumn){copy_text(sqlite, with->sqlite3_column_name(statement, i)), true});
    const bool has_parameters = with->sqlite3_bind_parameter_count(statement) > 0;
    with->sqlite3_finalize(statement);
    return !has_parameters ||
           fail(error, STATUS_DATA, "%s: the query has a parameter, which would be null; write its value",
                self->name);
}

/* SQLite has no booleans, but a column may be declared to hold them. */
static void put_cell(const Library *with, sqlite3_stmt *statement, int column, Snapshot *snapshot)
{
    const int type = with->sqlite3_column_type(statement, column);
    if (type == SQLITE_INTEGER) {
        const int64_t value = with->sqlite3_column_int64(statement, column);
        const char *declared =
            value == 0 || value == 1 ? with->sqlite3_column_decltype(statement, column) : NULL;
        if (declared && strncasecmp(declared, "bool", strlen("bool")) == 0)
            snapshot_put_boolean(snapshot, column, value);
        else
            snapshot_put_integer(snapshot, column, value);
    } else if (type == SQLITE_FLOAT) {
        snapshot_put_number(snapshot, column, with->sqlite3_column_double(statement, column));
    } else if (type == SQLITE_TEXT) {
        const char *text = (const char *)with->sqlite3_column_text(statement, column);
        snapshot_put_text(snapshot, column, (Slice){text, with->sqlite3_column_bytes(statement, column)});
    } else if (type == SQLITE_BLOB) {
        snapshot_refuse(snapshot, column, "it holds BLOBs; add it to data.ignore");
    }
}

static bool fetch(Database *self, const char *sql, Snapshot *snapshot, Error *error)
{
    Sqlite *sqlite = (Sqlite *)self;
    sqlite3_stmt *statement = prepare(sqlite, sql, error);
    TRY(statement);
    int outcome;
    while ((outcome = sqlite->with.sqlite3_step(statement)) == SQLITE_ROW) {
        for (int i = 0; i < sqlite->with.sqlite3_column_count(statement); i++)
            put_cell(&sqlite->with, statement, i, snapshot);
        sqlite->rows++;
        if (!snapshot_end_row(snapshot, 0, error))
            break;
    }
    return finish(sqlite, statement, outcome, error);
}

static void close_database(Database *self)
{
    Sqlite *sqlite = (Sqlite *)self;
    sqlite->with.sqlite3_close(sqlite->connection);
}

/* The first column of each row, of a query whose parameter, if it has one, is `name`. */
static bool look_up(Sqlite *sqlite, const char *sql, const char *name, TextList *found, Error *error)
{
    const Library *with = &sqlite->with;
    sqlite3_stmt *statement = prepare(sqlite, sql, error);
    TRY(statement);
    if (name)
        with->sqlite3_bind_text(statement, 1, name, -1, SQLITE_STATIC);
    *found = (TextList){0};
    int outcome;
    while ((outcome = with->sqlite3_step(statement)) == SQLITE_ROW)
        APPEND(sqlite->base.region, *found, copy_text(sqlite, with->sqlite3_column_text(statement, 0)));
    return finish(sqlite, statement, outcome, error);
}

/* SQLite notices missing pages, but takes the missing part of its last one for zeros. */
static bool check_whole(Sqlite *sqlite, int64_t bytes, Error *error)
{
    TextList sizes;
    TRY(look_up(sqlite, "PRAGMA page_size", NULL, &sizes, error));
    const int64_t page_bytes = sizes.count > 0 ? strtoll(sizes.items[0], NULL, 10) : 0;
    return bytes % max64(page_bytes, 1) == 0 ||
           fail(error, STATUS_DATA, "%s is damaged or cut short (it ends within a page)", sqlite->base.name);
}

static void configure(Sqlite *sqlite)
{
    const Library *with = &sqlite->with;
    with->sqlite3_busy_timeout(sqlite->connection, 1000 * LOCK_WAIT_SECONDS);
    with->sqlite3_progress_handler(sqlite->connection, STEPS_BETWEEN_LOOKS, look_for_signal, sqlite);
    with->sqlite3_db_config(sqlite->connection, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    /* Otherwise a misspelt "name" would be taken for text, the same in every row. */
    with->sqlite3_db_config(sqlite->connection, SQLITE_DBCONFIG_DQS_DML, 0, NULL);
}

Database *sqlite_connect(Region *region, const char *path, Reporter *reporter, Error *error)
{
    Sqlite *sqlite = NEW(region, Sqlite);
    sqlite->base = (Database){region, reporter, path, describe, fetch, close_database};
    Stamp stamp;
    if (!stamp_take(path, &stamp, error) || !on_demand_load(&libsqlite, &sqlite->with, path, error))
        return NULL;
    const char *file =
        *path == '/' ? path : region_format(region, "./%s", path); /* never file: or :memory: */
    const bool opened =
        sqlite->with.sqlite3_open_v2(file, &sqlite->connection, SQLITE_OPEN_READONLY, NULL) == SQLITE_OK ||
        explain(sqlite, error);
    if (opened)
        configure(sqlite);
    if (opened && check_whole(sqlite, stamp.bytes, error))
        return &sqlite->base;
    close_database(&sqlite->base);
    return NULL;
}

/* As the rows were inserted; by the primary key where there is no rowid to tell. */
static bool find_order(Sqlite *sqlite, Relation *table, Error *error)
{
    TextList keys;
    TRY(look_up(sqlite, "SELECT name FROM pragma_table_info(?) WHERE pk > 0 ORDER BY pk", table->name, &keys,
                error));
    Text sql = {0};
    text_append(&sql, "SELECT _rowid_ FROM ");
    query_append_name(&sql, table->name);
    const bool has_rowid = describe(&sqlite->base, sql.bytes, &(ResultColumnList){0}, &(Error){0});
    text_clear(&sql);
    for (int64_t i = 0; i < keys.count; i++) {
        text_append(&sql, i > 0 ? ", " : "");
        query_append_name(&sql, keys.items[i]);
    }
    table->order = has_rowid || keys.count == 0 ? "_rowid_" : copy_text(sqlite, sql.bytes);
    text_free(&sql);
    return true;
}

bool sqlite_find_relation(Database *database, const char *name, Relation *relation, Error *error)
{
    Sqlite *sqlite = (Sqlite *)database;
    TextList names, views;
    TRY(look_up(sqlite,
                "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*' "
                "ORDER BY name",
                NULL, &names, error));
    *relation = (Relation){0};
    for (int64_t i = 0; i < names.count; i++)
        if (name ? strcasecmp(names.items[i], name) == 0 : names.count == 1)
            relation->name = names.items[i];
    if (!relation->name)
        return location_fail_to_choose(database->name, "table", name, names, error);
    TRY(look_up(sqlite, "SELECT sql FROM sqlite_master WHERE type = 'view' AND name = ?", relation->name,
                &views, error));
    relation->is_ordered = views.count == 0 || query_shape(views.items[0], SQL_SQLITE).order_end > 0;
    return views.count > 0 || find_order(sqlite, relation, error);
}
