/* Turning, zooming and recolouring images at random. */
#include "backends/cpu/kernels/kernels.h"
#include "engine/core/distortions.h"

/* A row here is one line of an image. */
static void warp_block(const void *job, Block block)
{
    const Warp op = *(const Warp *)job;
    for (int64_t line = block.first_row; line < block.end_row; line++) {
        const int64_t image = line / op.height, y = line % op.height;
        const Pose pose = drawn_pose(&op, draw_row_key(&op.draw, image));
        float *out = floats_at(op.out, image, y * block.columns);
        for (int64_t x = 0; x < op.width; x++) {
            const WarpTaps taps = warp_taps(&op, pose, y, x);
            for (int64_t channel = 0; channel < op.channels; channel++) {
                float sum = 0;
                for (int tap = 0; tap < 4; tap++)
                    if (taps.weights[tap] > 0)
                        sum += taps.weights[tap] *
                               *floats_at(op.in, image, taps.pixels[tap] * op.channels + channel);
                *out++ = sum;
            }
        }
    }
}

void run_warp(const Cpu *cpu, const Op *op)
{
    const Warp *warp = &op->warp;
    run_blocks(cpu, split_rows(warp->out.rows * warp->height, warp->width * warp->channels, COST_EXPONENTIAL),
               warp_block, warp);
}

/* Likewise. */
static void recolour_block(const void *job, Block block)
{
    const Recolour op = *(const Recolour *)job;
    for (int64_t line = block.first_row; line < block.end_row; line++) {
        const int64_t image = line / op.height, y = line % op.height;
        const uint64_t key = draw_row_key(&op.draw, image);
        for (int64_t x = 0, column = y * block.columns; x < op.width; x++) {
            const bool erased = is_erased(&op, key, y, x);
            for (int64_t channel = 0; channel < op.channels; channel++, column++) {
                const float mean = tensor_present(op.means) ? *floats_at(op.means, image, channel) : 0;
                *floats_at(op.out, image, column) =
                    erased ? erased_value(&op, key, column)
                           : recoloured(&op, key, *floats_at(op.in, image, column), mean);
            }
        }
    }
}

void run_recolour(const Cpu *cpu, const Op *op)
{
    const Recolour *job = &op->recolour;
    run_blocks(cpu, split_rows(job->out.rows * job->height, job->width * job->channels, COST_EXPONENTIAL),
               recolour_block, job);
}
