/* The types that pyarrow, pandas and Polars add to a file, since Parquet has no words for them. */
#pragma once

#include "data/parse/slice.h"

typedef struct {
    const char *name; /* a struct's member is a.b */
    const char *zone; /* of a timestamp: a name, or an offset such as +01:00; else "" */
    double ticks;     /* of a duration, in a second; else 0 */
    bool is_dictionary;
    bool is_period; /* of pandas: a count of months, say, since 1970 */
} ArrowField;

typedef LIST(ArrowField) ArrowFieldList;

/* One for each field that is no struct, from a schema in Arrow's IPC format. False if that is damaged. */
bool arrow_schema_read(Region *region, Slice message, ArrowFieldList *fields);
