/* Looks up the texts of a map that may lack some. */
#pragma once

#include "engine/base/tree.h"

/* The scalar under `key`, or else `fallback`. */
static inline const char *tree_text_at(const Tree *map, const char *key, const char *fallback)
{
    const char *text = tree_text(tree_get(map, key));
    return text ? text : fallback;
}
