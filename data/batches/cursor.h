/* Passes over a split. */
#pragma once

#include "data/batches/row_store.h"

Cursor *cursor_open(const RowStore *store, const Pass *pass, Error *error);
int64_t cursor_bytes(const RowStore *store, const Pass *pass);
