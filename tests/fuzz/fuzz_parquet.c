/* Any bytes as what is read of a Parquet file without DuckDB: Arrow's schema, pages' headers and folders'
 * keys. */
#include <fcntl.h>
#include <unistd.h>

#include "data/sources/parquet/arrow_schema.h"
#include "data/sources/parquet/checksums.h"
#include "data/sources/parquet/parts.h"
#include "tests/fuzz/harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    Region region = {0};
    ArrowFieldList fields;
    arrow_schema_read(&region, (Slice){(const char *)bytes, (int64_t)length}, &fields);
    require(fields.count <= (int64_t)length);

    const int file = open(harness_file(&region, bytes, length), O_RDONLY | O_CLOEXEC);
    require(file >= 0);
    checksums_hold(file, (ParquetExtent){0, (int64_t)length});
    close(file);

    const PartitionList keys =
        partitions_of(&region, &(Location){.path = harness_text(&region, bytes, length)});
    for (int64_t i = 0; i < keys.count; i++)
        require(strlen(keys.items[i].name) + strlen(keys.items[i].value) < length);
    region_free(&region);
    return 0;
}
