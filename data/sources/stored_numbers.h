/* Numbers as binary files store them, described by HDF5's types, whose conversions serve NumPy files too. */
#pragma once

#include <hdf5.h>

#include "data/sources/source.h"

/* Call before HDF5 on every thread: it must neither print its errors nor run its exit handler. */
void hdf5_enter(void);

/* Fills in the offer for an integer, float or enum type. */
void stored_number_describe(hid_t stored, SourceColumn *source_column);

hid_t stored_number_native(NumberType type);

/* HDF5 converts 16-bit floats very slowly, so they are read as they are and converted here. */
bool stored_number_is_half(hid_t stored);
hid_t stored_number_new_half(bool big_endian);

/* In place; `values` has room for the wider of the two types. */
bool stored_numbers_convert(hid_t stored, NumberType type, int64_t count, void *values);
