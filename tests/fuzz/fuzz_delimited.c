/* Any bytes as a table with a column y: encodings, compression, dialects, titles, footers and inference. */
#include "tests/fuzz/harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    static const char *const options[] = {"", "bad_rows: skip, csv: {comment: '#', missing: [-1]}",
                                          "csv: {names: [x, y]}", "csv: {literal_quotes: true}",
                                          "window: {length: 2, order_by: x}, input: y"};
    Region region = {0};
    harness_read_yaml(&region, region_format(&region, "{train: %s, target: y, %s}",
                                             harness_file(&region, bytes, length),
                                             options[length % COUNT_OF(options)]));
    region_free(&region);
    return 0;
}
