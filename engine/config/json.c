/*
 * Value trees to and from JSON. Jansson parses, and escapes strings; numbers are spelt here, because it
 * prints 0.1 with seventeen digits.
 *
 * The lossless style spells what JSON has no room for with the private characters U+F700..U+F7FF: a byte that
 * is not UTF-8 is U+F700 plus the byte, and U+F700 itself starts a number that is kept as it was written.
 */
#include "engine/config/json.h"

#include <jansson.h>
#include <math.h>
#include <string.h>

#include "engine/base/utf8.h"

enum { PRIVATE_FIRST = 0xF700, PRIVATE_LAST = 0xF7FF, MAX_JSON_DEPTH = 128 };

static bool is_private(uint32_t character)
{
    return character >= PRIVATE_FIRST && character <= PRIVATE_LAST;
}

static void append_private(Text *out, uint8_t byte)
{
    const char bytes[] = {'\xEF', (char)(0x9C + (byte >> 6)), (char)(0x80 + (byte & 0x3F))};
    text_append_bytes(out, bytes, sizeof bytes);
}

static void append_lossless(Text *out, const char *text)
{
    while (*text) {
        uint32_t character;
        int length = utf8_decode(text, &character);
        bool stays = length && !is_private(character);
        if (stays)
            text_append_bytes(out, text, (size_t)length);
        else
            append_private(out, (uint8_t)*text);
        text += stays ? length : 1;
    }
}

static int append_output(const char *bytes, size_t length, void *out)
{
    text_append_bytes(out, bytes, length);
    return 0;
}

static void write_string(const char *text, bool as_written, JsonStyle style, Text *out)
{
    Text valid = {0};
    if (as_written)
        append_private(&valid, 0);
    (style == JSON_LOSSLESS ? append_lossless : utf8_append_valid)(&valid, text);
    json_t *string = json_stringn_nocheck(text_string(&valid), valid.length);
    json_dump_callback(string, append_output, out, JSON_ENCODE_ANY);
    json_decref(string);
    text_free(&valid);
}

/* How JSON spells a scalar that is a number or a flag; NULL for text. */
static const char *literal_of(const Tree *tree, Label *room)
{
    int64_t integer;
    double number;
    bool flag;
    if (tree->quoted)
        return NULL;
    if (tree_flag(tree, &flag))
        return flag ? "true" : "false";
    if (!tree_number(tree, &number))
        return NULL;
    if (!isfinite(number))
        return "null";
    *room = format_double(number);
    if (tree_integer(tree, &integer))
        snprintf(room->text, sizeof room->text, "%" PRId64, integer);
    return room->text;
}

static void write_scalar(const Tree *tree, JsonStyle style, Text *out)
{
    Label room;
    const char *literal = tree_is(tree, TREE_NULL) ? "null" : literal_of(tree, &room);
    bool respelt = literal && tree_text(tree) && !text_equal(literal, tree->text);
    if (literal && !(respelt && style == JSON_LOSSLESS))
        text_append(out, literal);
    else
        write_string(tree->text, respelt, style, out);
}

static bool holds_collections(const Tree *tree)
{
    for (int64_t i = 0; i < tree_count(tree); i++)
        if (tree_count(tree_item(tree, i)) > 0)
            return true;
    return false;
}

static void write_tree(const Tree *tree, JsonStyle style, int depth, Text *out)
{
    bool map = tree_is(tree, TREE_MAP);
    if (!map && !tree_is(tree, TREE_LIST)) {
        write_scalar(tree, style, out);
        return;
    }
    bool breaks = style == JSON_INDENTED && (map ? tree_count(tree) > 0 : holds_collections(tree));
    text_append(out, map ? "{" : "[");
    for (int64_t i = 0; i < tree_count(tree); i++) {
        if (i > 0)
            text_append(out, breaks ? "," : ", ");
        if (breaks)
            text_format(out, "\n%*s", 2 * depth + 2, "");
        if (map) {
            write_string(tree_item(tree, i)->key, false, style, out);
            text_append(out, ": ");
        }
        write_tree(tree_item(tree, i), style, depth + 1, out);
    }
    if (breaks)
        text_format(out, "\n%*s", 2 * depth, "");
    text_append(out, map ? "}" : "]");
}

void json_write(const Tree *tree, JsonStyle style, Text *out)
{
    write_tree(tree, style, 0, out);
}

/* Undoes append_lossless. */
static const char *read_text(Region *region, const char *text)
{
    char *decoded = region_allocate(region, strlen(text) + 1), *end = decoded;
    while (*text) {
        uint32_t character;
        int length = utf8_decode(text, &character);
        bool escaped = length && is_private(character);
        if (!escaped || character != PRIVATE_FIRST)
            *end++ = (char)(escaped ? (int)(character - PRIVATE_FIRST) : *text);
        text += escaped ? length : 1;
    }
    return decoded;
}

static Tree *read_node(Region *region, const json_t *value)
{
    if (json_is_integer(value))
        return tree_new_integer(region, json_integer_value(value));
    if (json_is_real(value))
        return tree_new_number(region, json_real_value(value));
    if (json_is_boolean(value))
        return tree_new_flag(region, json_is_true(value));
    if (!json_is_string(value))
        return tree_new(region, json_is_object(value)  ? TREE_MAP
                                : json_is_array(value) ? TREE_LIST
                                                       : TREE_NULL);
    uint32_t first;
    utf8_decode(json_string_value(value), &first);
    Tree *tree = tree_new(region, TREE_SCALAR);
    tree->text = read_text(region, json_string_value(value));
    tree->quoted = first != PRIVATE_FIRST;
    return tree;
}

/* NULL if it is nested too deeply. */
static Tree *read_tree(Region *region, json_t *value, Place place, int depth)
{
    if (depth > MAX_JSON_DEPTH)
        return NULL;
    Tree *tree = read_node(region, value);
    tree->place = place;
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!tree_append(region, tree, read_tree(region, json_array_get(value, i), place, depth + 1)))
            return NULL;
    for (void *entry = json_object_iter(value); entry; entry = json_object_iter_next(value, entry)) {
        Tree *child = read_tree(region, json_object_iter_value(entry), place, depth + 1);
        if (!child)
            return NULL;
        child->key = read_text(region, json_object_iter_key(entry));
        tree_append(region, tree, child);
    }
    return tree;
}

Tree *json_parse(Region *region, const char *bytes, size_t length, const char *name, Error *error)
{
    json_error_t problem;
    json_t *value = json_loadb(bytes, length, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, &problem);
    Tree *tree = value ? read_tree(region, value, (Place){.file = region_text(region, name)}, 0) : NULL;
    if (!value)
        error_set(error, STATUS_DATA, "%s: bad JSON on line %d: %s", name, problem.line, problem.text);
    else if (!tree)
        error_set(error, STATUS_DATA, "%s: JSON nested deeper than the limit of %d", name, MAX_JSON_DEPTH);
    json_decref(value);
    return tree;
}
