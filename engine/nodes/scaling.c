/* Scales channels by constants, and follows an input's statistics through such scalings. */
#include "engine/nodes/scaling.h"

#include "engine/graph/lowering.h"
#include "engine/nodes/distort.h"
#include "engine/nodes/resample.h"

/* A Convert holds only a few constants, so more channels than that take several. */
static void emit_rescale(Lowering *l, const RescaleNode *spec, Tensor in, Tensor out, bool shifts)
{
    for (int64_t first = 0; first < spec->count; first += MAX_CHANNEL_SCALES) {
        ChannelScale scaling = {(int)min64(MAX_CHANNEL_SCALES, spec->count - first)};
        for (int i = 0; i < scaling.channels; i++) {
            scaling.scale[i] = spec->scale[first + i];
            scaling.shift[i] = shifts ? spec->shift[first + i] : 0;
        }
        const int64_t columns = spec->count == 1 ? in.columns : scaling.channels;
        EMIT(l, CONVERT, convert, tensor_columns(in, first, columns), tensor_columns(out, first, columns),
             scaling);
    }
}

static void rescale_forward(Lowering *l, const Node *node)
{
    emit_rescale(l, node->spec, tensor_of(l, node->inputs.items[0]), define_value(l, node->outputs.items[0]),
                 true);
}

static void rescale_backward(Lowering *l, const Node *node)
{
    const Tensor in_gradient = gradient_room(l, node->outputs.items[0]);
    emit_rescale(l, node->spec, gradient_of(l, node->outputs.items[0]), in_gradient, false);
    add_gradient(l, node->inputs.items[0], in_gradient);
}

const NodeType rescale_node = {"rescale", rescale_forward, rescale_backward};

bool value_follows_field(const Value *value)
{
    if (value->field)
        return value->timeline == NO_TIMELINE;
    const NodeType *type = value->producer ? value->producer->type : NULL;
    const bool keeps_channels = type == &convert_node || type == &rescale_node || type == &augment_node ||
                                type == &warp_node || type == &recolour_node || type == &resample_node;
    return keeps_channels && value_follows_field(value->producer->inputs.items[0]);
}

/* What a number in one channel of the stored field has become in `value`. */
static double followed(const Value *value, int64_t channel, double stored)
{
    if (value->field)
        return stored;
    const Node *node = value->producer;
    const double before = followed(node->inputs.items[0], channel, stored);
    if (node->type == &rescale_node) {
        const RescaleNode *spec = node->spec;
        return before * spec->scale[channel % spec->count] + spec->shift[channel % spec->count];
    }
    const ChannelScale *scaling =
        node->type == &convert_node ? &((const ConvertNode *)node->spec)->scaling : NULL;
    if (!scaling || scaling->channels == 0)
        return before;
    return before * scaling->scale[channel % scaling->channels] + scaling->shift[channel % scaling->channels];
}

bool value_byte_range(const Value *value, Between *range)
{
    TRY(value_follows_field(value));
    const Value *stored = value;
    while (!stored->field)
        stored = stored->producer->inputs.items[0];
    *range = (Between){INFINITY, -INFINITY};
    for (int64_t channel = 0; channel < shape_last(value->shape); channel++) {
        const float dark = (float)followed(value, channel, 0),
                    bright = (float)followed(value, channel, UINT8_MAX);
        *range = (Between){fminf(range->low, fminf(dark, bright)), fmaxf(range->high, fmaxf(dark, bright))};
    }
    return stored->type == TYPE_U8;
}

bool standardize_adapt(const Node *node, Tensor sample, void *weights, Error *error __attribute__((unused)))
{
    const NormNode *spec = node->spec;
    const Value *in = node->inputs.items[0];
    float *means = (float *)((char *)weights + spec->moving_mean->offset);
    float *variances = (float *)((char *)weights + spec->moving_variance->offset);
    for (int64_t channel = 0; channel < sample.columns; channel++) {
        const float *values = (const float *)sample.data + channel;
        double sum = 0, squares = 0;
        for (int64_t row = 0; row < sample.rows; row++)
            sum += values[row * sample.stride];
        const double mean = sum / (double)sample.rows;
        for (int64_t row = 0; row < sample.rows; row++)
            squares += (values[row * sample.stride] - mean) * (values[row * sample.stride] - mean);
        const double scale = followed(in, channel, 1) - followed(in, channel, 0);
        means[channel] = (float)followed(in, channel, mean);
        /* A channel that is constant in the sample need not be so elsewhere, and must not explode there. */
        variances[channel] = squares > 0 ? (float)(scale * scale * squares / (double)sample.rows) : 1;
    }
    return true;
}
