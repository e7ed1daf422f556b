/* Writes HTML in which users' text stays text. */
#pragma once

#include "engine/base/text.h"

/*
 * Appends markup. Of printf's conversions it knows %d, %% and those for doubles; and %s, whose text is
 * escaped and cut at 400 characters, or at those of %.Ns. Markup can thus come only from the format.
 */
void html_format(Text *page, const char *format, ...) PRINTF_LIKE(2);
