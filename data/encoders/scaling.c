/* Scales arrays by channel, or leaves that to the device. */
#include "data/encoders/scaling.h"

bool scaling_check(const Choice *choice, const ScalingOptions *options, Error *error)
{
    for (int64_t i = 0; i < options->divide.count; i++)
        if (options->divide.items[i] == 0)
            return fail_at(error, option_place(choice->written, "divide"), "'divide' cannot be 0");
    return true;
}

static double by_channel(NumberList list, int64_t channel, double otherwise)
{
    return list.count == 0 ? otherwise : list.items[list.count == 1 ? 0 : channel];
}

bool scaling_describe(Feature *feature, const ScalingOptions *options, bool bytes, Scaling *scaling,
                      Error *error)
{
    Field *field = &feature->field;
    int64_t width = shape_last(field->shape), divisors = options->divide.count,
            terms = options->subtract.count;
    if ((divisors > 1 && divisors != width) || (terms > 1 && terms != width))
        return feature_fail(feature, divisors > 1 && divisors != width ? "divide" : "subtract", error,
                            "has %" PRId64 " channels, so it is scaled by one number or by that many", width);
    scaling->channels = max64(divisors, terms);
    scaling->factors = NEW_ARRAY(feature->region, double, scaling->channels);
    scaling->shifts = NEW_ARRAY(feature->region, double, scaling->channels);
    for (int64_t channel = 0; channel < scaling->channels; channel++) {
        scaling->factors[channel] = 1 / by_channel(options->divide, channel, 1);
        scaling->shifts[channel] = 0 - by_channel(options->subtract, channel, 0);
    }
    if (!bytes || !feature->alone || feature->is_target || scaling->channels > MAX_CHANNEL_SCALES)
        return true;
    field->type = TYPE_U8;
    field->scaling.channels = (int)scaling->channels;
    for (int channel = 0; channel < scaling->channels; channel++) {
        field->scaling.scale[channel] = (float)scaling->factors[channel];
        field->scaling.shift[channel] = (float)scaling->shifts[channel];
    }
    return true;
}

static inline void convert_typed(const Scaling *scaling, NumberType type, const void *values, int64_t count,
                                 float *out)
{
    if (scaling->channels <= 1) {
        double factor = scaling->channels ? scaling->factors[0] : 1,
               shift = scaling->channels ? scaling->shifts[0] : 0;
        for (int64_t i = 0; i < count; i++)
            out[i] = (float)(number_at(values, type, i) * factor + shift);
        return;
    }
    for (int64_t i = 0; i < count; i += scaling->channels)
        for (int64_t c = 0; c < scaling->channels; c++)
            out[i + c] = (float)(number_at(values, type, i + c) * scaling->factors[c] + scaling->shifts[c]);
}

static void widen_bytes(const uint8_t *bytes, int64_t count, float *out)
{
#pragma omp simd
    for (int64_t i = 0; i < count; i++)
        out[i] = bytes[i];
}

void scaling_convert(const Feature *feature, const Scaling *scaling, const void *values, int64_t count,
                     void *out)
{
    if (feature->field.type == TYPE_U8)
        memcpy(out, values, (size_t)count);
    else if (scaling->type == NUMBER_U8 && scaling->channels == 0)
        widen_bytes(values, count, out);
    else if (scaling->type == NUMBER_U8) /* a loop for each type */
        convert_typed(scaling, NUMBER_U8, values, count, out);
    else if (scaling->type == NUMBER_I32)
        convert_typed(scaling, NUMBER_I32, values, count, out);
    else if (scaling->type == NUMBER_F32)
        convert_typed(scaling, NUMBER_F32, values, count, out);
    else
        convert_typed(scaling, NUMBER_F64, values, count, out);
}

void scaling_encode(const Feature *feature, const Encoding *encoding)
{
    const Scaling *scaling = feature->state;
    int64_t count = shape_count(feature->field.shape), width = shape_last(feature->field.shape);
    int64_t lead = count / width, run = width == encoding->stride ? count : width,
            bytes = number_bytes(scaling->type);
    for (int64_t i = 0; i < encoding->count; i++) {
        const char *cell = (const char *)encoding->cells + encoding->rows[i] * count * bytes;
        for (int64_t done = 0; done < count; done += run)
            scaling_convert(feature, scaling, cell + done * bytes, run,
                            encoding->out + (i * lead + done / width) * encoding->stride);
    }
}
