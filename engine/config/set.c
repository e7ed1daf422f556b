/* Applies --set KEY=VALUE to a config. */
#include <string.h>

#include "engine/config/config.h"
#include "engine/config/guide.h"

/* A walk along a dotted path, which makes the mappings that are missing on its way. */
typedef struct {
    Region *region;
    Place place;
    Error *error;
    Tree *tree;
    Guide guide;
} Walk;

typedef struct {
    const char *name;
    const Kind *kind;
    Tree *tree;
} NamedLayer;

typedef LIST(NamedLayer) NamedLayers;

/* Splits KEY into its segments and returns VALUE. A segment in quotes may hold dots and equals signs. */
static const char *split_assignment(Region *region, const char *text, TextList *segments)
{
    for (;;) {
        bool quoted = *text == '"' || *text == '\'';
        const char *start = text + quoted, *end = quoted ? strchr(start, *text) : strpbrk(start, ".=");
        if (!end || end == start)
            return NULL;
        APPEND(region, *segments, region_format(region, "%.*s", (int)(end - start), start));
        text = end + quoted;
        if (*text != '.')
            return *text == '=' ? text + 1 : NULL;
        text++;
    }
}

/* Lists the layers of a `model`, and those nested in them. */
static void list_layers(Region *region, Guide guide, const Tree *list, NamedLayers *layers)
{
    for (int64_t i = 0; tree_is(list, TREE_LIST) && i < tree_count(list); i++) {
        Tree *layer = tree_item(list, i);
        const Kind *kind = guide_kind(guide, layer);
        const Tree *options = tree_item(layer, 0);
        if (!kind || layers->count > MAX_CONFIG_LAYERS)
            continue;
        APPEND(region, *layers, (NamedLayer){tree_text(tree_get(options, "name")), kind, layer});
        list_layers(region, guide, tree_is(options, TREE_LIST) ? options : tree_get(options, "layers"),
                    layers);
    }
}

static Tree *find_layer(NamedLayers layers, const char *name)
{
    for (int64_t i = 0; i < layers.count; i++)
        if (text_equal(layers.items[i].name, name))
            return layers.items[i].tree;
    return NULL;
}

/* Gives each unnamed layer the first free KIND_N, as layers_name will when the model is built. */
static void name_layers(Region *region, const Kind *const *kinds, NamedLayers layers)
{
    for (; kinds && *kinds; kinds++) {
        int number = 0;
        for (int64_t i = 0; i < layers.count; i++) {
            NamedLayer *layer = &layers.items[i];
            while (layer->kind == *kinds && !layer->name) {
                const char *name = region_format(region, "%s_%d", (*kinds)->name, ++number);
                layer->name = find_layer(layers, name) ? NULL : name;
            }
        }
    }
}

static bool enter_layer(Walk *walk, const char *name)
{
    NamedLayers layers = {0};
    list_layers(walk->region, walk->guide, walk->tree, &layers);
    name_layers(walk->region, walk->guide.kinds, layers);
    walk->tree = find_layer(layers, name);
    if (walk->tree)
        return true;
    Suggestion suggestion = {.wanted = name};
    for (int64_t i = 0; i < layers.count; i++)
        suggestion_offer(&suggestion, layers.items[i].name);
    error_set_at(walk->error, walk->place, "no item is named '%.100s'%s", name,
                 suggestion_phrase(&suggestion).text);
    if (!suggestion.best)
        error_append(walk->error, "; give its index, from 0%s", layers.count ? ", or one of" : "");
    for (int64_t i = 0; !suggestion.best && i < layers.count; i++)
        error_append(walk->error, "%s %s", i ? "," : "", layers.items[i].name);
    return false;
}

static bool enter_item(Walk *walk, const char *segment)
{
    int64_t index, count = tree_count(walk->tree);
    walk->guide = guide_child(walk->guide, NULL);
    if (!tree_integer(tree_new_plain(walk->region, segment), &index))
        return enter_layer(walk, segment);
    walk->tree = tree_item(walk->tree, index < 0 ? count + index : index);
    return walk->tree ||
           fail_at(walk->error, walk->place, "there is no item %s in a list of %" PRId64 "; the first is 0",
                   segment, count);
}

static bool enter_key(Walk *walk, const char *key)
{
    Tree *map = walk->tree;
    if (map->kind == TREE_SCALAR)
        return fail_at(
            walk->error, walk->place,
            "'%.100s' has no '%.100s' in it, as it is not a mapping; set it whole, as in {%.100s: ...}",
            map->text, key, key);
    map->kind = TREE_MAP;
    walk->guide = guide_child(walk->guide, key);
    walk->tree = tree_get(map, key);
    if (!walk->tree) {
        walk->tree = tree_set(walk->region, map, key, tree_new(walk->region, TREE_NULL));
        walk->tree->place = walk->tree->key_place = walk->place;
    }
    return true;
}

/* The segment that names a kind may be left out: optimizer.learning_rate is optimizer.adam.learning_rate. */
static bool enter(Walk *walk, const char *segment, bool in_list)
{
    if (walk->tree->kind == TREE_LIST)
        return enter_item(walk, segment);
    const Kind *kind = guide_kind(walk->guide, walk->tree);
    const Kind *named = guide_kind(walk->guide, tree_new_plain(walk->region, segment));
    if (named && kind && (option_find(kind->options, segment) || (in_list && named != kind)))
        named = NULL;
    if (named && named != kind) {
        kind = named;
        walk->tree->children.count = 0;
        walk->tree->place = walk->place;
    }
    if (kind) {
        Guide guide = {.kinds = walk->guide.kinds, .typed = walk->guide.typed && !named};
        if (!named || !tree_get(walk->tree, "type"))
            walk->tree = guide_open_kind(walk->region, guide, kind, walk->tree);
        walk->guide = (Guide){kind->options};
    }
    return named || enter_key(walk, segment);
}

static bool set_along(Walk walk, TextList segments, const Tree *value)
{
    bool in_list = false;
    for (int64_t i = 0; i < segments.count; i++) {
        bool enters_list = walk.tree->kind == TREE_LIST;
        TRY(enter(&walk, segments.items[i], in_list));
        in_list = enters_list;
    }
    Tree replaced = *walk.tree;
    *walk.tree = *value;
    walk.tree->key = replaced.key;
    walk.tree->key_place = replaced.key_place;
    return true;
}

bool config_set(Region *region, const Option *options, Tree *config, const char *assignment, Error *error)
{
    TextList segments = {0};
    const char *text = split_assignment(region, assignment, &segments);
    if (!text || segments.count > MAX_CONFIG_DEPTH)
        return fail(error, STATUS_USAGE, "--set takes KEY=VALUE, such as training.epochs=20, not '%.200s'",
                    assignment);
    const char *flag =
        region_format(region, "--set %.*s", (int)min64(200, text - assignment - 1), assignment);
    const Tree *value = config_parse_value(region, text, flag, error);
    return value && set_along((Walk){region, {.file = flag}, error, config, {options}}, segments, value);
}

bool config_set_tree(Region *region, const Option *options, Tree *config, const char *key, const Tree *value,
                     Error *error)
{
    TextList segments = {0};
    split_assignment(region, region_format(region, "%s=", key), &segments);
    return set_along((Walk){region, value->place, error, config, {options}}, segments, value);
}
