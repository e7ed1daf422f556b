/* The innermost loop on AMX, and an emulation of the instructions that it uses. */
#include <stdalign.h>

#include "backends/cpu/kernels/dot.h"

/* Four tiles of sums use each loaded tile twice, which is the most that eight registers allow. */
#define SUMS_00 0
#define SUMS_01 1
#define SUMS_10 2
#define SUMS_11 3
#define A_0 4
#define A_1 5
#define B_0 6
#define B_1 7

enum { ROW_BYTES = 4 * DOT_SIDE };

static_assert(sizeof(TileConfig) == 64, "ldtilecfg reads 64 bytes");

/* Palette 1 has eight tiles. Here all have its largest shape; the entries of the others must be zero. */
static const alignas(64) TileConfig full_tiles = {
    .palette = 1,
    .row_bytes = {ROW_BYTES, ROW_BYTES, ROW_BYTES, ROW_BYTES, ROW_BYTES, ROW_BYTES, ROW_BYTES, ROW_BYTES},
    .rows = {DOT_SIDE, DOT_SIDE, DOT_SIDE, DOT_SIDE, DOT_SIDE, DOT_SIDE, DOT_SIDE, DOT_SIDE},
};

typedef uint32_t TileRow[DOT_SIDE];

/* The processor faults on a tile that is not configured. */
static TileRow *emulated_tile(EmulatedTiles *emulated, int tile)
{
    const TileConfig *config = &emulated->config;
    assert(config->palette == 1 && config->rows[tile] == DOT_SIDE && config->row_bytes[tile] == ROW_BYTES);
    (void)config;
    return emulated->tiles[tile];
}

static void emulate_copy(void *to, int64_t to_stride, const void *from, int64_t from_stride)
{
    for (int64_t row = 0; row < DOT_SIDE; row++)
        memcpy((char *)to + row * to_stride, (const char *)from + row * from_stride, ROW_BYTES);
}

/* tdpbf16ps sums the pairs' first products and their second ones apart, and then adds both to the tile. */
static void emulate_bf16(TileRow *sums, TileRow *a, TileRow *b)
{
    for (int column = 0; column < DOT_SIDE; column += LANES) {
        for (int row = 0; row < DOT_SIDE; row++) {
            Vector first = {0}, second = {0};
            for (int word = 0; word < DOT_SIDE; word++) {
                Words left = (Words)load_everywhere(&a[row][word]), right = (Words)load(&b[word][column]);
                first += first_of_pairs(left) * first_of_pairs(right);
                second += second_of_pairs(left) * second_of_pairs(right);
            }
            store(&sums[row][column], load(&sums[row][column]) + (first + second));
        }
    }
}

/* tdpbusd takes the bytes of `a` as unsigned and those of `b` as signed. Its sums wrap. */
static void emulate_bytes(TileRow *sums, TileRow *a, TileRow *b)
{
    for (int column = 0; column < DOT_SIDE; column += LANES) {
        for (int row = 0; row < DOT_SIDE; row++) {
            Words total = (Words)load(&sums[row][column]);
            NOT_UNROLLED
            for (int word = 0; word < DOT_SIDE; word++)
                for (int place = 0; place < 32; place += 8)
                    total +=
                        (a[row][word] >> place & 255) * signed_field((Words)load(&b[word][column]), place, 8);
            store(&sums[row][column], (Vector)total);
        }
    }
}

/*
 * The instructions are written out, because GCC 11 and 12's intrinsics do not tell the compiler which memory
 * ldtilecfg and tileloadd read. They are macros because a tile's number is part of the instruction.
 */
#ifdef __AVX512F__
#define AMX(...) __asm__ volatile(__VA_ARGS__ : "memory")
#else
#define AMX(...) assert(!"only the AVX-512 kernels have the instructions")
#endif

#define TMM(tile) "%%tmm" #tile

#define TILE_ZERO(emulated, tile)                                     \
    do {                                                              \
        if (emulated)                                                 \
            row_clear(emulated_tile(emulated, tile), DOT_TILE_WORDS); \
        else                                                          \
            AMX("tilezero " TMM(tile) : :);                           \
    } while (0)

#define TILE_LOAD(instruction, emulated, tile, from, stride)                                 \
    do {                                                                                     \
        if (emulated)                                                                        \
            emulate_copy(emulated_tile(emulated, tile), ROW_BYTES, from, stride);            \
        else                                                                                 \
            AMX(instruction " (%0,%1,1), " TMM(tile) : : "r"(from), "r"((int64_t)(stride))); \
    } while (0)

#define TILE_STORE(emulated, tile, to, stride)                                              \
    do {                                                                                    \
        if (emulated)                                                                       \
            emulate_copy(to, stride, emulated_tile(emulated, tile), ROW_BYTES);             \
        else                                                                                \
            AMX("tilestored " TMM(tile) ", (%0,%1,1)" : : "r"(to), "r"((int64_t)(stride))); \
    } while (0)

#define TILE_MULTIPLY(emulated, bytes, sums, a, b)                                                      \
    do {                                                                                                \
        if (emulated)                                                                                   \
            ((bytes) ? emulate_bytes : emulate_bf16)(                                                   \
                emulated_tile(emulated, sums), emulated_tile(emulated, a), emulated_tile(emulated, b)); \
        else if (bytes)                                                                                 \
            AMX("tdpbusd " TMM(b) ", " TMM(a) ", " TMM(sums) : :);                                      \
        else                                                                                            \
            AMX("tdpbf16ps " TMM(b) ", " TMM(a) ", " TMM(sums) : :);                                    \
    } while (0)

void amx_begin(EmulatedTiles *emulated)
{
    if (emulated)
        emulated->config = full_tiles;
    else
        AMX("ldtilecfg %0" : : "m"(full_tiles));
}

/* Tiles in use make every switch of threads dearer, and keep the core from its deeper sleep. */
void amx_end(EmulatedTiles *emulated)
{
    if (emulated)
        emulated->config = (TileConfig){0};
    else
        AMX("tilerelease" : :);
}

/*
 * Tile registers are not renamed, so each load comes as late as it can, when the tile's last use is longest
 * past. tileloaddt1 marks `b` as read once, which leaves `a` in the first cache.
 */
INLINE void multiply_block(EmulatedTiles *emulated, bool bytes, bool tall, const DotBlock *block)
{
    const uint32_t *a = block->a, *b = block->b,
                   *end = a + divide_up(block->words, DOT_SIDE) * DOT_STEP_WORDS;
    float *top = block->sums, *bottom = top + DOT_SIDE * block->sums_stride;
    int64_t stride = block->sums_stride * (int64_t)sizeof(float);
    Ahead ahead = *block->ahead;
    if (block->resumes) {
        TILE_LOAD("tileloadd", emulated, SUMS_00, top, stride);
        TILE_LOAD("tileloadd", emulated, SUMS_01, top + DOT_SIDE, stride);
        if (tall) {
            TILE_LOAD("tileloadd", emulated, SUMS_10, bottom, stride);
            TILE_LOAD("tileloadd", emulated, SUMS_11, bottom + DOT_SIDE, stride);
        }
    } else {
        TILE_ZERO(emulated, SUMS_00);
        TILE_ZERO(emulated, SUMS_01);
        TILE_ZERO(emulated, SUMS_10);
        TILE_ZERO(emulated, SUMS_11);
    }
    for (; a < end; a += DOT_STEP_WORDS, b += DOT_STEP_WORDS) {
        TILE_LOAD("tileloadd", emulated, A_0, a, ROW_BYTES);
        TILE_LOAD("tileloaddt1", emulated, B_0, b, ROW_BYTES);
        TILE_MULTIPLY(emulated, bytes, SUMS_00, A_0, B_0);
        TILE_LOAD("tileloaddt1", emulated, B_1, b + DOT_TILE_WORDS, ROW_BYTES);
        TILE_MULTIPLY(emulated, bytes, SUMS_01, A_0, B_1);
        fetch_ahead(&ahead);
        if (tall) {
            TILE_LOAD("tileloadd", emulated, A_1, a + DOT_TILE_WORDS, ROW_BYTES);
            TILE_MULTIPLY(emulated, bytes, SUMS_10, A_1, B_0);
            TILE_MULTIPLY(emulated, bytes, SUMS_11, A_1, B_1);
        }
    }
    *block->ahead = ahead;
    TILE_STORE(emulated, SUMS_00, top, stride);
    TILE_STORE(emulated, SUMS_01, top + DOT_SIDE, stride);
    if (tall) {
        TILE_STORE(emulated, SUMS_10, bottom, stride);
        TILE_STORE(emulated, SUMS_11, bottom + DOT_SIDE, stride);
    }
}

/* The branches in the loop cost nothing beside multiplications of 16 cycles each. */
void amx_multiply(const DotBlock *block, EmulatedTiles *emulated)
{
    if (HAS_AVX512 && !emulated)
        multiply_block(NULL, block->bytes, block->rows > DOT_SIDE, block);
    else
        multiply_block(emulated, block->bytes, block->rows > DOT_SIDE, block);
}
