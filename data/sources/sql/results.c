/* Settles the order of a query's rows, fetches them, and keeps them. */
#include "data/sources/sql/results.h"

#include <pthread.h>

#include "data/sources/sql/address.h"
#include "data/sources/sql/database.h"

enum { MOST_SORT_KEYS = 1000, RESIDENT_BYTES = 32 << 20 };

typedef struct Result {
    Region region;
    Storage storage;
    const char *database, *sql;
    bool is_sorted;
    Snapshot *snapshot;
    struct Result *earlier;
} Result;

static Result *latest;
static pthread_mutex_t results_lock = PTHREAD_MUTEX_INITIALIZER;

static SqlDialect dialect_of(const Query *query)
{
    return address_is_postgres(query->database) ? SQL_POSTGRES : SQL_SQLITE;
}

static bool fetch(Result *result, Database *database, const Query *query, Error *error)
{
    ResultColumnList columns = {0};
    TRY(database->describe(database, query->sql, &columns, error));
    IntegerList keys = {0};
    for (int64_t i = 0; i < columns.count; i++) {
        snapshot_add_column(result->snapshot, columns.items[i].name);
        if (result->is_sorted && columns.items[i].is_sortable && keys.count < MOST_SORT_KEYS)
            APPEND(database->region, keys, i + 1);
    }
    const char *sql =
        query_sorted(database->region, query->sql, query_shape(query->sql, dialect_of(query)), keys);
    TRY(database->fetch(database, sql, result->snapshot, error));
    const int64_t rows = snapshot_rows(result->snapshot) + 1;
    return report_progress(database->reporter, "querying", rows, rows, "rows", error);
}

static bool fill(Result *result, const Query *query, Reporter *reporter, Error *error)
{
    Region scratch = {0};
    Database *database = (dialect_of(query) == SQL_POSTGRES ? postgres_connect : sqlite_connect)(
        &scratch, query->database, reporter, error);
    const bool fetched = database && fetch(result, database, query, error);
    if (database)
        database->close(database);
    region_free(&scratch);
    return snapshot_finish(result->snapshot, fetched ? error : &(Error){0}) && fetched;
}

static Result *run(const Query *query, bool sorts, const SourceContext *context, Error *error)
{
    Result *result = allocate(sizeof *result);
    Region *region = &result->region;
    result->database = region_text(region, query->database);
    result->sql = region_text(region, query->sql);
    result->is_sorted = sorts;
    result->earlier = latest;
    storage_start(&result->storage, region, context->storage->folder,
                  min64(context->storage->limit, RESIDENT_BYTES));
    result->snapshot = snapshot_new(region, &result->storage, query->name);
    if (fill(result, query, context->reporter, error))
        return latest = result;
    storage_close(&result->storage);
    region_free(region);
    free(result);
    return NULL;
}

static bool judge_order(const Query *query, const SourceContext *context, Error *error)
{
    if (context->row_order == ROW_ORDER_MEANT)
        return fail(
            error, STATUS_USAGE,
            "%s has no ORDER BY, so its rows have no order, but split: ordered, rows, and a window without "
            "order_by go by it; add one",
            query->name);
    if (context->row_order == ROW_ORDER_SPLITS)
        report_warning(
            context->reporter,
            "%s has no ORDER BY, so its rows are sorted by their values, and a new row can move others "
            "between the splits; set data.split_key, or ORDER BY a key that grows",
            query->name);
    return true;
}

const Snapshot *results_of(const Query *query, const SourceContext *context, Error *error)
{
    const QueryShape shape = query_shape(query->sql, dialect_of(query));
    if (shape.has_more) {
        error_set(error, STATUS_USAGE, "%s has several statements; a source is one query", query->name);
        return NULL;
    }
    if (!query->has_order && !shape.order_end && !judge_order(query, context, error))
        return NULL;
    const bool sorts = !query->has_order && context->row_order != ROW_ORDER_UNUSED;
    pthread_mutex_lock(&results_lock);
    const Result *result = latest;
    while (result && !(text_equal(result->database, query->database) && text_equal(result->sql, query->sql) &&
                       (result->is_sorted || !sorts)))
        result = result->earlier;
    result = result ? result : run(query, sorts, context, error);
    pthread_mutex_unlock(&results_lock);
    return result ? result->snapshot : NULL;
}
