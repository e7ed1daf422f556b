/* Puts a product's operands in the form that the register tile reads: offsets, panels and integer words. */
#include "backends/cpu/kernels/product.h"

enum { ROWS_AHEAD = 8, COLUMNS_AHEAD = 8 };

INLINE void count_up(int64_t *offsets, int64_t first, int64_t step, int64_t count)
{
    for (int64_t i = 0; i < count; i++, first += step)
        offsets[i] = first;
}

void grid_offsets(const Grid *grid, int64_t first, int64_t count, int64_t *restrict offsets)
{
    if (grid->inner_size == 0) {
        count_up(offsets, first * grid->step, grid->step, count);
        return;
    }
    int64_t inner = first % grid->inner_size, line = first / grid->inner_size;
    int64_t middle = line % grid->middle_size, outer = line / grid->middle_size;
    for (int64_t i = 0; i < count; i += grid->inner_size - inner, inner = 0) {
        count_up(offsets + i, outer * grid->step + middle * grid->middle_step + inner * grid->inner_step,
                 grid->inner_step, min64(count - i, grid->inner_size - inner));
        if (++middle == grid->middle_size) {
            middle = 0;
            outer++;
        }
    }
}

INLINE float *panel_at(float *panels, int64_t panel_step, int64_t row, int64_t column)
{
    return panels + (uint64_t)column / PANEL * panel_step + row * PANEL + (uint64_t)column % PANEL;
}

/* NOLINTBEGIN(clang-analyzer-core.UndefinedBinaryOperatorResult): grid_offsets has filled `rows` */

/* From rows whose columns are adjacent. */
static void pack_rows(const float *b, const int64_t *rows, Part part, float *panels, int64_t panel_step)
{
    for (int64_t row = 0; row < part.rows; row++) {
        const float *from = b + rows[row], *ahead = b + rows[min64(row + ROWS_AHEAD, part.rows - 1)];
        float *to = panels + row * PANEL;
        int64_t column = 0;
        for (; column + PANEL <= part.columns; column += PANEL, to += panel_step) {
            for (int64_t i = 0; i < PANEL; i += LINE_FLOATS)
                __builtin_prefetch(ahead + column + i);
            for (int64_t i = 0; i < PANEL; i += LANES)
                store(to + i, load(from + column + i));
        }
        for (; column < part.columns; column += LANES, to += LANES)
            store(to, load_part(from + column, part.columns - column));
    }
}

/* Turns a vector of each of four columns into LANES rows of a panel. */
INLINE void transpose_columns(const float *from, int64_t step, float *to)
{
    store_transposed(to, PANEL,
                     (Vector[]){load(from), load(from + step), load(from + 2 * step), load(from + 3 * step)});
}

/* From columns `step` apart, four at a time, and a vector of rows at a time wherever those are adjacent. */
static void pack_columns(const float *b, const int64_t *rows, int64_t step, Part part, float *panels,
                         int64_t panel_step)
{
    for (int64_t column = 0; column < round_up(part.columns, LANES); column += 4) {
        const float *from = b + min64(column, part.columns - 1) * step;
        float *to = panel_at(panels, panel_step, 0, column);
        int64_t present = part.columns - column;
        for (int64_t row = 0; row < part.rows;) {
            if (present >= 4 && row + LANES <= part.rows && rows[row + LANES - 1] == rows[row] + LANES - 1) {
                for (int64_t i = 0; i < 4; i++)
                    __builtin_prefetch(from + rows[row] + (COLUMNS_AHEAD + i) * step);
                transpose_columns(from + rows[row], step, to + row * PANEL);
                row += LANES;
                continue;
            }
            for (int64_t i = 0; i < 4; i++)
                to[row * PANEL + i] = i < present ? from[i * step + rows[row]] : 0;
            row++;
        }
    }
}

/* NOLINTEND(clang-analyzer-core.UndefinedBinaryOperatorResult) */

/* A vector of weights as bytes, with zeros past the last `count`. */
INLINE Integers load_weights(const uint8_t *weights, int64_t step, int64_t count)
{
    if (step == 1)
        return load_bytes(weights, count);
    Integers values = {0};
    for (int64_t lane = 0; lane < min64(count, LANES); lane++)
        values[lane] = weights[lane * step];
    return values;
}

/* A vector of words from the first `present` of their rows. */
INLINE Vector words_of(int values, const uint8_t *from, int64_t row_step, int64_t present, int64_t step,
                       int64_t count)
{
    Words words = {0};
    UNROLLED
    for (int i = 0; i < values; i++) {
        const Words bytes = i < present ? (Words)load_weights(from + i * row_step, step, count) : (Words){0};
        words |= bytes << 32 / values * i;
    }
    typedef int16_t Halves __attribute__((vector_size(sizeof(Words))));
    return values == 4 ? (Vector)words : (Vector)((Halves)(words << 8) >> 8);
}

INLINE void pack_integers(int values, const Product *product, const uint8_t *b, Part part, float *panels,
                          int64_t panel_step)
{
    const int64_t run_values = product->run, run_words = divide_up(run_values, values);
    const int64_t row_step = product->b.rows.step, step = product->b.columns.step;
    int64_t run = part.row / run_words, word = part.row % run_words;
    for (int64_t row = 0; row < part.rows; row++) {
        const uint8_t *from = b + (run * run_values + word * values) * row_step;
        const int64_t present = run_values - word * values;
        for (int64_t at = 0; at < part.columns; at += LINE_FLOATS * sizeof(float)) {
            UNROLLED
            for (int64_t i = 0; i < values; i++)
                prefetch((uintptr_t)from + (uintptr_t)(((int64_t)ROWS_AHEAD * values + i) * row_step + at));
        }
        float *to = panels + row * PANEL;
        int64_t column = 0;
        for (; step == 1 && present >= values && column + PANEL <= part.columns;
             column += PANEL, to += panel_step) {
            UNROLLED
            for (int64_t i = 0; i < PANEL; i += LANES)
                store(to + i, words_of(values, from + column + i, row_step, values, 1, LANES));
        }
        for (; column < part.columns; column += LANES)
            store(panel_at(panels, panel_step, row, column),
                  words_of(values, from + column * step, row_step, present, step, part.columns - column));
        if (++word == run_words) {
            word = 0;
            run++;
        }
    }
}

void pack_part(const Product *product, Part part, float *panels, int64_t panel_step)
{
    const Matrix *b = &product->b;
    int64_t start = part.batch * b->batch_step + part.column * b->columns.step, rows[MOST_PART_ROWS];
    if (product->run) {
        if (word_values() == 4)
            pack_integers(4, product, (const uint8_t *)b->data + start, part, panels, panel_step);
        else
            pack_integers(2, product, (const uint8_t *)b->data + start, part, panels, panel_step);
        return;
    }
    grid_offsets(&b->rows, part.row, part.rows, rows);
    if (b->columns.step == 1)
        pack_rows((const float *)b->data + start, rows, part, panels, panel_step);
    else
        pack_columns((const float *)b->data + start, rows, b->columns.step, part, panels, panel_step);
}

uint8_t quantized_zero(const Quantization *quantization, WordKind kind)
{
    return kind == WORD_QUAD ? (uint8_t)quantization->input_zero : 0;
}

void quantize_values(const Quantization *quantization, WordKind kind, const float *restrict in, int64_t count,
                     void *out)
{
    float scale = quantization->input_scale;
    int32_t zero = quantization->input_zero;
    if (kind == WORD_QUAD)
        for (int64_t i = 0; i < count; i++)
            ((uint8_t *)out)[i] = (uint8_t)quantized(in[i], scale, zero);
    else
        for (int64_t i = 0; i < count; i++)
            ((int16_t *)out)[i] = (int16_t)(quantized(in[i], scale, zero) - zero);
}
