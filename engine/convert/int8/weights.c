/* Rounds kernels and their biases. A kernel is [depth, channels] here, whatever its shape. */
#include "engine/convert/int8/weights.h"

#include <stdlib.h>
#include <string.h>

#include "engine/convert/int8/lookup.h"

enum {
    LARGEST_WEIGHT = 127,
    LARGEST_BIAS =
        1 << 22, /* in steps of the sum; up to here a float holds whole numbers with bits to spare */
};

static const float LEAST_SCALE = 1e-12f; /* for a channel of zeros */

static void find_scales(const Site *site, const void *weights, float *scales)
{
    const int64_t channels = shape_last(site->kernel->shape), count = shape_count(site->kernel->shape);
    const float *kernel = floats_of(weights, site->kernel);
    memset(scales, 0, (size_t)channels * sizeof *scales);
    for (const float *row = kernel; row < kernel + count; row += channels)
        for (int64_t c = 0; c < channels; c++)
            scales[c] = fabsf(row[c]) > scales[c] ? fabsf(row[c]) : scales[c];
    for (int64_t c = 0; c < channels; c++) {
        const float bias = site->bias ? fabsf(floats_of(weights, site->bias)[c]) : 0;
        scales[c] =
            fmaxf(scales[c] / LARGEST_WEIGHT, fmaxf(bias / LARGEST_BIAS / site->levels.scale, LEAST_SCALE));
    }
}

bool site_can_overflow(const Site *site, const void *weights)
{
    const int64_t channels = shape_last(site->kernel->shape), count = shape_count(site->kernel->shape);
    const int64_t most_weight = INT32_MAX / UINT8_MAX - LARGEST_BIAS / UINT8_MAX;
    const float *kernel = floats_of(weights, site->kernel);
    for (int64_t c = 0; count / channels * LARGEST_WEIGHT > most_weight && c < channels; c++) {
        double largest = 0, sum = 0;
        for (int64_t at = c; at < count; at += channels) {
            largest = fmax(largest, fabsf(kernel[at]));
            sum += fabsf(kernel[at]);
        }
        if (sum * LARGEST_WEIGHT > largest * ((double)most_weight - 0.5 * (double)count / (double)channels))
            return true;
    }
    return false;
}

Tree *sites_quantization(Region *region, Sites sites, TextList layers)
{
    Tree *quantization = tree_new(region, TREE_MAP);
    for (const Site *site = sites.items; site < sites.items + sites.count; site++) {
        if (!texts_contain(layers, site->kernel->layer))
            continue;
        Tree *entry = tree_set(region, quantization, site->kernel->path, tree_new(region, TREE_MAP));
        tree_set(region, entry, "input_scale", tree_new_number(region, site->levels.scale));
        tree_set(region, entry, "input_zero", tree_new_integer(region, site->levels.zero));
    }
    return quantization;
}

static void round_kernel(const float *kernel, Shape shape, const float *scales, int8_t *rounded)
{
    const int64_t channels = shape_last(shape), count = shape_count(shape);
    for (int64_t row = 0; row < count; row += channels)
        for (int64_t c = 0; c < channels; c++)
            rounded[row + c] = (int8_t)(quantized(kernel[row + c], scales[c], 128) - 128);
}

static void round_bias(float *bias, const Parameter *kernel, const float *scales)
{
    for (int64_t c = 0; c < shape_last(kernel->shape); c++) {
        const float step = kernel->input_scale * scales[c];
        bias[c] = rintf(bias[c] / step) * step;
    }
}

void quantize_weights(const Model *plain, const void *plain_weights, Sites sites, const Model *model,
                      void *weights)
{
    int8_copy_floats(&plain->graph, plain_weights, &model->graph, weights);
    for (const Site *site = sites.items; site < sites.items + sites.count; site++) {
        const Parameter *kernel = graph_find_parameter(&model->graph, site->kernel->path);
        if (kernel->type != TYPE_I8)
            continue;
        float *scales = floats_to_write(weights, kernel->scales);
        find_scales(site, plain_weights, scales);
        round_kernel(floats_of(plain_weights, site->kernel), kernel->shape, scales,
                     (int8_t *)weights + kernel->offset);
        if (site->bias)
            round_bias(floats_to_write(weights, graph_find_parameter(&model->graph, site->bias->path)),
                       kernel, scales);
    }
}
