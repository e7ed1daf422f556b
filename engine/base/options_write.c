/* Turns structs that option tables filled back into value trees. */
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "engine/base/options.h"
#include "engine/base/text.h"

static Tree *write_path(Region *region, const char *path)
{
    char *folder = path[0] == '/' ? NULL : getcwd(NULL, 0);
    Tree *tree = tree_new_text(region, folder ? region_format(region, "%s/%s", folder, path) : path);
    free(folder);
    return tree;
}

static Tree *write_list(Region *region, OptionType type, const void *field)
{
    const IntegerList *integers = field;
    const NumberList *numbers = field;
    const TextList *texts = field;
    const ChoiceList *choices = field;
    Tree *list = tree_new(region, TREE_LIST);
    for (int64_t i = 0; type == OPTION_INTEGERS && i < integers->count; i++)
        tree_append(region, list, tree_new_integer(region, integers->items[i]));
    for (int64_t i = 0; type == OPTION_NUMBERS && i < numbers->count; i++)
        tree_append(region, list, tree_new_number(region, numbers->items[i]));
    for (int64_t i = 0; type == OPTION_TEXTS && i < texts->count; i++)
        tree_append(region, list, tree_new_text(region, texts->items[i]));
    for (int64_t i = 0; type == OPTION_KINDS && i < choices->count; i++)
        tree_append(region, list, choice_write(region, &choices->items[i]));
    return tree_count(list) ? list : NULL;
}

static Tree *write_integer(Region *region, const Option *option, int64_t value)
{
    if (option->allows_auto && value == AUTO)
        return tree_new_plain(region, "auto");
    return value || option->fallback || option->required ? tree_new_integer(region, value) : NULL;
}

static Tree *write_duration(Region *region, double seconds)
{
    return seconds > 0 ? tree_new_text(region, region_format(region, "%ss", format_double(seconds).text))
                       : NULL;
}

/* NULL for a value that is not set. */
static Tree *write_value(Region *region, const Option *option, const void *field)
{
    const char *const *text = field;
    const Tree *const *tree = field;
    switch (option->type) {
    case OPTION_FLAG:
        return tree_new_flag(region, *(const bool *)field);
    case OPTION_INTEGER:
    case OPTION_BYTES:
        return write_integer(region, option, *(const int64_t *)field);
    case OPTION_NUMBER:
        return isnan(*(const double *)field) ? NULL : tree_new_number(region, *(const double *)field);
    case OPTION_TEXT:
        return *text ? tree_new_text(region, *text) : NULL;
    case OPTION_PATH:
        return *text ? write_path(region, *text) : NULL;
    case OPTION_WORD:
        return *(const int *)field < 0 ? NULL : tree_new_text(region, option->words[*(const int *)field]);
    case OPTION_DURATION:
        return write_duration(region, *(const double *)field);
    case OPTION_KIND:
        return ((const Choice *)field)->kind ? choice_write(region, field) : NULL;
    case OPTION_SECTION:
        return options_write(region, option->options, field);
    case OPTION_TREE:
        return *tree ? tree_copy(region, *tree) : NULL;
    default:
        return write_list(region, option->type, field);
    }
}

/* A section counts as default when all of its own options were omitted. */
static bool is_default(Region *region, const Option *option, const Tree *value)
{
    if (option->type == OPTION_SECTION)
        return tree_count(value) == 0;
    Option alone[] = {*option, {0}};
    alone[0].offset = 0;
    void *field = region_allocate(region, sizeof(Choice)); /* the largest type of field */
    Error error;
    return options_read(region, alone, NULL, option->name, field, &error) &&
           tree_equal(value, write_value(region, option, field));
}

static void write_rows(Region *region, const Option *options, const char *spec, Tree *map)
{
    for (const Option *option = options; option && option->name; option++) {
        if (option->type == OPTION_INCLUDE) {
            write_rows(region, option->options, spec + option->offset, map);
            continue;
        }
        Tree *value = write_value(region, option, spec + option->offset);
        if (value && !(option->omit_when_default && is_default(region, option, value)))
            tree_set(region, map, option->name, value);
    }
}

Tree *options_write(Region *region, const Option *options, const void *spec)
{
    Tree *map = tree_new(region, TREE_MAP);
    write_rows(region, options, spec, map);
    return map;
}

Tree *choice_write(Region *region, const Choice *choice)
{
    Tree *options = options_write(region, choice->kind->options, choice->spec);
    if (tree_count(options) == 0)
        return tree_new_text(region, choice->kind->name);
    Tree *map = tree_new(region, TREE_MAP);
    tree_set(region, map, choice->kind->name, options);
    return map;
}
