/* What `order_by` needs of the datetime encoder. */
#pragma once

#include "data/encoders/encoder.h"
#include "data/table/dates.h"

/* How a column is to be read. `choice` may be NULL, or of another kind, which says nothing. */
DateStyle datetime_style(const Choice *choice);
