/* The innermost loop on AVX-512 BF16, and an emulation of its one instruction. */
#include "backends/cpu/kernels/dot.h"

/* Two instructions a cycle that take six cycles each need twelve sums under way. */
enum { ROWS = DOT_ROWS_AT_ONCE, VECTORS = 2 };

/* vdpbf16ps: each lane adds the product of its second values, and then that of its first. */
INLINE Vector add_bf16_pairs(bool emulated, Vector sums, Words a, Words b)
{
#ifdef __AVX512F__
    if (!emulated) {
        /* Not the intrinsic, which would let the compiler assume the extension throughout the file. */
        __asm__("vdpbf16ps %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
        return sums;
    }
#endif
    (void)emulated;
    sums += second_of_pairs(a) * second_of_pairs(b);
    return sums + first_of_pairs(a) * first_of_pairs(b);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): r and v are names to declare */
#define FOR_EACH_SUM(r, v) \
    UNROLLED for (int64_t r = 0; r < ROWS; r++) UNROLLED for (int64_t v = 0; v < VECTORS; v++)
/* NOLINTEND(bugprone-macro-parentheses) */

INLINE void add_word(bool emulated, Vector sums[ROWS][VECTORS], const uint32_t *a, const uint32_t *b,
                     int64_t word)
{
    FOR_EACH_SUM (r, v)
        sums[r][v] = add_bf16_pairs(emulated, sums[r][v], (Words)load_everywhere(a + r * DOT_SIDE + word),
                                    (Words)load(b + v * DOT_TILE_WORDS + word * DOT_SIDE));
}

/* The rows from `row`, by the same vector of columns in each of the strip's two tiles. */
INLINE void multiply_rows_of(bool emulated, const DotBlock *block, int64_t row, int64_t column, Ahead *ahead)
{
    const uint32_t *a = block->a + row * DOT_SIDE, *b = block->b + column;
    float *out = block->sums + row * block->sums_stride + column;
    Vector sums[ROWS][VECTORS];
    FOR_EACH_SUM (r, v)
        sums[r][v] = splat(0);
    for (int64_t step = 0; step < block->words / DOT_SIDE; step++, a += DOT_STEP_WORDS, b += DOT_STEP_WORDS) {
        fetch_ahead(ahead);
        UNROLLED
        for (int64_t word = 0; word < DOT_SIDE; word++)
            add_word(emulated, sums, a, b, word);
    }
    fetch_ahead(ahead);
    NOT_UNROLLED
    for (int64_t word = 0; word < block->words % DOT_SIDE; word++)
        add_word(emulated, sums, a, b, word);
    int64_t stride = block->sums_stride;
    if (block->resumes)
        FOR_EACH_SUM (r, v)
            sums[r][v] += load(out + r * stride + v * DOT_SIDE);
    FOR_EACH_SUM (r, v)
        store(out + r * stride + v * DOT_SIDE, sums[r][v]);
}

INLINE void multiply_block(bool emulated, const DotBlock *block)
{
    Ahead ahead = *block->ahead;
    for (int64_t row = 0; row < block->rows; row += ROWS)
        for (int64_t column = 0; column < DOT_SIDE; column += LANES)
            multiply_rows_of(emulated, block, row, column, &ahead);
    *block->ahead = ahead;
}

void avx512_bf16_multiply(const DotBlock *block, bool emulated)
{
    assert(!block->bytes);
    if (HAS_AVX512 && !emulated)
        multiply_block(false, block);
    else
        multiply_block(true, block);
}
