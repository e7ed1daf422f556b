/* Knows under which names each version of Keras keeps a layer's weights. */
#include <ctype.h>
#include <string.h>

#include "engine/convert/keras/translation.h"

static const char EARLY_LAYERS[] = "_layer_checkpoint_dependencies"; /* for "layers", before Keras 2.14 */

const char *keras_zipped_list(const KerasFile *file, const char *folder, const char *part)
{
    const char *list = region_format(file->region, "%s%svars", folder, part);
    if (archive_has(&file->weights, list))
        return list;
    /* On Windows, Keras 2 joined all but the last name with backslashes, which to HDF5 are letters. */
    char *joined = region_text(file->region, list);
    for (char *slash; (slash = strchr(joined, '/')) != strrchr(joined, '/');)
        *slash = '\\';
    return archive_has(&file->weights, joined) ? joined : list;
}

static bool is_zipped(const KerasFile *file, const char *outer, const char *folder)
{
    const char *part = region_format(file->region, "%s/", folder);
    return file->image && archive_has(&file->weights, keras_zipped_list(file, outer, part));
}

static const char *snake_case(Region *region, const char *class_name)
{
    char *snake = region_allocate(region, 2 * strlen(class_name) + 1), *end = snake;
    for (const unsigned char *at = (const unsigned char *)class_name; *at; at++) {
        if (end > snake && isupper(*at) && (islower(at[-1]) || islower(at[1])))
            *end++ = '_';
        *end++ = (char)tolower(*at);
    }
    return snake;
}

/* By class and count: layers/batch_normalization, layers/batch_normalization_1. */
static const char *next_folder(Region *region, const char *layers, Tree *counts, const Tree *entry)
{
    const char *snake = snake_case(region, entry_class(entry));
    int64_t count = 0;
    tree_integer(tree_get(counts, snake), &count);
    tree_set(region, counts, snake, tree_new_integer(region, count + 1));
    return count == 0 ? region_format(region, "%s/%s", layers, snake)
                      : region_format(region, "%s/%s_%" PRId64, layers, snake, count);
}

static bool has_early_layout(const KerasFile *file, const char *outer, const Tree *entries)
{
    const Tree *last = tree_item(entries, tree_count(entries) - 1);
    const char *snake = snake_case(file->region, entry_class(last));
    return is_zipped(file, outer, region_format(file->region, "%s/%s", EARLY_LAYERS, snake));
}

TextList keras_layer_folders(const KerasFile *file, const char *outer, const Tree *entries)
{
    Region *region = file->region;
    const bool early = has_early_layout(file, outer, entries);
    Tree *counts = tree_new(region, TREE_MAP);
    TextList folders = {0};
    for (int64_t i = 0; i < tree_count(entries); i++) {
        const Tree *entry = tree_item(entries, i);
        const char *folder = next_folder(region, early ? EARLY_LAYERS : "layers", counts, entry);
        if (early && !is_zipped(file, outer, folder)) /* a layer with weights was counted twice */
            folder = next_folder(region, EARLY_LAYERS, counts, entry);
        const char *attribute =
            file->saved ? saved_model_find_layer(file->saved, outer, entry_name(entry)) : NULL;
        APPEND(region, folders, attribute ? attribute : folder);
    }
    return folders;
}
