/*
 * The config's JSON Schema, for editors. It never rejects what trainer accepts, and so asks for no key that
 * another file could supply.
 */
#include <stdarg.h>

#include "cmd/help/documents.h"
#include "engine/config/json.h"

typedef struct {
    Region *region;
    Topics topics;
} Maker;

/* A mapping from pairs of a key and a tree, ended by NULL. */
__attribute__((sentinel)) static Tree *object(const Maker *m, ...)
{
    Tree *map = tree_new(m->region, TREE_MAP);
    va_list pairs;
    va_start(pairs, m);
    for (const char *key; (key = va_arg(pairs, const char *));)
        tree_set(m->region, map, key, va_arg(pairs, Tree *));
    va_end(pairs);
    return map;
}

__attribute__((sentinel)) static Tree *any_of(const Maker *m, ...)
{
    Tree *list = tree_new(m->region, TREE_LIST);
    va_list schemas;
    va_start(schemas, m);
    for (Tree *schema; (schema = va_arg(schemas, Tree *));)
        tree_append(m->region, list, schema);
    va_end(schemas);
    return object(m, "anyOf", list, NULL);
}

static Tree *text(const Maker *m, const char *string)
{
    return tree_new_text(m->region, string);
}

static Tree *of_type(const Maker *m, const char *type)
{
    return object(m, "type", text(m, type), NULL);
}

static Tree *matching(const Maker *m, const char *pattern)
{
    return object(m, "type", text(m, "string"), "pattern", text(m, pattern), NULL);
}

static Tree *reference(const Maker *m, const char *name)
{
    return object(m, "$ref", text(m, region_format(m->region, "#/definitions/%s", name)), NULL);
}

static Tree *list_of(const Maker *m, Tree *item)
{
    return object(m, "type", text(m, "array"), "items", item, NULL);
}

static Tree *map_of(const Maker *m, Tree *value)
{
    return object(m, "type", text(m, "object"), "additionalProperties", value, NULL);
}

static Tree *one_or_list(const Maker *m, Tree *item)
{
    return any_of(m, item, list_of(m, tree_copy(m->region, item)), NULL);
}

static Tree *one_word_of(const Maker *m, const char *const *words)
{
    Tree *list = tree_new(m->region, TREE_LIST);
    for (; *words; words++)
        tree_append(m->region, list, text(m, *words));
    return object(m, "enum", list, NULL);
}

static Tree *number_schema(const Maker *m, const Option *option)
{
    Tree *schema =
        of_type(m, option->type == OPTION_INTEGER || option->type == OPTION_INTEGERS ? "integer" : "number");
    if (option->min > -1e300)
        tree_set(m->region, schema, option->above_min ? "exclusiveMinimum" : "minimum",
                 tree_new_number(m->region, option->min));
    if (option->max != 0)
        tree_set(m->region, schema, option->below_max ? "exclusiveMaximum" : "maximum",
                 tree_new_number(m->region, option->max));
    return any_of(m, schema, reference(m, "quoted_number"),
                  option->allows_auto ? object(m, "const", text(m, "auto"), NULL) : NULL, NULL);
}

static Tree *section_schema(const Maker *m, const Option *options);

/* Its owner reads a tree in its own way, so only the parts that the tables describe are checked. */
static Tree *tree_schema(const Maker *m, const Option *option)
{
    if (option->options)
        return any_of(m, section_schema(m, option->options), reference(m, "scalar"), NULL);
    if (!option->kinds)
        return object(m, NULL);
    Tree *kind = reference(m, kinds_family(m->topics, option->kinds));
    if (text_equal(option->name, "model"))
        return list_of(m, kind);
    if (text_equal(option->name, "columns"))
        return map_of(m, any_of(m, kind, reference(m, "typed_encoder"), NULL));
    return any_of(m, one_or_list(m, kind), map_of(m, one_or_list(m, tree_copy(m->region, kind))), NULL);
}

static Tree *value_schema(const Maker *m, const Option *option)
{
    switch (option->type) {
    case OPTION_FLAG:
        return any_of(m, of_type(m, "boolean"), reference(m, "quoted_flag"), NULL);
    case OPTION_INTEGER:
    case OPTION_NUMBER:
        return number_schema(m, option);
    case OPTION_INTEGERS:
    case OPTION_NUMBERS:
        return one_or_list(m, any_of(m, number_schema(m, option), reference(m, "unknown"), NULL));
    case OPTION_WORD:
        return one_word_of(m, option->words);
    case OPTION_TEXTS:
        return one_or_list(m, reference(m, "scalar"));
    case OPTION_KIND:
        return reference(m, kinds_family(m->topics, option->kinds));
    case OPTION_KINDS:
        return one_or_list(m, reference(m, kinds_family(m->topics, option->kinds)));
    case OPTION_SECTION:
        return section_schema(m, option->options);
    case OPTION_TREE:
        return tree_schema(m, option);
    default:
        return reference(m, "scalar");
    }
}

static Tree *option_schema(const Maker *m, const Option *option)
{
    Tree *schema = any_of(m, value_schema(m, option), reference(m, "unknown"), NULL);
    tree_set(m->region, schema, "description", text(m, option->help));
    if (option->fallback)
        tree_set(m->region, schema, "default", tree_new_plain(m->region, option->fallback));
    return schema;
}

static Tree *closed_object(const Maker *m, Tree *properties)
{
    return object(m, "type", text(m, "object"), "properties", properties, "additionalProperties",
                  tree_new_flag(m->region, false), NULL);
}

static Tree *section_schema(const Maker *m, const Option *options)
{
    Tree *properties = object(m, NULL);
    OptionList rows = options_listed(m->region, options);
    for (int64_t i = 0; i < rows.count; i++)
        tree_set(m->region, properties, rows.items[i]->name, option_schema(m, rows.items[i]));
    return closed_object(m, properties);
}

/* `kind`, `kind: {options}` or `kind: first_option` */
static Tree *family_schema(const Maker *m, const Kind *const *kinds)
{
    Tree *names = tree_new(m->region, TREE_LIST), *properties = object(m, NULL);
    for (; *kinds; kinds++) {
        const Option *first = (*kinds)->options;
        bool has_short_form = first && first->name && first->type != OPTION_INCLUDE;
        Tree *schema = any_of(m, section_schema(m, first), reference(m, "unknown"),
                              has_short_form ? value_schema(m, first) : NULL, NULL);
        tree_set(m->region, schema, "description", text(m, (*kinds)->help));
        tree_set(m->region, properties, (*kinds)->name, schema);
        tree_append(m->region, names, text(m, (*kinds)->name));
    }
    Tree *with_options = closed_object(m, properties);
    tree_set(m->region, with_options, "maxProperties", tree_new_integer(m->region, 1));
    return any_of(m, object(m, "enum", names, NULL), with_options, reference(m, "unknown"), NULL);
}

/* {type: kind, options...} */
static Tree *typed_schema(const Maker *m, const Kind *const *kinds)
{
    Tree *schema = any_of(m, NULL);
    for (; *kinds; kinds++) {
        Tree *section =
            tree_append(m->region, tree_get(schema, "anyOf"), section_schema(m, (*kinds)->options));
        tree_set(m->region, tree_get(section, "properties"), "type",
                 object(m, "const", text(m, (*kinds)->name), NULL));
    }
    return schema;
}

static Tree *definitions(const Maker *m)
{
    Tree *variable = matching(m, "\\$\\{");
    Tree *all = object(m, "scalar",
                       any_of(m, of_type(m, "string"), of_type(m, "number"), of_type(m, "boolean"), NULL),
                       "unknown", any_of(m, of_type(m, "null"), variable, NULL), NULL);
    tree_set(m->region, all, "quoted_number", matching(m, "^([-+0-9.eE]+|0[xo][0-9a-fA-F]+)$"));
    tree_set(m->region, all, "quoted_flag", matching(m, "^([Tt][Rr][Uu][Ee]|[Ff][Aa][Ll][Ss][Ee])$"));
    for (int64_t i = 0; i < m->topics.count; i++) {
        const Topic *topic = &m->topics.items[i];
        if (topic->kinds)
            tree_set(m->region, all, topic->family, family_schema(m, topic->kinds));
        if (topic->kinds && text_equal(topic->name, "columns"))
            tree_set(m->region, all, "typed_encoder", typed_schema(m, topic->kinds));
    }
    return all;
}

void schema_write(Region *region, Text *out)
{
    const Maker maker = {region, topics_gather(region)}, *m = &maker;
    Tree *schema = object(m, "$schema", text(m, "http://json-schema.org/draft-07/schema#"), "title",
                          text(m, "trainer config"), NULL);
    const Tree *top = section_schema(m, maker.topics.items[0].options);
    for (int64_t i = 0; i < tree_count(top); i++)
        tree_append(region, schema, tree_item(top, i));
    tree_set(region, schema, "definitions", definitions(m));
    json_write(schema, JSON_INDENTED, out);
    text_append(out, "\n");
}
