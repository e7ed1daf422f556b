/* Splits a row where it lies. One whose quotes do more than enclose cells is copied. */
#include "data/sources/rows.h"

#include "data/parse/bytes.h"
#include "data/sources/text_file.h"

enum { STRIDE = 64 };

void row_cutter_start(RowCutter *cutter, char delimiter, const CsvOptions *options)
{
    *cutter = (RowCutter){delimiter, options->comment, options->literal_quotes, options->counts_rows};
    row_cutter_make_room(cutter, 0);
}

/* Only the cells in use are touched. */
Slice *row_cutter_make_room(RowCutter *cutter, int64_t count)
{
    return cutter->cells = reallocate(cutter->cells, (size_t)(count + MAX_COLUMNS + 2) * sizeof(Slice));
}

void row_cutter_free(RowCutter *cutter)
{
    free(cutter->cells);
    buffer_free(&cutter->unquoted);
}

static inline void add_cell(Slice *cells, int64_t *count, Slice cell)
{
    cells[*count] = cell;
    *count += *count <= MAX_COLUMNS;
}

static inline bool ends_line(const char *at, const char *end)
{
    return at == end || *at == '\n' || *at == '\r';
}

/* The delimiters, quotes and line ends of a text, one after another. Past its end, all bytes are such stops.
 */
typedef struct {
    const char *base, *end;
    char delimiter;
    uint64_t bits;  /* for each of STRIDE bytes from `base`: is it a stop that is still to come? */
    uint64_t plain; /* is it a delimiter, with no blank since the stop before it? */
} Stops;

__attribute__((always_inline)) static inline void find_stops(Stops *stops)
{
    const char *at = stops->base;
    char padded[STRIDE];
    if (stops->end - at < STRIDE)
        at = memcpy(memset(padded, '\n', STRIDE), at, (size_t)(stops->end - at));
    const uint8_t delimiter = (uint8_t)stops->delimiter, tab = delimiter == ALIGNED ? '\t' : delimiter;
    uint64_t bits = 0, low = 0; /* blanks, quotes and line ends are all low in ASCII */
#pragma GCC unroll 4
    for (int i = 0; i < STRIDE; i += VECTOR_BYTES) {
        const Bytes bytes = bytes_load(at + i), parts = (Bytes)((bytes == delimiter) | (bytes == tab));
        bits |= bytes_high_bits(parts | (Bytes)((bytes == '"') | (bytes == '\n') | (bytes == '\r'))) << i;
        low |= bytes_high_bits((Bytes)(bytes <= '"') & ~parts) << i;
    }
    const uint64_t after_blanks = ~bits + (low & ~bits); /* the carry runs up to the next stop */
    stops->bits = bits;
    stops->plain = delimiter == ALIGNED || delimiter == NO_DELIMITER ? 0 : bits & ~low & ~after_blanks;
}

__attribute__((always_inline)) static inline const char *next_stop(Stops *stops)
{
    while (!stops->bits) {
        stops->base += STRIDE;
        find_stops(stops);
    }
    const char *at = stops->base + __builtin_ctzll(stops->bits);
    stops->bits &= stops->bits - 1;
    return at;
}

/* Takes the cells from `start` on that end at plain stops, and returns where the next one starts. */
static inline const char *take_plain_cells(Stops *stops, const char *start, Slice *cells, int64_t *count)
{
    const uint64_t others = stops->bits & ~stops->plain;
    uint64_t run = *count < MAX_COLUMNS - STRIDE ? stops->bits & ~others & (others - 1) : 0;
    for (stops->bits ^= run; run; run &= run - 1) {
        const char *at = stops->base + __builtin_ctzll(run);
        cells[(*count)++] = (Slice){start, at - start};
        start = at + 1;
    }
    return start;
}

/* From an opening quote to the end of its cell; NULL unless that closes at the next quote, on this line. */
__attribute__((always_inline)) static inline const char *pass_quotes(Stops *stops)
{
    const char *at;
    do
        if (ends_line(at = next_stop(stops), stops->end))
            return NULL;
    while (*at != '"');
    return next_stop(stops) == ++at && (at == stops->end || *at != '"') ? at : NULL;
}

static inline Slice after_line_end(const char *at, const char *end)
{
    at += at + 1 < end && at[0] == '\r' && at[1] == '\n' ? 2 : at < end;
    return (Slice){at, end - at};
}

/* The fast way. False, with nothing taken, at a quote that does more than enclose a cell. */
static inline bool cut_in_place(RowCutter *cutter, Slice *text)
{
    const char *at, *start = text->bytes, *end = start + text->length;
    Stops stops = {start, end, cutter->delimiter};
    find_stops(&stops);
    Slice *cells = cutter->cells;
    int64_t count = 0;
    for (;;) {
        start = take_plain_cells(&stops, start, cells, &count);
        at = next_stop(&stops);
        if (at == end || *at != '"') {
            if (at > start || stops.delimiter != ALIGNED)
                add_cell(cells, &count, slice_trim((Slice){start, at - start}));
        } else if (at == start && (at = pass_quotes(&stops))) {
            add_cell(cells, &count, (Slice){start + 1, at - start - 2});
        } else {
            return false;
        }
        if (ends_line(at, end))
            break;
        start = at + 1;
    }
    *text = after_line_end(at, end);
    cutter->count = count;
    cutter->lines = 1;
    return true;
}

static bool ends_cell(const RowCutter *cutter, const char *at, const char *end)
{
    return ends_line(at, end) || *at == cutter->delimiter || (cutter->delimiter == ALIGNED && *at == '\t');
}

static const char *pass_blanks(const RowCutter *cutter, const char *at, const char *end)
{
    while (!ends_cell(cutter, at, end) && is_blank(*at))
        at++;
    return at;
}

static const char *find_quote_or_line_end(const char *at, const char *end)
{
    for (; end - at >= VECTOR_BYTES; at += VECTOR_BYTES) {
        const Bytes bytes = bytes_load(at);
        const uint64_t found = bytes_high_bits((Bytes)((bytes == '"') | (bytes == '\n') | (bytes == '\r')));
        if (found)
            return at + __builtin_ctzll(found);
    }
    while (!ends_line(at, end) && *at != '"')
        at++;
    return at;
}

/*
 * Copies the cell that opens with the quote at `*at`, and moves to its end. A stray quote inside it is text,
 * but only on one line, where it cannot swallow the rows that follow.
 */
static RowOutcome unquote(RowCutter *cutter, const char **at, const char *end)
{
    bool strayed = false, broken = false;
    for (const char *next = *at + 1; next < end && !(strayed && broken); next++) {
        const char *run = next;
        next = find_quote_or_line_end(next, end);
        buffer_append(&cutter->unquoted, run, next - run);
        if (next == end)
            break;
        if (*next == '"' && next + 1 < end && next[1] == '"') {
            next++;
        } else if (*next == '"') {
            *at = pass_blanks(cutter, next + 1, end);
            if (ends_cell(cutter, *at, end))
                return ROW_READ;
            strayed = true;
        } else {
            broken = true;
            cutter->lines += !cutter->counts_rows && (*next == '\r' || next[-1] != '\r');
        }
        BUFFER_PUSH(&cutter->unquoted, char, *next);
    }
    return strayed ? ROW_MISQUOTED : ROW_UNFINISHED;
}

/* The general way. The cells' bytes are gathered first, and pointed at once they have stopped moving. */
static RowOutcome cut_by_copying(RowCutter *cutter, Slice *text, bool literal_quotes)
{
    const char *at = text->bytes, *end = at + text->length;
    Buffer *bytes = &cutter->unquoted;
    buffer_resize(bytes, 0);
    cutter->count = 0;
    cutter->lines = 1;
    for (;; at++) {
        const char *start = at = pass_blanks(cutter, at, end);
        int64_t before = bytes->length;
        if (at < end && *at == '"' && !literal_quotes) {
            RowOutcome outcome = unquote(cutter, &at, end);
            if (outcome != ROW_READ)
                return outcome;
        } else {
            while (!ends_cell(cutter, at, end))
                at++;
            buffer_append(bytes, start, slice_trim((Slice){start, at - start}).length);
        }
        if (at > start || cutter->delimiter != ALIGNED)
            add_cell(cutter->cells, &cutter->count, (Slice){NULL, bytes->length - before});
        if (ends_line(at, end))
            break;
    }
    for (int64_t i = 0, offset = 0; i < cutter->count; offset += cutter->cells[i++].length)
        cutter->cells[i].bytes = bytes->bytes + offset;
    *text = after_line_end(at, end);
    return ROW_READ;
}

RowOutcome row_cut(RowCutter *cutter, Slice *text)
{
    if (cutter->comment && slice_take_prefix(text, cutter->comment)) {
        line_take(text);
        cutter->lines = 1;
        return ROW_COMMENT;
    }
    cutter->copied = cutter->literal_quotes || !cut_in_place(cutter, text);
    RowOutcome outcome = cutter->copied ? cut_by_copying(cutter, text, cutter->literal_quotes) : ROW_READ;
    if (outcome == ROW_MISQUOTED)
        cut_by_copying(cutter, text, true);
    return outcome;
}

int64_t cells_filled(const Slice *cells, int64_t count)
{
    int64_t filled = 0;
    for (int64_t i = 0; i < count; i++)
        filled += cells[i].length > 0;
    return filled;
}
