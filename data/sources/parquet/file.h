/* What the parts of the Parquet reader share. */
#pragma once

#include "data/sources/files.h"
#include "data/sources/source.h"
#include "data/table/column_chunk.h"
#include "engine/core/parquet.h"

typedef struct {
    SourceFile base;
    const Parquet *with;
    Stamp stamp;
    int64_t memory_bytes;
    pthread_mutex_t lock; /* for waking it, which each column's thread may do */
    ParquetFile *file;    /* NULL while it rests */
} ParquetSource;

/* The handle of a SourceColumn. */
typedef struct {
    int index;
    ParquetType type;
    int list_depth;
    const char *constant; /* the value that a key=value folder gives every row, or NULL */
    const char *zone;     /* a named one, or NULL */
    double offset;        /* of a zone that never changes; else NAN */

    ParquetCursor *cursor;
    ParquetBatch batch;
    int64_t batch_start;
    Buffer values, texts, spelt;
} ParquetLeaf;

bool parquet_wake(ParquetSource *source, Error *error);

/* Makes the leaf's batch the one that holds the row. Going back starts again from the first row. */
bool parquet_seek(ParquetSource *source, const SourceColumn *source_column, int64_t row, Error *error);

/* The SourceFile's functions of these names. */
bool parquet_read_numbers(SourceFile *self, const SourceColumn *source_column, int64_t first, int64_t count,
                          NumberType type, void *out, Error *error);
bool parquet_read_text(SourceFile *self, const SourceColumn *source_column, int64_t first, int64_t count,
                       ColumnChunk *out, Error *error);
void parquet_finish_column(SourceFile *self, const SourceColumn *source_column);
