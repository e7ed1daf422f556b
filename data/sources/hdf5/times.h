/* Times that are stored as counts from an epoch, and their spelling as the dates that a CSV file would hold.
 */
#pragma once

#include "engine/base/text.h"

typedef struct {
    double unit, epoch; /* in seconds, the second from 1970 */
    const char *zone;   /* as TZ takes it; NULL for times of no zone */
    bool dates_only;    /* midnight is left out */
} TimeScale;

/* From the CF conventions' attributes, as in "hours since 1900-01-01". False for others, and for NULL units.
 */
bool times_from_cf(const char *units, const char *calendar, TimeScale *times);

/* Empty for NAN. With a zone, call it between zone_enter and zone_leave. */
Label times_spell(const TimeScale *times, double count);
