/* For the data tests: writes HDF5 datasets and attributes. */
#pragma once

#include <hdf5.h>

#include "tests/support/tables.h"

hid_t h5_create(const char *path);
hid_t h5_space(Shape shape);
hid_t h5_string(size_t size);

/* Makes the groups on the way. With no `values`, nothing is written. */
void h5_add(hid_t file, const char *name, hid_t type, Shape shape, hid_t creation, const void *values);

void h5_set_text(hid_t file, const char *object, const char *name, const char *text);
void h5_set_numbers(hid_t file, const char *object, const char *name, int count, const double *values);
