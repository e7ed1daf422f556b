/* Packs an operand for a dot-product extension, a square of LANES lines by LANES words at a time. */
#include "backends/cpu/kernels/dot.h"

enum { BYTES_AHEAD = 4 * CACHE_LINE_BYTES };

void places_find(Places *places, const Grid *grid, int64_t first, int64_t count)
{
    places->count = count;
    grid_offsets(grid, first, count, places->offsets);
    for (int64_t i = count - 1, end = count; i >= 0; i--) {
        places->run_ends[i] = (int16_t)end;
        if (i > 0 && places->offsets[i] != places->offsets[i - 1] + 1)
            end = i;
    }
}

/* For the emulation: to nearest and then to even, in each word's upper half. Denormals become zero. */
INLINE Vector rounded_to_bf16(Vector floats)
{
    Words bits = (Words)floats;
    Integers size = (Integers)(bits & 0x7fffffff);
    Vector nearest = (Vector)(bits + 0x7fff + (bits >> 16 & 1));
    Vector number = choose(size < 0x00800000, (Vector)(bits & 0x80000000), nearest);
    return choose(size > 0x7f800000, (Vector)(bits | 0x00400000), number);
}

/* vcvtne2ps2bf16: the floats of `low` and then those of `high`, as bf16. */
INLINE Vector to_bf16(bool emulated, Vector low, Vector high)
{
#ifdef __AVX512F__
    if (!emulated) {
        Vector pairs;
        __asm__("vcvtne2ps2bf16 %1, %2, %0" : "=v"(pairs) : "v"(low), "v"(high));
        return pairs;
    }
#endif
    (void)emulated;
    Words first = (Words)rounded_to_bf16(shuffled(low, high, lane_numbers() * 2));
    Words second = (Words)rounded_to_bf16(shuffled(low, high, lane_numbers() * 2 + 1));
    return (Vector)(first >> 16 | (second & 0xffff0000));
}

/* The first half (or the second) of both vectors, a lane of each in turn. */
INLINE Vector interleaved(Vector even, Vector odd, int half)
{
    Integers lane = lane_numbers();
    return shuffled(even, odd, half * LANES / 2 + lane / 2 + lane % 2 * LANES);
}

/* A round turns the bits of an element's row and lane round by one place, so these rounds swap the two. */
INLINE void transpose(Vector square[LANES])
{
    UNROLLED
    for (int round = 0; round < __builtin_ctz(LANES); round++) {
        Vector next[LANES];
        UNROLLED
        for (int i = 0; i < LANES; i++)
            next[i] = interleaved(square[i / 2], square[i / 2 + LANES / 2], i % 2);
        UNROLLED
        for (int i = 0; i < LANES; i++)
            square[i] = next[i];
    }
}

/* Replaces `count` values of the vector, from its `first`, by those at `from`. */
INLINE Vector load_run(int64_t size, Vector vector, const char *from, int64_t first, int64_t count)
{
#ifdef __AVX512F__
    uint64_t mask = UINT64_MAX >> (64 - count) << first;
    if (size == 1)
        return (Vector)_mm512_mask_loadu_epi8((__m512i)vector, mask, from - first);
    return _mm512_mask_loadu_ps(vector, (__mmask16)mask, from - first * size);
#else
    if (count * size == sizeof vector)
        return load(from);
    char bytes[sizeof vector];
    store(bytes, vector);
    memcpy(bytes + first * size, from, (size_t)(count * size));
    return load(bytes);
#endif
}

/*
 * For each of LANES places of `down` from `row`, a vector of the values at the places of `along` from
 * `first`. Values have `size` bytes, and are zero past the end of either.
 */
INLINE void load_vectors(int64_t size, const char *data, const Places *down, int64_t row, const Places *along,
                         int64_t first, Vector vectors[LANES])
{
    int64_t end = min64(first + (int64_t)sizeof(Vector) / size, along->count), rows = down->count - row;
    if (rows >= LANES && end - first == (int64_t)sizeof(Vector) / size && along->run_ends[first] >= end) {
        const char *run = data + along->offsets[first] * size;
        UNROLLED
        for (int i = 0; i < LANES; i++) {
            prefetch((uintptr_t)(run + down->offsets[row + i] * size) + BYTES_AHEAD);
            vectors[i] = load(run + down->offsets[row + i] * size);
        }
        return;
    }
    UNROLLED
    for (int i = 0; i < LANES; i++)
        vectors[i] = splat(0);
    for (int64_t start = first, stop; start < end; start = stop) {
        stop = min64(along->run_ends[start], end);
        const char *run = data + along->offsets[start] * size;
        UNROLLED
        for (int i = 0; i < LANES; i++) {
            if (__builtin_expect(i < rows, true)) {
                const char *from = run + down->offsets[row + i] * size;
                prefetch((uintptr_t)from + BYTES_AHEAD);
                vectors[i] = load_run(size, vectors[i], from, start - first, stop - start);
            }
        }
    }
}

/* A vector for each line. */
INLINE void pairs_along_depth(bool emulated, const Strips *strips, int64_t line, int64_t word,
                              Vector square[LANES])
{
    Vector high[LANES];
    load_vectors(4, strips->data, strips->lines, line, strips->depth, 2 * word, square);
    load_vectors(4, strips->data, strips->lines, line, strips->depth, 2 * word + LANES, high);
    UNROLLED
    for (int i = 0; i < LANES; i++)
        square[i] = to_bf16(emulated, square[i], high[i]);
}

/* A vector for each word. */
INLINE void pairs_along_lines(bool emulated, const Strips *strips, int64_t line, int64_t word,
                              Vector square[LANES])
{
    UNROLLED
    for (int64_t half = 0; half < LANES; half += LANES / 2) {
        Vector values[LANES];
        load_vectors(4, strips->data, strips->depth, 2 * (word + half), strips->lines, line, values);
        UNROLLED
        for (int64_t i = 0; i < LANES; i += 2)
            square[half + i / 2] = to_bf16(emulated, interleaved(values[i], values[i + 1], 0),
                                           interleaved(values[i], values[i + 1], 1));
    }
}

/* Only int8 weights come this way. Their lines are adjacent, and their vectors need no transposing. */
static void pack_quads_along_lines(const Strips *strips, int64_t line, int64_t word, uint32_t *to)
{
    int64_t lines = strips->lines->count - line;
    NOT_UNROLLED
    for (int64_t i = 0; i < LANES; i++) {
        Words quads = {0};
        for (int64_t byte = 0, at = 4 * (word + i); lines > 0 && byte < 4 && at < strips->depth->count;
             byte++, at++) {
            const uint8_t *from =
                (const uint8_t *)strips->data + strips->depth->offsets[at] + strips->lines->offsets[line];
            quads |= (Words)load_bytes(from, lines) << 8 * byte;
        }
        store(to + i * DOT_SIDE, (Vector)quads);
    }
}

TEMPLATE void pack_square(bool emulated, const Strips *strips, int64_t line, int64_t word, uint32_t *to)
{
    Vector square[LANES];
    if (strips->bytes)
        load_vectors(1, strips->data, strips->lines, line, strips->depth, 4 * word, square);
    else if (strips->along_depth)
        pairs_along_depth(emulated, strips, line, word, square);
    else
        pairs_along_lines(emulated, strips, line, word, square);
    if (strips->along_depth != strips->is_a)
        transpose(square);
    UNROLLED
    for (int64_t i = 0; i < LANES; i++)
        store(to + i * DOT_SIDE, square[i]);
}

static void pack_square_at(const Strips *strips, uint64_t line, uint64_t word, uint32_t *to,
                           int64_t strip_words)
{
    uint64_t down = strips->is_a ? line : word, across = strips->is_a ? word : line;
    to += line / DOT_STRIP * strip_words + word / DOT_SIDE * DOT_STEP_WORDS +
          line % DOT_STRIP / DOT_SIDE * DOT_TILE_WORDS + down % DOT_SIDE * DOT_SIDE + across % DOT_SIDE;
    if (strips->bytes && !strips->along_depth)
        pack_quads_along_lines(strips, line, word, to);
    else if (HAS_AVX512 && !strips->emulated)
        pack_square(false, strips, line, word, to);
    else
        pack_square(true, strips, line, word, to);
}

/* The inner loop goes the way that memory runs. */
void pack_strips(const Strips *strips, uint32_t *to, int64_t strip_words)
{
    int64_t lines = round_up(strips->lines->count, DOT_STRIP), words = strips->steps * DOT_SIDE;
    bool along_depth = strips->along_depth;
    for (int64_t outer = 0; outer < (along_depth ? lines : words); outer += LANES)
        for (int64_t inner = 0; inner < (along_depth ? words : lines); inner += LANES)
            pack_square_at(strips, along_depth ? outer : inner, along_depth ? inner : outer, to, strip_words);
}
