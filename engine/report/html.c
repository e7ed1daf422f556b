/* Formats markup, and escapes all text that goes into it. */
#include "engine/report/html.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/utf8.h"

enum { MOST_CHARACTERS = 400 };

static const char *entity_of(uint32_t character)
{
    switch (character) {
    case '&':
        return "&amp;";
    case '<':
        return "&lt;";
    case '>':
        return "&gt;";
    case '"':
        return "&quot;";
    case '\'':
        return "&#39;";
    default:
        return NULL;
    }
}

/* Control characters, noncharacters, and those that would turn the text after them round. */
static bool is_unprintable(uint32_t c)
{
    return (c < ' ' && c != '\n' && c != '\t') || (c >= 0x7f && c < 0xa0) || (c >= 0x202a && c <= 0x202e) ||
           (c >= 0x2066 && c <= 0x2069) || (c >= 0xfdd0 && c <= 0xfdef) || (c & 0xfffe) == 0xfffe;
}

static void append_escaped(Text *page, const char *text, long most)
{
    for (; *text && most > 0; most--) {
        uint32_t character = 0;
        int length = utf8_decode(text, &character);
        if (length == 0 || is_unprintable(character))
            text_append(page, UTF8_REPLACEMENT);
        else if (entity_of(character))
            text_append(page, entity_of(character));
        else
            text_append_bytes(page, text, (size_t)length);
        text += length ? length : 1;
    }
    if (*text)
        text_append(page, "…");
}

/* `format` stands after a percent sign. Returns where the conversion ends. */
static const char *convert(Text *page, const char *format, va_list *arguments)
{
    char *letter = (char *)format;
    const int precision = *format == '.' ? (int)strtol(format + 1, &letter, 10) : -1;
    if (*letter == 's')
        append_escaped(page, va_arg(*arguments, const char *), precision < 0 ? MOST_CHARACTERS : precision);
    else if (*letter == 'd')
        text_format(page, "%d", va_arg(*arguments, int));
    else if (*letter == 'f' || *letter == 'g')
        text_format(page, *letter == 'f' ? "%.*f" : "%.*g", precision, va_arg(*arguments, double));
    else
        text_append(page, "%");
    assert(strchr("sdfg%", *letter));
    return letter + 1;
}

void html_format(Text *page, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    for (const char *percent; (percent = strchr(format, '%'));
         format = convert(page, percent + 1, &arguments))
        text_append_bytes(page, format, (size_t)(percent - format));
    text_append(page, format);
    va_end(arguments);
}
