/* The register tile, as a template over its rows, its vectors and the kind of its words. */
#include "backends/cpu/kernels/tile.h"

WordKind integer_words(void)
{
#if defined(__AVX512F__)
    return __builtin_cpu_supports("avx512vnni") ? WORD_QUAD : WORD_PAIR;
#else
    return LANES == 16 ? WORD_QUAD : WORD_PAIR;
#endif
}

INLINE Words add_pairs(Words sums, Words a, Words b)
{
#if defined(__AVX512F__)
    return sums + (Words)_mm512_madd_epi16((__m512i)a, (__m512i)b);
#elif defined(__AVX2__)
    return sums + (Words)_mm256_madd_epi16((__m256i)a, (__m256i)b);
#else
    return sums + signed_field(a, 0, 16) * signed_field(b, 0, 16) +
           signed_field(a, 16, 16) * signed_field(b, 16, 16);
#endif
}

INLINE Words add_quads(Words sums, Words a, Words b)
{
#ifdef __AVX512F__
    /* Not the intrinsic, which would let the compiler assume VNNI throughout the file. */
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
#else
    for (int place = 0; place < 32; place += 8)
        sums += (a >> place & 255) * signed_field(b, place, 8);
#endif
    return sums;
}

/* Only one of the two is used. Casting a single vector to and fro would cost the compiler its registers. */
typedef struct {
    Vector floats;
    Words integers;
} Sums;

INLINE void multiply_add(WordKind kind, Sums *sums, Vector word, Vector b)
{
    if (holds_floats(kind))
        sums->floats += word * b;
    else if (kind == WORD_PAIR)
        sums->integers = add_pairs(sums->integers, (Words)word, (Words)b);
    else
        sums->integers = add_quads(sums->integers, (Words)word, (Words)b);
}

/* The first three are constants of the template. */
typedef struct {
    WordKind kind;
    int64_t rows, vectors;
    int64_t last; /* the columns in its last vector */
    int64_t row, column;
    Sums sums[TILE_ROWS][TILE_VECTORS];
} Tile;

/* NOLINTBEGIN(bugprone-macro-parentheses): r and v are names to declare */
#define FOR_EACH(tile, r, v) \
    UNROLLED for (int64_t r = 0; r < (tile)->rows; r++) UNROLLED for (int64_t v = 0; v < (tile)->vectors; v++)
/* NOLINTEND(bugprone-macro-parentheses) */

INLINE int64_t lanes_of(const Tile *tile, int64_t v)
{
    return v == tile->vectors - 1 ? tile->last : LANES;
}

INLINE Vector load_words(const Tile *tile, const char *a, int64_t v)
{
    if (tile->kind == WORD_DEPTHWISE)
        return load_part((const float *)a + tile->column + v * LANES, lanes_of(tile, v));
    return load_everywhere(a);
}

INLINE void sum_tile(Tile *tile, const Pass *pass, int64_t panel)
{
    const char *a[TILE_ROWS];
    const float *b = pass->panels + panel * pass->panel_step;
    FOR_EACH (tile, r, v) {
        a[r] = pass->a + pass->a_rows[tile->row + r] * value_bytes(tile->kind);
        __asm__("" : "+r"(a[r])); /* or the compiler takes these apart, and adds them up again in the loop */
        tile->sums[r][v] = (Sums){{0}, {0}};
    }
    uintptr_t ahead = pass->ahead + (uintptr_t)(panel * pass->ahead_panel_step);
    const int64_t *offset = pass->a_columns, *end = offset + pass->depth;
    do {
        if (tile->vectors > 1) /* one vector is short of loads already */
            prefetch(ahead);
        ahead += (uintptr_t)pass->ahead_step;
        FOR_EACH (tile, r, v)
            multiply_add(tile->kind, &tile->sums[r][v],
                         load_words(tile, a[r] + *offset * value_bytes(tile->kind), v), load(b + v * LANES));
        b += PANEL;
    } while (++offset < end);
}

INLINE void scale_integers(Tile *tile, const Pass *pass)
{
    FOR_EACH (tile, r, v) {
        int64_t column = tile->column + v * LANES;
        Words sums = tile->sums[r][v].integers -
                     (tile->kind == WORD_QUAD ? (Words)load(pass->zero_sums + column) : (Words){0});
        Vector scales = load_part(pass->scales + column, lanes_of(tile, v)) * pass->input_scale;
        tile->sums[r][v].floats = __builtin_convertvector((Integers)sums, Vector) * scales;
    }
}

INLINE void finish_tile(Tile *tile, const Pass *pass)
{
    if (!holds_floats(tile->kind) && pass->scales)
        scale_integers(tile, pass);
    else if (!holds_floats(tile->kind))
        FOR_EACH (tile, r, v)
            tile->sums[r][v].floats = (Vector)tile->sums[r][v].integers;
    float *out[TILE_ROWS];
    FOR_EACH (tile, r, v)
        out[r] = pass->out + pass->out_rows[tile->row + r] + tile->column;
    if (pass->bias)
        FOR_EACH (tile, r, v)
            tile->sums[r][v].floats += load_part(pass->bias + tile->column + v * LANES, lanes_of(tile, v));
    if (pass->accumulate)
        FOR_EACH (tile, r, v)
            tile->sums[r][v].floats += load_part(out[r] + v * LANES, lanes_of(tile, v));
    if (is_rectifier(pass->activation))
        FOR_EACH (tile, r, v)
            tile->sums[r][v].floats = bounded(tile->sums[r][v].floats, bounds_of(pass->activation));
    FOR_EACH (tile, r, v)
        store_part(out[r] + v * LANES, tile->sums[r][v].floats, lanes_of(tile, v));
}

TEMPLATE void multiply_tile(WordKind kind, int rows, int vectors, int64_t last, const Pass *pass, int64_t row,
                            int64_t panel)
{
    Tile tile = {kind, rows, vectors, last, row, panel * PANEL};
    sum_tile(&tile, pass, panel);
    float *handed = pass->sums + row * pass->sums_stride + tile.column;
    int64_t stride = pass->sums_stride;
    if (pass->resumes) {
        FOR_EACH (&tile, r, v) {
            tile.sums[r][v].floats += load(handed + r * stride + v * LANES);
            tile.sums[r][v].integers += (Words)load(handed + r * stride + v * LANES);
        }
    }
    if (pass->out)
        finish_tile(&tile, pass);
    else
        FOR_EACH (&tile, r, v)
            store(handed + r * stride + v * LANES,
                  holds_floats(kind) ? tile.sums[r][v].floats : (Vector)tile.sums[r][v].integers);
}

INLINE void multiply_panels(WordKind kind, int rows, const Pass *pass, int64_t row)
{
    int64_t panel = 0, left = pass->columns;
    for (; left >= PANEL; left -= PANEL)
        multiply_tile(kind, rows, TILE_VECTORS, LANES, pass, row, panel++);
    UNROLLED
    for (int vectors = 1; vectors <= TILE_VECTORS; vectors++)
        if (divide_up(left, LANES) == vectors)
            multiply_tile(kind, rows, vectors, left - (int64_t)(vectors - 1) * LANES, pass, row, panel);
}

INLINE void multiply_any_kind(int rows, const Pass *pass, int64_t first)
{
    if (pass->kind == WORD_FLOAT)
        multiply_panels(WORD_FLOAT, rows, pass, first);
    else if (pass->kind == WORD_DEPTHWISE)
        multiply_panels(WORD_DEPTHWISE, rows, pass, first);
    else if (pass->kind == WORD_QUAD && LANES == 16)
        multiply_panels(WORD_QUAD, rows, pass, first);
    else
        multiply_panels(WORD_PAIR, rows, pass, first);
}

/* A function of its own for each height, which keeps the compiler's choice of registers simple. */
#define TILE_OF_HEIGHT(rows)                                     \
    static void multiply_##rows(const Pass *pass, int64_t first) \
    {                                                            \
        multiply_any_kind(rows, pass, first);                    \
    }
TILE_OF_HEIGHT(1)
TILE_OF_HEIGHT(2)
TILE_OF_HEIGHT(3)
TILE_OF_HEIGHT(4)
TILE_OF_HEIGHT(5)
TILE_OF_HEIGHT(6)

void multiply_rows(const Pass *pass, int64_t first, int64_t count)
{
    static void (*const by_height[TILE_ROWS])(const Pass *, int64_t) = {multiply_1, multiply_2, multiply_3,
                                                                        multiply_4, multiply_5, multiply_6};
    by_height[count - 1](pass, first);
}
