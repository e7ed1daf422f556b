/* What the parts of the Parquet module share: queries on the process's one DuckDB, which holds no tables. */
#pragma once

#include <duckdb.h>

#include "engine/core/parquet.h"

/* DuckDB is given only these paths, and allowed no others, so no name is ever a pattern or a URL to it. */
#define DESCRIPTOR_FOLDER "/proc/self/fd/"
#define DESCRIPTOR_PATH "'" DESCRIPTOR_FOLDER "%d'"
#define READ_PARQUET "read_parquet(" DESCRIPTOR_PATH ", hive_partitioning = false)"

/* A zeroed one is finished. */
typedef struct {
    duckdb_connection connection;
    duckdb_prepared_statement statement;
    duckdb_result result;
    duckdb_data_chunk chunk;
    int64_t rows; /* of the chunk; 0 at the end */
    bool has_ended;
} Query;

/* The first call's limit stands. */
bool session_start(int64_t memory_bytes, Error *error);

/*
 * Closing a connection gives DuckDB's free memory back to the system, which must then clear it for the next
 * query. So those whose queries were read to their end are kept for others, until this is called.
 */
void session_rest(void);

/* Rows are made as they are asked for, on the calling thread and in the file's order. Always finish it. */
bool query_start(Query *query, const char *sql, Error *error);
bool query_next(Query *query, Error *error);
void query_finish(Query *query);

static inline bool vector_has(const uint64_t *validity, int64_t index)
{
    return !validity || (validity[index / 64] >> (index % 64) & 1);
}

static inline ParquetText vector_text(const duckdb_string_t *texts, const uint64_t *validity, int64_t index)
{
    enum { INLINED_BYTES = 12 };
    if (!vector_has(validity, index))
        return (ParquetText){0};
    const duckdb_string_t *text = &texts[index];
    const int64_t length = text->value.inlined.length;
    return (ParquetText){length <= INLINED_BYTES ? text->value.inlined.inlined : text->value.pointer.ptr,
                         length};
}

/* Cells of the chunk. A null is NULL bytes, or 0. */
ParquetText query_text(const Query *query, int column, int64_t row);
int64_t query_integer(const Query *query, int column, int64_t row);

/* In `mark`s: " for a name, and ' for text. */
void sql_append_quoted(Text *sql, const char *text, char mark);

/* How a column is selected. */
typedef struct {
    const char *expression; /* as it is stored */
    const char *converted;  /* as doubles, microseconds or text */
    bool is_light;          /* what reading it leaves in the allocator is little beside the limit */
} Selection;

typedef struct {
    ParquetFile base;
    LIST(Selection) selections; /* by column */
} DescribedFile;

/* The module's functions. */
const ParquetFile *schema_describe(Region *region, int descriptor, int64_t memory_bytes, Error *error);
bool csv_write_as_parquet(int csv, const ParquetColumn *columns, int count, int out, Error *error);
