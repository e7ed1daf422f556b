/* Cases for the Dice loss, whose gradient is found here by differences. */
#include "tests/reference/trial.h"

/* One image's operands. The target of a pixel that has no class is NAN. */
typedef struct {
    double *probabilities, *targets;
    int64_t count, scores;
} Image;

static double image_loss(const Image *image)
{
    double mean = 0;
    FOR_EACH (score, image->scores) {
        double both = 0, either = 1e-7;
        for (int64_t at = score; at < image->count; at += image->scores) {
            both += isnan(image->targets[at]) ? 0 : image->probabilities[at] * image->targets[at];
            either += isnan(image->targets[at]) ? 0 : image->probabilities[at] + image->targets[at];
        }
        mean += 2 * both / either / (double)image->scores;
    }
    return 1 - mean;
}

static double slope_at(const Image *image, int64_t at)
{
    const double step = 1e-6, value = image->probabilities[at];
    image->probabilities[at] = value + step;
    const double above = image_loss(image);
    image->probabilities[at] = value - step;
    const double below = image_loss(image);
    image->probabilities[at] = value;
    return (above - below) / (2 * step);
}

static double target_at(const Trial *trial, const Dice *op, int64_t row, int64_t column)
{
    if (op->target.type != TYPE_I32)
        return get(trial, op->target, row, column);
    const double label = get(trial, op->target, row, 0);
    return label == NO_CLASS ? NAN : op->probabilities.columns == 1 ? label : label == (double)column;
}

static void expect_image(Trial *trial, const Dice *op, int64_t first)
{
    const int64_t columns = op->probabilities.columns, count = op->pixels * columns;
    const Image image = {values_of(trial, tensor_rows(op->probabilities, first, op->pixels), false),
                         NEW_ARRAY(&trial->region, double, count), count, op->pooled ? 1 : columns};
    double counted = 0;
    FOR_EACH (at, count) {
        image.targets[at] = target_at(trial, op, first + at / columns, at % columns);
        counted += at % columns == 0 && !isnan(image.targets[at]);
    }
    const double loss = image_loss(&image);
    const double scale =
        counted * get_or(trial, op->scale, 0, 0, 0) * get_or(trial, op->row_weights, first, 0, 1);
    FOR_EACH (at, count) {
        const int64_t row = first + at / columns;
        FOR_EACH (c, 2)
            expect(trial, op->losses, row, c, isnan(image.targets[at]) ? 0 : loss);
        if (isnan(loss))
            expect_only(trial, op->gradient, row, at % columns, MAY_BE_JUNK);
        else if (tensor_present(op->gradient))
            expect(trial, op->gradient, row, at % columns, scale * slope_at(&image, at));
    }
    if (isnan(loss))
        expect(trial, op->alarm, 0, 0, 1);
}

enum { CLASSES = 1, POOLED = 2, GRADIENT = 4, WEIGHTED = 8, DIVERGED = 16 };

static void dice_case(Trial *trial, int64_t pixels, int64_t columns, int options)
{
    enum { IMAGES = 3 };
    const int64_t rows = IMAGES * pixels;
    Dice op = {input_between(trial, TYPE_F32, rows, columns, 0.05, 1), .pixels = pixels, options & POOLED,
               output(trial, TYPE_F32, rows, 2)};
    op.target = options & CLASSES
                    ? input_between(trial, TYPE_I32, rows, 1, NO_CLASS, (double)max64(columns - 1, 1))
                    : input_between(trial, TYPE_F32, rows, columns, 0, 1);
    FOR_EACH (pixel, options & CLASSES ? pixels : 0)
        set(trial, op.target, pixels + pixel, 0, NO_CLASS);
    if (options & GRADIENT) {
        op.gradient = output(trial, TYPE_F32, rows, columns);
        op.scale = scalar(trial, 0.8);
        op.alarm = scalar(trial, 0);
    }
    op.row_weights = options & WEIGHTED ? input(trial, TYPE_F32, rows, 1) : ABSENT;
    FOR_EACH (row, op.row_weights.rows)
        set(trial, op.row_weights, row, 0, 0.5 + floor((double)row / (double)pixels));
    if (options & DIVERGED)
        set(trial, op.probabilities, rows - 1, 0, NAN);
    FOR_EACH (image, IMAGES)
        expect_image(trial, &op, image * pixels);
    check(trial, (Op){.kind = OP_DICE, .dice = op}, "%d pixels, options %d", (int)pixels, options);
}

void dice_cases(Trial *trial)
{
    static const int options[] = {CLASSES, CLASSES | GRADIENT | WEIGHTED, CLASSES | POOLED | GRADIENT,
                                  GRADIENT, POOLED | GRADIENT | DIVERGED};
    FOR_EACH (i, COUNT_OF(options)) {
        dice_case(trial, 12, 1, options[i]);
        dice_case(trial, 35, 3, options[i]);
    }
    dice_case(trial, 530, 1, CLASSES | GRADIENT);
    dice_case(trial, 2, MAX_DICE_CLASSES, CLASSES);
}
