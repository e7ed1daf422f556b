/* Follows option tables through a config, and evens out the spellings of a kind. */
#include "engine/config/guide.h"

#include "engine/base/text.h"

Guide guide_child(Guide guide, const char *key)
{
    if (guide.kinds)
        return (Guide){.kinds = guide.kinds, .typed = guide.by_column};
    const Option *option = option_find(guide.options, key);
    if (!option)
        return (Guide){0};
    return (Guide){option->options, option->kinds, option->fallback,
                   .by_column = option->kinds && text_equal(key, "columns")};
}

static const char *type_written(Guide guide, const Tree *tree)
{
    return guide.typed ? tree_text(tree_get(tree, "type")) : NULL;
}

const Kind *guide_kind(Guide guide, const Tree *tree)
{
    if (!guide.kinds || guide.by_column)
        return NULL;
    if (type_written(guide, tree))
        return kind_find(guide.kinds, type_written(guide, tree));
    if (tree_is(tree, TREE_MAP) && tree_count(tree) == 1)
        return kind_find(guide.kinds, tree_item(tree, 0)->key);
    return kind_find(guide.kinds, tree_is(tree, TREE_NULL) ? guide.fallback : tree_text(tree));
}

/* The options of `kind`, `kind: first_option` or `kind: {options}` as a mapping. */
static Tree *options_of(Region *region, const Kind *kind, Tree *tree)
{
    Tree *written = tree_item(tree, 0);
    if (tree_is(written, TREE_MAP))
        return written;
    Tree *options = tree_new(region, TREE_MAP);
    options->place = options->key_place = tree->place;
    if (!tree_is(written, TREE_NULL))
        tree_set(region, options,
                 kind->options && kind->options->name ? kind->options->name : tree_item(tree, 0)->key,
                 written);
    return options;
}

Tree *guide_open_kind(Region *region, Guide guide, const Kind *kind, Tree *tree)
{
    if (type_written(guide, tree))
        return tree;
    Tree *options = options_of(region, kind, tree);
    *tree = (Tree){.kind = TREE_MAP, .place = tree->place, .key = tree->key, .key_place = tree->key_place};
    if (!guide.typed)
        return tree_set(region, tree, kind->name, options);
    tree->children = options->children;
    tree_set(region, tree, "type", tree_new_plain(region, kind->name))->place = tree->place;
    return tree;
}
