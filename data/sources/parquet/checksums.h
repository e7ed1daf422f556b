/* The checksums that Spark's pages have, and pyarrow's if asked. DuckDB does not look at them. */
#pragma once

#include "engine/core/parquet.h"

/* False if a page differs from its checksum. It stops at the first page that has none. */
bool checksums_hold(int descriptor, ParquetExtent chunk);
