/* Strings: a growing buffer, short formatted values for messages, and spelling suggestions. */
#pragma once

#include "engine/base/base.h"

/* A zeroed Text is empty. After any append, `bytes` ends in a NUL. */
typedef struct {
    char *bytes;
    size_t length, capacity;
} Text;

void text_append_bytes(Text *text, const char *bytes, size_t length);
void text_append(Text *text, const char *string);
void text_format(Text *text, const char *format, ...) PRINTF_LIKE(2);
const char *text_string(const Text *text); /* never NULL */
void text_clear(Text *text);
void text_free(Text *text);

/* Equality where either side may be NULL. */
bool text_equal(const char *a, const char *b);
bool text_starts_with(const char *text, const char *prefix);

/* Returned by value, so that `format_bytes(n).text` can stand in an argument list. */
typedef struct {
    char text[128];
} Label;

Label format_bytes(int64_t bytes); /* 1.5 MiB */
Label format_count(int64_t count); /* 1,234,567 */
Label format_double(double value); /* the fewest digits that read back as the same double */
Label format_float(float value);   /* the fewest digits that read back as the same float */

/* Finds the known name nearest to a misspelt one: start with {.wanted = name}, then offer each candidate. */
typedef struct {
    const char *wanted;
    const char *best;
    int distance;
} Suggestion;

void suggestion_offer(Suggestion *suggestion, const char *candidate);
Label suggestion_phrase(const Suggestion *suggestion); /* "; did you mean 'x'?", or "" when nothing is near */
