/* Opens DuckDB with nothing turned on that could fetch, load or leave a file, and runs queries on it. */
#include "data/sources/duckdb/session.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

enum { MOST_IDLE = 16 };

static duckdb_database database;
static duckdb_connection idle[MOST_IDLE];
static int idle_count;
static pthread_mutex_t idle_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t database_lock = PTHREAD_MUTEX_INITIALIZER;

static bool fail_with(const char *reason, Error *error)
{
    reason = reason ? reason : "DuckDB gave no reason";
    const int status = strstr(reason, "Out of Memory") ? STATUS_RESOURCE : STATUS_DATA;
    const char *kind_end = strstr(reason, "Error: ");
    reason = kind_end ? kind_end + strlen("Error: ") : reason;
    const int length = (int)strcspn(reason, "\n");
    const char *path = memmem(reason, (size_t)length, DESCRIPTOR_FOLDER, strlen(DESCRIPTOR_FOLDER));
    if (!path || path - reason < 2)
        return fail(error, status, "%.*s", length, reason);
    /* The descriptor's path would mean nothing to the user. It goes with its quotes and the space before. */
    const char *rest = path + strcspn(path, " :\n");
    return fail(error, status, "%.*s%.*s", (int)(path - reason) - 2, reason, (int)(reason + length - rest),
                rest);
}

static bool run(const char *sql, Error *error)
{
    Query query;
    const bool done = query_start(&query, sql, error) && query_next(&query, error);
    query_finish(&query);
    return done;
}

/* Descriptors' numbers come again for other files, so nothing may be cached by path. */
static bool open_database(int64_t memory_bytes, Error *error)
{
    Label limit;
    snprintf(limit.text, sizeof limit.text, "%" PRId64 "B", memory_bytes);
    const char *const settings[][2] = {{"threads", "1"},
                                       {"memory_limit", limit.text},
                                       {"temp_directory", ""},
                                       {"autoinstall_known_extensions", "false"},
                                       {"autoload_known_extensions", "false"},
                                       {"enable_external_file_cache", "false"}};
    duckdb_config config;
    bool opened = duckdb_create_config(&config) == DuckDBSuccess;
    for (int64_t i = 0; opened && i < COUNT_OF(settings); i++)
        opened = duckdb_set_config(config, settings[i][0], settings[i][1]) == DuckDBSuccess;
    char *reason = NULL;
    opened = (opened && duckdb_open_ext(NULL, &database, config, &reason) == DuckDBSuccess) ||
             fail_with(reason, error);
    duckdb_free(reason);
    duckdb_destroy_config(&config);
    return opened && run("SET allowed_directories = ['" DESCRIPTOR_FOLDER "']", error) &&
           run("SET enable_external_access = false", error) && run("SET lock_configuration = true", error);
}

bool session_start(int64_t memory_bytes, Error *error)
{
    pthread_mutex_lock(&database_lock);
    const bool started = database || open_database(memory_bytes, error);
    if (!started) {
        session_rest();
        duckdb_close(&database);
    }
    pthread_mutex_unlock(&database_lock);
    return started;
}

static duckdb_connection take_idle(void)
{
    pthread_mutex_lock(&idle_lock);
    duckdb_connection connection = idle_count > 0 ? idle[--idle_count] : NULL;
    pthread_mutex_unlock(&idle_lock);
    return connection;
}

static bool keep_idle(duckdb_connection connection)
{
    pthread_mutex_lock(&idle_lock);
    const bool has_room = idle_count < MOST_IDLE;
    if (has_room)
        idle[idle_count++] = connection;
    pthread_mutex_unlock(&idle_lock);
    return has_room;
}

void session_rest(void)
{
    for (duckdb_connection connection; (connection = take_idle());)
        duckdb_disconnect(&connection);
}

bool query_start(Query *query, const char *sql, Error *error)
{
    *query = (Query){take_idle()};
    if (!query->connection && duckdb_connect(database, &query->connection) != DuckDBSuccess)
        return fail_with(NULL, error);
    if (duckdb_prepare(query->connection, sql, &query->statement) != DuckDBSuccess)
        return fail_with(duckdb_prepare_error(query->statement), error);
    return duckdb_execute_prepared_streaming(query->statement, &query->result) == DuckDBSuccess ||
           fail_with(duckdb_result_error(&query->result), error);
}

bool query_next(Query *query, Error *error)
{
    duckdb_destroy_data_chunk(&query->chunk);
    query->chunk = duckdb_fetch_chunk(query->result);
    query->rows = query->chunk ? (int64_t)duckdb_data_chunk_get_size(query->chunk) : 0;
    const char *reason = query->chunk ? NULL : duckdb_result_error(&query->result);
    query->has_ended = !query->chunk && !reason;
    return !reason || fail_with(reason, error);
}

void query_finish(Query *query)
{
    duckdb_destroy_data_chunk(&query->chunk);
    duckdb_destroy_result(&query->result);
    duckdb_destroy_prepare(&query->statement);
    if (!query->has_ended || !keep_idle(query->connection))
        duckdb_disconnect(&query->connection);
    *query = (Query){0};
}

ParquetText query_text(const Query *query, int column, int64_t row)
{
    duckdb_vector vector = duckdb_data_chunk_get_vector(query->chunk, (idx_t)column);
    return vector_text(duckdb_vector_get_data(vector), duckdb_vector_get_validity(vector), row);
}

int64_t query_integer(const Query *query, int column, int64_t row)
{
    duckdb_vector vector = duckdb_data_chunk_get_vector(query->chunk, (idx_t)column);
    const int64_t *values = duckdb_vector_get_data(vector);
    return vector_has(duckdb_vector_get_validity(vector), row) ? values[row] : 0;
}

void sql_append_quoted(Text *sql, const char *text, char mark)
{
    text_append_bytes(sql, &mark, 1);
    for (; *text; text++)
        text_append_bytes(sql, *text == mark ? (char[]){mark, mark} : text, *text == mark ? 2 : 1);
    text_append_bytes(sql, &mark, 1);
}
