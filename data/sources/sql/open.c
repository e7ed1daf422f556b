/* Two kinds of source: a query on data.database, and a table or view of a SQLite file. */
#include "data/sources/kinds.h"
#include "data/sources/sql/address.h"
#include "data/sources/sql/database.h"
#include "data/sources/sql/results.h"
#include "data/sources/text_file.h"
#include "data/table/table.h"

enum { LONGEST_QUERY = 1 << 20 };

typedef struct {
    SourceFile base;
    SourceContext context;
    const char *path;
    Relation relation;
} SqliteTable;

static const char *read_query(const char *path, const SourceContext *context, Error *error)
{
    TextFile file;
    Buffer text = {0};
    const bool read =
        text_file_open(&file, path, path, NULL, context->storage, error) &&
        text_file_read(&file, &text, LONGEST_QUERY + 1, error) &&
        ((text.length <= LONGEST_QUERY && !memchr(text.bytes, 0, (size_t)text.length)) ||
         fail(error, STATUS_DATA, "%s is no query of up to 1 MiB; load a dump into a database", path));
    const char *sql = read ? region_format(context->region, "%.*s", (int)text.length, text.bytes) : NULL;
    text_file_close(&file);
    buffer_free(&text);
    return sql;
}

static bool open_query(SourceFile *file, const Location *location, const SourceContext *context, Error *error)
{
    Region *region = context->region;
    const Tree *database = context->database;
    if (location->is_query)
        file->name = location->written->key
                         ? region_format(region, "the query in '%s'", location->written->key)
                         : "the query";
    if (!database)
        return fail(error, STATUS_USAGE,
                    "%s needs data.database: the path of a SQLite file, or postgresql://user@host/name",
                    file->name);
    const bool is_remote = address_is_postgres(database->text);
    const Query query = {is_remote ? database->text : tree_path(region, database),
                         location->is_query ? location->written->text
                                            : read_query(location->path, context, error),
                         file->name};
    const Snapshot *snapshot = query.sql ? results_of(&query, context, error) : NULL;
    TRY(snapshot);
    const char *beside = is_remote
                             ? tree_path(region, &(Tree){TREE_SCALAR, "query", .place = database->place})
                             : query.database;
    snapshot_offer(snapshot, file, path_folder(region, beside), context);
    return true;
}

/* Fetches the columns that are `wanted`, or all of them for NULL. */
static bool fetch_columns(SqliteTable *table, const bool *wanted, Error *error)
{
    SourceFile *file = &table->base;
    Text sql = {0};
    for (int64_t i = 0; i < file->columns.count; i++) {
        if (wanted && !wanted[i])
            continue;
        text_append(&sql, sql.length ? ", " : "SELECT ");
        query_append_name(&sql, file->columns.items[i].name);
    }
    text_append(&sql, " FROM ");
    query_append_name(&sql, table->relation.name);
    if (table->relation.order)
        text_format(&sql, " ORDER BY %s", table->relation.order);
    const Query query = {table->path, sql.bytes, file->name, table->relation.is_ordered};
    const Snapshot *snapshot = results_of(&query, &table->context, error);
    text_free(&sql);
    TRY(snapshot);
    snapshot_attach(snapshot, file);
    for (int64_t i = 0, fetched = 0; i < file->columns.count; i++)
        if (!wanted || wanted[i])
            snapshot_describe(snapshot, fetched++, table->context.csv, &file->columns.items[i]);
    return true;
}

static bool prepare(SourceFile *self, const Table *table, int64_t file, Error *error)
{
    bool *wanted = NEW_ARRAY(table->region, bool, self->columns.count);
    for (int64_t i = 0; i < table->columns.count; i++)
        wanted[table->columns.items[i]->source_columns[file] - self->columns.items] = true;
    return fetch_columns((SqliteTable *)self, wanted, error);
}

static bool list_columns(SqliteTable *table, Database *database, const char *name, Error *error)
{
    TRY(sqlite_find_relation(database, name, &table->relation, error));
    Text sql = {0};
    text_append(&sql, "SELECT * FROM ");
    query_append_name(&sql, table->relation.name);
    ResultColumnList columns = {0};
    const bool described = database->describe(database, sql.bytes, &columns, error);
    text_free(&sql);
    const char *folder = path_folder(database->region, table->path);
    for (int64_t i = 0; i < columns.count; i++)
        source_file_add_column(
            &table->base, database->region,
            (SourceColumn){columns.items[i].name, table->base.name, folder, .rows = UNKNOWN_ROWS});
    return described;
}

static bool open_table(SourceFile *file, const Location *location, const SourceContext *context, Error *error)
{
    SqliteTable *table = (SqliteTable *)file;
    table->context = *context;
    table->path = location->path;
    Database *database = sqlite_connect(context->region, location->path, context->reporter, error);
    TRY(database);
    const bool listed = list_columns(table, database, location->inside, error);
    database->close(database);
    file->prepare = prepare;
    return listed && (!location->is_entry || fetch_columns(table, NULL, error));
}

static bool claims_query(const Location *location)
{
    return location->is_query || path_has_ending(location->path, ".sql");
}

static bool claims_table(const Location *location)
{
    return location->head.length >= (int64_t)sizeof "SQLite format 3" &&
           memcmp(location->head.bytes, "SQLite format 3", sizeof "SQLite format 3") == 0;
}

const SourceKind query_source = {claims_query, open_query, sizeof(SourceFile)};
const SourceKind sqlite_source = {claims_table, open_table, sizeof(SqliteTable), .has_parts = true};
