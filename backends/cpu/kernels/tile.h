/* The innermost loop of every product: a few rows of `a` times panels of `b`, summed in registers. */
#pragma once

#include "backends/cpu/kernels/kernels.h"

enum {
    TILE_ROWS = 6,
    TILE_VECTORS = REGISTERS / 8,
    PANEL = TILE_VECTORS * LANES, /* a panel is this many columns of `b`, row after row with no gaps */
};

/* What the 32-bit words of both operands hold. The integer kinds add a word's products to one 32-bit sum. */
typedef enum {
    WORD_FLOAT,
    WORD_DEPTHWISE, /* floats, but column c of `b` meets those c places further on in `a` */
    WORD_PAIR,      /* two of 16 bits, less the zero point: multiplying bytes without VNNI would saturate */
    WORD_QUAD,      /* four bytes, unsigned in `a` and signed in `b` */
} WordKind;

/* The kind that this processor multiplies integers in. */
WordKind integer_words(void);

static inline bool holds_floats(WordKind kind)
{
    return kind == WORD_FLOAT || kind == WORD_DEPTHWISE;
}

/* The size of one value of `a`, which its offsets count in. */
static inline int64_t value_bytes(WordKind kind)
{
    return kind == WORD_QUAD ? 1 : kind == WORD_PAIR ? 2 : 4;
}

/* One pass over a block of the output. */
typedef struct {
    WordKind kind;
    const char *a;
    const int64_t *a_rows, *a_columns; /* offsets */
    int64_t depth, columns;
    const float *panels;
    int64_t panel_step;
    /*
     * Memory to fetch meanwhile: from here, so many bytes further for each step of depth and for each panel.
     */
    uintptr_t ahead;
    int64_t ahead_step, ahead_panel_step;
    float *sums; /* where the passes hand over: for each row, its whole panels */
    int64_t sums_stride;
    bool resumes; /* adds to `sums` */
    /* If set, the sums go here instead, with the rest applied. */
    float *out;
    const int64_t *out_rows;
    const float *zero_sums; /* quads: what the zero point added to each column */
    const float *scales;    /* integers: by column, times `input_scale`; without them they stay integers */
    float input_scale;
    const float *bias;
    bool accumulate;
    ActivationKind activation; /* applied only if it is_rectifier */
} Pass;

/* At most TILE_ROWS rows of a pass. */
void multiply_rows(const Pass *pass, int64_t first, int64_t count);
