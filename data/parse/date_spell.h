/* Spells stored dates and times in ISO 8601, as a CSV file would hold them. */
#pragma once

#include "engine/base/base.h"

#define SECOND_MICROSECONDS INT64_C(1000000)
#define DAY_MICROSECONDS (86400 * SECOND_MICROSECONDS)

enum { SPELT_MOMENT_BYTES = 40 }; /* room for a date, a time and an offset */

/* Each returns the end of what it wrote, and adds no NUL. Microseconds count from 1970, on the wall clock. */
char *date_spell_day(char *out, int64_t microseconds);    /* 2024-01-31 */
char *date_spell_clock(char *out, int64_t microseconds);  /* 18:30:00, with a fraction if there is one */
char *date_spell_moment(char *out, int64_t microseconds); /* both */
char *date_spell_offset(char *out, int64_t seconds);      /* +01:00 */
