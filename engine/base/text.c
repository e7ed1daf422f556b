/* Strings: a growing buffer, short formatted values for messages, and spelling suggestions. */
#include "engine/base/text.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/memory.h"

enum { LONGEST_SUGGESTION = 80 };

static char *text_reserve(Text *text, size_t more)
{
    if (text->length + more + 1 > text->capacity) {
        text->capacity = 2 * (text->length + more) + 256;
        text->bytes = reallocate(text->bytes, text->capacity);
    }
    return text->bytes + text->length;
}

void text_append_bytes(Text *text, const char *bytes, size_t length)
{
    char *end = text_reserve(text, length);
    if (length)
        memcpy(end, bytes, length);
    end[length] = '\0';
    text->length += length;
}

void text_append(Text *text, const char *string)
{
    text_append_bytes(text, string, strlen(string));
}

void text_format(Text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t length = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    va_start(arguments, format);
    vsnprintf(text_reserve(text, length), length + 1, format, arguments);
    va_end(arguments);
    text->length += length;
}

const char *text_string(const Text *text)
{
    return text->length ? text->bytes : "";
}

void text_clear(Text *text)
{
    text->length = 0;
}

void text_free(Text *text)
{
    free(text->bytes);
    *text = (Text){0};
}

bool text_equal(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

Label format_bytes(int64_t bytes)
{
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB"};
    double amount = (double)bytes;
    int unit = 0;
    for (; amount >= 1024 && unit < COUNT_OF(units) - 1; unit++)
        amount /= 1024;
    Label label;
    snprintf(label.text, sizeof label.text, "%.*f %s", unit > 0 && amount < 100, amount, units[unit]);
    return label;
}

Label format_count(int64_t count)
{
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRId64, count);
    Label label = {{0}};
    char *out = label.text;
    for (int i = 0; i < length; i++) {
        *out++ = digits[i];
        if (digits[i] != '-' && i < length - 1 && (length - 1 - i) % 3 == 0)
            *out++ = ',';
    }
    return label;
}

Label format_double(double value)
{
    Label label;
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(label.text, sizeof label.text, "%.*g", digits, value);
        if (strtod(label.text, NULL) == value)
            break;
    }
    return label;
}

Label format_float(float value)
{
    Label label;
    for (int digits = 6; digits <= 9; digits++) {
        snprintf(label.text, sizeof label.text, "%.*g", digits, (double)value);
        if (strtof(label.text, NULL) == value)
            break;
    }
    return label;
}

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Insertions, deletions, replacements and swaps of neighbours, with letter case ignored. */
static int edit_distance(const char *a, int a_length, const char *b, int b_length)
{
    uint8_t cost[LONGEST_SUGGESTION + 1][LONGEST_SUGGESTION + 1] = {{0}};
    for (int i = 0; i <= a_length; i++) {
        for (int j = 0; j <= b_length; j++) {
            int64_t least = i + j;
            if (i > 0 && j > 0)
                least = min64(min64(cost[i - 1][j], cost[i][j - 1]) + 1,
                              cost[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) && same_letter(a[i - 2], b[j - 1]))
                least = min64(least, cost[i - 2][j - 2] + 1);
            cost[i][j] = (uint8_t)least;
        }
    }
    return cost[a_length][b_length];
}

/* lr for learning_rate */
static bool is_initials(const char *letters, const char *name)
{
    if (!strchr(name, '_'))
        return false;
    for (; name && same_letter(*letters, *name) && *letters; letters++) {
        name = strchr(name, '_');
        name = name ? name + 1 : NULL;
    }
    return !name && !*letters;
}

/* acc for accuracy, and batch_norm for BatchNormalization */
static bool is_start(const char *start, const char *name)
{
    int letters = 0;
    for (;; start++, name++, letters++) {
        start += strspn(start, "_-");
        name += strspn(name, "_-");
        if (!*start || !same_letter(*start, *name))
            return !*start && letters >= 3;
    }
}

static bool abbreviates(const char *brief, const char *name)
{
    return is_initials(brief, name) || is_start(brief, name);
}

void suggestion_offer(Suggestion *suggestion, const char *candidate)
{
    int wanted_length = (int)strnlen(suggestion->wanted, LONGEST_SUGGESTION + 1);
    int length = (int)strnlen(candidate, LONGEST_SUGGESTION + 1);
    if (wanted_length > LONGEST_SUGGESTION || length > LONGEST_SUGGESTION)
        return;
    int distance = edit_distance(suggestion->wanted, wanted_length, candidate, length);
    bool overlaps = min64(wanted_length, length) >= 4 &&
                    (strcasestr(candidate, suggestion->wanted) || strcasestr(suggestion->wanted, candidate));
    bool near = overlaps || distance <= (max64(wanted_length, length) + 1) / 3;
    bool abbreviated =
        abbreviates(suggestion->wanted, candidate) || abbreviates(candidate, suggestion->wanted);
    /* Abbreviations rank above typing errors, except for one wrong letter in a word of four or more. */
    if (!abbreviated && (distance > 1 || wanted_length < 4) && distance > 0)
        distance += LONGEST_SUGGESTION;
    if ((near || abbreviated) && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}

Label suggestion_phrase(const Suggestion *suggestion)
{
    Label label = {{0}};
    if (suggestion->best)
        snprintf(label.text, sizeof label.text, "; did you mean '%s'?", suggestion->best);
    return label;
}
