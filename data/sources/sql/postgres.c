/* PostgreSQL servers, through libpq. Rows come one at a time, as text, within one read-only transaction. */
#include <math.h>
#include <poll.h>
#if __has_include(<postgresql/libpq-fe.h>) /* as Debian has it */
#include <postgresql/libpq-fe.h>
#else
#include <libpq-fe.h>
#endif

#include "data/sources/json_cells.h"
#include "data/sources/sql/address.h"
#include "data/sources/sql/database.h"
#include "engine/base/on_demand.h"

enum { LOOK_MILLISECONDS = 100 };

/* clang-format off */
#define PQ_FUNCTIONS(X) \
    X(PQconninfoParse) X(PQconninfoFree) X(PQconnectdbParams) X(PQstatus) X(PQerrorMessage) X(PQfinish) \
    X(PQconnectionUsedPassword) X(PQsetNoticeProcessor) X(PQsendQuery) X(PQsendQueryParams) X(PQsendPrepare) \
    X(PQsendDescribePrepared) X(PQsetSingleRowMode) X(PQsocket) X(PQconsumeInput) X(PQisBusy) X(PQgetResult) \
    X(PQresultStatus) X(PQresultErrorField) X(PQclear) X(PQntuples) X(PQnfields) X(PQfname) X(PQftype) \
    X(PQgetisnull) X(PQgetvalue) X(PQgetlength) X(PQgetCancel) X(PQcancel) X(PQfreeCancel)
/* clang-format on */

typedef struct {
    PQ_FUNCTIONS(ON_DEMAND_POINTER)
} Library;

static const char *const pq_names[] = {PQ_FUNCTIONS(ON_DEMAND_NAME) NULL};
static const OnDemand libpq = {"libpq.so.5", "libpq5", pq_names};

typedef enum { AS_TEXT, AS_NUMBER, AS_BOOLEAN, AS_ARRAY, AS_TEXT_LIST, AS_LABEL, AS_BYTES } Treatment;

typedef struct {
    Oid type;
    Treatment treatment;
} ResultType;

typedef struct {
    Database base;
    Library with;
    PGconn *connection;
    LIST(ResultType) types; /* of the query that was described */
    ResultColumnList *columns;
    Snapshot *snapshot;
    int64_t rows;
} Postgres;

typedef bool ResultTask(Postgres *postgres, const PGresult *result, Error *error);

static bool fail_with(const Postgres *postgres, const char *what, const char *reason, Error *error)
{
    return fail(error, STATUS_DATA, "%s: %s%.*s", postgres->base.name, what, (int)strcspn(reason, "\n"),
                reason);
}

static bool explain(const Postgres *postgres, const PGresult *result, Error *error)
{
    const Library *with = &postgres->with;
    const char *state = result ? with->PQresultErrorField(result, PG_DIAG_SQLSTATE) : NULL;
    const char *reason = state ? with->PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY) : NULL;
    if (text_equal(state, "55P03"))
        return fail_with(postgres, "a table is locked; run again once its writer has finished", "", error);
    const bool is_lost = !reason || strncmp(state, "57P", 3) == 0 || strncmp(state, "08", 2) == 0;
    return fail_with(postgres, is_lost ? "the connection was lost: " : "",
                     reason ? reason : with->PQerrorMessage(postgres->connection), error);
}

/* Waits until a result can be taken, or a signal asks to stop. */
static bool await(Postgres *postgres, Error *error)
{
    const Library *with = &postgres->with;
    while (with->PQisBusy(postgres->connection)) {
        TRY(report_progress(postgres->base.reporter, "querying", postgres->rows + 1, 0, "rows", error));
        poll(&(struct pollfd){with->PQsocket(postgres->connection), POLLIN}, 1, LOOK_MILLISECONDS);
        if (!with->PQconsumeInput(postgres->connection))
            return explain(postgres, NULL, error);
    }
    return true;
}

/* Takes all the results of what was `sent`. The task may be NULL. */
static bool receive(Postgres *postgres, int sent, ResultTask *task, Error *error)
{
    const Library *with = &postgres->with;
    if (!sent)
        return explain(postgres, NULL, error);
    for (;;) {
        TRY(await(postgres, error));
        PGresult *result = with->PQgetResult(postgres->connection);
        if (!result)
            return true;
        const ExecStatusType status = with->PQresultStatus(result);
        const bool is_sound =
            status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK || status == PGRES_SINGLE_TUPLE;
        const bool taken =
            is_sound ? !task || task(postgres, result, error) : explain(postgres, result, error);
        with->PQclear(result);
        TRY(taken);
    }
}

static bool run(Postgres *postgres, const char *sql, ResultTask *task, Error *error)
{
    return receive(postgres, postgres->with.PQsendQuery(postgres->connection, sql), task, error);
}

static bool take_columns(Postgres *postgres, const PGresult *result, Error *error)
{
    Region *region = postgres->base.region;
    for (int i = 0; i < postgres->with.PQnfields(result); i++) {
        APPEND(region, *postgres->columns,
               (ResultColumn){region_text(region, postgres->with.PQfname(result, i))});
        APPEND(region, postgres->types, (ResultType){postgres->with.PQftype(result, i)});
    }
    return postgres->types.count > 0 || fail_with(postgres, "this is no query that gives columns", "", error);
}

/* By the letters of pg_type.typcategory: the type's, and its elements' if it is an array. */
static Treatment treatment_of(const char *name, char category, char element)
{
    if (category == 'A' && (element == 'N' || element == 'B'))
        return AS_ARRAY;
    if (category == 'A' && (element == 'S' || element == 'E'))
        return AS_TEXT_LIST;
    if (text_equal(name, "bytea"))
        return AS_BYTES;
    return category == 'N' ? AS_NUMBER : category == 'B' ? AS_BOOLEAN : category == 'E' ? AS_LABEL : AS_TEXT;
}

static bool take_types(Postgres *postgres, const PGresult *result, Error *error)
{
    (void)error;
    const Library *with = &postgres->with;
    for (int row = 0; row < with->PQntuples(result); row++) {
        const Oid oid = (Oid)strtoul(with->PQgetvalue(result, row, 0), NULL, 10);
        const char *name = with->PQgetvalue(result, row, 1);
        const char category = *with->PQgetvalue(result, row, 2), element = *with->PQgetvalue(result, row, 3);
        const bool is_sortable = strchr("BDEINST", category == 'A' ? element : category) ||
                                 text_equal(name, "uuid") || text_equal(name, "jsonb");
        for (int64_t i = 0; i < postgres->types.count; i++) {
            if (postgres->types.items[i].type != oid)
                continue;
            postgres->types.items[i].treatment = treatment_of(name, category, element);
            postgres->columns->items[i].is_sortable = is_sortable;
        }
    }
    return true;
}

static bool describe(Database *self, const char *sql, ResultColumnList *columns, Error *error)
{
    Postgres *postgres = (Postgres *)self;
    const Library *with = &postgres->with;
    postgres->columns = columns;
    TRY(receive(postgres, with->PQsendPrepare(postgres->connection, "", sql, 0, NULL), NULL, error));
    TRY(receive(postgres, with->PQsendDescribePrepared(postgres->connection, ""), take_columns, error));
    Text types = {0};
    text_append(
        &types,
        "SELECT t.oid, t.typname, t.typcategory, coalesce(e.typcategory, 'X') FROM pg_catalog.pg_type t "
        "LEFT JOIN pg_catalog.pg_type e ON e.oid = t.typelem WHERE t.oid IN (0");
    for (int64_t i = 0; i < postgres->types.count; i++)
        text_format(&types, ", %u", postgres->types.items[i].type);
    text_append(&types, ")");
    const bool found = run(postgres, types.bytes, take_types, error);
    text_free(&types);
    return found;
}

/* {{1,2},{3,NULL}} is JSON but for its brackets and its capitals, and {t,f} is as good as {1,0}. Bounds such
 * as [0:1]= may come first. */
static void put_array(Snapshot *snapshot, int column, char *text)
{
    text += strcspn(text, "{");
    for (char *at = text; *at; at++) {
        if (text_starts_with(at, "NULL"))
            memcpy(at, "null", strlen("null")); /* NOLINT: within the text, which keeps its end */
        if ((*at == 't' || *at == 'f') && (at[1] == ',' || at[1] == '}'))
            *at = *at == 't' ? '1' : '0';
        *at = (char)(*at == '{' ? '[' : *at == '}' ? ']' : *at);
    }
    json_t *list = json_cells_parse(slice_of(text), &(json_error_t){0});
    if (list)
        json_cells_put_list(snapshot, column, list);
    else
        snapshot_refuse(snapshot, column, "its arrays hold no plain numbers; cast it to float8[]");
    json_decref(list);
}

/* Appends the item that starts here, and returns its end. */
static const char *take_item(const char *at, Buffer *out)
{
    if (*at != '"') {
        const Slice item = {at, (int64_t)strcspn(at, ",}")};
        buffer_append(out, at, slice_equals_any_case(item, "NULL") ? 0 : item.length);
        return at + item.length;
    }
    for (at++; *at && *at != '"'; at++) {
        at += *at == '\\' && at[1];
        buffer_append(out, at, 1);
    }
    return at + (*at != '\0');
}

/* Joins the items of {a,"b c",NULL}, as those of any other source's list are joined. */
static void put_text_list(Snapshot *snapshot, int column, const char *text)
{
    Buffer items = {0};
    for (text += strcspn(text, "{"); *text;) {
        buffer_append(&items, LIST_SEPARATOR, *text == ',');
        text += *text == ',';
        text = take_item(text + strspn(text, "{"), &items);
        text += strspn(text, "}");
    }
    snapshot_state_text(snapshot, column);
    if (items.length > 0)
        snapshot_put_text(snapshot, column, (Slice){items.bytes, items.length});
    buffer_free(&items);
}

/* A long key stays text, to keep its last digit. So does money, which comes with its currency's sign. */
static void put_number(Snapshot *snapshot, int column, Slice text)
{
    double value;
    if (numeral_read_plain(text, '.', &value) && fabs(value) < 1e15)
        snapshot_put_number(snapshot, column, value);
    else if (!slice_equals_any_case(text, "NaN"))
        snapshot_put_text(snapshot, column, text);
}

static void put_cell(Postgres *postgres, const PGresult *result, int column)
{
    Snapshot *snapshot = postgres->snapshot;
    char *value = postgres->with.PQgetvalue(result, 0, column);
    const Slice text = {value, postgres->with.PQgetlength(result, 0, column)};
    const Treatment treatment = postgres->types.items[column].treatment;
    if (treatment == AS_LABEL)
        snapshot_state_text(snapshot, column);
    if (treatment == AS_NUMBER)
        put_number(snapshot, column, text);
    else if (treatment == AS_BOOLEAN)
        snapshot_put_boolean(snapshot, column, *value == 't');
    else if (treatment == AS_ARRAY)
        put_array(snapshot, column, value);
    else if (treatment == AS_TEXT_LIST)
        put_text_list(snapshot, column, value);
    else if (treatment == AS_BYTES)
        snapshot_refuse(snapshot, column, "it holds bytes; leave it out of the query");
    else
        snapshot_put_text(snapshot, column, text);
}

static bool take_row(Postgres *postgres, const PGresult *result, Error *error)
{
    if (postgres->with.PQntuples(result) == 0)
        return true;
    for (int column = 0; column < postgres->types.count; column++)
        if (!postgres->with.PQgetisnull(result, 0, column))
            put_cell(postgres, result, column);
    postgres->rows++;
    return snapshot_end_row(postgres->snapshot, 0, error);
}

/* With parameters, even none, the server takes a single statement, so that none can end the transaction. */
static bool fetch(Database *self, const char *sql, Snapshot *snapshot, Error *error)
{
    Postgres *postgres = (Postgres *)self;
    const Library *with = &postgres->with;
    postgres->snapshot = snapshot;
    const int sent = with->PQsendQueryParams(postgres->connection, sql, 0, NULL, NULL, NULL, NULL, 0) &&
                     with->PQsetSingleRowMode(postgres->connection);
    return receive(postgres, sent, take_row, error);
}

/* A server does not notice that its client has gone until it has a row to send. */
static void close_database(Database *self)
{
    Postgres *postgres = (Postgres *)self;
    const Library *with = &postgres->with;
    PGcancel *cancel = with->PQisBusy(postgres->connection) ? with->PQgetCancel(postgres->connection) : NULL;
    if (cancel) {
        Label ignored;
        with->PQcancel(cancel, ignored.text, sizeof ignored.text);
        with->PQfreeCancel(cancel);
    }
    with->PQfinish(postgres->connection);
}

static void drop_notice(void *context, const char *notice)
{
    (void)context, (void)notice;
}

/* The URL may change what stands before it. libpq's own words on a malformed one would repeat its password.
 */
static bool connect_to(Postgres *postgres, const char *url, Error *error)
{
    const Library *with = &postgres->with;
    PQconninfoOption *parsed = with->PQconninfoParse(url, NULL);
    if (!parsed)
        return fail(error, STATUS_USAGE,
                    "data.database is no URL that PostgreSQL takes; check its parameters, and "
                    "write a %% in the password as %%25");
    with->PQconninfoFree(parsed);
    const char *timeout = getenv("PGCONNECT_TIMEOUT");
    const char *const keys[] = {"connect_timeout",
                                "keepalives_idle",
                                "keepalives_interval",
                                "fallback_application_name",
                                "dbname",
                                "client_encoding",
                                NULL};
    const char *const values[] = {timeout ? timeout : "15", "30", "10", "trainer", url, "UTF8", NULL};
    postgres->connection = with->PQconnectdbParams(keys, values, true);
    if (with->PQstatus(postgres->connection) == CONNECTION_OK)
        return true;
    (void)fail_with(postgres, "", with->PQerrorMessage(postgres->connection), error);
    if (with->PQconnectionUsedPassword(postgres->connection))
        error_append(error,
                     "; a model or a saved config keeps no password, so give it in PGPASSWORD or ~/.pgpass");
    return false;
}

/* The settings make values read the same from any server. A lock_timeout of the user's own stands. */
static bool begin(Postgres *postgres, Error *error)
{
    postgres->with.PQsetNoticeProcessor(postgres->connection, drop_notice, NULL);
    return run(
        postgres,
        region_format(
            postgres->base.region,
            "BEGIN READ ONLY; SET LOCAL DateStyle = ISO; SET LOCAL extra_float_digits = 3; "
            "SELECT set_config('lock_timeout', '%ds', true) WHERE current_setting('lock_timeout') = '0'",
            LOCK_WAIT_SECONDS),
        NULL, error);
}

Database *postgres_connect(Region *region, const char *url, Reporter *reporter, Error *error)
{
    Postgres *postgres = NEW(region, Postgres);
    postgres->base =
        (Database){region, reporter, address_without_password(region, url), describe, fetch, close_database};
    if (!on_demand_load(&libpq, &postgres->with, postgres->base.name, error))
        return NULL;
    if (connect_to(postgres, url, error) && begin(postgres, error))
        return &postgres->base;
    close_database(&postgres->base);
    return NULL;
}
