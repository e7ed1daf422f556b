/* The usual ways to write a date as regular expressions, for runtimes that cannot call date.h. */
#pragma once

#include "data/parse/date.h"
#include "engine/core/transforms.h"

DateForm date_form(const char *format); /* which may be NULL */

/* Those that need no format. `order` is a DateOrder, or -1 to leave out the ones that depend on it. */
DateSpellings date_usual_spellings(Region *region, int order);

/* None if the format of strptime's has more than numbers, month names and the usual separators. */
DateSpellings date_spellings_of_format(Region *region, const char *format);
