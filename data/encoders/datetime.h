/* What other stages need of the datetime encoder. */
#pragma once

#include "data/encoders/encoder.h"
#include "data/table/dates.h"

/* How a column is to be read. `choice` may be NULL, or of another kind, which says nothing. */
DateStyle datetime_style(const Choice *choice);

/* Of one of its feature's cells: false for a gap, and for text that is no date. */
bool datetime_cell_has_value(const void *cell);
