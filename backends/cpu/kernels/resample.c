/* Padding, cropping, resizing and repeating images, and the gradient of that. */
#include "backends/cpu/kernels/kernels.h"
#include "engine/core/stretch.h"

/* Adds `weight` times a line of the input to one of the output, or for the gradient the other way round. */
INLINE void add_line(const Resample *op, float *in, float *out, float weight, bool gradient)
{
    const Stretch width = op->width;
    const int64_t channels = op->in.columns;
    if (width.count == width.out) { /* only shifted, so the pixels inside are one run */
        const int64_t first = max64(0, -width.first), end = min64(width.out, width.in - width.first);
        if (first >= end)
            return;
        in += (width.first + first) * channels;
        out += first * channels;
        row_add(gradient ? in : out, gradient ? out : in, weight, (end - first) * channels);
        return;
    }
    for (int64_t x = 0; x < width.out; x++, out += channels) {
        const StretchTaps taps = stretch_taps(width, x, op->bilinear);
        for (int tap = 0; tap < 2; tap++) {
            if (taps.weights[tap] == 0)
                continue;
            float *pixel = in + taps.places[tap] * channels;
            row_add(gradient ? pixel : out, gradient ? out : pixel, weight * taps.weights[tap], channels);
        }
    }
}

/* A row here is one line of an output image. */
static void resample_block(const void *job, Block block)
{
    const Resample *op = job;
    for (int64_t line = block.first_row; line < block.end_row; line++) {
        const int64_t image = line / op->height.out;
        const StretchTaps taps = stretch_taps(op->height, line % op->height.out, op->bilinear);
        float *out = floats_at(op->out, line * op->width.out, 0);
        row_clear(out, block.columns);
        for (int tap = 0; tap < 2; tap++)
            if (taps.weights[tap] > 0)
                add_line(op, floats_at(op->in, (image * op->height.in + taps.places[tap]) * op->width.in, 0),
                         out, taps.weights[tap], false);
    }
}

void run_resample(const Cpu *cpu, const Op *op)
{
    const Resample *job = &op->resample;
    run_blocks(cpu, split_rows(job->images * job->height.out, job->width.out * job->in.columns, COST_PLAIN),
               resample_block, job);
}

/* A row here is one line of an input image. */
static void gradient_block(const void *job, Block block)
{
    const Resample *op = job;
    for (int64_t line = block.first_row; line < block.end_row; line++) {
        const int64_t image = line / op->height.in, y = line % op->height.in;
        const StretchReaders readers = stretch_readers(op->height, y, op->bilinear);
        float *in = floats_at(op->in, line * op->width.in, 0);
        row_clear(in, block.columns);
        for (int64_t reader = readers.first; reader < readers.end; reader++) {
            const float weight = stretch_weight(op->height, reader, y, op->bilinear);
            if (weight > 0)
                add_line(op, in, floats_at(op->out, (image * op->height.out + reader) * op->width.out, 0),
                         weight, true);
        }
    }
}

void run_resample_gradient(const Cpu *cpu, const Op *op)
{
    const Resample *job = &op->resample;
    run_blocks(cpu,
               split_rows(job->images * job->height.in, job->width.in * job->in.columns,
                          divide_up(job->out.rows, job->in.rows)),
               gradient_block, job);
}
