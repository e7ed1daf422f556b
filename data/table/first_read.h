/*
 * The first read of a column's rows, which for a fragile offer happens in a child process. Rows that have
 * come through once are safe to read in place afterwards.
 */
#pragma once

#include "data/table/column_chunk.h"

/* Refuses columns that cannot be unpacked within the table's memory, and starts the child if any needs it. */
bool first_read_start(Table *table, Error *error);

bool first_read_numbers(Table *table, SourceFile *part, const SourceColumn *offer, int64_t first,
                        int64_t count, NumberType type, void *out, Error *error);

/* Into an empty piece, and at most first_read_rows(piece->offer) rows. */
bool first_read_text(Table *table, SourceFile *part, int64_t first, int64_t count, ColumnChunk *piece,
                     Error *error);
int64_t first_read_rows(const SourceColumn *offer);
