/* Each line as a --set, and the whole as a second config, over a config with every form of a kind. */
#include <string.h>

#include "data/preprocess/settings.h"
#include "engine/config/config.h"
#include "tests/fuzz/harness.h"

/* Only their names and nesting guide an edit, so these stand in for the engine's tables. */
static const Kind *const kinds[4];
static const Option dense[] = {{"units"}, {"name"}, {0}}, nested[] = {{"layers", .kinds = kinds}, {0}};
static const Kind *const kinds[4] = {&(const Kind){"dense", "", dense}, &(const Kind){"nested", "", nested},
                                     &(const Kind){"flatten"}};
static const Option options[] = {{"data", .options = data_options},
                                 {"model", .kinds = kinds},
                                 {"optimizer", .kinds = kinds, .fallback = "dense"},
                                 {0}};

static const char CONFIG[] =
    "data: {train: a.csv, target: y, columns: {a: number, b: {type: bins, edges: [1]}}}\n"
    "model: [dense: 4, flatten, nested: [dense: {name: inner}]]\n"
    "expect: [loss < 1]\n";

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    Region region = {0};
    Error error = {0};
    char *text = harness_text(&region, bytes, length);
    Tree *config = config_parse_text(&region, CONFIG, "model.yaml", &error);
    Tree *over = config_parse_text(&region, text, "over.yaml", &error);
    if (tree_is(over, TREE_MAP))
        config_merge(&region, options, config, over, NULL);
    for (const char *line; (line = strsep(&text, "\n"));)
        if (!config_set(&region, options, config, line, &error))
            harness_check_refusal(&error);
    require(tree_equal(config, tree_copy(&region, config)));
    if (!data_check(tree_get(config, "data"), &error))
        harness_check_refusal(&error);
    region_free(&region);
    return 0;
}
