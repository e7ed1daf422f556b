/* Reads a checkpoint's config, and hands it to its family. */
#include "engine/config/json.h"
#include "engine/convert/pretrained/family.h"
#include "engine/store/files.h"

#include <string.h>
#include <sys/stat.h>

enum { MAX_JSON_BYTES = 32 << 20 };

static const struct {
    const char *model_type;
    bool (*describe)(Backbone *b, Error *error);
} families[] = {
    {"resnet", resnet_describe},         {"vit", vit_describe},
    {"dinov2", dinov2_describe},         {"bert", bert_describe},
    {"distilbert", distilbert_describe},
};

const Tree *checkpoint_parse_json(Region *region, const char *path, Error *error)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > MAX_JSON_BYTES) {
        error_set(error, STATUS_DATA, "%s must be a plain file of at most %s", path,
                  format_bytes(MAX_JSON_BYTES).text);
        return NULL;
    }
    Text text = {0};
    const Tree *tree = NULL;
    if (file_read_if_present(path, &text, error)) {
        const char *json = text_string(&text);
        const size_t mark = strncmp(json, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0; /* as Windows editors write it */
        tree = json_parse(region, json + mark, text.length - mark, path, error);
    }
    text_free(&text);
    return tree;
}

static bool find_file(Backbone *b, const char *name, bool required, const char **path, Error *error)
{
    error->status = STATUS_OK;
    *path = hub_fetch(b->region, b->description, name, required, error);
    if (*path)
        APPEND(b->region, b->files, (CheckpointFile){name, *path});
    return *path || error->status == STATUS_OK;
}

bool backbone_find_file(Backbone *b, const char *name, const char **path, Error *error)
{
    return find_file(b, name, false, path, error);
}

bool backbone_read_json(Backbone *b, const char *name, const Tree **tree, Error *error)
{
    const char *path;
    TRY(backbone_find_file(b, name, &path, error));
    *tree = path ? checkpoint_parse_json(b->region, path, error) : NULL;
    return *tree || !path;
}

bool backbone_read_options(Backbone *b, const Option *options, const Tree *map, void *spec, Error *error)
{
    Tree *known = tree_new(b->region, TREE_MAP);
    known->place = map ? map->place : b->config->place;
    for (int64_t i = 0; i < tree_count(map); i++) {
        const Tree *entry = tree_item(map, i);
        if (entry->key && option_find(options, entry->key) && !tree_is(entry, TREE_NULL))
            tree_set(b->region, known, entry->key, tree_copy(b->region, entry));
    }
    return options_read(b->region, options, known, "it", spec, error);
}

bool backbone_require(const Backbone *b, const char *key, const char *value, Error *error)
{
    const Tree *given = tree_get(b->config, key);
    if (tree_is(given, TREE_NULL) || text_equal(tree_text(given), value))
        return true;
    return fail(error, STATUS_USAGE, "its config.json has '%s: %.100s', but only '%s' is supported", key,
                tree_text(given) ? given->text : "...", value);
}

bool backbone_describe(Backbone *b, Error *error)
{
    const char *path;
    TRY(find_file(b, "config.json", true, &path, error));
    TRY(b->config = checkpoint_parse_json(b->region, path, error));
    b->layers = tree_new(b->region, TREE_LIST);
    if (tree_get(b->config, "auto_map"))
        return fail(
            error, STATUS_USAGE,
            "its config.json has 'auto_map': the network is Python code of its own, which is never run");
    if (tree_get(b->config, "architecture"))
        return timm_resnet_describe(b, error);
    const char *type = tree_text(tree_get(b->config, "model_type"));
    if (!type)
        return fail(error, STATUS_DATA, "%s names no 'model_type' (Transformers) or 'architecture' (timm)",
                    path);
    for (int64_t i = 0; i < COUNT_OF(families); i++)
        if (text_equal(families[i].model_type, type))
            return families[i].describe(b, error);
    error_set(error, STATUS_USAGE, "its architecture '%.100s' is not supported; those that are: ", type);
    for (int64_t i = 0; i < COUNT_OF(families); i++)
        error_append(error, "%s, ", families[i].model_type);
    error_append(error, "and timm's plain ResNets");
    return false;
}
