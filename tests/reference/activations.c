/* The activations from the C library, their slopes by differences, and the cases of their two ops. */
#include "tests/reference/trial.h"

Activation activation_number(int64_t number)
{
    const int64_t place = number % SCALAR_ACTIVATIONS;
    return (Activation){(ActivationKind)(place + (place >= ACTIVATION_SOFTMAX)), 0.3f};
}

static const double selu_scale = 1.0507009873554805, selu_alpha = 1.6732632423543772;

double true_activation(Activation activation, double x)
{
    switch (activation.kind) {
    case ACTIVATION_RELU:
        return x <= 0 ? 0 : x;
    case ACTIVATION_LEAKY_RELU:
        return x <= 0 ? x * activation.slope : x;
    case ACTIVATION_ELU:
        return x <= 0 ? expm1(x) : x;
    case ACTIVATION_GELU:
        return x * erfc(-x / sqrt(2)) / 2;
    case ACTIVATION_SILU:
        return x / (1 + exp(-x));
    case ACTIVATION_TANH:
        return tanh(x);
    case ACTIVATION_SIGMOID:
        return 1 / (1 + exp(-x));
    case ACTIVATION_SOFTPLUS:
        return log1p(exp(x));
    case ACTIVATION_EXPONENTIAL:
        return exp(x);
    case ACTIVATION_RELU6:
        return x <= 0 ? 0 : x >= 6 ? 6 : x;
    case ACTIVATION_HARD_SIGMOID:
        return x <= -3 ? 0 : x >= 3 ? 1 : x / 6 + 0.5;
    case ACTIVATION_HARD_SILU:
        return x <= -3 ? 0 : x >= 3 ? x : x * (x + 3) / 6;
    case ACTIVATION_SELU:
        return selu_scale * (x <= 0 ? selu_alpha * expm1(x) : x);
    case ACTIVATION_MISH:
        return x * tanh(log1p(exp(x)));
    case ACTIVATION_SOFTSIGN:
        return x < 0 ? x / (1 - x) : x / (1 + x);
    case ACTIVATION_LEGACY_HARD_SIGMOID:
        return x <= -2.5 ? 0 : x >= 2.5 ? 1 : x / 5 + 0.5;
    default:
        return x;
    }
}

/* From the left, which is the side that counts at a kink. */
double true_slope(Activation activation, double x)
{
    const double step = 1e-8;
    return (true_activation(activation, x) - true_activation(activation, x - step)) / step;
}

double true_slope_at_output(Activation activation, double y)
{
    switch (activation.kind) {
    case ACTIVATION_ELU:
        return true_slope(activation, y < 0 ? log1p(y) : y);
    case ACTIVATION_TANH:
        return true_slope(activation, atanh(y));
    case ACTIVATION_SIGMOID:
        return true_slope(activation, log(y / (1 - y)));
    case ACTIVATION_SOFTPLUS:
        return true_slope(activation, log(expm1(y)));
    case ACTIVATION_EXPONENTIAL:
        return true_slope(activation, log(y));
    case ACTIVATION_RELU6:
        return true_slope(activation, y < 6 ? y : 7);
    case ACTIVATION_HARD_SIGMOID:
        return true_slope(activation, y < 1 ? 6 * y - 3 : 4);
    case ACTIVATION_LEGACY_HARD_SIGMOID:
        return true_slope(activation, y < 1 ? 5 * y - 2.5 : 4);
    case ACTIVATION_SOFTSIGN:
        return true_slope(activation, y / (1 - fabs(y)));
    case ACTIVATION_SELU:
        return true_slope(activation, y < 0 ? log1p(y / selu_scale / selu_alpha) : y);
    default:
        return true_slope(activation, y > 0 ? 1 : -1);
    }
}

double log_sum_exp(const double *values, int64_t count)
{
    double most = -INFINITY, sum = 0;
    FOR_EACH (i, count)
        most = fmax(most, values[i]);
    FOR_EACH (i, count)
        sum += exp(values[i] - most);
    return most + log(sum);
}

static double *activated(Trial *trial, Tensor in, Activation activation)
{
    double *values = values_of(trial, in, false);
    for (double *row = values; row < values + tensor_count(in); row += in.columns) {
        bool softmax = activation.kind == ACTIVATION_SOFTMAX;
        double total = softmax ? log_sum_exp(row, in.columns) : 0;
        FOR_EACH (c, in.columns)
            row[c] = softmax ? exp(row[c] - total) : true_activation(activation, row[c]);
    }
    return values;
}

static void activate_case(Trial *trial, int rows, int columns, Activation activation, double reach,
                          bool in_place)
{
    Activate op = {input_between(trial, ANY_FLOAT, rows, columns, -reach, reach), .activation = activation};
    op.out = in_place ? op.in : output(trial, ANY_FLOAT, rows, columns);
    if (rows > 2 && activation.kind != ACTIVATION_SOFTMAX)
        set(trial, op.in, 2, 0, NAN);
    double *values = activated(trial, op.in, activation);
    FOR_EACH (i, tensor_count(op.in))
        expect(trial, op.out, i / columns, i % columns, values[i]);
    check(trial, (Op){.kind = OP_ACTIVATE, .activate = op}, "activation %d, within %g", activation.kind,
          reach);
}

static bool saves_input(Activation activation)
{
    return activation.kind == ACTIVATION_GELU || activation.kind == ACTIVATION_SILU ||
           activation.kind == ACTIVATION_HARD_SILU || activation.kind == ACTIVATION_MISH;
}

static Tensor saved_for(Trial *trial, int rows, int columns, Activation activation)
{
    if (activation.kind == ACTIVATION_LINEAR)
        return ABSENT;
    const bool has_far_kinks = activation.kind >= ACTIVATION_RELU6 && activation.kind <= ACTIVATION_HARD_SILU;
    const double reach = has_far_kinks ? 8 : 2;
    Tensor saved = input_between(trial, ANY_FLOAT, rows, columns, -reach, reach);
    double *values = activated(trial, saved, activation);
    if (!saves_input(activation))
        FOR_EACH (i, tensor_count(saved))
            set(trial, saved, i / columns, i % columns, values[i]);
    return saved;
}

static void expect_gradient(Trial *trial, ActivateGradient op)
{
    int64_t columns = op.out_gradient.columns;
    bool softmax = op.activation.kind == ACTIVATION_SOFTMAX;
    double *sums = NEW_ARRAY(&trial->region, double, columns);
    FOR_EACH (r, op.out_gradient.rows) {
        double mean = 0;
        FOR_EACH (c, softmax ? columns : 0)
            mean += get(trial, op.saved, r, c) * get(trial, op.out_gradient, r, c);
        FOR_EACH (c, columns) {
            double saved = get_or(trial, op.saved, r, c, 0),
                   gradient = get(trial, op.out_gradient, r, c) - mean;
            gradient *= softmax                      ? saved
                        : saves_input(op.activation) ? true_slope(op.activation, saved)
                                                     : true_slope_at_output(op.activation, saved);
            expect(trial, op.in_gradient, r, c, gradient);
            sums[c] += gradient;
        }
    }
    FOR_EACH (c, columns)
        expect_sum(trial, op.bias_gradient, 0, c, sums[c], op.accumulate);
}

enum { WANTS_INPUT = 1, WANTS_BIAS = 2, ADDS = 4, OVER_GRADIENT = 8, OVER_SAVED = 16 };

static void gradient_case(Trial *trial, int rows, int columns, Activation activation, int options)
{
    ActivateGradient op = {saved_for(trial, rows, columns, activation),
                           input(trial, ANY_FLOAT, rows, columns), .activation = activation,
                           .accumulate = options & ADDS};
    if (options & WANTS_INPUT)
        op.in_gradient = output(trial, ANY_FLOAT, rows, columns);
    if (options & (OVER_GRADIENT | OVER_SAVED))
        op.in_gradient = options & OVER_SAVED && tensor_present(op.saved) ? op.saved : op.out_gradient;
    if (options & WANTS_BIAS)
        op.bias_gradient = (op.accumulate ? input : output)(trial, TYPE_F32, 1, columns);
    expect_gradient(trial, op);
    check(trial, (Op){.kind = OP_ACTIVATE_GRADIENT, .activate_gradient = op}, "activation %d, options %d",
          activation.kind, options);
}

void activation_cases(Trial *trial)
{
    static const int options[] = {WANTS_INPUT, WANTS_BIAS, WANTS_INPUT | WANTS_BIAS | ADDS,
                                  OVER_GRADIENT | WANTS_BIAS, OVER_SAVED};
    static const int sizes[][2] = {{1, 1}, {1500, 3}, {2, 3001}, {300, 136}};
    for (int kind = ACTIVATION_LINEAR; kind < ACTIVATION_COUNT; kind++) {
        Activation activation = {kind, 0.3f};
        activate_case(trial, 5, 37, activation, 4, false);
        activate_case(trial, 3, 16, activation, kind == ACTIVATION_EXPONENTIAL ? 80 : 200,
                      true); /* a float ends at e^88 */
        FOR_EACH (i, COUNT_OF(options))
            gradient_case(trial, 9, i % 2 ? 24 : 21, activation, options[i]);
    }
    FOR_EACH (i, COUNT_OF(sizes) * 2) {
        const int *size = sizes[i / 2];
        Activation activation = {i % 2 ? ACTIVATION_SOFTMAX : ACTIVATION_RELU};
        activate_case(trial, size[0], size[1], activation, 6, i % 3 == 0);
        gradient_case(trial, size[0], size[1], activation, OVER_GRADIENT | WANTS_BIAS | (i % 3 ? ADDS : 0));
    }
}
