/*
 * How a product on a dot-product extension is cut up, and who packs what.
 *
 * Of two plain matrices of floats, the larger is packed by the task that multiplies it, which has fetched it
 * during the pass before, so that waiting for memory takes no time of its own. is_packed_whole has the rest.
 */
#pragma once

#include "backends/cpu/kernels/dot.h"
#include "backends/cpu/kernels/patches.h"

enum {
    DOT_MOST_SUMS = 72 << 10,    /* that wait from one pass to the next */
    DOT_MOST_B_WORDS = 32 << 10, /* that a task packs for one pass */
    DOT_MOST_COLUMNS = 1024,     /* of a task */
    DOT_SQUARE_LINES = 256,      /* its rows and columns where neither side is favoured, as for bytes */
};

/* One operand, and how it is laid out when packed. */
typedef struct {
    const Product *product;
    bool is_a;
    int64_t lines, strips;
    int64_t step_values, pass_values, passes;
    int64_t strip_words; /* in one pass */
    uint32_t *packed;    /* NULL if each task packs its own part */
} Factor;

Factor factor_of(const Product *product, bool is_a, const void *packed);
Plan dot_plan(const Product *product);
bool is_packed_whole(const Plan *plan, bool is_a);

static inline uint32_t *packed_strip(const Factor *factor, int64_t batch, int64_t pass, int64_t line)
{
    return factor->packed +
           ((batch * factor->passes + pass) * factor->strips + line / DOT_STRIP) * factor->strip_words;
}

static inline int64_t pass_depth(const Factor *factor, int64_t pass)
{
    return min64(factor->pass_values, factor->product->depth - pass * factor->pass_values);
}

static inline const Grid *depth_grid(const Product *product, bool is_a)
{
    return is_a ? &product->a.columns : &product->b.rows;
}

static inline bool runs_along_depth(const Product *product, bool is_a)
{
    const Grid *depth = depth_grid(product, is_a);
    return (depth->inner_size ? depth->inner_step : depth->step) == 1;
}

/* dot_ahead.c */

enum { MOST_PIECES = 1536 };

typedef struct {
    int64_t count;
    uintptr_t pieces[MOST_PIECES];
} Wanted;

/* One task's way through its passes. */
typedef struct {
    const Patch *patch;
    Factor a, b;
    EmulatedTiles *emulated_tiles;
    int64_t sums_stride;
    int64_t pass, first_pass, last_pass;
} Progress;

/* What to fetch while the strip of `a` from the task's `row` is multiplied. */
Ahead find_ahead(const Progress *at, int64_t row, Wanted *wanted);
