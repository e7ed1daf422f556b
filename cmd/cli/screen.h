/* What stdout and stderr have in common when a person reads them: colour, width, and text made harmless. */
#pragma once

#include <stdio.h>

#include "engine/base/text.h"

/* Styles show only on a terminal, and never under NO_COLOR. */
typedef enum { STYLE_PLAIN, STYLE_BOLD, STYLE_DIM, STYLE_GOOD, STYLE_WARNING, STYLE_BAD, STYLE_NAME } Style;

bool screen_is_terminal(FILE *stream); /* one that can redraw a line */
int screen_columns(FILE *stream);      /* a fixed number unless it is a terminal */

/* Appends `text` with its control characters, and its bytes that are not UTF-8, spelt out as \x1b is. */
void screen_escape(Text *out, const char *text);

/* The same, in a style if `stream` shows styles. */
void screen_append(Text *out, FILE *stream, Style style, const char *text);

/* The columns that `text` takes once escaped. */
int screen_width(const char *text);
