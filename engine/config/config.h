/* Configs: YAML to value trees that remember their places, merging, overrides, and YAML again. */
#pragma once

#include "engine/base/options.h"
#include "engine/base/reporter.h"
#include "engine/base/text.h"

enum {
    MAX_CONFIG_BYTES = 1 << 20,
    MAX_CONFIG_DEPTH = 32,
    MAX_CONFIG_NODES = 100000,
    MAX_CONFIG_LAYERS = 1000
};

/*
 * Parses one YAML document, with its aliases, merge keys and ${VARIABLES} resolved. `name` starts every error
 * about a value from it, and its paths are relative to the working directory. Empty text is a TREE_NULL.
 */
Tree *config_parse_text(Region *region, const char *text, const char *name, Error *error);

/* The same for a value on the command line: its places name `flag`, and have no line or column. */
Tree *config_parse_value(Region *region, const char *text, const char *flag, Error *error);

/* Reads a file that holds a mapping. Its paths are relative to its folder. */
Tree *config_load(Region *region, const char *path, Error *error);

/*
 * Lays the config `over` on `base`, and takes its nodes: mappings merge key by key, lists and a changed kind
 * are replaced whole, and `expect` accumulates. `options` says which keys hold a kind.
 */
void config_merge(Region *region, const Option *options, Tree *base, Tree *over, Reporter *reporter);

/* Applies KEY=VALUE. KEY is a dotted path, which names a list's item by its index or a layer by its name. */
bool config_set(Region *region, const Option *options, Tree *config, const char *assignment, Error *error);
bool config_set_tree(Region *region, const Option *options, Tree *config, const char *key, const Tree *value,
                     Error *error);

/* The dotted paths at which the sections have a key of this name. */
TextList config_key_paths(Region *region, const Option *options, const char *key);

/*
 * Refuses a key that belongs in another section, and says which. Other unknown keys are left to the readers.
 */
bool config_check_placement(Region *region, const Option *options, const Tree *config, Error *error);

/* Appends YAML that config_parse_text reads back as an equal tree. */
void config_write(const Tree *tree, Text *out);
