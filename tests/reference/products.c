/* Cases for matrix products: transposed, packed, int8, and with every kind of tail. */
#include "tests/reference/trial.h"

Quantization quantization_for(Trial *trial, int64_t outputs, int64_t depth)
{
    double scale = 1 / (127 * sqrt((double)depth));
    /* The levels cover a little less than the inputs' range, so both ends saturate. */
    return (Quantization){input_between(trial, TYPE_F32, 1, outputs, scale, 2 * scale), 0.0143f, 121};
}

void quantize_values(double *values, int64_t count, Quantization quantization)
{
    FOR_EACH (i, tensor_present(quantization.scales) ? count : 0) {
        double level =
            nearbyintf((float)values[i] / quantization.input_scale) + (double)quantization.input_zero;
        values[i] = fmin(fmax(level, 0), 255) - quantization.input_zero;
    }
}

/* To eight significant bits, with ties going to even. */
void round_factors(const Trial *trial, double *values, int64_t count)
{
    FOR_EACH (i, trial->rounds_factors ? count : 0) {
        int exponent;
        double fraction = frexp(values[i], &exponent);
        values[i] = ldexp(nearbyint(256 * fraction), exponent - 8);
    }
}

static void expect_product(Trial *trial, Matmul op)
{
    int64_t depth = op.transpose_a ? op.a.rows : op.a.columns;
    double *a = values_of(trial, op.a, op.transpose_a), *b = values_of(trial, op.b, !op.transpose_b);
    quantize_values(a, tensor_count(op.a), op.quantization);
    round_factors(trial, a, tensor_count(op.a)); /* which leaves int8's levels as they are */
    round_factors(trial, b, tensor_count(op.b));
    FOR_EACH (r, op.out.rows)
        FOR_EACH (c, op.out.columns) {
            double sum = dot(a + r * depth, b + c * depth, depth);
            if (op.b.type == TYPE_I8)
                sum *= op.quantization.input_scale * get(trial, op.quantization.scales, 0, c);
            sum += get_or(trial, op.bias, 0, c, 0) + (op.accumulate ? get(trial, op.out, r, c) : 0);
            expect(trial, op.out, r, c, true_activation(op.activation, sum));
        }
}

enum { FLIP_A = 1, FLIP_B = 2, BIASED = 4, ADDS = 8, PACKED = 16, INT8 = 32, EXTREME = 64 };

typedef struct {
    int rows, depth, columns, options;
    ActivationKind activation;
} ProductCase;

static void product_case(Trial *trial, ProductCase is)
{
    bool int8 = is.options & INT8, extreme = is.options & EXTREME;
    Matmul op = {.transpose_a = is.options & FLIP_A,
                 .transpose_b = is.options & FLIP_B,
                 .accumulate = is.options & ADDS,
                 .activation = activation_number(is.activation)};
    double reach = int8 ? 127 : 1.5 / sqrt(is.depth);
    int b_form = int8 ? TYPE_I8 : is.options & PACKED ? TYPE_F32 : ANY_FLOAT;
    op.a = input_between(trial, ANY_FLOAT, op.transpose_a ? is.depth : is.rows,
                         op.transpose_a ? is.rows : is.depth, extreme ? 1.9 : -2, 2);
    op.b = input_between(trial, b_form, op.transpose_b ? is.columns : is.depth,
                         op.transpose_b ? is.depth : is.columns, extreme ? reach - 1 : -reach, reach);
    op.out =
        (op.accumulate ? input : output)(trial, op.transpose_a ? TYPE_F32 : ANY_FLOAT, is.rows, is.columns);
    op.bias = is.options & BIASED ? input(trial, TYPE_F32, 1, is.columns) : ABSENT;
    if (int8)
        op.quantization = quantization_for(trial, is.columns, is.depth);
    expect_product(trial, op);
    trial->packed = is.options & PACKED;
    check(trial, (Op){.kind = OP_MATMUL, .matmul = op}, "%d x %d x %d, options %d, activation %d", is.rows,
          is.depth, is.columns, is.options, is.activation);
}

void product_cases(Trial *trial)
{
    static const int sizes[][3] = {{1, 1, 1}, {1, 70, 33},   {37, 19, 1},
                                   {5, 1, 9}, {13, 50, 100}, {32, 64, 48}};
    static const int options[] = {0,      FLIP_A,        FLIP_A | ADDS,          FLIP_B,
                                  BIASED, FLIP_B | ADDS, PACKED | BIASED,        PACKED | FLIP_B | ADDS,
                                  INT8,   INT8 | FLIP_B, INT8 | PACKED | BIASED, INT8 | PACKED | ADDS};
    static const ProductCase large[] = {
        {512, 48, 50, BIASED | PACKED, ACTIVATION_RELU},
        {50, 1030, 100, FLIP_A},
        {700, 100, 4, BIASED | ADDS, ACTIVATION_TANH},
        {40, 1024, 2, BIASED | PACKED, ACTIVATION_RELU},
        {300, 130, 3, FLIP_A | ADDS},
        {4, 2500, 3, FLIP_A | ADDS},
        {32, 530, 600, PACKED | ADDS},
        {3, 1100, 270, PACKED | FLIP_B},
        {290, 270, 300, BIASED, ACTIVATION_TANH},
        {270, 300, 280, FLIP_A | ADDS},
        {131, 20, 1100, FLIP_A},
        {530, 136, 264, FLIP_B},
        {9, 150, 1100, BIASED, ACTIVATION_SIGMOID},
        {8, 1100, 70, FLIP_B},
        {100, 9, 600, FLIP_A},
        {70, 300, 130, INT8 | PACKED | BIASED, ACTIVATION_LEAKY_RELU},
        {7, 2100, 20, INT8 | EXTREME},
        {40, 1100, 290, INT8 | ADDS},
        {35, 600, 270, FLIP_A},
        {70, 530, 140, BIASED},
        {64, 70, 1030, ADDS},
        {600, 33, 530, FLIP_B},
        {520, 20, 530, FLIP_A},
    };
    /* For our GPU kernel of small products, on the stand-in and then on a card; and for a packed transpose.
     */
    static const ProductCase of_gpus[] = {
        {2, 40, 12, BIASED | ADDS, ACTIVATION_RELU},
        {12, 20, 4, FLIP_A},
        {3, 36, 8, FLIP_B | BIASED, ACTIVATION_TANH},
        {1, 203, 5, FLIP_B | ADDS},
        {1, 1100, 600, ADDS},
        {2, 2500, 40, FLIP_B | ADDS},
        {260, 131, 130, PACKED | ADDS},
    };
    FOR_EACH (s, COUNT_OF(sizes))
        FOR_EACH (o, COUNT_OF(options))
            product_case(trial, (ProductCase){sizes[s][0], sizes[s][1], sizes[s][2], options[o]});
    FOR_EACH (kind, SCALAR_ACTIVATIONS) {
        product_case(trial, (ProductCase){11, 23, 19, BIASED | (kind % 2 ? ADDS : PACKED), kind});
        product_case(trial, (ProductCase){8, 16, 24, kind % 2 ? BIASED : ADDS, kind});
        product_case(trial, (ProductCase){11, 23, 19, INT8 | BIASED | (kind % 2 ? ADDS : PACKED), kind});
    }
    FOR_EACH (i, COUNT_OF(large))
        product_case(trial, large[i]);
    FOR_EACH (i, COUNT_OF(of_gpus))
        product_case(trial, of_gpus[i]);
    if (trial->precision == PRECISION_TF32) /* large enough for `a` to be transposed first */
        product_case(trial, (ProductCase){3, 2050, 2049, FLIP_A | ADDS});
}
