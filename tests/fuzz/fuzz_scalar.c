/* Any text as a config's number, flag, size or duration: what is read must be in range, and write back. */
#include <math.h>

#include "engine/base/options.h"
#include "tests/fuzz/harness.h"

typedef struct {
    int64_t integer, bytes;
    double number, duration;
    bool flag;
} Scalars;

static const Option options[] = {
    OPTION(Scalars, integer, INTEGER, "", .allows_auto = true),
    OPTION(Scalars, bytes, BYTES, ""),
    OPTION(Scalars, number, NUMBER, "", ANY_SIGN),
    OPTION(Scalars, duration, DURATION, ""),
    OPTION(Scalars, flag, FLAG, ""),
    {0},
};

static void check_option(Region *region, const char *key, const char *text)
{
    Tree *map = tree_new(region, TREE_MAP);
    tree_set(region, map, key, tree_new_plain(region, text));
    Scalars read = {0}, again = {0};
    Error error = {0};
    if (!options_read(region, options, map, "it", &read, &error)) {
        harness_check_refusal(&error);
        return;
    }
    require(read.integer >= AUTO && read.bytes >= 0 && !isinf(read.number) && read.duration >= 0);
    require(options_read(region, options, options_write(region, options, &read), "it", &again, &error));
    require(again.integer == read.integer && again.bytes == read.bytes && again.duration == read.duration &&
            again.flag == read.flag && (again.number == read.number || isnan(read.number)));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    Region region = {0};
    for (const Option *option = options; option->name; option++)
        check_option(&region, option->name, harness_text(&region, bytes, length));
    region_free(&region);
    return 0;
}
