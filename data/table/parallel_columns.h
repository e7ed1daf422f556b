/* Reads a file whose columns are stored apart, each from its first row to its last, several at a time. */
#pragma once

#include "data/table/column_chunk.h"

/* For a file that has `finish_column`. Arrays are left for later. */
bool parallel_columns_read(const RowSink *sink, int64_t rows, Error *error);
