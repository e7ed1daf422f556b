/*
 * Int8 convolution by Winograd's method, exactly. Only the height is transformed, which keeps every operand
 * within 16 bits: eight lines of the input make a strip, and at each of eight points its line is convolved
 * with one line of weights. A kernel 5 high then takes 8 such convolutions for 4 lines of output, instead
 * of 20.
 */
#include "backends/cpu/kernels/product.h"

enum {
    POINTS = 8,
    LEAST_RUN = 64, /* below this the transforms cost more than they save */
    ROUND_BYTES = 1 << 20,
    LEAST_ROUND_ROWS = 96,
    /* The sums come out 45 << 3 times too large, modulo 2^32: the odd factor has an inverse, the other needs
       room. */
    SPARE_BITS = 3,
    MOST_DEPTH = (INT32_MAX >> SPARE_BITS) / (255 * 128),
};

static const uint32_t INVERSE_OF_45 = 0xa4fa4fa5;

/* The points 0, 1/2, -1/2, 1, -1, 2, -2 and infinity, as in transform.c but cleared of fractions. */
static const struct {
    int32_t numerator, denominator;
    uint32_t share; /* of its sums in the output */
    int16_t lagrange[POINTS];
} points[POINTS] = {
    {0, 1, 90, {4, 0, -21, 0, 21, 0, -4, 0}},   {1, 2, 1, {0, 4, 8, -5, -10, 1, 2, 0}},
    {-1, 2, 1, {0, -4, 8, 5, -10, -1, 2, 0}},   {1, 1, 20, {0, -4, -4, 17, 17, -4, -4, 0}},
    {-1, 1, 20, {0, 4, -4, -17, 17, 4, -4, 0}}, {2, 1, 1, {0, 2, 1, -10, -5, 8, 4, 0}},
    {-2, 1, 1, {0, -2, 1, 10, -5, -8, 4, 0}},   {1, 0, 90, {0, -4, 0, 21, 0, -21, 0, 4}},
};

/* What term `i` of a polynomial of `terms` counts for at a point; 0 past the last. */
static int32_t power_at(int point, int64_t i, int64_t terms)
{
    int32_t power = i < terms;
    for (int64_t factor = 0; factor < terms - 1; factor++)
        power *= factor < i ? points[point].numerator : points[point].denominator;
    return power;
}

typedef struct {
    const Conv *conv;
    int64_t strip_height, down, strips,
        round_strips; /* in lines of output; strips in an image, in all, in a round */
    int64_t line_values, sums_stride;
    Product product; /* of a round: its batches are the points */
    int64_t first_strip;
} Strips;

static Strips strips_of(const Conv *conv)
{
    const Axis *height = &conv->window.height, *width = &conv->window.width;
    int64_t channels = conv->in.columns, run = width->size * channels;
    Strips job = {conv, .strip_height = POINTS + 1 - height->size,
                  .line_values = padded_extent(width) * channels,
                  .sums_stride = round_up(conv->out.columns, LANES)};
    job.down = divide_up(height->out, job.strip_height);
    job.strips = conv->window.images * job.down;
    int64_t strip_bytes = POINTS * (2 * job.line_values + 4 * width->out * job.sums_stride);
    job.round_strips =
        even_part(job.strips, max64(ROUND_BYTES / strip_bytes, divide_up(LEAST_ROUND_ROWS, width->out)), 1);
    job.product = (Product){
        .a = {NULL,
              {job.line_values, 1, 0, width->out, width->stride * channels},
              {2},
              2 * odd_lines(job.round_strips * job.line_values / 2 + 1)},
        .b = {conv->kernel.data, {conv->kernel.stride}, {1}, run * conv->kernel.stride},
        .out = {NULL, {job.sums_stride}, {1}, odd_lines(job.round_strips * width->out * job.sums_stride)},
        .columns = conv->out.columns,
        .depth = divide_up(run, 2),
        .batches = POINTS,
        .run = run,
    };
    return job;
}

/* With quads, the direct product is already as fast as this could be. */
bool integer_winograd_suits(const Op *op)
{
    const Conv *conv = &op->conv;
    const Axis *height = &conv->window.height, *width = &conv->window.width;
    if (conv->kernel.type != TYPE_I8 || integer_words() != WORD_PAIR || conv->groups > 1 ||
        height->size >= POINTS || height->stride * height->dilation * width->dilation > 1)
        return false;
    Strips job = strips_of(conv);
    return job.product.run >= LEAST_RUN && conv->kernel.rows <= MOST_DEPTH &&
           job.strips * width->out >= LEAST_ROUND_ROWS &&
           4 * job.down * POINTS <= 3 * height->out * height->size;
}

int64_t integer_winograd_workspace(const Op *op)
{
    Product product = strips_of(&op->conv).product;
    return POINTS *
           (2 * product.a.batch_step + 4 * product.out.batch_step + 4 * packed_batch_floats(&product));
}

/* Replaces eight lines, `step` apart, by their combinations. */
INLINE void combine_lines(int16_t matrix[POINTS][POINTS], int16_t *lines, int64_t step, int64_t count)
{
    INDEPENDENT
    for (int64_t i = 0; i < count; i++) {
        int16_t sums[POINTS] = {0};
        UNROLLED
        for (int point = 0; point < POINTS; point++) {
            UNROLLED
            for (int line = 0; line < POINTS; line++)
                sums[point] = (int16_t)(sums[point] + matrix[point][line] * lines[line * step + i]);
        }
        UNROLLED
        for (int point = 0; point < POINTS; point++)
            lines[point * step + i] = sums[point];
    }
}

static void kernel_to_points(const void *argument, Block block)
{
    const Strips *job = argument;
    int16_t matrix[POINTS][POINTS];
    for (int point = 0; point < POINTS; point++)
        for (int tap = 0; tap < POINTS; tap++)
            matrix[point][tap] = (int16_t)power_at(point, tap, job->conv->window.height.size);
    combine_lines(matrix, (int16_t *)job->product.packed + block.column,
                  2 * packed_batch_floats(&job->product), block.columns);
}

static void strips_to_points(const void *argument, Block block)
{
    const Strips *job = argument;
    const Conv *conv = job->conv;
    const Axis *height = &conv->window.height, *width = &conv->window.width;
    int16_t matrix[POINTS][POINTS];
    for (int point = 0; point < POINTS; point++)
        memcpy(matrix[point], points[point].lagrange, sizeof matrix[point]);
    for (int64_t row = block.first_row; row < block.end_row; row++) {
        int64_t strip = job->first_strip + row, y = strip % job->down * job->strip_height - height->pad;
        int16_t *lines = (int16_t *)job->product.a.data + row * job->line_values;
        for (int64_t i = 0; i < POINTS; i++, y++) {
            int16_t *line = lines + i * job->product.a.batch_step;
            memset(line, 0, (size_t)job->line_values * sizeof *line);
            if (y >= 0 && y < height->in)
                quantize_values(&conv->quantization, WORD_PAIR,
                                floats_at(conv->in, (strip / job->down * height->in + y) * width->in, 0),
                                width->in * conv->in.columns, line + width->pad * conv->in.columns);
        }
        combine_lines(matrix, lines, job->product.a.batch_step, job->line_values);
    }
}

/* Turns one pixel's sums at the points into its scaled sums in each line of the strip, in place. */
static void sums_from_points(const Strips *job, uint32_t shares[POINTS][POINTS], float *sums)
{
    const Quantization *quantization = &job->conv->quantization;
    int64_t step = job->product.out.batch_step, filters = job->product.columns, lines = job->strip_height;
    for (int64_t column = 0; column < filters; column += LANES) {
        Vector scales = load_part(floats_at(quantization->scales, 0, column), filters - column) *
                        quantization->input_scale;
        Words at_points[POINTS];
        for (int point = 0; point < POINTS; point++)
            at_points[point] = (Words)load(sums + point * step + column);
        for (int64_t line = 0; line < lines; line++) {
            Words sum = {0};
            for (int point = 0; point < POINTS; point++)
                sum += shares[line][point] * at_points[point];
            store(sums + line * step + column,
                  __builtin_convertvector((Integers)sum >> SPARE_BITS, Vector) * scales);
        }
    }
}

static void points_to_strips(const void *argument, Block block)
{
    const Strips *job = argument;
    const Conv *conv = job->conv;
    int64_t height = conv->window.height.out, width = conv->window.width.out;
    Product ending = {.bias = tensor_present(conv->bias) ? conv->bias.data : NULL,
                      .accumulate = conv->accumulate,
                      .activation = conv->activation};
    uint32_t shares[POINTS][POINTS];
    for (int line = 0; line < job->strip_height; line++)
        for (int point = 0; point < POINTS; point++)
            shares[line][point] =
                INVERSE_OF_45 * points[point].share * (uint32_t)power_at(point, line, job->strip_height);
    for (int64_t row = block.first_row; row < block.end_row; row++) {
        int64_t strip = job->first_strip + row, top = strip % job->down * job->strip_height;
        int64_t corner = (strip / job->down * height + top) * width;
        for (int64_t x = 0; x < width; x++) {
            float *sums = (float *)job->product.out.data + (row * width + x) * job->sums_stride;
            sums_from_points(job, shares, sums);
            for (int64_t line = 0; line < min64(job->strip_height, height - top); line++)
                product_finish_row(&ending, sums + line * job->product.out.batch_step,
                                   floats_at(conv->out, corner + line * width + x, 0), 0, conv->out.columns);
        }
    }
}

void run_integer_winograd(const Cpu *cpu, const Op *op)
{
    Strips job = strips_of(&op->conv);
    Product *product = &job.product, taps = job.product;
    float *packed = op->workspace.data;
    product->packed = packed;
    product->out.data = packed + POINTS * packed_batch_floats(product);
    product->a.data = (float *)product->out.data + POINTS * product->out.batch_step;
    taps.batches = op->conv.window.height.size;
    product_pack(cpu, &taps, packed);
    run_blocks(cpu, split_elements(tensor_at(NULL, TYPE_F32, 1, 2 * packed_batch_floats(product)), POINTS),
               kernel_to_points, &job);
    for (; job.first_strip < job.strips; job.first_strip += job.round_strips) {
        int64_t strips = min64(job.round_strips, job.strips - job.first_strip);
        Split split = split_rows(strips, job.line_values, POINTS);
        product->rows = strips * op->conv.window.width.out;
        run_blocks(cpu, split, strips_to_points, &job);
        product_run(cpu, product, NULL);
        run_blocks(cpu, split, points_to_strips, &job);
    }
}
