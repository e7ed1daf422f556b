/* Reads configs from files, text and the command line. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "engine/config/config.h"
#include "engine/config/parse.h"
#include "engine/config/scalar.h"

Tree *config_parse_text(Region *region, const char *text, const char *name, Error *error)
{
    Place origin = {.file = region_text(region, name), .line = 1, .column = 1};
    return config_parse_yaml(region, text, strlen(text), origin, error);
}

/* On a command line, a glob such as *.csv or a delimiter such as | is text, although it is YAML syntax. */
static bool is_bare_text(const char *text)
{
    return !scalar_is_null(text) && (!text[1] || strchr("*,%@`#", text[0]));
}

Tree *config_parse_value(Region *region, const char *text, const char *flag, Error *error)
{
    Place origin = {.file = region_text(region, flag)};
    if (!is_bare_text(text))
        return config_parse_yaml(region, text, strlen(text), origin, error);
    Tree *tree = tree_new_plain(region, text);
    tree->place = origin;
    return tree;
}

/* A pipe, as from <(...), has no folder that its paths could mean. */
static const char *folder_of(Region *region, const char *path, FILE *file)
{
    struct stat status;
    const char *slash = strrchr(path, '/');
    if (!slash || text_equal(path, "/dev/stdin") || fstat(fileno(file), &status) != 0 ||
        !S_ISREG(status.st_mode))
        return NULL;
    return region_format(region, "%.*s", (int)max64(1, slash - path), path);
}

static Tree *parse_file(Region *region, const char *path, FILE *file, Error *error)
{
    char *text = allocate(MAX_CONFIG_BYTES + 2);
    size_t length = fread(text, 1, MAX_CONFIG_BYTES + 1, file);
    Tree *tree = NULL;
    if (ferror(file)) {
        error_set(error, STATUS_USAGE, "cannot read the config %s: %s", path, strerror(errno));
    } else {
        Place origin = {region_text(region, path), folder_of(region, path, file), 1, 1};
        tree = config_parse_yaml(region, text, length, origin, error);
    }
    free(text);
    return tree;
}

Tree *config_load(Region *region, const char *path, Error *error)
{
    FILE *file = fopen(path, "rbe");
    if (!file) {
        error_set(error, STATUS_USAGE, "cannot open the config %s: %s", path, strerror(errno));
        return NULL;
    }
    Tree *tree = parse_file(region, path, file, error);
    fclose(file);
    if (!tree || tree->kind == TREE_MAP)
        return tree;
    if (tree->kind == TREE_NULL) {
        tree->kind = TREE_MAP;
        return tree;
    }
    error_set_at(error, tree->place,
                 "a config is a mapping with keys such as 'data' and 'model', but this is %s",
                 tree->kind == TREE_LIST ? "a list" : "plain text");
    return NULL;
}
