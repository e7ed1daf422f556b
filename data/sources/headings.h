/* The rows above a table's data, which stand again wherever files were joined with their headers. */
#pragma once

#include "data/sources/sample.h"

typedef struct {
    LIST(SampleRow) rows;
    SampleRow header;
    uint64_t lengths[256]; /* by its first byte, a bit for each length that a heading's first cell may have */
} Headings;

typedef enum { HEADING_NONE, HEADING_REPEATED, HEADING_REORDERED } HeadingMatch;

/* Starts zeroed headings off with the byte-order marks, and perhaps comments, that joined files bring too. */
void headings_start(Headings *headings, bool has_comments);

/* Copies the sample's first `count` rows. */
void headings_keep(Region *region, const Sample *sample, int64_t header, int64_t count, Headings *headings);

/* Lets most rows of data pass without a closer look. The cell is not empty. */
static inline bool headings_may_start(const Headings *headings, Slice cell)
{
    return headings->lengths[(uint8_t)*cell.bytes] >> (cell.length & 63) & 1;
}

HeadingMatch headings_match(const Headings *headings, const Slice *cells, int64_t count);
