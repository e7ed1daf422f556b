/* From a count of days to the Gregorian calendar. */
#pragma once

#include <stdint.h>

enum { ERA_DAYS = 146097, MARCH_OF_YEAR_0 = -719468 }; /* in 400 years; and from 1970 */

typedef struct {
    uint32_t year, month, day; /* the last two from 1 */
} Day;

/* From the first of March of the year 0. Neri and Schneider's method, which counts quarter days. */
static inline Day day_from_march(uint32_t days)
{
    const uint32_t in_era = 4 * days + 3, in_century = in_era % ERA_DAYS | 3;
    const uint32_t in_year = in_century % 1461 / 4, month_and_day = 2141 * in_year + 197913;
    const uint32_t month = month_and_day >> 16, is_next_year = month > 12;
    return (Day){100 * (in_era / ERA_DAYS) + in_century / 1461 + is_next_year, month - 12 * is_next_year,
                 (month_and_day & 0xffff) / 2141 + 1};
}
