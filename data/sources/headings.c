/* Recognises a header, or a row that goes with it, further down its file. */
#include "data/sources/headings.h"

#include <ctype.h>
#include <strings.h>

enum { MOST_CELLS_TRIED = 32 };

static void expect_first(Headings *headings, Slice cell)
{
    if (cell.length == 0)
        return;
    headings->lengths[tolower((uint8_t)*cell.bytes)] |= (uint64_t)1 << (cell.length & 63);
    headings->lengths[toupper((uint8_t)*cell.bytes)] |= (uint64_t)1 << (cell.length & 63);
}

void headings_start(Headings *headings, bool has_comments)
{
    enum { MARK_START = 0xef };
    headings->lengths[MARK_START] = UINT64_MAX;
    headings->lengths['#'] = has_comments ? UINT64_MAX : 0;
}

void headings_keep(Region *region, const Sample *sample, int64_t header, int64_t count, Headings *headings)
{
    for (const SampleRow *row = sample->rows.items; row < sample->rows.items + count; row++) {
        if (cells_numerals(row->cells, row->count) == row->filled)
            continue; /* data may well be 0, 1, 2 too */
        SampleRow copy = sample_row_copy(region, row->cells, row->count);
        APPEND(region, headings->rows, copy);
        expect_first(headings, copy.cells[0]);
        if (row == &sample->rows.items[header])
            headings->header = copy;
    }
    for (int64_t i = 0; i < headings->header.count; i++)
        expect_first(headings, headings->header.cells[i]);
}

static bool is_same(Slice cell, Slice heading)
{
    cell = slice_trim_fully(cell);
    return cell.length == heading.length && strncasecmp(cell.bytes, heading.bytes, (size_t)cell.length) == 0;
}

static bool repeats(const SampleRow *heading, const Slice *cells, int64_t count)
{
    for (int64_t i = 0; i < max64(count, heading->count); i++)
        if (!is_same(i < count ? cells[i] : slice_of(""),
                     i < heading->count ? heading->cells[i] : slice_of("")))
            return false;
    return true;
}

/* Each cell is another of the header's names, and some word has moved. */
static bool reorders(const SampleRow *header, const Slice *cells, int64_t count)
{
    if (count != header->count)
        return false;
    bool moved = false;
    for (int64_t i = 0; i < min64(count, MOST_CELLS_TRIED); i++) {
        int64_t place = 0;
        while (place < count && !is_same(cells[i], header->cells[place]))
            place++;
        for (int64_t earlier = 0; place < count && earlier < i; earlier++)
            place = is_same(cells[earlier], header->cells[place]) ? count : place;
        if (place == count)
            return false;
        moved |= place != i && cells[i].length > 0 && !cell_is_numeral(cells[i]);
    }
    return moved;
}

HeadingMatch headings_match(const Headings *headings, const Slice *cells, int64_t count)
{
    for (int64_t i = 0; i < headings->rows.count; i++)
        if (repeats(&headings->rows.items[i], cells, count))
            return HEADING_REPEATED;
    return reorders(&headings->header, cells, count) ? HEADING_REORDERED : HEADING_NONE;
}
