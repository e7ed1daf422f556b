/*
 * Each kind of byte becomes a bit mask, 64 bytes at a time, and no branch depends on where a row ends.
 * Whether the cells make whole rows is checked afterwards.
 */
#include "data/sources/regular_rows.h"

const char *regular_row_end(Slice last_cell)
{
    return (const char *)rawmemchr(last_cell.bytes + last_cell.length, '\n') + 1;
}

#ifdef __x86_64__
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2,bmi,pclmul")))

enum { STRIDE = 64, CELLS_AT_ONCE = 4, FETCHED_AHEAD = 2048 };

/* A bit for each of STRIDE bytes. */
typedef struct {
    uint64_t stops; /* the delimiters and LFs that end cells */
    uint64_t line_feeds, returns, blanks;
    uint64_t inside, opening, closing; /* of quotes; an opening one is inside */
} Masks;

typedef struct {
    int64_t cells, lines;
    bool is_regular, has_quotes, has_padding;
} Cut;

AVX2 static inline uint64_t find_either(const char *at, char one, char other)
{
    uint64_t bits = 0;
#pragma GCC unroll 2
    for (int i = 0; i < STRIDE; i += sizeof(__m256i)) {
        const __m256i bytes = _mm256_loadu_si256((const void *)(at + i));
        const __m256i found = _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(one)) |
                              _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(other));
        bits |= (uint64_t)(uint32_t)_mm256_movemask_epi8(found) << i;
    }
    return bits;
}

AVX2 static inline uint64_t find_byte(const char *at, char byte)
{
    return find_either(at, byte, byte);
}

/* Multiplying by all ones without carries gives each bit the parity of those up to it. */
AVX2 static inline uint64_t running_parity(uint64_t bits)
{
    return (uint64_t)_mm_cvtsi128_si64(
        _mm_clmulepi64_si128(_mm_cvtsi64_si128((int64_t)bits), _mm_set1_epi8(-1), 0));
}

AVX2 static inline Masks find_masks(const char *at, char delimiter, const Masks *before)
{
    const uint64_t quotes = find_byte(at, '"'), delimiters = find_byte(at, delimiter);
    const uint64_t inside = running_parity(quotes) ^ -(before->inside >> 63),
                   line_feeds = find_byte(at, '\n');
    return (Masks){(delimiters | line_feeds) & ~inside,
                   line_feeds,
                   find_byte(at, '\r'),
                   find_either(at, ' ', '\t') & ~delimiters,
                   inside,
                   quotes & inside,
                   quotes & ~inside};
}

/* The bytes that come just after those of a kind. */
static inline uint64_t after(uint64_t bits, uint64_t bits_before)
{
    return bits << 1 | bits_before >> 63;
}

/* Returns where the next cell starts. It may write a few too many, as an exact count would be mispredicted.
 */
AVX2 static inline const char *write_cells(const char *base, uint64_t stops, const char *start, Slice *cells)
{
    const char *next = stops ? base + STRIDE - __builtin_clzll(stops) : start;
    do
#pragma GCC unroll 4
        for (int i = 0; i < CELLS_AT_ONCE; i++, stops = _blsr_u64(stops)) {
            const char *stop = base + _tzcnt_u64(stops);
            *cells++ = (Slice){start, stop - start};
            start = stop + 1;
        }
    while (stops);
    return next;
}

AVX2 static Cut cut_cells(Slice text, char delimiter, int64_t wanted_cells, Slice *cells)
{
    const char filler = delimiter == 'x' ? 'y' : 'x'; /* of no kind, for the bytes past the end */
    Masks before = {.stops = UINT64_MAX};
    uint64_t faults = 0, quotes = 0, padding = 0;
    int64_t count = 0, lines = 0;
    const char *start = text.bytes;
    for (; text.length > 0 && count < wanted_cells && !faults;
         text = slice_from(text, min64(text.length, STRIDE))) {
        __builtin_prefetch(text.bytes + min64(text.length, FETCHED_AHEAD));
        char padded[STRIDE];
        const char *at = text.length < STRIDE
                             ? memcpy(memset(padded, filler, STRIDE), text.bytes, (size_t)text.length)
                             : text.bytes;
        const Masks now = find_masks(at, delimiter, &before);
        const uint64_t starts = after(now.stops, before.stops), ends = now.stops | now.returns;
        faults = (now.line_feeds & now.inside) | (now.opening & ~starts) |
                 (after(now.closing, before.closing) & ~ends) |
                 (after(now.returns, before.returns) & ~now.line_feeds);
        padding |= (now.blanks & starts) | (after(now.blanks, before.blanks) & ends);
        quotes |= now.opening;
        start = write_cells(text.bytes, now.stops, start, cells + count);
        count += _mm_popcnt_u64(now.stops);
        lines += _mm_popcnt_u64(now.line_feeds);
        before = now;
    }
    return (Cut){count, lines, !faults, quotes != 0, padding != 0};
}

/* If every `width`-th cell ends a line, and there are no other line ends, each row has its width. */
static bool end_rows(Slice *cells, int64_t width, int64_t lines)
{
    for (Slice *last = cells + width - 1; lines > 0; lines--, last += width) {
        TRY(last->bytes[last->length] == '\n');
        last->length -= last->length > 0 && last->bytes[last->length - 1] == '\r';
    }
    return true;
}

bool regular_rows_are_supported(void)
{
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
           __builtin_cpu_supports("pclmul");
}

int64_t regular_rows_cut(const RowCutter *cutter, Slice text, int64_t width, int64_t most_rows, Slice *cells)
{
    if (cutter->delimiter == ALIGNED || cutter->delimiter == NO_DELIMITER || cutter->comment ||
        cutter->literal_quotes || !regular_rows_are_supported())
        return 0;
    const Cut cut = cut_cells(text, cutter->delimiter, most_rows * width, cells);
    if (!cut.is_regular || cut.cells < cut.lines * width || !end_rows(cells, width, cut.lines))
        return 0;
    const int64_t rows = min64(cut.lines, most_rows);
    for (int64_t i = 0; cut.has_padding && i < rows * width; i++)
        cells[i] = slice_trim(cells[i]);
    for (int64_t i = 0; cut.has_quotes && i < rows * width; i++)
        if (*cells[i].bytes == '"')
            cells[i] = (Slice){cells[i].bytes + 1, cells[i].length - 2};
    return rows;
}
#else
bool regular_rows_are_supported(void)
{
    return false;
}

int64_t regular_rows_cut(const RowCutter *cutter, Slice text, int64_t width, int64_t most_rows, Slice *cells)
{
    (void)cutter, (void)text, (void)width, (void)most_rows, (void)cells;
    return 0;
}
#endif
