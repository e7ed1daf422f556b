/* Colour, width and escaping. */
#include "cmd/cli/screen.h"

#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <utf8proc.h>

#include "engine/base/utf8.h"

enum { DEFAULT_COLUMNS = 100, FEWEST_COLUMNS = 20 };

/* Bidirectional overrides count as control characters, since they can reorder what a line shows. */
static bool is_control(uint32_t character)
{
    return utf8proc_category((int32_t)character) == UTF8PROC_CATEGORY_CC ||
           (character >= 0x2028 && character <= 0x202E) || (character >= 0x2066 && character <= 0x2069);
}

bool screen_is_terminal(FILE *stream)
{
    return isatty(fileno(stream)) && !text_equal(getenv("TERM"), "dumb");
}

int screen_columns(FILE *stream)
{
    struct winsize size;
    bool known = ioctl(fileno(stream), TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
    return known ? (int)max64(size.ws_col, FEWEST_COLUMNS) : DEFAULT_COLUMNS;
}

void screen_escape(Text *out, const char *text)
{
    while (*text) {
        uint32_t character;
        int length = utf8_decode(text, &character);
        if (length && !is_control(character))
            text_append_bytes(out, text, (size_t)length);
        else if (length > 1)
            text_format(out, "\\u%04x", character);
        else if (*text == '\n' || *text == '\t' || *text == '\r')
            text_append(out, *text == '\n' ? "\\n" : *text == '\t' ? "\\t" : "\\r");
        else
            text_format(out, "\\x%02x", (uint8_t)*text);
        text += length ? length : 1;
    }
}

void screen_append(Text *out, FILE *stream, Style style, const char *text)
{
    static const char *const codes[] = {[STYLE_BOLD] = "1",       [STYLE_DIM] = "2",    [STYLE_GOOD] = "32",
                                        [STYLE_WARNING] = "1;33", [STYLE_BAD] = "1;31", [STYLE_NAME] = "36"};
    const char *no_colour = getenv("NO_COLOR");
    bool styled = style != STYLE_PLAIN && *text && !(no_colour && *no_colour) && screen_is_terminal(stream);
    if (styled)
        text_format(out, "\033[%sm", codes[style]);
    screen_escape(out, text);
    if (styled)
        text_append(out, "\033[0m");
}

int screen_width(const char *text)
{
    Text escaped = {0};
    screen_escape(&escaped, text);
    int width = 0;
    uint32_t character;
    for (const char *at = text_string(&escaped); *at; width += utf8proc_charwidth((int32_t)character))
        at += utf8_decode(at, &character);
    text_free(&escaped);
    return width;
}
