/* Nulls and environment variables in scalars. */
#include "engine/config/scalar.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "engine/config/config.h"

bool scalar_is_null(const char *text)
{
    return !*text || text_equal(text, "~") || text_equal(text, "null") || text_equal(text, "Null") ||
           text_equal(text, "NULL");
}

bool scalar_needs_quotes(const char *text)
{
    static const char *const words[] = {"yes", "no", "on", "off", "<<"};
    for (int64_t i = 0; i < COUNT_OF(words); i++)
        if (strcasecmp(text, words[i]) == 0)
            return true;
    const Tree plain = {.kind = TREE_SCALAR, .text = text};
    double number;
    bool flag;
    return scalar_is_null(text) || tree_number(&plain, &number) || tree_flag(&plain, &flag);
}

bool scalar_is_variable(const char *text)
{
    const char *end = strchr(text, '}');
    return strncmp(text, "${", 2) == 0 && end && !end[1];
}

/* `inside` is what stands between the braces. */
static bool append_variable(char *inside, Place place, Text *out, Error *error)
{
    char *end = inside;
    while (isalnum((unsigned char)*end) || *end == '_')
        end++;
    const char *fallback = strncmp(end, ":-", 2) == 0 ? end + 2 : NULL;
    if (end == inside || (*end && !fallback) || strstr(inside, "${"))
        return fail_at(
            error, place,
            "cannot expand '${%.100s}'; write ${NAME} or ${NAME:-default}, or $$ for a dollar sign", inside);
    *end = '\0';
    const char *value = getenv(inside);
    if (fallback && (!value || !*value))
        value = fallback;
    if (!value)
        return fail_at(error, place, "the variable %.100s is not set; set it, or write ${%.100s:-default}",
                       inside, inside);
    text_append(out, value);
    return out->length <= MAX_CONFIG_BYTES ||
           fail_at(error, place, "with its variables expanded, this value is past the limit of 1 MiB");
}

static bool expand(Region *region, const char *text, Place place, Text *out, Error *error)
{
    for (const char *dollar; (dollar = strchr(text, '$'));) {
        text_append_bytes(out, text, (size_t)(dollar - text));
        if (dollar[1] != '{') {
            text_append(out, "$");
            text = dollar + (dollar[1] == '$' ? 2 : 1);
            continue;
        }
        const char *start = dollar + 2, *end = strchr(start, '}');
        if (!end)
            return fail_at(error, place, "'${' is never closed; write ${NAME}, or $$ for a dollar sign");
        char *inside =
            memcpy(region_allocate(region, (size_t)(end - start) + 1), start, (size_t)(end - start));
        TRY(append_variable(inside, place, out, error));
        text = end + 1;
    }
    text_append(out, text);
    return true;
}

const char *scalar_expand(Region *region, const char *text, Place place, Error *error)
{
    Text out = {0};
    const char *expanded =
        expand(region, text, place, &out, error) ? region_text(region, text_string(&out)) : NULL;
    text_free(&out);
    return expanded;
}

void scalar_escape(const char *text, Text *out)
{
    for (; *text; text++) {
        text_append_bytes(out, text, 1);
        if (*text == '$')
            text_append(out, "$");
    }
}
