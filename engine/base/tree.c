/* Builds and reads value trees. */
#include "engine/base/tree.h"

#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/text.h"

Tree *tree_new(Region *region, TreeKind kind)
{
    Tree *tree = NEW(region, Tree);
    tree->kind = kind;
    return tree;
}

Tree *tree_new_plain(Region *region, const char *spelling)
{
    Tree *tree = tree_new(region, TREE_SCALAR);
    tree->text = region_text(region, spelling);
    return tree;
}

Tree *tree_new_text(Region *region, const char *text)
{
    Tree *tree = tree_new_plain(region, text);
    tree->quoted = true;
    return tree;
}

Tree *tree_new_integer(Region *region, int64_t value)
{
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRId64, value);
    return tree_new_plain(region, digits);
}

Tree *tree_new_number(Region *region, double value)
{
    if (isfinite(value))
        return tree_new_plain(region, format_double(value).text);
    return tree_new_plain(region, isnan(value) ? ".nan" : value > 0 ? ".inf" : "-.inf");
}

Tree *tree_new_flag(Region *region, bool value)
{
    return tree_new_plain(region, value ? "true" : "false");
}

Tree *tree_copy(Region *region, const Tree *tree)
{
    if (!tree)
        return tree_new(region, TREE_NULL);
    Tree *copy = region_copy(region, tree, sizeof *tree);
    copy->text = tree->text ? region_text(region, tree->text) : NULL;
    copy->key = tree->key ? region_text(region, tree->key) : NULL;
    copy->children.capacity = tree->children.count;
    copy->children.items = NEW_ARRAY(region, Tree *, tree->children.count);
    for (int64_t i = 0; i < tree->children.count; i++)
        copy->children.items[i] = tree_copy(region, tree->children.items[i]);
    return copy;
}

Tree *tree_append(Region *region, Tree *list, Tree *child)
{
    APPEND(region, list->children, child);
    return child;
}

static int64_t index_of(const Tree *map, const char *key)
{
    for (int64_t i = 0; tree_is(map, TREE_MAP) && i < map->children.count; i++)
        if (text_equal(map->children.items[i]->key, key))
            return i;
    return -1;
}

Tree *tree_set(Region *region, Tree *map, const char *key, Tree *child)
{
    int64_t index = index_of(map, key);
    child->key = region_text(region, key);
    return index < 0 ? tree_append(region, map, child) : (map->children.items[index] = child);
}

void tree_remove(Tree *map, const char *key)
{
    int64_t index = index_of(map, key);
    if (index < 0)
        return;
    Tree **gap = map->children.items + index;
    memmove(gap, gap + 1, (size_t)(--map->children.count - index) * sizeof *gap);
}

Tree *tree_get(const Tree *map, const char *key)
{
    return tree_item(map, index_of(map, key));
}

Tree *tree_item(const Tree *tree, int64_t index)
{
    return index >= 0 && index < tree_count(tree) ? tree->children.items[index] : NULL;
}

const char *tree_text(const Tree *tree)
{
    return tree_is(tree, TREE_SCALAR) ? tree->text : NULL;
}

static const char *spelling_of(const Tree *tree)
{
    return tree_is(tree, TREE_SCALAR) ? tree->text : "";
}

/* 0x1F or 0o17 */
static bool prefixed_integer(const char *text, double *value)
{
    bool hexadecimal = strncmp(text, "0x", 2) == 0;
    if (!hexadecimal && strncmp(text, "0o", 2) != 0)
        return false;
    size_t digits = strspn(text + 2, hexadecimal ? "0123456789abcdefABCDEF" : "01234567");
    if (digits == 0 || digits > 13 || text[2 + digits])
        return false;
    *value = (double)strtoll(text + 2, NULL, hexadecimal ? 16 : 8);
    return true;
}

bool tree_number(const Tree *tree, double *value)
{
    const char *text = spelling_of(tree), *unsigned_text = text + (*text == '-' || *text == '+');
    if (strcasecmp(unsigned_text, ".inf") == 0 || strcasecmp(text, ".nan") == 0) {
        *value = strcasecmp(text, ".nan") == 0 ? NAN : *text == '-' ? -INFINITY : INFINITY;
        return true;
    }
    if (!*text || text[strspn(text, "0123456789+-.eE")]) /* strtod alone would take hex and words */
        return prefixed_integer(text, value);
    char *end;
    double number = strtod(text, &end);
    if (!*end)
        *value = number;
    return !*end;
}

bool tree_integer(const Tree *tree, int64_t *value)
{
    double number;
    if (!tree_number(tree, &number))
        return false;
    char *end;
    errno = 0;
    int64_t exact = strtoll(tree->text, &end, 10);
    bool all_digits = !*end && errno == 0;
    if (!all_digits && (number != floor(number) || fabs(number) > 0x1p53))
        return false;
    *value = all_digits ? exact : (int64_t)number;
    return true;
}

bool tree_flag(const Tree *tree, bool *value)
{
    const char *text = spelling_of(tree);
    if (strcasecmp(text, "true") != 0 && strcasecmp(text, "false") != 0)
        return false;
    *value = strcasecmp(text, "true") == 0;
    return true;
}

const char *tree_path(Region *region, const Tree *tree)
{
    const char *folder = tree->place.folder;
    if (!folder || !*folder || tree->text[0] == '/' || text_equal(tree->text, "-"))
        return region_text(region, tree->text);
    return region_format(region, "%s/%s", folder, tree->text);
}

static bool scalars_equal(const Tree *a, const Tree *b)
{
    int64_t whole_a, whole_b;
    double number_a, number_b;
    if (a->quoted || b->quoted)
        return text_equal(a->text, b->text);
    if (tree_integer(a, &whole_a) && tree_integer(b, &whole_b))
        return whole_a == whole_b;
    return text_equal(a->text, b->text) ||
           (tree_number(a, &number_a) && tree_number(b, &number_b) && number_a == number_b);
}

bool tree_equal(const Tree *a, const Tree *b)
{
    if (!a || !b)
        return tree_is(a, TREE_NULL) && tree_is(b, TREE_NULL);
    if (a->kind != b->kind || tree_count(a) != tree_count(b))
        return false;
    if (a->kind == TREE_SCALAR)
        return scalars_equal(a, b);
    for (int64_t i = 0; i < tree_count(a); i++) {
        const Tree *child = a->children.items[i];
        if (!tree_equal(child, a->kind == TREE_MAP ? tree_get(b, child->key) : tree_item(b, i)))
            return false;
    }
    return true;
}

void error_set_at(Error *error, Place place, const char *format, ...)
{
    char message[sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    error_set(error, STATUS_USAGE, "%s", message);
    if (place.file && place.line)
        error_prepend(error, "%s:%d:%d: ", place.file, place.line, place.column);
    else if (place.file)
        error_prepend(error, "%s: ", place.file);
}
