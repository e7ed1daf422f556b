/* A table that is stored as a folder of Parquet files, as Spark, Hive, DuckDB and pyarrow write them. */
#pragma once

#include "data/sources/location.h"
#include "engine/base/options.h"

/* A folder named key=value, which gives a column to the files in it. */
typedef struct {
    const char *name, *value;
    bool is_above_source; /* the SOURCE names this folder itself, so the value never varies */
} Partition;

typedef LIST(Partition) PartitionList;

bool parquet_is_head(Slice head);

/* The files of such a folder, in natural order. None if it is another kind, such as one of images. */
bool parts_find(Region *region, const char *folder, TextList *parts, Error *error);

PartitionList partitions_of(Region *region, const Location *location);
