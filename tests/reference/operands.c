/* Makes the operands of a case, and records what their elements hold before the op and must hold after. */
#include "engine/core/random.h"
#include "tests/reference/trial.h"

enum { GUARD_BYTES = 256, JUNK_INTEGER = 0x55 };

double draw_between(Trial *trial, double low, double high)
{
    trial->random = random_mix(trial->random, 0);
    return low + (high - low) * random_fraction(trial->random);
}

static bool is_float(ElementType type)
{
    return type == TYPE_F32 || type == TYPE_BF16;
}

static ElementType type_for(Trial *trial, int form)
{
    if (!(form & ANY_FLOAT))
        return (ElementType)(form & ~DENSE);
    if (trial->precision != PRECISION_BF16)
        return TYPE_F32;
    return trial->awkward && draw_between(trial, 0, 1) < 0.5 ? TYPE_F32 : TYPE_BF16;
}

/* An awkward view has no guard band after it, so that a sanitizer sees a read past its end. */
Tensor output(Trial *trial, int form, int64_t rows, int64_t columns)
{
    ElementType type = type_for(trial, form);
    int64_t guard = GUARD_BYTES / element_bytes(type);
    int64_t first = guard + (trial->awkward ? (int64_t)draw_between(trial, 1, 4) : 0);
    int64_t gap = trial->awkward && !(form & DENSE) ? (int64_t)draw_between(trial, 1, 9) : 0;
    Buffer buffer = {type, first + (rows - 1) * (columns + gap) + columns + (trial->awkward ? 0 : guard)};
    buffer.elements = NEW_ARRAY(&trial->region, Element, buffer.count);
    FOR_EACH (i, buffer.count)
        buffer.elements[i].before = is_float(type) ? NAN : JUNK_INTEGER;
    APPEND(&trial->region, trial->buffers, buffer);
    return (Tensor){.rows = rows,
                    .columns = columns,
                    .stride = columns + gap,
                    .type = type,
                    .buffer = (int32_t)trial->buffers.count,
                    .offset = first * element_bytes(type)};
}

Tensor input_between(Trial *trial, int form, int64_t rows, int64_t columns, double low, double high)
{
    Tensor tensor = output(trial, form, rows, columns);
    FOR_EACH (r, rows)
        FOR_EACH (c, columns)
            set(trial, tensor, r, c, draw_between(trial, low, is_float(tensor.type) ? high : high + 1));
    return tensor;
}

Tensor input(Trial *trial, int form, int64_t rows, int64_t columns)
{
    return input_between(trial, form, rows, columns, -2, 2);
}

Tensor scalar(Trial *trial, double value)
{
    return input_between(trial, TYPE_F32, 1, 1, value, value);
}

Tensor step_state(Trial *trial, StepState state)
{
    Tensor tensor = output(trial, TYPE_U8, 1, sizeof state);
    FOR_EACH (i, tensor.columns)
        set(trial, tensor, 0, i, ((const uint8_t *)&state)[i]);
    return tensor;
}

Tensor lengths_up_to(Trial *trial, int64_t examples, int64_t steps)
{
    Tensor lengths = input_between(trial, TYPE_I32, examples, 1, 1, (double)steps);
    set(trial, lengths, 0, 0, (double)steps);
    if (examples > 2)
        set(trial, lengths, 1, 0, 0);
    return lengths;
}

Element *element_at(const Trial *trial, Tensor tensor, int64_t row, int64_t column)
{
    assert(row >= 0 && row < tensor.rows && column >= 0 && column < tensor.columns);
    int64_t first = tensor.offset >> (element_bytes(tensor.type) / 2);
    return &trial->buffers.items[tensor.buffer - 1].elements[first + row * tensor.stride + column];
}

void set(Trial *trial, Tensor tensor, int64_t row, int64_t column, double value)
{
    double stored = is_float(tensor.type) ? (float)value : floor(value);
    if (tensor.type == TYPE_BF16)
        stored = float_from_bits(float_bits((float)value) & 0xffff0000u);
    element_at(trial, tensor, row, column)->before = stored;
}

double get(const Trial *trial, Tensor tensor, int64_t row, int64_t column)
{
    return element_at(trial, tensor, row, column)->before;
}

double get_or(const Trial *trial, Tensor tensor, int64_t row, int64_t column, double if_absent)
{
    return tensor_present(tensor) ? get(trial, tensor, row, column) : if_absent;
}

double *values_of(Trial *trial, Tensor tensor, bool transposed)
{
    double *values = NEW_ARRAY(&trial->region, double, tensor_count(tensor));
    FOR_EACH (r, tensor.rows)
        FOR_EACH (c, tensor.columns)
            values[transposed ? c * tensor.rows + r : r * tensor.columns + c] = get(trial, tensor, r, c);
    return values;
}

bool row_is_real(const Trial *trial, Mask mask, int64_t row)
{
    const int64_t place = row / max64(mask.step_rows, 1);
    return !tensor_present(mask.lengths) ||
           (double)(place % mask.steps) < get(trial, mask.lengths, place / mask.steps, 0);
}

void spoil_padding(Trial *trial, Tensor tensor, Mask mask, double junk)
{
    FOR_EACH (r, tensor.rows)
        if (!row_is_real(trial, mask, r))
            FOR_EACH (c, tensor.columns)
                set(trial, tensor, r, c, junk);
}

void expect(Trial *trial, Tensor tensor, int64_t row, int64_t column, double value)
{
    if (!tensor_present(tensor))
        return;
    Element *element = element_at(trial, tensor, row, column);
    element->after = value;
    element->demand = is_float(tensor.type) ? MUST_BE_NEAR : MUST_EQUAL;
}

void expect_sum(Trial *trial, Tensor tensor, int64_t row, int64_t column, double value, bool accumulate)
{
    expect(trial, tensor, row, column, value + (accumulate ? get_or(trial, tensor, row, column, 0) : 0));
}

void expect_only(Trial *trial, Tensor tensor, int64_t row, int64_t column, Demand demand)
{
    if (tensor_present(tensor))
        element_at(trial, tensor, row, column)->demand = demand;
}
