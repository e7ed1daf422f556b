/* Builds value trees from libyaml's events, so that the limits apply before anything large is made. */
#include "engine/config/parse.h"

#include <search.h>
#include <string.h>

#include "engine/config/config.h"
#include "engine/config/scalar.h"
#include "engine/config/syntax.h"

enum { MAX_EXPANDED_BYTES = 16 * MAX_CONFIG_BYTES };

typedef struct {
    Region *region;
    const char *text;
    Place origin;
    Error *error;
    yaml_parser_t yaml;
    yaml_event_t event; /* the one being read */
    void *anchors;      /* a tsearch tree of Named */
    int64_t nodes, bytes;
} Parser;

typedef struct {
    const char *name;
    const Tree *tree;
} Named;

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const Named *)a)->name, ((const Named *)b)->name);
}

/* The entry for `name`; a new one has no tree yet. */
static Named *name_enter(Region *region, void **names, const char *name)
{
    Named *fresh = NEW(region, Named);
    fresh->name = name;
    Named **found = tsearch(fresh, names, compare_names);
    return found ? *found : fresh;
}

/* For tdestroy, which must not free entries that belong to the region. */
static void leave_to_region(void *entry)
{
    (void)entry;
}

static Place here(const Parser *parser)
{
    return syntax_place(parser->origin, parser->event.start_mark);
}

static bool advance(Parser *parser)
{
    yaml_event_delete(&parser->event);
    if (yaml_parser_parse(&parser->yaml, &parser->event))
        return true;
    syntax_explain(&parser->yaml, parser->text, parser->origin, parser->error);
    return false;
}

static bool count_node(Parser *parser, const Tree *tree, int depth)
{
    parser->bytes += (int64_t)(tree->text ? strlen(tree->text) : 0);
    parser->bytes += (int64_t)(tree->key ? strlen(tree->key) : 0);
    if (depth >= MAX_CONFIG_DEPTH && (tree->kind == TREE_LIST || tree->kind == TREE_MAP))
        return fail_at(parser->error, here(parser), "nested deeper than the limit of %d levels",
                       MAX_CONFIG_DEPTH);
    if (++parser->nodes > MAX_CONFIG_NODES)
        return fail_at(parser->error, here(parser), "more values than the limit of %s, aliases expanded",
                       format_count(MAX_CONFIG_NODES).text);
    return parser->bytes <= MAX_EXPANDED_BYTES ||
           fail_at(parser->error, here(parser), "aliases and variables expand past the limit of %s",
                   format_bytes(MAX_EXPANDED_BYTES).text);
}

static bool count_copy(Parser *parser, const Tree *tree, int depth)
{
    TRY(count_node(parser, tree, depth));
    for (int64_t i = 0; i < tree_count(tree); i++)
        TRY(count_copy(parser, tree_item(tree, i), depth + 1));
    return true;
}

static Tree *parse_alias(Parser *parser, int depth)
{
    const char *name = region_text(parser->region, (const char *)parser->event.data.alias.anchor);
    const Tree *anchored = name_enter(parser->region, &parser->anchors, name)->tree;
    if (!anchored) {
        error_set_at(parser->error, here(parser), "the alias *%.100s needs a finished &%.100s above it", name,
                     name);
        return NULL;
    }
    return count_copy(parser, anchored, depth) ? tree_copy(parser->region, anchored) : NULL;
}

static bool read_scalar(Parser *parser, Tree *tree)
{
    const char *text = (const char *)parser->event.data.scalar.value;
    const char *tag = (const char *)parser->event.data.scalar.tag;
    if (strlen(text) != parser->event.data.scalar.length)
        return fail_at(parser->error, tree->place, "text cannot hold a NUL character");
    tree->text = scalar_expand(parser->region, text, tree->place, parser->error);
    if (!tree->text)
        return false;
    bool plain = parser->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    /* Inside braces a variable cannot be written without quotes, so those do not make it text. */
    tree->quoted =
        tag ? text_equal(tag, YAML_STR_TAG) || text_equal(tag, "!") : !plain && !scalar_is_variable(text);
    tree->kind = plain && !tree->quoted && scalar_is_null(tree->text) ? TREE_NULL : TREE_SCALAR;
    return true;
}

static Tree *parse_node(Parser *parser, int depth);

static bool read_list(Parser *parser, Tree *list, int depth)
{
    while (advance(parser)) {
        if (parser->event.type == YAML_SEQUENCE_END_EVENT)
            return true;
        Tree *item = parse_node(parser, depth + 1);
        if (!item)
            return false;
        tree_append(parser->region, list, item);
    }
    return false;
}

static bool check_key(Parser *parser, const Tree *key)
{
    if (!key->text)
        return fail_at(parser->error, key->place, "a key must be text, not a list or a mapping");
    return key->quoted || strstr(key->text, "\u00a0") != key->text ||
           fail_at(
               parser->error, key->place,
               "this line is indented with no-break spaces, as text copied from a web page is; retype it");
}

/* Reads a key and its value, and refuses a key that is among `keys`. */
static Tree *parse_entry(Parser *parser, void **keys, int depth, bool *merges)
{
    Tree *key = parse_node(parser, depth);
    if (!key || !check_key(parser, key))
        return NULL;
    Tree *value = advance(parser) ? parse_node(parser, depth) : NULL;
    if (!value)
        return NULL;
    Named *entry = name_enter(parser->region, keys, key->text);
    if (entry->tree) {
        error_set_at(parser->error, key->place, "the key '%.100s' is given twice", key->text);
        if (key->place.line)
            error_append(parser->error, "; it is also on line %d", entry->tree->key_place.line);
        return NULL;
    }
    value->key = key->text;
    value->key_place = key->place;
    entry->tree = value;
    *merges = !key->quoted && text_equal(key->text, "<<");
    return value;
}

/* Adds the entries of `source`, a mapping or a list of them, whose keys are still free. */
static bool inherit(Parser *parser, Tree *map, void **keys, const Tree *source)
{
    for (int64_t i = 0; i < (source->kind == TREE_LIST ? tree_count(source) : 1); i++) {
        const Tree *parent = source->kind == TREE_LIST ? tree_item(source, i) : source;
        if (parent->kind != TREE_MAP)
            return fail_at(parser->error, source->key_place, "'<<' takes a mapping or a list of mappings");
        for (int64_t j = 0; j < tree_count(parent); j++) {
            Named *entry = name_enter(parser->region, keys, tree_item(parent, j)->key);
            if (!entry->tree)
                entry->tree = tree_append(parser->region, map, tree_item(parent, j));
        }
    }
    return true;
}

static bool read_entries(Parser *parser, Tree *map, void **keys, int depth)
{
    const Tree *parents = NULL;
    while (advance(parser)) {
        if (parser->event.type == YAML_MAPPING_END_EVENT)
            return !parents || inherit(parser, map, keys, parents);
        bool merges;
        Tree *value = parse_entry(parser, keys, depth + 1, &merges);
        if (!value)
            return false;
        if (merges)
            parents = value;
        else
            tree_append(parser->region, map, value);
    }
    return false;
}

static bool read_map(Parser *parser, Tree *map, int depth)
{
    void *keys = NULL;
    bool read = read_entries(parser, map, &keys, depth);
    tdestroy(keys, leave_to_region);
    return read;
}

static bool check_tag(Parser *parser, const char *tag)
{
    static const char *const known[] = {"!",           YAML_STR_TAG,  YAML_INT_TAG, YAML_FLOAT_TAG,
                                        YAML_BOOL_TAG, YAML_NULL_TAG, YAML_SEQ_TAG, YAML_MAP_TAG};
    for (int64_t i = 0; tag && i < COUNT_OF(known); i++)
        if (text_equal(tag, known[i]))
            return true;
    return !tag || fail_at(parser->error, here(parser),
                           "unknown tag '%.100s'; put quotes around text that starts with '!'", tag);
}

static bool read_content(Parser *parser, Tree *tree, const char *tag, int depth)
{
    TRY(check_tag(parser, tag));
    if (parser->event.type == YAML_SCALAR_EVENT)
        TRY(read_scalar(parser, tree));
    TRY(count_node(parser, tree, depth));
    if (tree->kind == TREE_LIST)
        return read_list(parser, tree, depth);
    return tree->kind != TREE_MAP || read_map(parser, tree, depth);
}

static Tree *parse_node(Parser *parser, int depth)
{
    const yaml_event_t *event = &parser->event;
    if (event->type == YAML_ALIAS_EVENT)
        return parse_alias(parser, depth);
    /* Scalars, lists and mappings all begin with these two members. */
    const char *anchor = (const char *)event->data.scalar.anchor, *tag = (const char *)event->data.scalar.tag;
    anchor = anchor ? region_text(parser->region, anchor) : NULL;
    Tree *tree = tree_new(parser->region, event->type == YAML_MAPPING_START_EVENT ? TREE_MAP : TREE_LIST);
    tree->place = here(parser);
    if (!read_content(parser, tree, tag, depth))
        return NULL;
    if (anchor)
        name_enter(parser->region, &parser->anchors, anchor)->tree = tree;
    return tree;
}

/* Empty documents, as a stray `---` makes, are passed over. */
static Tree *parse_stream(Parser *parser)
{
    Tree *root = tree_new(parser->region, TREE_NULL);
    root->place = parser->origin;
    while (advance(parser)) {
        if (parser->event.type == YAML_STREAM_END_EVENT)
            return root;
        if (parser->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        Place start = here(parser);
        Tree *document = advance(parser) ? parse_node(parser, 0) : NULL;
        if (!document)
            return NULL;
        if (document->kind != TREE_NULL && root->kind != TREE_NULL) {
            error_set_at(parser->error, start, "a second document starts here; put it in a file of its own");
            return NULL;
        }
        root = document->kind == TREE_NULL ? root : document;
    }
    return NULL;
}

Tree *config_parse_yaml(Region *region, const char *text, size_t length, Place origin, Error *error)
{
    Parser parser = {.region = region, .text = text, .origin = origin, .error = error};
    if (length > MAX_CONFIG_BYTES) {
        error_set(error, STATUS_USAGE, "%s: larger than the limit of 1 MiB for a config", origin.file);
        return NULL;
    }
    if (!yaml_parser_initialize(&parser.yaml)) {
        error_set(error, STATUS_RESOURCE, "not enough memory to read %s", origin.file);
        return NULL;
    }
    yaml_parser_set_input_string(&parser.yaml, (const yaml_char_t *)text, length);
    Tree *tree = parse_stream(&parser);
    tdestroy(parser.anchors, leave_to_region);
    yaml_event_delete(&parser.event);
    yaml_parser_delete(&parser.yaml);
    return tree;
}
