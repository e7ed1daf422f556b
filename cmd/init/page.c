/* Lays out a config's lines, and quotes what needs it. */
#include "cmd/init/page.h"

#include <ctype.h>
#include <stdarg.h>
#include <string.h>

#include "cmd/cli/output.h"
#include "engine/base/utf8.h"
#include "engine/config/scalar.h"

enum { COMMENT_COLUMN = 32, LINE_WIDTH = 100 };

/* Controls, line separators, marks that turn the writing direction, and what YAML forbids. */
static bool needs_escape(uint32_t character)
{
    return character < ' ' || (character >= 0x7f && character <= 0xa0) ||
           (character >= 0x2028 && character <= 0x202e) || (character >= 0x2066 && character <= 0x2069) ||
           character == 0xfeff || character == 0xfffe || character == 0xffff;
}

/* A backslash goes before each of `special`. */
static void append_escaped(Text *out, const char *text, const char *special)
{
    while (*text) {
        uint32_t character;
        int length = utf8_decode(text, &character);
        if (length == 0) {
            text_append(out, UTF8_REPLACEMENT);
        } else if (needs_escape(character)) {
            text_format(out, "\\u%04" PRIX32, character);
        } else {
            text_append(out, strchr(special, *text) ? "\\" : "");
            text_append_bytes(out, text, (size_t)length);
        }
        text += length ? length : 1;
    }
}

void page_line(Page *page, const char *comment, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *line = format_in(page->region, format, arguments);
    va_end(arguments);
    text_format(&page->text, comment ? "%-*s  # " : "%*s", comment ? COMMENT_COLUMN : 0, line);
    append_escaped(&page->text, comment ? comment : "", "");
    text_append(&page->text, "\n");
}

void page_comment(Page *page, const char *comment)
{
    text_append(&page->text, "# ");
    append_escaped(&page->text, comment, "");
    text_append(&page->text, "\n");
}

void page_names(Page *page, const char *start, TextList names)
{
    Text *out = &page->text;
    size_t line_start = out->length;
    text_format(out, "%s[", start);
    for (int64_t i = 0; i < names.count; i++) {
        const char *name = page_text(page, names.items[i]);
        text_append(out, i ? "," : "");
        if (i > 0 && out->length - line_start + strlen(name) > LINE_WIDTH) {
            line_start = out->length + 1;
            text_format(out, "\n%*s", (int)strlen(start), "");
        }
        text_format(out, "%s%s", i ? " " : "", name);
    }
    text_append(out, "]\n");
}

static bool may_stand_plain(const char *text)
{
    bool plain = isalpha((unsigned char)*text) || *text == '_' || *text == '/' ||
                 strncmp(text, "./", 2) == 0 || strncmp(text, "../", 3) == 0;
    for (const char *c = text; plain && *c; c++)
        plain = isalnum((unsigned char)*c) || strchr("_./()-", *c) || (*c == ' ' && c[1]);
    return plain && !scalar_needs_quotes(text);
}

static const char *keep(Page *page, Text *text)
{
    const char *kept = region_text(page->region, text_string(text));
    text_free(text);
    return kept;
}

const char *page_text(Page *page, const char *text)
{
    if (may_stand_plain(text))
        return text;
    Text unexpanded = {0}, quoted = {0};
    scalar_escape(text, &unexpanded);
    text_append(&quoted, "\"");
    append_escaped(&quoted, keep(page, &unexpanded), "\"\\");
    text_append(&quoted, "\"");
    return keep(page, &quoted);
}

const char *page_tree(Page *page, const Tree *tree)
{
    double number;
    bool flag;
    if (tree_is(tree, TREE_NULL))
        return "null";
    if (tree->kind == TREE_SCALAR)
        return !tree->quoted && (tree_number(tree, &number) || tree_flag(tree, &flag))
                   ? tree->text
                   : page_text(page, tree->text);
    const bool is_map = tree->kind == TREE_MAP;
    Text out = {0};
    text_append(&out, is_map ? "{" : "[");
    for (int64_t i = 0; i < tree_count(tree); i++) {
        const Tree *child = tree_item(tree, i);
        text_format(&out, "%s%s%s%s", i ? ", " : "", is_map ? page_text(page, child->key) : "",
                    is_map ? ": " : "", page_tree(page, child));
    }
    text_append(&out, is_map ? "}" : "]");
    return keep(page, &out);
}
