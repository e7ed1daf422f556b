/*
 * Fills the composed inputs and the forecast targets of one window. Of the rows after the origin, an input
 * reads only the features that are known there.
 */
#pragma once

#include "data/batches/row_store.h"

typedef struct WindowWriter WindowWriter;

WindowWriter *window_writer_new(const RowStore *store); /* NULL if no field needs one */
void window_writer_free(WindowWriter *writer);          /* accepts NULL */

/* The example's anchor row lies at `slot` of the `views`. It goes to place `index` of each destination. */
bool window_write_example(WindowWriter *writer, char *const *views, int64_t slot, int64_t anchor,
                          const Destination *fields, int64_t index, Error *error);
