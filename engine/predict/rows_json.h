/* Reads JSON into given rows. A value that its column cannot take is the fault of its row alone. */
#pragma once

#include "engine/config/json_text.h"
#include "engine/core/rows.h"

/* These fail only past the limit of values. Nested objects give the columns a.b, and other keys are ignored.
 */
bool rows_json_set_row(Rows *rows, int64_t row, JsonValue object, Error *error);
bool rows_json_set_cell(Rows *rows, int64_t row, int64_t column, JsonValue value, Error *error);

/* The column that a JSON string names, as rows_find_column finds it. */
int64_t rows_json_find_column(const Rows *rows, JsonValue name, bool *exact);

/* Of a value that is no list or object. */
RowCell rows_json_cell(Region *region, const InputColumn *column, JsonValue value);

/* A flag as a number, or as the column's classes spell it. */
RowCell rows_flag_cell(const InputColumn *column, bool flag);
