/* UTF-8, for text that may hold any bytes. */
#pragma once

#include "engine/base/text.h"

#define UTF8_REPLACEMENT "\xEF\xBF\xBD"

/* The length of the character that `text` starts with, or 0 if those bytes are not UTF-8. */
int utf8_decode(const char *text, uint32_t *character);

/* Appends `text` with U+FFFD in place of each byte that is not UTF-8. */
void utf8_append_valid(Text *out, const char *text);
