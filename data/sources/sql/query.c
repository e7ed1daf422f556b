/* Cuts SQL into tokens, far enough to tell its own words from those in quotes, comments and subqueries. */
#include "data/sources/sql/query.h"

#include <ctype.h>

static bool is_word_byte(char byte)
{
    return isalnum((uint8_t)byte) || byte == '_' || byte == '$' || (uint8_t)byte >= 0x80;
}

static const char *after(const char *from, const char *mark, size_t length)
{
    for (; *from; from++)
        if (strncmp(from, mark, length) == 0)
            return from + length;
    return from;
}

/* PostgreSQL's comments nest. */
static const char *after_comment(const char *at, SqlDialect dialect)
{
    int64_t depth = 1;
    for (at += 2; *at && depth > 0;) {
        const int change =
            (dialect == SQL_POSTGRES && strncmp(at, "/*", 2) == 0) - (strncmp(at, "*/", 2) == 0);
        depth += change;
        at += change ? 2 : 1;
    }
    return at;
}

static const char *after_spaces(const char *at, SqlDialect dialect)
{
    for (;;) {
        at += strspn(at, " \t\r\n\f");
        if (strncmp(at, "--", 2) == 0)
            at += strcspn(at, dialect == SQL_POSTGRES ? "\r\n" : "\n");
        else if (strncmp(at, "/*", 2) == 0)
            at = after_comment(at, dialect);
        else
            return at;
    }
}

/* E'it\'s' */
static const char *after_escaped_text(const char *at)
{
    for (at += 2; *at && (*at != '\'' || at[1] == '\'');)
        at += (*at == '\\' || *at == '\'') && at[1] ? 2 : 1;
    return at + (*at != '\0');
}

/* Of $$ or $tag$; 0 if the text starts with neither. */
static size_t dollar_quote_length(const char *at)
{
    size_t length = 1;
    while (is_word_byte(at[length]) && at[length] != '$')
        length++;
    return *at == '$' && at[length] == '$' ? length + 1 : 0;
}

/* A doubled quote needs no care: it reads as the end of one token and the start of the next. */
static const char *after_token(const char *at, SqlDialect dialect)
{
    if (*at == '\'' || *at == '"' || (dialect == SQL_SQLITE && (*at == '`' || *at == '[')))
        return after(at + 1, *at == '[' ? "]" : at, 1);
    if (dialect == SQL_POSTGRES && tolower((uint8_t)*at) == 'e' && at[1] == '\'')
        return after_escaped_text(at);
    const size_t tag = dialect == SQL_POSTGRES && *at == '$' ? dollar_quote_length(at) : 0;
    if (tag > 0)
        return after(at + tag, at, tag);
    const char *end = at;
    while (is_word_byte(*end))
        end++;
    return end > at ? end : at + 1;
}

/* Empty at the end. */
static Slice next_token(const char **at, SqlDialect dialect)
{
    const char *start = after_spaces(*at, dialect);
    *at = *start ? after_token(start, dialect) : start;
    return (Slice){start, *at - start};
}

bool query_is_source(const char *text)
{
    Slice token = next_token(&text, SQL_SQLITE);
    while (*token.bytes == '(')
        token = next_token(&text, SQL_SQLITE);
    if (slice_equals_any_case(token, "with") && isspace((uint8_t)*text))
        while (token.length > 0 && !slice_equals_any_case(token, "select"))
            token = next_token(&text, SQL_SQLITE);
    if (!slice_equals_any_case(token, "select") || !*text || !strchr(" \t\r\n*", *text))
        return false;
    while (token.length > 0 && !slice_equals_any_case(token, "from") && !slice_equals_any_case(token, "as"))
        token = next_token(&text, SQL_SQLITE);
    return token.length > 0;
}

QueryShape query_shape(const char *sql, SqlDialect dialect)
{
    static const char *const after_order[] = {"limit", "offset", "fetch", "for", NULL};
    QueryShape shape = {0};
    bool in_order = false, ended = false;
    const char *at = sql;
    int64_t depth = 0;
    for (Slice token, last = slice_of(""); (token = next_token(&at, dialect)).length > 0; last = token) {
        ended |= *token.bytes == ';';
        shape.has_more |= ended && *token.bytes != ';';
        if (ended)
            continue;
        depth += (*token.bytes == '(') - (*token.bytes == ')');
        if (depth == 0 && slice_equals_any_case(last, "order") && slice_equals_any_case(token, "by"))
            in_order = true;
        if (depth == 0 && *last.bytes != '.' && slice_is_one_of(token, after_order))
            in_order = false;
        shape.keeps_ties |=
            depth == 0 && slice_equals_any_case(last, "with") && slice_equals_any_case(token, "ties");
        shape.length = at - sql;
        shape.order_end = in_order ? shape.length : shape.order_end;
    }
    return shape;
}

const char *query_sorted(Region *region, const char *sql, QueryShape shape, IntegerList columns)
{
    if (columns.count == 0 || shape.keeps_ties)
        return region_format(region, "%.*s", (int)shape.length, sql);
    Text keys = {0};
    for (int64_t i = 0; i < columns.count; i++)
        text_format(&keys, "%s%" PRId64, i > 0 ? ", " : "", columns.items[i]);
    const char *sorted = shape.order_end
                             ? region_format(region, "%.*s, %s %.*s", (int)shape.order_end, sql, keys.bytes,
                                             (int)(shape.length - shape.order_end), sql + shape.order_end)
                             : region_format(region, "SELECT * FROM (%.*s) AS unordered ORDER BY %s",
                                             (int)shape.length, sql, keys.bytes);
    text_free(&keys);
    return sorted;
}

void query_append_name(Text *sql, const char *name)
{
    text_append(sql, "\"");
    for (; *name; name++)
        text_append_bytes(sql, *name == '"' ? "\"\"" : name, *name == '"' ? 2 : 1);
    text_append(sql, "\"");
}
