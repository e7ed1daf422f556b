/* The contract of trainer-parquet.so, which keeps DuckDB out of the program. */
#pragma once

#include "engine/base/options.h"
#include "engine/core/shape.h"

typedef enum {
    PARQUET_TEXT,
    PARQUET_BOOLEAN,
    PARQUET_BYTE,
    PARQUET_INT32, /* and the narrower integers */
    PARQUET_INT64, /* and the unsigned ones of 32 bits */
    PARQUET_UINT64,
    PARQUET_FLOAT,
    PARQUET_DOUBLE,
    PARQUET_DECIMAL,
    PARQUET_DATE,
    PARQUET_TIME,
    PARQUET_TIMESTAMP,
    PARQUET_INSTANT, /* a timestamp in UTC */
    PARQUET_OTHER,
} ParquetType;

/* Its values may have more digits than a double holds. */
static inline bool parquet_exceeds_doubles(ParquetType type)
{
    return type == PARQUET_INT64 || type == PARQUET_UINT64 || type == PARQUET_DECIMAL;
}

/* Where a column's pages of one row group lie in the file. */
typedef struct {
    int64_t first, bytes;
} ParquetExtent;

typedef LIST(ParquetExtent) ParquetExtentList;

/* A leaf of the file's schema, or a part of it that has no leaves of use, such as a map. */
typedef struct {
    const char *name; /* a struct's member is a.b */
    ParquetType type;
    int list_depth;
    bool is_all_null;    /* its type says so */
    int64_t batch_bytes; /* about what reading a batch of it takes */
    ParquetExtentList chunks;
} ParquetColumn;

/* Some rows of one column. */
typedef struct {
    int64_t rows;          /* 0 at the end */
    const int64_t *starts; /* of lists: where each row's values start, and the last one's end */
    Shape shape;           /* of lists; a side is 0 if no list shows it, and -1 if they differ */
} ParquetBatch;

/* NULL bytes stand for a null. */
typedef struct {
    const char *bytes;
    int64_t length;
} ParquetText;

/* What a file says of itself. It lives in the region that the file was opened with. */
typedef struct {
    int64_t rows;
    LIST(ParquetColumn) columns;
    ParquetText arrow_schema; /* the types that Parquet itself cannot express, if the writer added them */
} ParquetFile;

#define PARQUET_NO_TIME INT64_MIN

typedef struct ParquetCursor ParquetCursor;

/*
 * Files are descriptors, which the caller opens and closes. Errors give DuckDB's reason, and name no file.
 * Cursors may each be on a thread of their own.
 */
typedef struct {
    const ParquetFile *(*describe)(Region *region, int descriptor, int64_t memory_bytes, Error *error);

    /* `as_text` asks for numbers to their last digit. */
    ParquetCursor *(*start)(const ParquetFile *file, int descriptor, int column, bool as_text, Error *error);
    bool (*next)(ParquetCursor *cursor, ParquetBatch *batch, Error *error);
    void (*stop)(ParquetCursor *cursor);
    void (*rest)(void); /* frees what is kept from one cursor for the next */

    /* Values of the latest batch, by the function that suits its type. A null number is NAN. */
    void (*numbers)(const ParquetCursor *cursor, int64_t first, int64_t count, double *out);
    void (*microseconds)(const ParquetCursor *cursor, int64_t first, int64_t count, int64_t *out);
    void (*texts)(const ParquetCursor *cursor, int64_t first, int64_t count, ParquetText *out);

    /* Writes CSV with no header as columns of these types. A decimal stays text, to keep its digits. */
    bool (*write)(int csv, const ParquetColumn *columns, int count, int out, Error *error);
} Parquet;

/* The module stays loaded. `user` is the file that needs it. */
const Parquet *parquet_load(const char *user, Error *error);
