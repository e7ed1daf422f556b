/* A spreadsheet keeps dates and times as numbers of days, which only their cells' formats tell from others.
 */
#pragma once

#include "engine/base/text.h"

typedef enum { SERIAL_NUMBER, SERIAL_DATE, SERIAL_CLOCK, SERIAL_DURATION } SerialKind;

SerialKind serial_kind_of_builtin(int64_t format);
SerialKind serial_kind_of_code(const char *code); /* such as dd/mm/yyyy */

/* A date or a time of day, in ISO 8601. */
Label serial_spell(double days, SerialKind kind, bool counts_from_1904);
