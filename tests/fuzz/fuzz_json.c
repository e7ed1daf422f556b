/* Any bytes as the rest of a JSON file with a column y: where rows end, nesting, lists, and mended tokens. */
#include "data/parse/buffer.h"
#include "tests/fuzz/harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    static const char *const starts[] = {"{\"y\": 0}\n", "[{\"y\": 0},", "{\"y\":\n0}"};
    const char *start = starts[length % COUNT_OF(starts)];
    Region region = {0};
    Buffer text = {0};
    buffer_append(&text, start, (int64_t)strlen(start));
    buffer_append(&text, bytes, (int64_t)length);
    buffer_append(&text, "]", *start == '[');
    harness_read_yaml(&region, region_format(&region, "{train: %s, target: y, bad_rows: %s}",
                                             harness_file(&region, text.bytes, (size_t)text.length),
                                             length % 2 ? "skip" : "error"));
    buffer_free(&text);
    region_free(&region);
    return 0;
}
