/* Value trees to and from JSON. */
#pragma once

#include "engine/base/text.h"
#include "engine/base/tree.h"

typedef enum {
    /* For others to read: indented; NaN and infinities become null, and bytes that are not UTF-8 U+FFFD. */
    JSON_INDENTED,
    JSON_ONE_LINE, /* the same on one line */
    /* For json_parse to read: valid JSON that also keeps any bytes, NaN, and the spelling of every number. */
    JSON_LOSSLESS,
} JsonStyle;

/*
 * Appends the tree, with no line break after it. An unquoted scalar that reads as a number or a flag becomes
 * one, and numbers read back exactly.
 */
void json_write(const Tree *tree, JsonStyle style, Text *out);

/*
 * Expands no variable, and limits nothing but depth. Fails with STATUS_DATA and a message that starts with
 * `name`, which is also the file of every place in the tree.
 */
Tree *json_parse(Region *region, const char *bytes, size_t length, const char *name, Error *error);
