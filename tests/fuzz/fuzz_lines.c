/* Any bytes as a text file whose lines are a column: encodings, line ends and empty lines. */
#include "tests/fuzz/harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    Region region = {0};
    const char *path = harness_file(&region, bytes, length);
    harness_read_yaml(&region, region_format(&region, "{train: {x: %s, y: %s}, target: y, %s}", path, path,
                                             length % 2 ? "bad_rows: skip, columns: {x: text}" : ""));
    region_free(&region);
    return 0;
}
