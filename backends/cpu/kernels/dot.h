/*
 * Products on a dot-product extension, which multiplies 32-bit words of two bf16 values or four bytes.
 *
 * Both operands are packed, in the same way. A line is a row of `a` or a column of `b`, and a strip is 32
 * lines. The depth is cut into passes, and a pass into steps of 16 words. A strip's step is two tiles of 16
 * lines, each one kilobyte as AMX loads it: [line, word] for `a`, and [word, line] for `b`. A packed operand
 * is [batch, pass, strip, step, tile], so that whatever a task reads in one pass is contiguous.
 */
#pragma once

#include "backends/cpu/kernels/product.h"

enum {
    DOT_SIDE = 16, /* of a tile, in words */
    DOT_TILE_WORDS = DOT_SIDE * DOT_SIDE,
    DOT_STRIP = 2 * DOT_SIDE,
    DOT_STEP_WORDS = 2 * DOT_TILE_WORDS,
    DOT_ROWS_AT_ONCE = 8, /* on AVX-512 BF16 */
    DOT_PASS_STEPS = 16,  /* at most: a strip of `a` is then 32 KiB, and stays in the first cache */
    DOT_PASS_VALUES = DOT_PASS_STEPS * DOT_SIDE * 4,
    CACHE_LINE_BYTES = 64,
};

/* dot.c: as product_workspace, product_run and product_pack, for a product that has an extension. */

int64_t dot_workspace(const Product *product);
void dot_run(const Cpu *cpu, const Product *product, void *workspace);
int64_t dot_packed_bytes(const Product *product);
void dot_pack(const Cpu *cpu, const Product *product, void *packed);

/* dot_plan.c */

/* What the product takes on its extension, and without. The former is infinite for a narrow one. */
Costs dot_costs(const Product *product);

/* dot_pack.c */

/* Where consecutive lines, or places in the depth, lie in memory. */
typedef struct {
    int64_t count;
    int64_t offsets[DOT_PASS_VALUES];  /* in values */
    int16_t run_ends[DOT_PASS_VALUES]; /* the next one that is not adjacent to its predecessor */
} Places;

void places_find(Places *places, const Grid *grid, int64_t first, int64_t count);

/* Some strips of an operand, in one pass. */
typedef struct {
    const void *data;
    const Places *lines, *depth;
    bool is_a, bytes, emulated;
    bool along_depth; /* memory runs that way, and not from line to line */
    int64_t steps;
} Strips;

/* Rounds floats to bf16. The depth is filled up with zeros, and so is the last strip. */
void pack_strips(const Strips *strips, uint32_t *to, int64_t strip_words);

/* dot_avx512.c and dot_amx.c */

enum { PIECE_BYTES = 4 * CACHE_LINE_BYTES };

/* Pieces of memory to fetch into the second cache meanwhile: so many for each step of the innermost loop. */
typedef struct {
    const uintptr_t *next, *end;
    int64_t share;
} Ahead;

/* One pass of a strip of `a` times a strip of `b`. */
typedef struct {
    const uint32_t *a, *b;
    int64_t words; /* of the depth; zeros fill the rest of its last step */
    int64_t rows;  /* those that matter; others of the strip may be written too */
    float *sums;   /* 32 columns; integers, for bytes */
    int64_t sums_stride;
    bool resumes; /* adds to `sums` */
    bool bytes;   /* unsigned in `a` and signed in `b` */
    Ahead *ahead;
} DotBlock;

INLINE void fetch_ahead(Ahead *ahead)
{
    for (int64_t left = min64(ahead->share, ahead->end - ahead->next); left > 0; left--) {
        const uintptr_t piece = *ahead->next++;
        for (uintptr_t at = 0; at < PIECE_BYTES; at += CACHE_LINE_BYTES)
            prefetch(piece + at);
    }
}

/* For the emulations: the first and the second bf16 value of each word, as floats. */
INLINE Vector first_of_pairs(Words pairs)
{
    return (Vector)(pairs << 16);
}

INLINE Vector second_of_pairs(Words pairs)
{
    return (Vector)(pairs & 0xffff0000);
}

void avx512_bf16_multiply(const DotBlock *block, bool emulated);

/* What ldtilecfg reads. */
typedef struct {
    uint8_t palette, start_row, reserved[14];
    uint16_t row_bytes[16];
    uint8_t rows[16];
} TileConfig;

/* Stands in for a thread's AMX registers. */
typedef struct {
    TileConfig config;
    uint32_t tiles[8][DOT_SIDE][DOT_SIDE];
} EmulatedTiles;

/* A thread multiplies between a begin and an end of its own. `emulated` is NULL for the real instructions. */
void amx_begin(EmulatedTiles *emulated);
void amx_multiply(const DotBlock *block, EmulatedTiles *emulated);
void amx_end(EmulatedTiles *emulated);
