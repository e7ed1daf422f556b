/* Padding, cropping, resizing and repeating images, and the gradient of that. */
#include "backends/cuda/kernels/windows.cuh"
#include "engine/core/stretch.h"

void queue_resample(Queue *queue, const Op *op)
{
    Resample is = op->resample;
    Images outputs = {is.height.out, is.width.out};
    each_quad(queue, Moved({is.out, is.in}), [=] __device__(int64_t r, Column c) {
        Pixel pixel = outputs.pixel_at(r);
        StretchTaps ys = stretch_taps(is.height, pixel.y, is.bilinear);
        StretchTaps xs = stretch_taps(is.width, pixel.x, is.bilinear);
        Quad sum = {};
        FOR_QUAD (tap) {
            float weight = ys.weights[tap / 2] * xs.weights[tap % 2];
            Pixel from = {pixel.image, ys.places[tap / 2], xs.places[tap % 2]};
            if (weight > 0)
                sum = sum + load_quad(is.in, row_at(from, is.height.in, is.width.in), c) * weight;
        }
        store_quad(is.out, r, c, sum);
    });
}

/* Each input collects from its readers, which needs no atomics. */
void queue_resample_gradient(Queue *queue, const Op *op)
{
    Resample is = op->resample;
    Images inputs = {is.height.in, is.width.in};
    each_quad(queue, Moved({is.in, is.out}), [=] __device__(int64_t r, Column c) {
        Pixel pixel = inputs.pixel_at(r);
        StretchReaders ys = stretch_readers(is.height, pixel.y, is.bilinear);
        StretchReaders xs = stretch_readers(is.width, pixel.x, is.bilinear);
        Quad sum = {};
        for (int64_t y = ys.first; y < ys.end; y++)
            for (int64_t x = xs.first; x < xs.end; x++) {
                float weight = stretch_weight(is.height, y, pixel.y, is.bilinear) *
                               stretch_weight(is.width, x, pixel.x, is.bilinear);
                int64_t row = row_at({pixel.image, y, x}, is.height.out, is.width.out);
                if (weight > 0)
                    sum = sum + load_quad(is.out, row, c) * weight;
            }
        store_quad(is.in, r, c, sum);
    });
}
