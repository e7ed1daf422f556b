/* Dropout and image augmentation. */
#include "backends/cuda/kernels/launch.cuh"
#include "engine/core/distortions.h"

void queue_dropout(Queue *queue, const Op *op)
{
    Dropout dropout = op->dropout;
    each_quad(queue, Moved({dropout.out, dropout.in}), [=] __device__(int64_t r, Column c) {
        uint64_t key = row_key(dropout.draw, r);
        Quad factors = quad_of([&](int i) {
            return dropout_factor(key, dropout.whole_rows ? 0 : (uint32_t)(c + i), dropout.rate);
        });
        store_quad(dropout.out, r, c, load_quad(dropout.in, r, c) * factors);
    });
}

/* The two pixels that an output reads along one axis, and their weights. */
struct Taps {
    int64_t places[2];
    float weights[2];

    DEVICE Taps(const Augment &op, int64_t place, int64_t size, bool flipped, float draw, float most_shift)
    {
        float back = sampled_place((1 - 2 * draw) * most_shift * (float)size, op.nearest),
              whole = floorf(back);
        for (int i = 0; i < 2; i++)
            places[i] = folded_in((flipped ? size - 1 - place : place) + (int64_t)whole + i, size, op.edge);
        weights[1] = back - whole;
        weights[0] = 1 - weights[1];
    }
};

void queue_augment(Queue *queue, const Op *op)
{
    Augment is = op->augment;
    each_element(queue, is.out, [=] __device__(int64_t r, int64_t c) {
        uint64_t key = row_key(is.draw, r);
        int64_t pixel = c / is.channels;
        Taps y(is, pixel / is.width, is.height, is.flip_height && random_element(key, 1) < 0.5f,
               random_element(key, 2), is.shift_height);
        Taps x(is, pixel % is.width, is.width, is.flip_width && random_element(key, 0) < 0.5f,
               random_element(key, 3), is.shift_width);
        float sum = 0;
        FOR_QUAD (tap) {
            int64_t from_y = y.places[tap / 2], from_x = x.places[tap % 2];
            float weight = y.weights[tap / 2] * x.weights[tap % 2];
            if (from_y >= 0 && from_x >= 0 && weight > 0)
                sum += weight * load(is.in, r, (from_y * is.width + from_x) * is.channels + c % is.channels);
        }
        store(is.out, r, c, sum);
    });
}

void queue_warp(Queue *queue, const Op *op)
{
    Warp is = op->warp;
    each_element(queue, is.out, [=] __device__(int64_t r, int64_t c) {
        int64_t pixel = c / is.channels;
        WarpTaps taps =
            warp_taps(&is, drawn_pose(&is, row_key(is.draw, r)), pixel / is.width, pixel % is.width);
        float sum = 0;
        FOR_QUAD (tap)
            if (taps.weights[tap] > 0)
                sum += taps.weights[tap] * load(is.in, r, taps.pixels[tap] * is.channels + c % is.channels);
        store(is.out, r, c, sum);
    });
}

void queue_recolour(Queue *queue, const Op *op)
{
    Recolour is = op->recolour;
    each_element(queue, is.out, [=] __device__(int64_t r, int64_t c) {
        uint64_t key = row_key(is.draw, r);
        int64_t pixel = c / is.channels;
        store(is.out, r, c,
              is_erased(&is, key, pixel / is.width, pixel % is.width)
                  ? erased_value(&is, key, c)
                  : recoloured(&is, key, load(is.in, r, c), load_or(is.means, r, c % is.channels, 0)));
    });
}
