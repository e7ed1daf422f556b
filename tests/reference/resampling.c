/* Cases for padding, cropping, resizing and repeating, and their gradient. */
#include "tests/reference/trial.h"

/* The share of input `in` in output `out`. */
static double share(Stretch axis, int64_t out, int64_t in, bool bilinear)
{
    const double centre = ((double)out + 0.5) * (double)axis.count / (double)axis.out;
    const double place = (double)(in - axis.first);
    if (!bilinear)
        return floor(centre) == place;
    return fmax(0, 1 - fabs(fmin(fmax(centre - 0.5, 0), (double)axis.count - 1) - place));
}

static void resample_case(Trial *trial, Resample op, int channels, bool gradient)
{
    const int64_t inputs = op.height.in * op.width.in, outputs = op.height.out * op.width.out;
    op.in = (gradient ? output : input)(trial, ANY_FLOAT | DENSE, op.images * inputs, channels);
    op.out = (gradient ? input : output)(trial, ANY_FLOAT | DENSE, op.images * outputs, channels);
    const Tensor written = gradient ? op.in : op.out;
    const double *read = values_of(trial, gradient ? op.out : op.in, false);
    double *sums = NEW_ARRAY(&trial->region, double, tensor_count(written));
    FOR_EACH (o, outputs)
        FOR_EACH (i, inputs) {
            const double weight = share(op.height, o / op.width.out, i / op.width.in, op.bilinear) *
                                  share(op.width, o % op.width.out, i % op.width.in, op.bilinear);
            FOR_EACH (image, weight > 0 ? op.images : 0) {
                const int64_t in = (image * inputs + i) * channels, out = (image * outputs + o) * channels;
                add_multiple(sums + (gradient ? in : out), weight, read + (gradient ? out : in), channels);
            }
        }
    FOR_EACH (i, tensor_count(written))
        expect(trial, written, i / channels, i % channels, sums[i]);
    check(trial, (Op){.kind = gradient ? OP_RESAMPLE_GRADIENT : OP_RESAMPLE, .resample = op},
          "%dx%d to %dx%d, bilinear %d", (int)op.height.in, (int)op.width.in, (int)op.height.out,
          (int)op.width.out, op.bilinear);
}

void resample_cases(Trial *trial)
{
    static const struct {
        int images, channels;
        Stretch height, width;
    } cases[] = {
        {1, 1, {1, 1, 0, 1}, {1, 1, 0, 1}},   {2, 3, {4, 7, -1, 7}, {5, 8, -3, 8}},
        {2, 5, {7, 3, 3, 3}, {6, 4, 1, 4}},   {3, 19, {3, 6, 0, 3}, {4, 12, 0, 4}},
        {2, 3, {8, 4, 0, 8}, {11, 3, 0, 11}}, {2, 8, {9, 7, 2, 5}, {5, 13, 1, 3}},
        {5, 21, {1, 9, 0, 1}, {1, 1, 0, 1}},  {9, 40, {6, 12, 0, 6}, {5, 10, 0, 5}},
    };
    FOR_EACH (i, COUNT_OF(cases))
        FOR_EACH (variant, 4)
            resample_case(trial,
                          (Resample){.images = cases[i].images, cases[i].height, cases[i].width, variant & 1},
                          cases[i].channels, variant & 2);
}
