/* Cases for pooling and its gradient. */
#include "tests/reference/trial.h"

static int64_t source_of(const Trial *trial, const Pool *op, int64_t out_row, int64_t tap)
{
    int64_t source = tap_source(op->window, out_row, tap);
    Mask mask = {op->lengths, op->window.height.in};
    return source >= 0 && row_is_real(trial, mask, source / op->window.width.in) ? source : -1;
}

typedef struct {
    double value;
    int64_t taps_inside, winner;
} Pooled;

static Pooled pooled(const Trial *trial, const Pool *op, Tensor in, int64_t row, int64_t column)
{
    Pooled result = {.winner = op->chosen.type == TYPE_U8 ? 255 : -1};
    double sum = 0;
    FOR_EACH (tap, op->window.height.size * op->window.width.size) {
        int64_t source = source_of(trial, op, row, tap);
        if (source < 0)
            continue;
        double value = get(trial, in, source, column);
        if (result.taps_inside++ == 0 || value > result.value || isnan(value))
            result = (Pooled){value, result.taps_inside, tap};
        sum += value;
    }
    if (op->average && result.taps_inside > 0)
        result.value = sum / (double)result.taps_inside;
    return result;
}

/* Few distinct values, so that maxima tie; one NaN; and junk past each image's end. */
static Tensor images_for(Trial *trial, const Pool *op, int channels)
{
    int64_t width = op->window.width.in, rows = op->window.images * op->window.height.in * width;
    Tensor in = output(trial, ANY_FLOAT | DENSE, rows, channels);
    FOR_EACH (r, rows) {
        bool real = row_is_real(trial, (Mask){op->lengths, op->window.height.in}, r / width);
        FOR_EACH (c, channels) {
            double value = c == 2 && !op->average ? -INFINITY : floor(draw_between(trial, -9, 4)) / 4;
            set(trial, in, r, c, real && !(r == 3 && c == 1) ? value : NAN);
        }
    }
    return in;
}

static void expect_gradient(Trial *trial, const Pool *op, Tensor images)
{
    int64_t channels = op->in.columns, taps = op->window.height.size * op->window.width.size;
    double *sums = NEW_ARRAY(&trial->region, double, tensor_count(op->in));
    FOR_EACH (r, op->out.rows)
        FOR_EACH (c, channels) {
            Pooled result = pooled(trial, op, images, r, c);
            if (!op->average)
                set(trial, op->chosen, r, c, (double)result.winner);
            FOR_EACH (tap, taps) {
                int64_t source = source_of(trial, op, r, tap);
                if (source >= 0 && (op->average || tap == result.winner))
                    sums[source * channels + c] +=
                        get(trial, op->out, r, c) / (op->average ? (double)result.taps_inside : 1);
            }
        }
    FOR_EACH (i, tensor_count(op->in))
        expect(trial, op->in, i / channels, i % channels, sums[i]);
}

typedef struct {
    int images, height, width, channels;
    int size[2], stride[2];
    bool same, ragged;
} Geometry;

typedef enum { MEAN, MEAN_GRADIENT, MAXIMUM, MAXIMUM_CHOOSING, MAXIMUM_GRADIENT, USE_COUNT } Use;

static void pool_case(Trial *trial, Geometry is, Use use)
{
    bool gradient = use == MEAN_GRADIENT || use == MAXIMUM_GRADIENT;
    Pool op = {.window = {is.images, axis_over(is.height, is.size[0], is.stride[0], 1, is.same),
                          axis_over(is.width, is.size[1], is.stride[1], 1, is.same)},
               .lengths = is.ragged ? lengths_up_to(trial, is.images, is.height) : ABSENT,
               .average = use < MAXIMUM};
    int64_t rows = is.images * op.window.height.out * op.window.width.out;
    Tensor images = images_for(trial, &op, is.channels);
    op.in = gradient ? output(trial, ANY_FLOAT | DENSE, images.rows, is.channels) : images;
    op.out = (gradient ? input : output)(trial, ANY_FLOAT | DENSE, rows, is.channels);
    if (use > MAXIMUM)
        op.chosen =
            output(trial, (is.size[0] * is.size[1] <= 255 ? TYPE_U8 : TYPE_I32) | DENSE, rows, is.channels);
    if (gradient)
        expect_gradient(trial, &op, images);
    else
        FOR_EACH (r, rows)
            FOR_EACH (c, is.channels) {
                Pooled result = pooled(trial, &op, images, r, c);
                expect(trial, op.out, r, c, result.value);
                expect(trial, op.chosen, r, c, (double)result.winner);
            }
    check(trial, (Op){.kind = gradient ? OP_POOL_GRADIENT : OP_POOL, .pool = op},
          "%dx%dx%dx%d, size %dx%d, stride %d, use %d", is.images, is.height, is.width, is.channels,
          is.size[0], is.size[1], is.stride[0], use);
}

void pool_cases(Trial *trial)
{
    static const Geometry geometries[] = {
        {1, 1, 1, 1, {1, 1}, {1, 1}},
        {2, 7, 9, 5, {2, 2}, {2, 2}},
        {2, 7, 9, 16, {2, 2}, {2, 2}, .same = true},
        {2, 9, 8, 19, {3, 3}, {2, 2}},
        {1, 5, 6, 3, {3, 2}, {1, 1}, .same = true},
        {2, 10, 9, 4, {2, 1}, {3, 4}},
        {2, 5, 6, 4, {3, 2}, {INT32_MAX, INT32_MAX}},
        {2, 15, 17, 3, {15, 17}, {1, 1}},
        {2, 16, 16, 9, {16, 16}, {1, 1}},
        {4, 11, 1, 7, {3, 1}, {2, 1}, .same = true, .ragged = true},
        {3, 6, 4, 8, {2, 2}, {2, 2}, .ragged = true},
        {4, 300, 1, 4, {300, 1}, {1, 1}, .ragged = true},
        {6, 14, 14, 32, {2, 2}, {2, 2}},
    };
    FOR_EACH (i, COUNT_OF(geometries))
        for (Use use = MEAN; use < USE_COUNT; use++)
            pool_case(trial, geometries[i], use);
}
