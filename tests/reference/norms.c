/* Cases for batch, layer and local response normalisation. */
#include "tests/reference/trial.h"

enum { BY_ROW = 1, NO_GAMMA = 2, NO_BETA = 4, FROZEN = 8, MASKED = 16, EMPTY = 32, ADDS = 64 };
enum { IN_PLACE = 128, NO_INPUT_GRADIENT = 256, FAR_FROM_ZERO = 512, RELU = 1024, RELU6 = 2048 };
enum { FRAMES = 4096 }; /* each step has many rows */

static const float epsilon = 1e-3f, momentum = 0.9f;

/* The elements that share statistics: a row of a layer norm, or a column of a batch norm. */
typedef struct {
    bool by_row;
    int64_t index, count;
    Mask mask;
} Line;

static Line line_of(Tensor in, Mask mask, int options, int64_t index)
{
    return (Line){options & BY_ROW, index, options & BY_ROW ? in.columns : in.rows, mask};
}

#define AT(line, i) (line).by_row ? (line).index : (i), (line).by_row ? (i) : (line).index

typedef struct {
    double count, mean, variance;
} Moments;

static Moments moments_of(const Trial *trial, Tensor in, Line line)
{
    double count = 0, sum = 0, squares = 0;
    FOR_EACH (i, line.count)
        if (row_is_real(trial, line.mask, i)) {
            count++;
            sum += get(trial, in, AT(line, i));
        }
    FOR_EACH (i, line.count)
        if (row_is_real(trial, line.mask, i))
            squares += pow(get(trial, in, AT(line, i)) - sum / count, 2);
    return (Moments){count, sum / fmax(count, 1), squares / fmax(count, 1)};
}

static Norm norm_for(Trial *trial, int rows, int columns, int options)
{
    double centre = options & FAR_FROM_ZERO ? 30 : 0.5;
    Norm op = {input_between(trial, ANY_FLOAT, rows, columns, centre - 2, centre + 2), .epsilon = epsilon,
               .momentum = momentum, .frozen = options & FROZEN};
    op.gamma = options & NO_GAMMA ? ABSENT : input(trial, TYPE_F32, 1, columns);
    op.rectifier = options & RELU ? ACTIVATION_RELU : options & RELU6 ? ACTIVATION_RELU6 : ACTIVATION_LINEAR;
    if (options & RELU6) /* so that some outputs pass 6 */
        op.gamma = input_between(trial, TYPE_F32, 1, columns, 3, 8);
    op.beta = options & NO_BETA ? ABSENT : input(trial, TYPE_F32, 1, columns);
    op.mean = output(trial, TYPE_F32, options & BY_ROW ? rows : 1, options & BY_ROW ? 1 : columns);
    op.inverse_deviation = output(trial, TYPE_F32, op.mean.rows, op.mean.columns);
    if (options & (MASKED | EMPTY)) {
        const int step_rows = options & FRAMES ? 20 : 1, steps = rows / 3 / step_rows;
        Tensor lengths =
            options & EMPTY ? input_between(trial, TYPE_I32, 3, 1, 0, 0) : lengths_up_to(trial, 3, steps);
        op.mask = (Mask){lengths, steps, step_rows};
        spoil_padding(trial, op.in, op.mask, 1000);
    }
    return op;
}

static void expect_line(Trial *trial, Norm op, Line line)
{
    Moments moments = moments_of(trial, op.in, line);
    double old_mean = get_or(trial, op.moving_mean, AT(line, 0), 0);
    double old_variance = get_or(trial, op.moving_variance, AT(line, 0), 0);
    if (op.frozen)
        moments = (Moments){1, old_mean, old_variance};
    else if (moments.count > 0) {
        expect(trial, op.moving_mean, AT(line, 0), moments.mean + (old_mean - moments.mean) * momentum);
        expect(trial, op.moving_variance, AT(line, 0),
               moments.variance + (old_variance - moments.variance) * momentum);
    }
    double deviation = sqrt(moments.variance + epsilon);
    expect(trial, op.mean, AT(line, 0), moments.mean);
    expect(trial, op.inverse_deviation, AT(line, 0), 1 / deviation);
    if (moments.count == 0) {
        expect_only(trial, op.mean, AT(line, 0), MUST_BE_FINITE);
        expect_only(trial, op.inverse_deviation, AT(line, 0), MUST_BE_FINITE);
    }
    FOR_EACH (i, line.count) {
        int64_t column = line.by_row ? i : line.index;
        double standard = (get(trial, op.in, AT(line, i)) - moments.mean) / deviation;
        double out = standard * get_or(trial, op.gamma, 0, column, 1) + get_or(trial, op.beta, 0, column, 0);
        expect(trial, op.out, AT(line, i), true_activation((Activation){op.rectifier}, out));
        if (!row_is_real(trial, line.mask, i))
            expect_only(trial, op.out, AT(line, i), MUST_BE_FINITE);
    }
}

static void norm_case(Trial *trial, int rows, int columns, int options)
{
    Norm op = norm_for(trial, rows, columns, options);
    op.out = output(trial, ANY_FLOAT, rows, columns);
    if (!(options & BY_ROW)) {
        op.moving_mean = input(trial, TYPE_F32, 1, columns);
        op.moving_variance = input_between(trial, TYPE_F32, 1, columns, 0.5, 2);
    }
    FOR_EACH (index, tensor_count(op.mean))
        expect_line(trial, op, line_of(op.in, op.mask, options, index));
    check(trial, (Op){.kind = options & BY_ROW ? OP_LAYER_NORM : OP_BATCH_NORM, .norm = op}, "options %d",
          options);
}

/* Adds the line's share to the sums for gamma and beta. */
static void expect_line_gradient(Trial *trial, NormGradient op, Line line, double *gammas, double *betas)
{
    Moments moments = moments_of(trial, op.in, line);
    set(trial, op.mean, AT(line, 0), moments.mean);
    set(trial, op.inverse_deviation, AT(line, 0), 1 / sqrt(moments.variance + epsilon));
    double mean = get(trial, op.mean, AT(line, 0)), inverse = get(trial, op.inverse_deviation, AT(line, 0));
    double by_mean = 0, by_variance = 0;
    for (int pass = 0; pass < 2; pass++)
        FOR_EACH (i, line.count) {
            int64_t column = line.by_row ? i : line.index;
            double centred = get(trial, op.in, AT(line, i)) - mean,
                   gamma = get_or(trial, op.gamma, 0, column, 1);
            double out = centred * inverse * gamma + get_or(trial, op.beta, 0, column, 0);
            double gradient =
                get(trial, op.out_gradient, AT(line, i)) * true_slope((Activation){op.rectifier}, out);
            double scaled = gradient * gamma;
            if (!row_is_real(trial, line.mask, i))
                expect(trial, op.in_gradient, AT(line, i), 0);
            else if (pass == 0) {
                by_mean -= scaled * inverse;
                by_variance -= scaled * centred * pow(inverse, 3) / 2;
                gammas[column] += gradient * centred * inverse;
                betas[column] += gradient;
            } else
                expect(trial, op.in_gradient, AT(line, i),
                       scaled * inverse +
                           (op.frozen ? 0 : (by_mean + 2 * centred * by_variance) / moments.count));
        }
}

static void gradient_case(Trial *trial, int rows, int columns, int options)
{
    Norm norm = norm_for(trial, rows, columns, options);
    NormGradient op = {norm.in,
                       norm.gamma,
                       norm.mean,
                       norm.inverse_deviation,
                       input(trial, ANY_FLOAT, rows, columns),
                       .frozen = norm.frozen,
                       .accumulate = options & ADDS,
                       .mask = norm.mask,
                       .rectifier = norm.rectifier,
                       .beta = options & BY_ROW ? ABSENT : norm.beta};
    spoil_padding(trial, op.out_gradient, op.mask, 1000);
    if (!(options & NO_INPUT_GRADIENT))
        op.in_gradient = options & IN_PLACE ? op.out_gradient : output(trial, ANY_FLOAT, rows, columns);
    if (!(options & NO_GAMMA))
        op.gamma_gradient = (op.accumulate ? input : output)(trial, TYPE_F32, 1, columns);
    if (!(options & NO_BETA))
        op.beta_gradient = (op.accumulate ? input : output)(trial, TYPE_F32, 1, columns);
    double *gammas = NEW_ARRAY(&trial->region, double, columns),
           *betas = NEW_ARRAY(&trial->region, double, columns);
    FOR_EACH (index, tensor_count(op.mean))
        expect_line_gradient(trial, op, line_of(op.in, op.mask, options, index), gammas, betas);
    FOR_EACH (c, columns) {
        expect_sum(trial, op.gamma_gradient, 0, c, gammas[c], op.accumulate);
        expect_sum(trial, op.beta_gradient, 0, c, betas[c], op.accumulate);
    }
    check(
        trial,
        (Op){.kind = options & BY_ROW ? OP_LAYER_NORM_GRADIENT : OP_BATCH_NORM_GRADIENT, .norm_gradient = op},
        "options %d", options);
}

static double response(const ResponseNorm *op, const double *row, int64_t column)
{
    int64_t first = max64(0, column - op->radius), end = min64(op->in.columns, column + op->radius + 1);
    return row[column] / pow(op->bias + op->alpha * dot(row + first, row + first, end - first), op->beta);
}

/* By central differences. */
static double response_gradient(const ResponseNorm *op, double *row, const double *gradients, int64_t column)
{
    const double step = 1e-5, value = row[column];
    double change = 0;
    for (int side = -1; side <= 1; side += 2) {
        row[column] = value + side * step;
        for (int64_t c = max64(0, column - op->radius); c < min64(op->in.columns, column + op->radius + 1);
             c++)
            change += side * gradients[c] * response(op, row, c);
    }
    row[column] = value;
    return change / (2 * step);
}

static void response_case(Trial *trial, int rows, int columns, ResponseNorm op, bool gradient)
{
    op.in = input(trial, ANY_FLOAT, rows, columns);
    op.out = (gradient ? input : output)(trial, ANY_FLOAT, rows, columns);
    op.in_gradient = gradient ? output(trial, ANY_FLOAT, rows, columns) : ABSENT;
    double *in = values_of(trial, op.in, false), *gradients = values_of(trial, op.out, false);
    FOR_EACH (r, rows)
        FOR_EACH (c, columns)
            if (gradient)
                expect(trial, op.in_gradient, r, c,
                       response_gradient(&op, in + r * columns, gradients + r * columns, c));
            else
                expect(trial, op.out, r, c, response(&op, in + r * columns, c));
    check(trial, (Op){.kind = gradient ? OP_RESPONSE_NORM_GRADIENT : OP_RESPONSE_NORM, .response_norm = op},
          "radius %d, beta %g", (int)op.radius, op.beta);
}

void norm_cases(Trial *trial)
{
    static const int cases[][3] = {
        {1, 1, 0},
        {9, 5, ADDS},
        {12, 32, NO_GAMMA | IN_PLACE},
        {12, 7, NO_BETA | NO_INPUT_GRADIENT},
        {12, 7, NO_GAMMA | NO_BETA},
        {2100, 3, FAR_FROM_ZERO},
        {330, 72, IN_PLACE},
        {15, 11, FROZEN},
        {15, 11, FROZEN | MASKED | ADDS},
        {1200, 11, MASKED},
        {300, 11, MASKED | FRAMES},
        {15, 11, MASKED | IN_PLACE},
        {15, 11, EMPTY},
        {330, 19, RELU | IN_PLACE},
        {15, 11, RELU | NO_GAMMA | NO_BETA | FROZEN},
        {120, 35, RELU6 | MASKED},
        {40, 1100, ADDS},
        {1, 1, BY_ROW},
        {9, 5, BY_ROW | ADDS},
        {12, 32, BY_ROW | NO_GAMMA | IN_PLACE},
        {12, 7, BY_ROW | NO_BETA | NO_INPUT_GRADIENT},
        {12, 7, BY_ROW | NO_GAMMA | NO_BETA},
        {5, 1300, BY_ROW | FAR_FROM_ZERO | ADDS},
        {330, 72, BY_ROW | IN_PLACE},
    };
    FOR_EACH (i, COUNT_OF(cases)) {
        norm_case(trial, cases[i][0], cases[i][1], cases[i][2]);
        gradient_case(trial, cases[i][0], cases[i][1], cases[i][2]);
    }
    FOR_EACH (gradient, 2) {
        response_case(trial, 1, 1, (ResponseNorm){.radius = 0, 0.5f, 1, 1}, gradient);
        response_case(trial, 5, 3, (ResponseNorm){.radius = 5, 0.3f, 0.5f, 2}, gradient);
        response_case(trial, 7, 37, (ResponseNorm){.radius = 3, 0.2f, 0.6f, 0.5f}, gradient);
        response_case(trial, 90, 96, (ResponseNorm){.radius = 2, 0.1f, 0.75f, 1}, gradient);
    }
}
