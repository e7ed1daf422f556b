/* Lists the memory that a task is about to need, for the innermost loop to fetch while it multiplies. */
#include "backends/cpu/kernels/dot_plan.h"

enum { CACHED_WORDS = 64 << 10 }; /* a packed operand of this size stays in the second cache */

/* Rows of words, in memory. */
typedef struct {
    uintptr_t start;
    int64_t rows, words, stride;
} Area;

static Area area_at(const void *data, int64_t offset, int64_t rows, int64_t words, int64_t stride)
{
    return (Area){(uintptr_t)data + 4 * (uintptr_t)offset, rows, words, stride};
}

/* One of `parts` equal parts of its rows. */
static Area part_of(Area area, int64_t part, int64_t parts)
{
    const int64_t first = area.rows * part / parts;
    area.start += 4 * (uintptr_t)(first * area.stride);
    area.rows = area.rows * (part + 1) / parts - first;
    return area;
}

/* A row's last piece steps back to end where the row does. */
static void want(Wanted *wanted, Area area)
{
    if (area.words == area.stride)
        area = (Area){area.start, 1, area.rows * area.words};
    const int64_t slack =
        (area.start | 4 * (uintptr_t)area.stride) % CACHE_LINE_BYTES ? CACHE_LINE_BYTES - 1 : 0;
    const int64_t last = max64(0, 4 * area.words + slack - PIECE_BYTES);
    const int64_t pieces = min64(divide_up(last, PIECE_BYTES) + 1, MOST_PIECES - wanted->count);
    const int64_t rows = area.words && pieces ? min64(area.rows, (MOST_PIECES - wanted->count) / pieces) : 0;
    uintptr_t *to = wanted->pieces + wanted->count;
    for (int64_t row = 0; row < rows; row++, area.start += 4 * (uintptr_t)area.stride) {
        for (int64_t piece = 0; piece < pieces - 1; piece++)
            *to++ = area.start + (uintptr_t)piece * PIECE_BYTES;
        *to++ = area.start + (uintptr_t)last;
    }
    wanted->count += rows * pieces;
}

/* Where a pass finds some lines: packed, or still as floats. Windows overlap, so they are in the cache. */
static Area source_of(const Factor *factor, int64_t batch, int64_t pass, int64_t line, int64_t lines)
{
    const Product *product = factor->product;
    const Matrix *matrix = factor->is_a ? &product->a : &product->b;
    lines = min64(lines, factor->lines - line);
    if (factor->packed && factor->passes * factor->strips * factor->strip_words <= CACHED_WORDS &&
        product->batches == 1)
        return (Area){0};
    if (factor->packed) {
        const int64_t tiles = divide_up(lines, DOT_STRIP) * factor->strip_words / DOT_TILE_WORDS;
        return area_at(packed_strip(factor, batch, pass, line), 0, tiles, DOT_TILE_WORDS, DOT_TILE_WORDS);
    }
    if (product->run || !is_plain(matrix))
        return (Area){0};
    const int64_t line_step = (factor->is_a ? matrix->rows : matrix->columns).step;
    const int64_t depth_step = depth_grid(product, factor->is_a)->step, depth = pass_depth(factor, pass);
    const int64_t offset =
        batch * matrix->batch_step + line * line_step + pass * factor->pass_values * depth_step;
    return depth_step == 1 ? area_at(matrix->data, offset, lines, depth, line_step)
                           : area_at(matrix->data, offset, depth, lines, depth_step);
}

typedef struct {
    int64_t pass, row, column;
} Corner;

/* Where the task's next pass starts, or the first pass of the task that its thread is likely to take next. */
static Corner next_pass(const Progress *at)
{
    const Patch *patch = at->patch;
    if (at->pass < at->last_pass)
        return (Corner){at->pass + 1, patch->row, patch->column};
    if (patch->column + patch->columns < at->b.lines)
        return (Corner){at->first_pass, patch->row, patch->column + patch->columns};
    if (patch->row + patch->rows < at->a.lines)
        return (Corner){at->first_pass, patch->row + patch->rows};
    return (Corner){(at->last_pass + 1) % at->b.passes};
}

/* The memory that the strip's finished sums go to. */
static void want_results(const Patch *patch, int64_t row, int64_t rows, Wanted *wanted)
{
    const Product *product = patch->product;
    const Matrix *out = &product->out;
    if (!is_plain(out))
        return;
    const Update *update = product->update ? product->update : &(Update){0};
    const void *arrays[] = {!product->update || product->accumulate ? out->data : NULL, update->weights.data,
                            update->velocities.data, update->squares.data};
    const int64_t offset =
        patch->batch * out->batch_step + (patch->row + row) * out->rows.step + patch->column;
    for (int i = 0; i < COUNT_OF(arrays); i++)
        if (arrays[i])
            want(wanted, area_at(arrays[i], offset, rows, patch->columns, out->rows.step));
}

Ahead find_ahead(const Progress *at, int64_t row, Wanted *wanted)
{
    const Patch *patch = at->patch;
    const Corner next = next_pass(at);
    const int64_t rows = min64(DOT_STRIP, patch->rows - row);
    wanted->count = 0;
    if (at->pass == at->last_pass)
        want_results(patch, row, rows, wanted);
    if (row + rows < patch->rows)
        want(wanted, source_of(&at->a, patch->batch, at->pass, patch->row + row + rows, DOT_STRIP));
    else
        want(wanted, source_of(&at->a, patch->batch, next.pass, next.row, DOT_STRIP));
    if (next.pass != at->pass || next.column != patch->column)
        want(wanted, part_of(source_of(&at->b, patch->batch, next.pass, next.column, patch->columns),
                             row / DOT_STRIP, divide_up(patch->rows, DOT_STRIP)));

    const int64_t rounds =
        patch->product->extension.kind == EXTENSION_AMX ? 1 : divide_up(rows, DOT_ROWS_AT_ONCE);
    const int64_t steps = divide_up(pass_depth(&at->b, at->pass), at->b.step_values);
    return (Ahead){wanted->pieces, wanted->pieces + wanted->count,
                   divide_up(wanted->count, rounds * steps * divide_up(patch->columns, DOT_STRIP))};
}
