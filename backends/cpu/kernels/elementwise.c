/* Filling, copying, converting and combining tensors. */
#include "backends/cpu/kernels/kernels.h"

static void fill_block(const void *job, Block block)
{
    const Fill *fill = job;
    uint32_t bits = fill->out.type == TYPE_I32 ? (uint32_t)(int32_t)fill->value : float_bits(fill->value);
    Vector value = (Vector)((Words){0} + bits);
    for (int64_t row = block.first_row; row < block.end_row; row++) {
        float *out = floats_at(fill->out, row, block.column);
        for (int64_t i = 0; i < block.columns; i += LANES)
            store_part(out + i, value, block.columns - i);
    }
}

void run_fill(const Cpu *cpu, const Op *op)
{
    Fill fill = op->fill;
    flatten_together((Tensor *[]){&fill.out}, 1);
    run_blocks(cpu, split_elements(fill.out, COST_PLAIN), fill_block, &fill);
}

INLINE void copy_row(const Copy *copy, int64_t row, int64_t column, int64_t count)
{
    const float *in = floats_at(copy->in, row, column);
    float *out = floats_at(copy->out, row, column);
    if (copy->out.type == TYPE_I32) {
        for (int64_t i = column; i < column + count; i++) {
            int32_t *sum = integers_at(copy->out, row, i);
            *sum = (int32_t)((int64_t)*integers_at(copy->in, row, i) + (copy->accumulate ? *sum : 0));
        }
    } else if (copy->accumulate) {
        row_add(out, in, copy->scale, count);
    } else {
        /* Whole vectors spare a narrow row, such as an embedding, the scalar tail of a plain loop. */
        for (int64_t i = 0; i < count; i += LANES)
            store_part(out + i, copy->scale * load_part(in + i, count - i), count - i);
    }
}

static void copy_block(const void *job, Block block)
{
    const Copy copy = *(const Copy *)job;
    for (int64_t row = block.first_row; row < block.end_row; row++) {
        if (row_is_real(&copy.mask, row))
            copy_row(&copy, row, block.column, block.columns);
        else if (!copy.accumulate)
            row_clear(floats_at(copy.out, row, block.column), block.columns);
    }
}

void run_copy(const Cpu *cpu, const Op *op)
{
    Copy copy = op->copy;
    if (!tensor_present(copy.mask.lengths))
        flatten_together((Tensor *[]){&copy.in, &copy.out}, 2);
    run_blocks(cpu, split_elements(copy.out, COST_PLAIN), copy_block, &copy);
}

/* Rounds towards zero. A value that does not fit saturates, and NaN becomes 0. */
static int32_t truncated(float value)
{
    return value >= 0x1p31f ? INT32_MAX : value >= -0x1p31f ? (int32_t)value : value < 0 ? INT32_MIN : 0;
}

INLINE float value_as_float(const void *values, ElementType type, int64_t i)
{
    return type == TYPE_U8    ? (float)((const uint8_t *)values)[i]
           : type == TYPE_I32 ? (float)((const int32_t *)values)[i]
                              : ((const float *)values)[i];
}

static void convert_piece(const Convert *convert, int64_t row, int64_t column, int64_t count,
                          const float *scale, const float *shift)
{
    const void *in = element_at(convert->in, row, column);
    ElementType type = convert->in.type;
    if (convert->out.type == TYPE_F32) {
        float *out = floats_at(convert->out, row, column);
        INDEPENDENT
        for (int64_t i = 0; i < count; i++)
            out[i] = value_as_float(in, type, i) * scale[i] + shift[i];
    } else if (type == TYPE_I32 && convert->scaling.channels == 0) {
        memmove(integers_at(convert->out, row, column), in, (size_t)count * sizeof(int32_t));
    } else {
        for (int64_t i = 0; i < count; i++)
            *integers_at(convert->out, row, column + i) =
                truncated(value_as_float(in, type, i) * scale[i] + shift[i]);
    }
}

static void convert_block(const void *job, Block block)
{
    static_assert(MAX_CHANNEL_SCALES == 4 && PIECE % 12 == 0, "every piece starts on the same channel");
    const Convert *convert = job;
    ChannelScale scaling = convert->scaling.channels ? convert->scaling : (ChannelScale){1, {1}, {-0.0f}};
    float scale[PIECE], shift[PIECE];
    for (int64_t i = 0, channel = block.column % scaling.channels; i < min64(PIECE, block.columns); i++) {
        scale[i] = scaling.scale[channel];
        shift[i] = scaling.shift[channel];
        channel = channel + 1 < scaling.channels ? channel + 1 : 0;
    }
    for (int64_t row = block.first_row; row < block.end_row; row++)
        for (int64_t done = 0; done < block.columns; done += PIECE)
            convert_piece(convert, row, block.column + done, min64(PIECE, block.columns - done), scale,
                          shift);
}

void run_convert(const Cpu *cpu, const Op *op)
{
    Convert convert = op->convert;
    if (convert.in.columns % max64(convert.scaling.channels, 1) == 0)
        flatten_together((Tensor *[]){&convert.in, &convert.out}, 2);
    run_blocks(cpu, split_elements(convert.out, COST_PLAIN), convert_block, &convert);
}

static void combine_block(const void *job, Block block)
{
    const Combine *combine = job;
    bool multiply = combine->multiply;
    for (int64_t row = block.first_row; row < block.end_row; row++) {
        const float *a = floats_at(combine->a, row, block.column),
                    *b = floats_at(combine->b, row, block.column);
        float *out = floats_at(combine->out, row, block.column);
        INDEPENDENT
        for (int64_t i = 0; i < block.columns; i++)
            out[i] = multiply ? a[i] * b[i] : a[i] + b[i];
    }
}

void run_combine(const Cpu *cpu, const Op *op)
{
    Combine combine = op->combine;
    flatten_together((Tensor *[]){&combine.a, &combine.b, &combine.out}, 3);
    run_blocks(cpu, split_elements(combine.out, COST_PLAIN), combine_block, &combine);
}
