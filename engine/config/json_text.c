/* Checks JSON once, and then walks it on trust. */
#include "engine/config/json_text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

#include "engine/base/utf8.h"

static const char ESCAPES[] = "\"\\/bfnrt", ESCAPED[] = "\"\\/\b\f\n\r\t";

static const char *skip_space(const char *at)
{
    while (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t')
        at++;
    return at;
}

/* Within a string: the bytes that stand for themselves. */
static const char *skip_literal(const char *at)
{
    while ((uint8_t)*at >= ' ' && *at != '"' && *at != '\\')
        at++;
    return at;
}

/* Each check moves `*at` past what it accepts, and so stops at the fault. The final NUL is always one. */
static bool check_digits(const char **at)
{
    const char *first = *at;
    while (**at >= '0' && **at <= '9')
        ++*at;
    return *at > first;
}

static bool check_sign(const char **at, char sign)
{
    const bool found = **at == sign;
    *at += found;
    return found;
}

static bool check_number(const char **at)
{
    check_sign(at, '-');
    TRY(check_sign(at, '0') || check_digits(at));
    if (check_sign(at, '.'))
        TRY(check_digits(at));
    if (!check_sign(at, 'e') && !check_sign(at, 'E'))
        return true;
    *at += **at == '+' || **at == '-';
    return check_digits(at);
}

static bool check_word(const char **at)
{
    static const char *const words[] = {"null", "true", "false", "NaN", "Infinity", "-Infinity"};
    for (int64_t i = 0; i < COUNT_OF(words); i++) {
        if (**at == *words[i] && strncmp(*at, words[i], strlen(words[i])) == 0) {
            *at += strlen(words[i]);
            return true;
        }
    }
    return false;
}

static bool check_string(const char **at)
{
    TRY(check_sign(at, '"'));
    for (*at = skip_literal(*at); !check_sign(at, '"'); *at = skip_literal(*at)) {
        TRY(check_sign(at, '\\'));
        const int digits = **at == 'u' ? 4 : 0;
        TRY(digits || (**at && strchr(ESCAPES, **at)));
        ++*at;
        for (int i = 0; i < digits; i++, ++*at)
            TRY(isxdigit((uint8_t) * *at));
    }
    return true;
}

static bool check_value(const char **at, int depth, bool *too_deep)
{
    *at = skip_space(*at);
    if (**at != '[' && **at != '{')
        return **at == '"' ? check_string(at) : check_word(at) || check_number(at);
    *too_deep = depth == JSON_MOST_DEPTH;
    TRY(!*too_deep);
    const char closing = **at == '[' ? ']' : '}';
    *at = skip_space(*at + 1);
    if (check_sign(at, closing))
        return true;
    do {
        if (closing == '}') {
            *at = skip_space(*at);
            TRY(check_string(at));
            *at = skip_space(*at);
            TRY(check_sign(at, ':'));
        }
        TRY(check_value(at, depth + 1, too_deep));
        *at = skip_space(*at);
    } while (check_sign(at, ','));
    return check_sign(at, closing);
}

static JsonKind kind_at(const char *at)
{
    switch (*at) {
    case '"':
        return JSON_IS_STRING;
    case '[':
        return JSON_IS_LIST;
    case '{':
        return JSON_IS_OBJECT;
    case 'n':
        return JSON_IS_NULL;
    default:
        return *at == 't' || *at == 'f' ? JSON_IS_FLAG : JSON_IS_NUMBER;
    }
}

bool json_check(const char *bytes, int64_t length, JsonValue *value, Error *error)
{
    const char *first = skip_space(strncmp(bytes, "\ufeff", 3) == 0 ? bytes + 3 : bytes), *at = first;
    bool too_deep = false;
    const bool sound = check_value(&at, 0, &too_deep);
    *value = (JsonValue){kind_at(first), first, at - first};
    if (too_deep)
        return fail(error, STATUS_DATA, "the JSON is nested deeper than the limit of %d", JSON_MOST_DEPTH);
    at = sound ? skip_space(at) : at;
    if (at < bytes + length)
        return fail(error, STATUS_DATA, "the JSON is malformed at byte %td", at - bytes + 1);
    return sound || fail(error, STATUS_DATA, "the JSON ends too soon");
}

static const char *string_end(const char *at)
{
    for (at++; *(at += strcspn(at, "\"\\")) != '"'; at += 2)
        continue;
    return at + 1;
}

static const char *collection_end(const char *at)
{
    for (int depth = 0;; at++) {
        if (*at == '"')
            at = string_end(at) - 1;
        else if (*at == '[' || *at == '{')
            depth++;
        else if ((*at == ']' || *at == '}') && --depth == 0)
            return at + 1;
    }
}

static inline JsonValue value_at(const char *first)
{
    const JsonKind kind = kind_at(first);
    const char *end = kind < JSON_IS_STRING    ? first + strcspn(first, ",]} \n\r\t")
                      : kind == JSON_IS_STRING ? string_end(first)
                                               : collection_end(first);
    return (JsonValue){kind, first, end - first};
}

bool json_next(JsonWalk *walk)
{
    if (walk->collection.kind < JSON_IS_LIST)
        return false;
    const char *at =
        skip_space(walk->value.bytes ? walk->value.bytes + walk->value.length : walk->collection.bytes + 1);
    if (*at == ']' || *at == '}')
        return false;
    at = skip_space(at + (*at == ','));
    if (walk->collection.kind == JSON_IS_OBJECT) {
        walk->key = value_at(at);
        at = skip_space(skip_space(at + walk->key.length) + 1);
    }
    walk->value = value_at(at);
    return true;
}

int64_t json_count(JsonValue collection)
{
    int64_t count = 0;
    for (JsonWalk walk = {collection}; json_next(&walk);)
        count++;
    return count;
}

bool json_spells(JsonValue value, const char *text)
{
    const int64_t quote = value.kind == JSON_IS_STRING, length = (int64_t)strlen(text);
    return value.kind != JSON_IS_ABSENT && value.length == length + 2 * quote &&
           memcmp(value.bytes + quote, text, (size_t)length) == 0;
}

JsonValue json_member(JsonValue object, const char *name)
{
    for (JsonWalk walk = {object}; json_next(&walk);)
        if (json_spells(walk.key, name))
            return walk.value;
    return (JsonValue){JSON_IS_ABSENT};
}

/* Up to 15 digits and their power of ten are exact, so one division rounds as strtod would. */
double json_number(JsonValue value)
{
    enum { EXACT_DIGITS = 15 };
    const bool negative = *value.bytes == '-';
    int64_t digits = 0, scale = 0;
    for (int64_t i = negative; i < value.length; i++) {
        const char c = value.bytes[i];
        if (i > EXACT_DIGITS - 1 || (c != '.' && !isdigit((uint8_t)c)))
            return strtod(value.bytes, NULL);
        digits = c == '.' ? digits : 10 * digits + (c - '0');
        scale = c == '.' ? 1 : 10 * scale;
    }
    const double size = (double)digits / (double)max64(scale, 1);
    return negative ? -size : size;
}

static int32_t code_unit(const char *escape)
{
    const char digits[] = {escape[2], escape[3], escape[4], escape[5], '\0'};
    return (int32_t)strtol(digits, NULL, 16);
}

/* Half of a surrogate pair comes out as bytes that are not UTF-8, and so fails where the text is checked. */
static int32_t take_character(const char **at)
{
    enum { ESCAPE_BYTES = 6, HIGH = 0xD800, LOW = 0xDC00, TEN_BITS = 0x3FF };
    const int32_t first = code_unit(*at);
    *at += ESCAPE_BYTES;
    const int32_t second = (*at)[0] == '\\' && (*at)[1] == 'u' ? code_unit(*at) : 0;
    if ((first & ~TEN_BITS) != HIGH || (second & ~TEN_BITS) != LOW)
        return first;
    *at += ESCAPE_BYTES;
    return 0x10000 + ((first & TEN_BITS) << 10 | (second & TEN_BITS));
}

JsonValue json_unquote(Region *region, JsonValue string)
{
    JsonValue content = {JSON_IS_STRING, string.bytes + 1, string.length - 2};
    if (!memchr(content.bytes, '\\', (size_t)content.length))
        return content;
    char *first = region_allocate(region, (size_t)content.length), *out = first;
    for (const char *at = content.bytes; at < content.bytes + content.length;) {
        if (*at != '\\') {
            *out++ = *at++;
        } else if (at[1] == 'u') {
            out += utf8proc_encode_char(take_character(&at), (utf8proc_uint8_t *)out);
        } else {
            *out++ = ESCAPED[strchr(ESCAPES, at[1]) - ESCAPES];
            at += 2;
        }
    }
    return (JsonValue){JSON_IS_STRING, first, out - first};
}

static bool is_plain(char c)
{
    return (int8_t)c >= ' ' && c != '"' && c != '\\';
}

void json_append_string(Text *out, const char *text)
{
    text_append_bytes(out, "\"", 1);
    while (*text) {
        size_t length = 0;
        while (is_plain(text[length]))
            length++;
        if (length == 0 && (int8_t)*text < 0)
            length = (size_t)utf8_decode(text, &(uint32_t){0});
        if (length > 0)
            text_append_bytes(out, text, length);
        else if ((int8_t)*text < 0)
            text_append(out, UTF8_REPLACEMENT);
        else if (strchr(ESCAPED, *text))
            text_format(out, "\\%c", ESCAPES[strchr(ESCAPED, *text) - ESCAPED]);
        else
            text_format(out, "\\u%04x", *text);
        text += length ? length : 1;
    }
    text_append_bytes(out, "\"", 1);
}
