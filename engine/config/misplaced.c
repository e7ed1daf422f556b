/* Finds keys that exist but stand in the wrong section, as a slip of indentation leaves them. */
#include <string.h>

#include "engine/config/config.h"

/* Layers and encoders are left out: an item of a list or a column has no one path that could be named. */
static bool kinds_have(const Option *option, const char *key)
{
    for (const Kind *const *kind = option->kinds; option->type == OPTION_KIND && *kind; kind++)
        if (option_find((*kind)->options, key))
            return true;
    return false;
}

static void add_paths(Region *region, const Option *options, const char *prefix, const char *key,
                      TextList *paths)
{
    if (option_find(options, key))
        APPEND(region, *paths, region_format(region, "%s%s", prefix, key));
    for (const Option *option = options; option && option->name; option++) {
        if (option->type == OPTION_INCLUDE)
            continue;
        const char *below = region_format(region, "%s%s.", prefix, option->name);
        add_paths(region, option->options, below, key, paths);
        if (kinds_have(option, key))
            APPEND(region, *paths, region_format(region, "%s%s", below, key));
    }
}

TextList config_key_paths(Region *region, const Option *options, const char *key)
{
    TextList paths = {0};
    add_paths(region, options, "", key, &paths);
    return paths;
}

typedef struct {
    Region *region;
    const Option *top;
    Error *error;
} Checker;

static bool check_stray(const Checker *c, const Tree *stray, const char *section)
{
    TextList paths = config_key_paths(c->region, c->top, stray->key);
    if (paths.count == 0)
        return true;
    error_set_at(c->error, stray->key_place.file ? stray->key_place : stray->place,
                 "unknown key '%s' in %s; it belongs", stray->key, section);
    for (int64_t i = 0; i < paths.count; i++) {
        const char *path = paths.items[i], *dot = strrchr(path, '.');
        error_append(c->error, "%s %s%.*s", i ? " or" : "", dot ? "under " : "at the top level",
                     dot ? (int)(dot - path) : 0, path);
    }
    return false;
}

static bool check_section(const Checker *c, const Option *options, const Tree *map, const char *section)
{
    for (int64_t i = 0; options && tree_is(map, TREE_MAP) && i < tree_count(map); i++) {
        const Tree *child = tree_item(map, i);
        const Option *option = option_find(options, child->key);
        if (option)
            TRY(check_section(c, option->options, child, option->name));
        else
            TRY(check_stray(c, child, section));
    }
    return true;
}

bool config_check_placement(Region *region, const Option *options, const Tree *config, Error *error)
{
    return check_section(&(Checker){region, options, error}, options, config, "the config");
}
