/*
 * JSON as text, for rows of data. A tree of 32 MiB of JSON can take gigabytes, so this reads a document where
 * it lies and allocates nothing. It also takes the NaN and Infinity that Python writes.
 */
#pragma once

#include "engine/base/memory.h"
#include "engine/base/text.h"

enum { JSON_MOST_DEPTH = 32 };

typedef enum {
    JSON_IS_ABSENT,
    JSON_IS_NULL,
    JSON_IS_FLAG,
    JSON_IS_NUMBER,
    JSON_IS_STRING,
    JSON_IS_LIST,
    JSON_IS_OBJECT
} JsonKind;

/* A value of a checked document, with its quotes or brackets. */
typedef struct {
    JsonKind kind;
    const char *bytes;
    int64_t length;
} JsonValue;

/* Checks a whole document, which a NUL must follow. Fails with STATUS_DATA. */
bool json_check(const char *bytes, int64_t length, JsonValue *value, Error *error);

/* Start with {collection}. After each json_next, `value` is the next item, or member and `key` its name. */
typedef struct {
    JsonValue collection, key, value;
} JsonWalk;

bool json_next(JsonWalk *walk);

int64_t json_count(JsonValue collection);

/* JSON_IS_ABSENT if there is none, or `object` is not one. The name must need no escapes. */
JsonValue json_member(JsonValue object, const char *name);

/* Whether it is this string, or this literal, as written. */
bool json_spells(JsonValue value, const char *text);

double json_number(JsonValue value);

/* The content of a string: in place if it has no escapes, and else in the region. It is not terminated. */
JsonValue json_unquote(Region *region, JsonValue string);

/* Appends a string, with U+FFFD in place of each byte that is not UTF-8. */
void json_append_string(Text *out, const char *text);
