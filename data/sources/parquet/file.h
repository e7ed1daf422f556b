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
    const ParquetFile *file;
} ParquetSource;

/* The handle of a SourceColumn. */
typedef struct {
    int index;
    ParquetType type;
    int list_depth;
    double ticks;         /* of a duration, in a second; else 0 */
    const char *constant; /* the value that a key=value folder gives every row, or NULL */
    const char *zone;     /* a named one, or NULL */
    double offset;        /* of a zone that never changes; else NAN */

    ParquetCursor *cursor;
    int descriptor; /* while there is a cursor */
    bool spells;    /* the cursor gives numbers as text */
    ParquetBatch batch;
    int64_t batch_start;
    Buffer values, texts, spelt;
} ParquetLeaf;

/* Puts the file's name, and what to do, around the module's reason. Returns false. */
bool parquet_explain(const ParquetSource *source, Error *error);

/* Makes the leaf's batch the one that holds the row. Going back starts again from the first row. */
bool parquet_seek(ParquetSource *source, const SourceColumn *source_column, int64_t row, bool spells,
                  Error *error);

/* The SourceFile's functions of these names. */
bool parquet_read_numbers(SourceFile *self, const SourceColumn *source_column, int64_t first, int64_t count,
                          NumberType type, void *out, Error *error);
bool parquet_read_text(SourceFile *self, const SourceColumn *source_column, int64_t first, int64_t count,
                       ColumnChunk *out, Error *error);
void parquet_finish_column(SourceFile *self, const SourceColumn *source_column);
