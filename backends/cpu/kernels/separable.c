/*
 * A thread takes a band of lines through a whole separable block. It holds only the lines that the depthwise
 * window covers, so the large images within the block never leave its second cache.
 */
#include "backends/cpu/kernels/depthwise_line.h"
#include "backends/cpu/kernels/small_product.h"

enum {
    LEAST_WIDTH = 4 * TILE_ROWS,   /* a shorter line is too few rows for a product */
    MOST_KERNEL_FLOATS = 16 << 10, /* each line reads all the weights, and they are not packed */
    /* Two bands both expand the lines that they share, so bands are few and tall. */
    BANDS = 16,
    LEAST_BAND_LINES = 7,
};

/* Places in a thread's scratch space, in floats. The expanded lines come first. */
typedef struct {
    int64_t filtered, windows, end;
} Layout;

static int64_t line_floats(const Conv *conv)
{
    return conv->window.width.out * conv->out.columns;
}

static Layout layout_of(const Separable *block)
{
    const Conv *depthwise = &block->depthwise->conv, *expand = block->expand ? &block->expand->conv : NULL;
    const int64_t expanded = expand ? size_product(depthwise->window.height.size, line_floats(expand)) : 0;
    const int64_t windows = expand && !conv_is_pointwise(expand)
                                ? size_product(expand->window.width.out, expand->kernel.rows)
                                : 0;
    Layout layout = {round_up(expanded, LINE_FLOATS)};
    layout.windows = layout.filtered + (block->project ? round_up(line_floats(depthwise), LINE_FLOATS) : 0);
    layout.end = layout.windows + windows + LANES;
    return layout;
}

/* Winograd's method would save more than the block does. */
static bool product_suits(const Op *op)
{
    return !op || (tensor_count(op->conv.kernel) <= MOST_KERNEL_FLOATS && !winograd_suits(op) &&
                   op->conv.window.height.dilation == 1 && op->conv.window.width.dilation == 1);
}

static bool suits(const Separable *block)
{
    const Conv *depthwise = &block->depthwise->conv;
    return depthwise_line_suits(depthwise) && depthwise->window.width.in >= LEAST_WIDTH &&
           product_suits(block->expand) && product_suits(block->project) &&
           layout_of(block).end <= SCRATCH_BYTES / (int64_t)sizeof(float);
}

/* Gives each pixel of an output line a row with its window. It writes up to a vector past the last. */
static void copy_windows(const Conv *conv, int64_t image, int64_t y, float *to)
{
    const Axis height = conv->window.height, width = conv->window.width;
    const int64_t channels = conv->in.columns, run = width.size * channels, line = width.in * channels;
    const int64_t top = y * height.stride - height.pad;
    const bool lines_inside = top >= 0 && top + height.size <= height.in;
    const float *in = floats_at(conv->in, image * height.in * width.in, 0);
    for (int64_t x = 0; x < width.out; x++) {
        const int64_t left = (x * width.stride - width.pad) * channels;
        if (lines_inside && left >= 0 && left + round_up(run, LANES) <= line) {
            NOT_UNROLLED
            for (int64_t source = top; source < top + height.size; source++, to += run)
                NOT_UNROLLED
            for (int64_t i = 0; i < run; i += LANES)
                store(to + i, load(in + source * line + left + i));
            continue;
        }
        for (int64_t source = top; source < top + height.size; source++)
            for (int64_t i = left; i < left + run; i++)
                *to++ = source >= 0 && source < height.in && i >= 0 && i < line ? in[source * line + i] : 0;
    }
}

/* `windows` has a row for each pixel of the line. */
static void convolve_line(const Conv *conv, float *windows, float *out)
{
    const int64_t pixels = conv->window.width.out;
    small_matmul(&(Matmul){tensor_at(windows, TYPE_F32, pixels, conv->kernel.rows), conv->kernel,
                           tensor_at(out, TYPE_F32, pixels, conv->out.columns), conv->bias,
                           .activation = conv->activation});
}

static void expand_line(const Conv *conv, int64_t image, int64_t y, float *windows, float *out)
{
    if (conv_is_pointwise(conv))
        windows = floats_at(conv->in, (image * conv->window.height.in + y) * conv->window.width.in, 0);
    else
        copy_windows(conv, image, y, windows);
    convolve_line(conv, windows, out);
}

/* A row here is one line of an output image. */
static void run_band(const void *job, Block band)
{
    const Separable *block = job;
    const Conv *depthwise = &block->depthwise->conv;
    const Axis *height = &depthwise->window.height, *width = &depthwise->window.width;
    const Layout layout = layout_of(block);
    float *scratch = band.scratch;
    int64_t expanded = 0; /* the image's lines before this one are held, or no longer needed */
    for (int64_t line = band.first_row; line < band.end_row; line++) {
        const int64_t image = line / height->out, y = line % height->out,
                      top = y * height->stride - height->pad;
        float *out = floats_at(block->last->conv.out, line * width->out, 0);
        float *filtered = block->project ? scratch + layout.filtered : out;
        if (block->expand) {
            const Conv *expand = &block->expand->conv;
            expanded = max64(top, y > 0 ? expanded : 0);
            for (; expanded < min64(top + height->size, height->in); expanded++)
                expand_line(expand, image, expanded, scratch + layout.windows,
                            scratch + expanded % height->size * line_floats(expand));
            depthwise_line(depthwise, y, scratch, height->size, filtered);
        } else {
            depthwise_line(depthwise, y, floats_at(depthwise->in, image * height->in * width->in, 0),
                           height->in, filtered);
        }
        if (block->project)
            convolve_line(&block->project->conv, filtered, out);
    }
}

static void run(const Cpu *cpu, const Separable *block)
{
    const Window *window = &block->depthwise->conv.window;
    const int64_t lines = window->images * window->height.out;
    run_blocks(cpu, (Split){lines, 1, max64(divide_up(lines, BANDS), LEAST_BAND_LINES), 1}, run_band, block);
}

const SeparableKernel separable_kernel = {suits, run};
