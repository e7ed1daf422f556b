/* Chunks of UTF-8 text that point into someone else's bytes. */
#pragma once

#include <string.h>

#include "data/parse/buffer.h"
#include "engine/base/utf8.h"

typedef struct {
    const char *bytes; /* not terminated */
    int64_t length;
} Slice;

enum { SLICE_MARGIN = 32 };

/* Every `stride`-th of an array, such as one column of some rows. */
typedef struct {
    const Slice *first;
    int64_t count, stride;
    bool has_margin; /* SLICE_MARGIN bytes may be read from the start of each, however short it is */
} Slices;

static inline Slice slices_at(const Slices *texts, int64_t index)
{
    return texts->first[index * texts->stride];
}

static inline Slice slice_of(const char *text)
{
    return (Slice){text, (int64_t)strlen(text)};
}

static inline Slice slice_from(Slice text, int64_t first)
{
    return (Slice){text.bytes + first, text.length - first};
}

static inline bool is_digit(char c)
{
    return (unsigned char)(c - '0') < 10;
}

static inline bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

static inline Slice slice_trim(Slice text)
{
    while (text.length > 0 && is_blank(text.bytes[0]))
        text = slice_from(text, 1);
    while (text.length > 0 && is_blank(text.bytes[text.length - 1]))
        text.length--;
    return text;
}

/* Each removes the affix if it is there, and says whether it was. */
static inline bool slice_take_prefix(Slice *text, const char *prefix)
{
    if (*prefix && (text->length == 0 || *text->bytes != *prefix))
        return false;
    Slice wanted = slice_of(prefix);
    if (wanted.length > text->length || memcmp(text->bytes, prefix, (size_t)wanted.length) != 0)
        return false;
    *text = slice_from(*text, wanted.length);
    return true;
}

static inline bool slice_take_suffix(Slice *text, const char *suffix)
{
    int64_t rest = text->length - (int64_t)strlen(suffix);
    if (rest < 0 || memcmp(text->bytes + rest, suffix, strlen(suffix)) != 0)
        return false;
    text->length = rest;
    return true;
}

/* Also takes off the no-break spaces that come with text pasted from web pages. */
static inline Slice slice_trim_fully(Slice text)
{
    do
        text = slice_trim(text);
    while (slice_take_prefix(&text, "\u00a0") || slice_take_suffix(&text, "\u00a0"));
    return text;
}

/* A copy in `room` whose no-break spaces are plain ones. */
Slice slice_with_plain_spaces(Slice text, Buffer *room);

int64_t slice_count(Slice text, char byte);

bool slice_equals_any_case(Slice text, const char *word);

/* The start of the text, fit for a one-line message. */
Label slice_excerpt(Slice text);

/* The length of the character that the text starts with; 0 if that is NUL or not UTF-8. */
int slice_character(Slice text, uint32_t *character);
bool slice_is_ascii(Slice text);              /* with no NUL */
int64_t slice_count_beyond_ascii(Slice text); /* its bytes that are not, and its NULs */
bool slice_is_utf8(Slice text);

/* East Asian keyboards type U+FF01 to U+FF5E for the characters of ASCII. */
static inline uint32_t character_narrowed(uint32_t character)
{
    return character >= 0xff01 && character <= 0xff5e ? character - 0xff01 + '!' : character;
}

/* In any letter case. The list ends in NULL. */
bool slice_is_one_of(Slice word, const char *const *words);
