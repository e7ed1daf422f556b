/* Reads config values into structs as option tables say. */
#include "engine/base/options.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "engine/base/text.h"

/* One value on its way into one field. */
typedef struct {
    Region *region;
    const Option *option;
    Error *error;
} Reading;

static bool fail_expecting(const Reading *r, const Tree *tree, const char *expected)
{
    const char *name = r->option->name;
    if (!tree_is(tree, TREE_SCALAR))
        return fail_at(r->error, tree->place, "'%s' must be %s, not %s", name, expected,
                       tree->kind == TREE_LIST  ? "a list"
                       : tree->kind == TREE_MAP ? "a mapping"
                                                : "empty");
    return fail_at(r->error, tree->place, "'%s' must be %s, not '%.100s'", name, expected, tree->text);
}

static bool check_range(const Reading *r, const Tree *tree, double value)
{
    const Option *option = r->option;
    bool low = option->above_min ? value <= option->min : value < option->min;
    bool high = option->max != 0 && (option->below_max ? value >= option->max : value > option->max);
    if (!low && !high)
        return true;
    const char *relation =
        low ? (option->above_min ? "above" : "at least") : (option->below_max ? "below" : "at most");
    return fail_at(r->error, tree->place, "'%s' must be %s %s, not %s", option->name, relation,
                   format_double(low ? option->min : option->max).text, tree->text);
}

static bool read_integer(const Reading *r, const Tree *tree, int64_t *value)
{
    if (r->option->allows_auto && text_equal(tree_text(tree), "auto")) {
        *value = AUTO;
        return true;
    }
    if (!tree_integer(tree, value))
        return fail_expecting(r, tree,
                              r->option->allows_auto ? "a whole number or 'auto'" : "a whole number");
    return check_range(r, tree, (double)*value);
}

static bool read_number(const Reading *r, const Tree *tree, double *value)
{
    if (!tree_number(tree, value) || !isfinite(*value))
        return fail_expecting(r, tree, "a number");
    return check_range(r, tree, *value);
}

static bool read_text(const Reading *r, const Tree *tree, const char **value)
{
    if (!tree_is(tree, TREE_SCALAR))
        return fail_expecting(r, tree, "text");
    if (r->option->type == OPTION_PATH && !*tree->text)
        return fail_expecting(r, tree, "a path");
    *value = r->option->type == OPTION_PATH ? tree_path(r->region, tree) : tree->text;
    return true;
}

/* Ends a message about an unknown name with the nearest known one or, when none is near, all of them. */
static bool advise(Error *error, const char *wanted, TextList known)
{
    Suggestion suggestion = {.wanted = wanted};
    for (int64_t i = 0; i < known.count; i++)
        suggestion_offer(&suggestion, known.items[i]);
    error_append(error, "%s", suggestion_phrase(&suggestion).text);
    for (int64_t i = 0; !suggestion.best && i < known.count; i++)
        error_append(error, "%s%s", i ? ", " : "; choose from ", known.items[i]);
    return false;
}

static bool read_word(const Reading *r, const Tree *tree, int *value)
{
    if (!tree_is(tree, TREE_SCALAR))
        return fail_expecting(r, tree, "a word");
    TextList known = {0};
    for (*value = 0; r->option->words[*value]; ++*value) {
        if (text_equal(r->option->words[*value], tree->text))
            return true;
        APPEND(r->region, known, r->option->words[*value]);
    }
    error_set_at(r->error, tree->place, "unknown %s '%.100s'", r->option->name, tree->text);
    return advise(r->error, tree->text, known);
}

static bool read_list_item(const Reading *r, const Tree *item, void *field)
{
    union {
        int64_t integer;
        double number;
        const char *text;
        Choice choice;
    } value = {0};
    bool read;
    if (r->option->type == OPTION_INTEGERS) {
        read = read_integer(r, item, &value.integer);
        APPEND(r->region, *(IntegerList *)field, value.integer);
    } else if (r->option->type == OPTION_NUMBERS) {
        read = read_number(r, item, &value.number);
        APPEND(r->region, *(NumberList *)field, value.number);
    } else if (r->option->type == OPTION_TEXTS) {
        read = read_text(r, item, &value.text);
        APPEND(r->region, *(TextList *)field, value.text);
    } else {
        read = choice_read(r->region, r->option->kinds, item, r->option->item, &value.choice, r->error);
        APPEND(r->region, *(ChoiceList *)field, value.choice);
    }
    return read;
}

static bool read_list(const Reading *r, const Tree *tree, void *field)
{
    if (tree->kind != TREE_LIST)
        return read_list_item(r, tree, field);
    for (int64_t i = 0; i < tree_count(tree); i++)
        TRY(read_list_item(r, tree_item(tree, i), field));
    return true;
}

static bool read_value(const Reading *r, const Tree *tree, void *field)
{
    const Option *option = r->option;
    switch (option->type) {
    case OPTION_FLAG:
        return tree_flag(tree, field) || fail_expecting(r, tree, "true or false");
    case OPTION_INTEGER:
        return read_integer(r, tree, field);
    case OPTION_NUMBER:
        return read_number(r, tree, field);
    case OPTION_TEXT:
    case OPTION_PATH:
        return read_text(r, tree, field);
    case OPTION_WORD:
        return read_word(r, tree, field);
    case OPTION_BYTES:
        return bytes_parse(tree_text(tree), field) || fail_expecting(r, tree, "a size such as 512MiB or 4GB");
    case OPTION_DURATION:
        return duration_parse(tree_text(tree), field) ||
               fail_expecting(r, tree, "a time such as 90s, 10min or 2h");
    case OPTION_KIND:
        return choice_read(r->region, option->kinds, tree, option->name, field, r->error);
    case OPTION_SECTION:
        return options_read(r->region, option->options, tree, option->name, field, r->error);
    case OPTION_TREE:
        *(const Tree **)field = tree;
        return true;
    default:
        return read_list(r, tree, field);
    }
}

static bool read_absent(const Reading *r, const Tree *map, const char *what, void *field)
{
    const Option *option = r->option;
    if (option->required)
        return fail_at(r->error, option_place(map, NULL), "%s needs '%s' (%s)", what, option->name,
                       option->help);
    if (option->fallback)
        return read_value(r, tree_new_plain(r->region, option->fallback), field);
    if (option->type == OPTION_SECTION)
        return options_read(r->region, option->options, NULL, option->name, field, r->error);
    if (option->type == OPTION_NUMBER)
        *(double *)field = NAN;
    if (option->type == OPTION_WORD)
        *(int *)field = -1;
    return true;
}

static bool read_rows(Region *region, const Option *options, const Tree *map, const char *what, char *spec,
                      Error *error)
{
    for (const Option *option = options; option && option->name; option++) {
        const Reading reading = {region, option, error};
        const Tree *value = tree_get(map, option->name);
        char *field = spec + option->offset;
        if (option->type == OPTION_INCLUDE)
            TRY(read_rows(region, option->options, map, what, field, error));
        else if (tree_is(value, TREE_NULL))
            TRY(read_absent(&reading, map, what, field));
        else
            TRY(read_value(&reading, value, field));
    }
    return true;
}

static void list_keys(Region *region, const Option *options, TextList *keys)
{
    for (const Option *option = options; option && option->name; option++) {
        if (option->type == OPTION_INCLUDE)
            list_keys(region, option->options, keys);
        else
            APPEND(region, *keys, option->name);
    }
}

bool options_read(Region *region, const Option *options, const Tree *map, const char *what, void *spec,
                  Error *error)
{
    TextList keys = {0};
    list_keys(region, options, &keys);
    if (!tree_is(map, TREE_NULL) && !tree_is(map, TREE_MAP))
        return keys.count ? fail_at(error, map->place, "%s must be a mapping, such as {%s: ...}", what,
                                    keys.items[0])
                          : fail_at(error, map->place, "%s takes no options", what);
    for (int64_t i = 0; i < tree_count(map); i++) {
        const Tree *child = tree_item(map, i);
        if (option_find(options, child->key))
            continue;
        error_set_at(error, child->key_place.file ? child->key_place : child->place,
                     "unknown key '%.100s' in %s", child->key, what);
        if (!strchr(child->key, ':'))
            return advise(error, child->key, keys);
        error_append(error, "; put a space after the colon");
        return false;
    }
    return read_rows(region, options, map, what, spec, error);
}

/* The options of `kind: value` as a mapping, where a bare value stands for the kind's first option. */
static const Tree *as_mapping(Region *region, const Kind *kind, const Tree *name, const Tree *options)
{
    const Option *first = kind->options;
    while (first && first->name && first->type == OPTION_INCLUDE)
        first = first->options;
    bool bare = !tree_is(options, TREE_NULL) && !tree_is(options, TREE_MAP);
    if (tree_is(options, TREE_MAP) || (bare && (!first || !first->name)))
        return options;
    Tree *map = tree_new(region, TREE_MAP);
    map->place = name->place;
    if (bare)
        tree_set(region, map, first->name, tree_copy(region, options));
    return map;
}

bool choice_read_parts(Region *region, const Kind *const *kinds, const Tree *name, const Tree *options,
                       const char *what, Choice *choice, Error *error)
{
    if (!tree_is(name, TREE_SCALAR))
        return fail_at(error, option_place(name, NULL), "expected the name of one %s here, such as '%s'",
                       what, kinds[0]->name);
    const Kind *kind = kind_find(kinds, name->text);
    if (!kind) {
        TextList known = {0};
        for (; *kinds; kinds++)
            APPEND(region, known, (*kinds)->name);
        error_set_at(error, name->place, "unknown %s '%.100s'", what, name->text);
        return advise(error, name->text, known);
    }
    *choice = (Choice){kind, region_allocate(region, kind->size), as_mapping(region, kind, name, options),
                       name->place};
    return options_read(region, kind->options, choice->written, kind->name, choice->spec, error);
}

bool choice_read(Region *region, const Kind *const *kinds, const Tree *tree, const char *what, Choice *choice,
                 Error *error)
{
    if (!tree_is(tree, TREE_MAP) || tree_count(tree) == 0)
        return choice_read_parts(region, kinds, tree, NULL, what, choice, error);
    const Tree *entry = tree_item(tree, 0), *stray = tree_item(tree, 1);
    if (stray)
        return fail_at(error, stray->key_place,
                       "'%.100s' stands beside '%.100s', but one %s is written as 'kind: {options}'; "
                       "indent its options further",
                       stray->key, entry->key, what);
    Tree *name = tree_new_plain(region, entry->key);
    name->place = entry->key_place.file ? entry->key_place : tree->place;
    return choice_read_parts(region, kinds, name, entry, what, choice, error);
}

const Kind *kind_find(const Kind *const *kinds, const char *name)
{
    while (*kinds && !text_equal((*kinds)->name, name))
        kinds++;
    return *kinds;
}

const Option *option_find(const Option *options, const char *name)
{
    for (const Option *option = options; option && option->name; option++) {
        const Option *found = option->type == OPTION_INCLUDE   ? option_find(option->options, name)
                              : text_equal(option->name, name) ? option
                                                               : NULL;
        if (found)
            return found;
    }
    return NULL;
}

Place option_place(const Tree *map, const char *key)
{
    const Tree *value = tree_get(map, key);
    return value ? value->place : map ? map->place : (Place){0};
}

bool texts_equal(TextList a, TextList b)
{
    bool same = a.count == b.count;
    for (int64_t i = 0; same && i < a.count; i++)
        same = text_equal(a.items[i], b.items[i]);
    return same;
}

bool texts_contain(TextList texts, const char *text)
{
    for (int64_t i = 0; i < texts.count; i++)
        if (text_equal(texts.items[i], text))
            return true;
    return false;
}
