/* Passes over a split. */
#pragma once

#include "data/batches/row_store.h"

Cursor *cursor_open(const Supply *supply, const Pass *pass, Error *error);
int64_t cursor_bytes(const Supply *supply, const Pass *pass);
