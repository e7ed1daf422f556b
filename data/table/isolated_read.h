/*
 * The first read of a column's rows, which for a fragile source column happens in a child process. Rows that
 * have come through once are safe to read in place afterwards.
 */
#pragma once

#include "data/table/column_chunk.h"

/* Refuses columns that cannot be unpacked within the table's memory, and starts the child if any needs it. */
bool isolated_read_start(Table *table, Error *error);

bool isolated_read_numbers(Table *table, SourceFile *file, const SourceColumn *source_column, int64_t first,
                           int64_t count, NumberType type, void *out, Error *error);

/* Into an empty chunk, and at most first_read_rows(chunk->source_column) rows. */
bool isolated_read_text(Table *table, SourceFile *file, int64_t first, int64_t count, ColumnChunk *chunk,
                        Error *error);
int64_t isolated_read_rows(const SourceColumn *source_column);

/* Fills the chunk by whichever of the two suits its column. */
bool isolated_read_chunk(Table *table, SourceFile *file, int64_t first, int64_t count, ColumnChunk *chunk,
                         Buffer *scratch, Error *error);
