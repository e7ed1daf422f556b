/*
 * Convolution with one filter for each channel, and its gradients. Channels fill the lanes, and taps outside
 * the image are skipped, so that no padded copy is made: these ops are bound by memory.
 */
#include "backends/cpu/kernels/depthwise_line.h"

/* A tile has enough sums that no multiplication waits for the one before: of several pixels, or of one. */
enum { TILE_SUMS = 8, TILE_PIXELS = 4 };
enum { SUM_VECTORS = 4, MOST_SUM_BANDS = 32 };

/* The taps that reach a place along one axis: tap `tap + n * tap_step` reads `source + n * source_step`. */
typedef struct {
    int64_t count, tap, tap_step, source, source_step;
} Reach;

/* Neighbouring pixels of a line that meet the same taps. */
typedef struct {
    Reach across;
    int64_t first, count;
} Stripe;

enum { MOST_STRIPES = SCRATCH_BYTES / sizeof(Stripe) };

static bool suits_axis(const Axis *axis)
{
    return axis->stride == 1 || axis->dilation == 1;
}

bool depthwise_suits(const Op *op)
{
    const Conv *conv = &op->conv;
    const Axis *width = &conv->window.width;
    return conv_is_depthwise(conv) && conv->kernel.type == TYPE_F32 && suits_axis(&conv->window.height) &&
           suits_axis(width) && max64(width->in, width->out) <= MOST_STRIPES;
}

/* The n for which `start` + n * `step` is from 0 to `size` - 1 begin here, and end at the next function. */
static int64_t first_inside(int64_t start, int64_t step)
{
    return start < 0 ? divide_up(-start, step) : 0;
}

static int64_t end_inside(int64_t start, int64_t step, int64_t size)
{
    return start < size ? divide_up(size - start, step) : 0;
}

static Reach reach_of_output(const Axis *axis, int64_t out)
{
    const int64_t start = out * axis->stride - axis->pad, first = first_inside(start, axis->dilation);
    const int64_t end = min64(axis->size, end_inside(start, axis->dilation, axis->in));
    return (Reach){max64(0, end - first), first, 1, start + first * axis->dilation, axis->dilation};
}

/* Later taps read this input for earlier outputs. */
static Reach reach_of_input(const Axis *axis, int64_t in)
{
    const int64_t tap = (in + axis->pad) % axis->stride, out = (in + axis->pad) / axis->stride;
    const int64_t start = axis->out - 1 - out, first = first_inside(start, axis->dilation);
    const int64_t end =
        min64(end_inside(tap, axis->stride, axis->size), end_inside(start, axis->dilation, axis->out));
    return (Reach){max64(0, end - first), tap + first * axis->stride, axis->stride,
                   out - first * axis->dilation, -axis->dilation};
}

/* The forward pass and the input's gradient are both sums of taps of one image, written to another. */
typedef struct {
    const Conv *conv;
    Reach (*reach_of)(const Axis *axis, int64_t place);
    Tensor from, to;
    int64_t from_height, from_width, to_height, to_width;
    int64_t from_step, to_step; /* between the pixels of a stripe */
    const float *bias;          /* or NULL */
    Activation activation;
} Filtering;

static int64_t list_stripes(const Filtering *job, Stripe *stripes)
{
    int64_t count = 0;
    for (int64_t phase = 0; phase < min64(job->to_step, job->to_width); phase++) {
        for (int64_t x = phase; x < job->to_width; x += job->to_step) {
            const Reach reach = job->reach_of(&job->conv->window.width, x);
            Stripe *last = x > phase ? &stripes[count - 1] : NULL;
            if (last && last->across.tap == reach.tap && last->across.count == reach.count)
                last->count++;
            else
                stripes[count++] = (Stripe){reach, x, 1};
        }
    }
    return count;
}

/* One stripe of one line, with its steps in floats. */
typedef struct {
    const float *from, *kernel, *bias;
    float *to;
    int64_t down, across; /* taps */
    int64_t from_down, from_across, kernel_down, kernel_across, from_pixel, to_pixel;
    bool accumulate;
    Bounds bounds;
} Sweep;

INLINE void filter_tile(const Sweep *sweep, int pixels, int64_t vectors, int64_t pixel, int64_t channel,
                        int64_t lanes)
{
    Vector sums[TILE_PIXELS][TILE_SUMS];
    UNROLLED
    for (int64_t v = 0; v < vectors; v++) {
        const Vector bias = sweep->bias ? load_part(sweep->bias + channel + v * LANES, lanes) : splat(0);
        UNROLLED
        for (int p = 0; p < pixels; p++)
            sums[p][v] = bias;
    }
    for (int64_t y = 0; y < sweep->down; y++) {
        const float *from = sweep->from + y * sweep->from_down + pixel * sweep->from_pixel + channel;
        const float *kernel = sweep->kernel + y * sweep->kernel_down + channel;
        for (int64_t x = 0; x < sweep->across; x++) {
            UNROLLED
            for (int64_t v = 0; v < vectors; v++) {
                const Vector weights = load_part(kernel + x * sweep->kernel_across + v * LANES, lanes);
                UNROLLED
                for (int p = 0; p < pixels; p++)
                    sums[p][v] +=
                        weights *
                        load_part(from + x * sweep->from_across + p * sweep->from_pixel + v * LANES, lanes);
            }
        }
    }
    UNROLLED
    for (int p = 0; p < pixels; p++) {
        UNROLLED
        for (int64_t v = 0; v < vectors; v++) {
            float *to = sweep->to + (pixel + p) * sweep->to_pixel + channel + v * LANES;
            const Vector sum = sweep->accumulate ? sums[p][v] + load_part(to, lanes) : sums[p][v];
            store_part(to, bounded(sum, sweep->bounds), lanes);
        }
    }
}

INLINE void filter_pixels(const Sweep *sweep, int pixels, int64_t pixel, int64_t channels)
{
    int64_t channel = 0;
    UNROLLED
    for (int64_t vectors = TILE_SUMS / pixels; vectors > 1; vectors /= 2)
        for (; channel + vectors * LANES <= channels; channel += vectors * LANES)
            filter_tile(sweep, pixels, vectors, pixel, channel, LANES);
    for (; channel < channels; channel += LANES)
        filter_tile(sweep, pixels, 1, pixel, channel, channels - channel);
}

static void filter_stripe(const Filtering *job, int64_t line, Reach down, const Stripe *stripe)
{
    const Reach across = stripe->across;
    const int64_t channels = job->to.columns, taps_across = job->conv->window.width.size;
    const int64_t from_line = line / job->to_height * job->from_height + down.source;
    const bool reached = down.count > 0 && across.count > 0;
    const Sweep sweep = {
        .from = floats_at(job->from, reached ? from_line * job->from_width + across.source : 0, 0),
        .kernel = floats_at(job->conv->kernel, reached ? down.tap * taps_across + across.tap : 0, 0),
        .bias = job->bias,
        .to = floats_at(job->to, line * job->to_width + stripe->first, 0),
        .down = reached ? down.count : 0,
        .across = across.count,
        .from_down = down.source_step * job->from_width * channels,
        .from_across = across.source_step * channels,
        .kernel_down = down.tap_step * taps_across * channels,
        .kernel_across = across.tap_step * channels,
        .from_pixel = job->from_step * channels,
        .to_pixel = job->to_step * channels,
        .accumulate = job->conv->accumulate,
        .bounds = bounds_of(job->activation.kind),
    };
    /* A pixel at a time reads memory in order, which counts for more than sharing the weights' loads. */
    const bool narrow = channels < (int64_t)TILE_SUMS * LANES;
    int64_t pixel = 0;
    for (; narrow && pixel + TILE_PIXELS <= stripe->count; pixel += TILE_PIXELS)
        filter_pixels(&sweep, TILE_PIXELS, pixel, channels);
    for (; pixel < stripe->count; pixel++)
        filter_pixels(&sweep, 1, pixel, channels);
}

/* A row here is one line of an image that is written. */
static void filter_block(const void *argument, Block block)
{
    const Filtering *job = argument;
    Stripe *stripes = block.scratch;
    const int64_t count = list_stripes(job, stripes);
    for (int64_t line = block.first_row; line < block.end_row; line++) {
        const Reach down = job->reach_of(&job->conv->window.height, line % job->to_height);
        for (int64_t i = 0; i < count; i++)
            filter_stripe(job, line, down, &stripes[i]);
        float *written = floats_at(job->to, line * job->to_width, 0);
        if (job->activation.kind != ACTIVATION_LINEAR && !is_rectifier(job->activation.kind))
            activate_row(job->activation, written, written, block.columns);
    }
}

static void filter_usual_block(const void *job, Block block)
{
    const Conv *conv = job;
    const Axis *height = &conv->window.height, *width = &conv->window.width;
    for (int64_t line = block.first_row; line < block.end_row; line++)
        depthwise_line(conv, line % height->out,
                       floats_at(conv->in, line / height->out * height->in * width->in, 0), height->in,
                       floats_at(conv->out, line * width->out, 0));
}

static Filtering filtering_of(const Op *op)
{
    const Conv *conv = &op->conv;
    const Axis *height = &conv->window.height, *width = &conv->window.width;
    if (op->kind == OP_CONV_INPUT_GRADIENT)
        return (Filtering){conv,       reach_of_input, conv->out, conv->in,       height->out,
                           width->out, height->in,     width->in, .from_step = 1, .to_step = width->stride};
    return (Filtering){conv,
                       reach_of_output,
                       conv->in,
                       conv->out,
                       height->in,
                       width->in,
                       height->out,
                       width->out,
                       .from_step = width->stride,
                       .to_step = 1,
                       .bias = tensor_present(conv->bias) ? conv->bias.data : NULL,
                       .activation = conv->activation};
}

/* The kernel's gradient */

typedef struct {
    const Conv *conv;
    Tensor sums; /* a whole kernel for each band of lines */
} Summing;

/* What one tap sees of one line: `pixels` pairs of an input and an output's gradient. */
typedef struct {
    const float *in, *out;
    int64_t pixels, in_pixel, out_pixel;
    float *sums;
} Pairs;

INLINE void add_pairs(const Pairs *pairs, int64_t vectors, int64_t channel, int64_t lanes)
{
    Vector sums[SUM_VECTORS] = {{0}};
    for (int64_t pixel = 0; pixel < pairs->pixels; pixel++) {
        UNROLLED
        for (int64_t v = 0; v < vectors; v++)
            sums[v] += load_part(pairs->in + pixel * pairs->in_pixel + channel + v * LANES, lanes) *
                       load_part(pairs->out + pixel * pairs->out_pixel + channel + v * LANES, lanes);
    }
    UNROLLED
    for (int64_t v = 0; v < vectors; v++) {
        float *total = pairs->sums + channel + v * LANES;
        store_part(total, load_part(total, lanes) + sums[v], lanes);
    }
}

/* For one line of the output, and one line of taps, which reads `in_line`. */
static void add_line_of_taps(const Conv *conv, int64_t line, int64_t in_line, float *sums)
{
    const Axis *width = &conv->window.width;
    const int64_t channels = conv->groups, together = (int64_t)SUM_VECTORS * LANES;
    for (int64_t tap = 0; tap < width->size; tap++) {
        const int64_t start = tap * width->dilation - width->pad, first = first_inside(start, width->stride);
        const int64_t end = min64(width->out, end_inside(start, width->stride, width->in));
        if (first >= end)
            continue;
        const Pairs pairs = {floats_at(conv->in, in_line * width->in + start + first * width->stride, 0),
                             floats_at(conv->out, line * width->out + first, 0),
                             end - first,
                             width->stride * channels,
                             channels,
                             sums + tap * channels};
        int64_t channel = 0;
        for (; channel + together <= channels; channel += together)
            add_pairs(&pairs, SUM_VECTORS, channel, LANES);
        for (; channel < channels; channel += LANES)
            add_pairs(&pairs, 1, channel, channels - channel);
    }
}

static void sum_block(const void *argument, Block block)
{
    const Summing *job = argument;
    const Axis *height = &job->conv->window.height;
    const int64_t line_of_taps = job->conv->window.width.size * job->conv->groups;
    float *sums = floats_at(job->sums, block.band, 0);
    row_clear(sums, block.columns);
    for (int64_t line = block.first_row; line < block.end_row; line++) {
        const Reach down = reach_of_output(height, line % height->out);
        const int64_t first_line = line / height->out * height->in + down.source;
        for (int64_t n = 0; n < down.count; n++)
            add_line_of_taps(job->conv, line, first_line + n * down.source_step,
                             sums + (down.tap + n) * line_of_taps);
    }
}

/* The rows are the output's lines, and the columns the kernel's weights. */
static Split sum_split(const Conv *conv)
{
    const int64_t lines = conv->window.images * conv->window.height.out;
    Split split = split_rows(lines, tensor_count(conv->kernel), conv->window.width.out);
    split.block_rows = max64(split.block_rows, divide_up(lines, MOST_SUM_BANDS));
    return split;
}

int64_t depthwise_workspace(const Op *op)
{
    return op->kind == OP_CONV_KERNEL_GRADIENT ? band_sums_bytes(sum_split(&op->conv)) : 0;
}

void run_depthwise(const Cpu *cpu, const Op *op)
{
    const Conv *conv = &op->conv;
    if (op->kind == OP_CONV_KERNEL_GRADIENT) {
        const Summing job = {conv, band_sums(sum_split(conv), op->workspace, 0)};
        run_blocks(cpu, sum_split(conv), sum_block, &job);
        add_up_bands(cpu, job.sums, tensor_reshaped(conv->kernel, 1, job.sums.columns), conv->accumulate);
        return;
    }
    const Filtering job = filtering_of(op);
    const Split lines =
        split_rows(conv->window.images * job.to_height, job.to_width * conv->groups, COST_EXPONENTIAL);
    if (op->kind == OP_CONV && depthwise_line_suits(conv))
        run_blocks(cpu, lines, filter_usual_block, conv);
    else
        run_blocks(cpu, lines, filter_block, &job);
}
