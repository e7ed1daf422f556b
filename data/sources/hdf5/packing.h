/* The conventions by which netCDF files pack measurements into small integers, and mark gaps in them. */
#pragma once

#include "data/sources/stored_numbers.h"

enum { MOST_GAPS = 16 };

/* value = stored * scale + offset, unless what is stored is one of `gaps` or lies outside least..most. */
typedef struct {
    double scale, offset;
    double gaps[MOST_GAPS];
    int gap_count;
    double least, most;
    double wrap; /* added to negative numbers, where unsigned ones are stored as signed */
    bool single; /* floats are stored, so the gaps match at that precision */
} Packing;

/* NULL if the stored numbers mean what they say. Otherwise the offer becomes one of floats. */
const Packing *packing_find(Region *region, hid_t dataset, hid_t type, PreprocessingVersion version,
                            SourceColumn *source_column);

bool packing_is_gap(const Packing *packing, double stored);

/* The values are floats or doubles. */
void packing_undo(const Packing *packing, NumberType type, int64_t count, void *values);
