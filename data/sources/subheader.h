/* What some programs add to a header, or leave out of it. */
#pragma once

#include "data/sources/sample.h"

/* The first row of data, after any rule, units or further levels of names under the sample's row `header`. */
int64_t subheader_find_data(const Sample *sample, int64_t header, const SourceContext *context);

/* Reports the rows between the two, and completes the header's names from them. */
void subheader_apply(Region *region, Sample *sample, int64_t header, int64_t data, const char *name,
                     const SourceContext *context);

/* Gives the header an empty first cell if it has none over the names of the rows, as R writes a table. */
void subheader_allow_row_names(Region *region, Sample *sample, int64_t header, const char *name,
                               Reporter *reporter);
