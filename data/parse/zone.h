/* Time zones: the names that follow a time, such as CEST, and the clocks of the system's zone database. */
#pragma once

#include "data/parse/slice.h"

enum { MAX_ZONE_NAMES = 64 }; /* so that a set of them fits a uint64_t */

/* Stands for any name in brackets after an offset, as in +01:00[Europe/Paris]. The offset decides. */
enum { ZONE_IN_BRACKETS = MAX_ZONE_NAMES - 1 };

/* A name's number, from 1; 0 for any other word. */
int zone_name_find(Slice word);
const char *zone_name_text(int name);

/* Seconds ahead of UTC; NAN for a name that stands for several zones, as CST does. */
double zone_name_offset(int name);

/*
 * The same, where `zone` (or NULL) is the one that the user gave, and `company` has a bit for each name in
 * the column. Either may settle an ambiguous name.
 */
double zone_name_settle(int name, const char *zone, uint64_t company);

/* Whether the system's database has it. The C library takes any other for UTC, without a word. */
bool zone_is_known(const char *zone);

/* The C library knows one zone at a time, for all threads, so these two take and release a lock. */
void zone_enter(const char *zone);
void zone_leave(void);

/* Between them: the seconds that the zone's clock is ahead of UTC at an instant. */
double zone_offset(double instant);
