/* Writes Parquet from CSV. DuckDB pulls its rows and holds a table whole, so it streams only from a file. */
#include "data/sources/duckdb/session.h"

enum { ROW_GROUP_CELLS = 1 << 19, MEMORY_BYTES = 1 << 30 };

static const char *sql_type(ParquetType type)
{
    static const char *const names[PARQUET_OTHER + 1] = {
        [PARQUET_BOOLEAN] = "BOOLEAN",     [PARQUET_BYTE] = "UTINYINT",      [PARQUET_INT32] = "INTEGER",
        [PARQUET_INT64] = "BIGINT",        [PARQUET_UINT64] = "UBIGINT",     [PARQUET_FLOAT] = "FLOAT",
        [PARQUET_DOUBLE] = "DOUBLE",       [PARQUET_DATE] = "DATE",          [PARQUET_TIME] = "TIME",
        [PARQUET_TIMESTAMP] = "TIMESTAMP", [PARQUET_INSTANT] = "TIMESTAMPTZ"};
    return names[type] ? names[type] : "VARCHAR";
}

bool csv_write_as_parquet(int csv, const ParquetColumn *columns, int count, int out, Error *error)
{
    TRY(session_start(MEMORY_BYTES, error));
    Text sql = {0};
    text_append(&sql, "COPY (SELECT ");
    for (int i = 0; i < count; i++) {
        text_format(&sql, "%s#%d AS ", i > 0 ? ", " : "", i + 1);
        sql_append_quoted(&sql, columns[i].name, '"');
    }
    text_format(&sql, " FROM read_csv(" DESCRIPTOR_PATH ", columns = {", csv);
    for (int i = 0; i < count; i++)
        text_format(&sql, "%sc%d: '%s'", i > 0 ? ", " : "", i, sql_type(columns[i].type));
    text_format(
        &sql,
        "}, auto_detect = false, header = false, delim = ',', quote = '\"', escape = '\"', new_line = '\\n', "
        "hive_partitioning = false, max_line_size = 4000000, buffer_size = 4194304)) TO " DESCRIPTOR_PATH
        " (FORMAT parquet, USE_TMP_FILE false, ROW_GROUP_SIZE %d)",
        out, ROW_GROUP_CELLS / count + 1);
    Query query;
    const bool written = query_start(&query, sql.bytes, error) && query_next(&query, error);
    query_finish(&query);
    session_rest();
    text_free(&sql);
    if (!written)
        error->status = STATUS_RESOURCE;
    return written;
}
