/* The contract of trainer-parquet.so, which keeps Apache Arrow and its C++ out of the program. */
#pragma once

#include "engine/base/error.h"
#include "engine/core/shape.h"

typedef enum {
    PARQUET_TEXT,
    PARQUET_BOOLEAN,
    PARQUET_BYTE,
    PARQUET_INT32, /* and the narrower integers */
    PARQUET_INT64, /* and the unsigned ones of 32 and 64 bits */
    PARQUET_FLOAT,
    PARQUET_DOUBLE,
    PARQUET_DECIMAL,
    PARQUET_DURATION, /* read as seconds */
    PARQUET_DATE,
    PARQUET_TIME,
    PARQUET_TIMESTAMP,
    PARQUET_OTHER,
} ParquetType;

/* A leaf of the file's schema. Its strings last until the file is closed. */
typedef struct {
    const char *name; /* a struct's member is a.b */
    ParquetType type;
    const char *type_name;
    const char *zone; /* of a timestamp: a name, an offset such as +01:00, or "" */
    int list_depth;
    bool is_dictionary;
} ParquetColumn;

/* Some rows of one column. */
typedef struct {
    int64_t rows;          /* 0 at the end */
    const int32_t *starts; /* of lists: where each row's values start, and the last one's end */
    Shape shape;           /* of lists; a side is 0 if no list shows it, and -1 if they differ */
} ParquetBatch;

/* NULL bytes stand for a null. */
typedef struct {
    const char *bytes;
    int64_t length;
} ParquetText;

#define PARQUET_NO_TIME INT64_MIN

typedef struct ParquetFile ParquetFile;
typedef struct ParquetCursor ParquetCursor;
typedef struct ParquetWriter ParquetWriter;

/* Errors give Arrow's reason, and name no file. A file's cursors may each be on a thread of their own. */
typedef struct {
    /* It takes over the descriptor, and never opens anything by name. */
    ParquetFile *(*open)(int descriptor, int64_t memory_bytes, Error *error);
    int64_t (*rows)(const ParquetFile *file);
    const ParquetColumn *(*column)(const ParquetFile *file, int index); /* NULL past the last */
    void (*close)(ParquetFile *file);

    ParquetCursor *(*start)(ParquetFile *file, int column, Error *error);
    bool (*next)(ParquetCursor *cursor, ParquetBatch *batch, Error *error);
    void (*stop)(ParquetCursor *cursor);

    /* Values of the latest batch. A null number is NAN. Texts last until the next call. */
    void (*numbers)(const ParquetCursor *cursor, int64_t first, int64_t count, double *out);
    void (*microseconds)(const ParquetCursor *cursor, int64_t first, int64_t count, int64_t *out);
    /* For text, and to their last digit for PARQUET_INT64 and PARQUET_DECIMAL. */
    void (*texts)(ParquetCursor *cursor, int64_t first, int64_t count, ParquetText *out);

    /* Columns may be PARQUET_TEXT, PARQUET_INT64 or PARQUET_DOUBLE. It takes over the descriptor. */
    ParquetWriter *(*create)(int descriptor, const ParquetColumn *columns, int count, Error *error);
    void (*put_text)(ParquetWriter *writer, const char *text); /* NULL for a null, in any column */
    void (*put_integer)(ParquetWriter *writer, int64_t value);
    void (*put_number)(ParquetWriter *writer, double value);
    bool (*end_row)(ParquetWriter *writer, Error *error);
    bool (*finish)(ParquetWriter *writer, Error *error);
    void (*destroy)(ParquetWriter *writer);
} Parquet;

/* The module stays loaded. `user` is the file that needs it. */
const Parquet *parquet_load(const char *user, Error *error);
