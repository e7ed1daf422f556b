/* What the op table cannot show of bf16 and AMX: special values, the choice of ops, the trial product. */
#include "tests/support/cpu_ops.h"

static const Extension EMULATED_AMX = {EXTENSION_AMX, .emulated = true},
                       EMULATED_AVX512 = {EXTENSION_AVX512_BF16, .emulated = true};

/* With no extension if its kind is none. */
static void multiply(Extension extension, Matmul matmul)
{
    extension.takes_all = true;
    Backend *backend = open_backend(2, ISA_BEST, extension, matmul.b.type);
    run_ops(backend, &(Op){.kind = OP_MATMUL, .matmul = matmul}, 1);
    backend->close(backend);
}

static void on_each_extension(void (*check)(Extension))
{
    for (ExtensionKind kind = EXTENSION_AVX512_BF16; kind < EXTENSION_COUNT; kind++) {
        check((Extension){kind, .emulated = true});
        if (extension_present(kind))
            check((Extension){kind});
    }
}

static Tensor random_matrix(Region *region, int64_t rows, int64_t columns)
{
    return random_floats(region, (uint64_t)rows, rows, columns, -0.5f);
}

static void check_rounding(Extension extension)
{
    static const uint32_t cases[][2] = {
        {0x3f807fff, 0x3f800000}, {0x3f808000, 0x3f800000}, /* a tie goes to the even neighbour */
        {0x3f808001, 0x3f810000}, {0xbf818000, 0xbf820000},
        {0x3fffffff, 0x40000000}, {0x7f7fffff, 0x7f800000}, /* the largest float overflows */
        {0xff800000, 0xff800000}, {0x007fffff, 0},          /* a denormal is zero before it can round up */
        {0x7f800001, 0x7fc00000}, {0x7fffffff, 0x7fff0000}, /* NaN stays NaN, whatever its low bits */
    };
    for (int i = 0; i < 2 * COUNT_OF(cases); i++) {
        float value = float_from_bits(cases[i / 2][0]), expected = float_from_bits(cases[i / 2][1]), one = 1,
              out;
        multiply(extension,
                 (Matmul){tensor_at(i % 2 ? &value : &one, TYPE_F32, 1, 1),
                          tensor_at(i % 2 ? &one : &value, TYPE_F32, 1, 1), tensor_at(&out, TYPE_F32, 1, 1)});
        if (isnan(expected))
            assert_true(isnan(out));
        else
            assert_int_equal(float_bits(out), float_bits(expected));
    }
}

TEST(factors_round_to_nearest_even_and_special_values_survive)
{
    on_each_extension(check_rounding);
}

/* Each factor is off by at most 2^-8 of itself, so a term by about 2^-7. */
static void check_error_bound(Extension extension)
{
    enum { ROWS = 45, COLUMNS = 67, DEPTH = 700 };
    Region region = {0};
    Matmul op = {random_matrix(&region, ROWS, DEPTH), random_matrix(&region, DEPTH, COLUMNS),
                 random_matrix(&region, ROWS, COLUMNS)};
    multiply(extension, op);
    const float *a = op.a.data, *b = op.b.data, *out = op.out.data;
    double worst = 0;
    for (int i = 0; i < ROWS * COLUMNS; i++) {
        double sum = 0, squares = 0;
        for (int k = 0; k < DEPTH; k++) {
            double term = (double)a[i / COLUMNS * DEPTH + k] * b[k * COLUMNS + i % COLUMNS];
            sum += term;
            squares += term * term;
        }
        worst = fmax(worst, fabs(out[i] - sum) / sqrt(squares));
    }
    /* Rounding has no bias, so those errors add as squares. Chopping, or fp32, would fall outside. */
    assert_true(worst > 0x1p-9 && worst < 0x1p-6);
    region_free(&region);
}

TEST(a_product_is_as_near_the_true_one_as_rounding_allows)
{
    on_each_extension(check_error_bound);
}

TEST(integer_products_are_the_same_bytes_on_amx)
{
    enum { ROWS = 23, COLUMNS = 75, DEPTH = 1301 };
    Region region = {0};
    int8_t *weights = NEW_ARRAY(&region, int8_t, (int64_t)DEPTH * COLUMNS);
    for (uint32_t i = 0; i < DEPTH * COLUMNS; i++)
        weights[i] = (int8_t)(254 * random_element(1, i) - 127);
    Matmul op = {random_matrix(&region, ROWS, DEPTH), tensor_at(weights, TYPE_I8, DEPTH, COLUMNS),
                 random_matrix(&region, ROWS, COLUMNS), .bias = random_matrix(&region, 1, COLUMNS),
                 .quantization = {random_matrix(&region, 1, COLUMNS), 0.0031f, 99}};
    multiply((Extension){EXTENSION_NONE}, op);
    const Tensor plain = op.out;
    for (int real = 0; real <= extension_present(EXTENSION_AMX); real++) {
        op.out = random_matrix(&region, ROWS, COLUMNS);
        multiply((Extension){EXTENSION_AMX, .emulated = !real}, op);
        assert_memory_equal(op.out.data, plain.data, (size_t)tensor_span(plain));
    }
    region_free(&region);
}

static Tensor shaped(int64_t rows, int64_t columns)
{
    return (Tensor){.rows = rows, .columns = columns, .stride = columns, .type = TYPE_F32, .buffer = 1};
}

static Op dense(int64_t rows, int64_t depth, int64_t columns)
{
    return (Op){.kind = OP_MATMUL,
                .matmul = {shaped(rows, depth), shaped(depth, columns), shaped(rows, columns)}};
}

static Op kernel_gradient(int64_t rows, int64_t inputs, int64_t units)
{
    return (Op){
        .kind = OP_MATMUL,
        .matmul = {shaped(rows, inputs), shaped(rows, units), shaped(inputs, units), .transpose_a = true}};
}

static Op convolution(int64_t side, int64_t size, int64_t channels, int64_t filters, int64_t groups)
{
    const Axis axis = {side, side, size, 1, 1, size / 2};
    return (Op){.kind = OP_CONV,
                .conv = {shaped(16 * side * side, channels), shaped(16 * side * side, filters),
                         shaped(size * size * channels / groups, filters), .window = {16, axis, axis},
                         .groups = groups}};
}

static bool runs_on(Extension extension, Op op)
{
    return extension_for(&(Cpu){.bf16 = extension}, &kernels_portable[op.kind], &op).kind;
}

TEST(only_ops_that_gain_go_to_an_extension)
{
    const struct {
        Op op;
        bool on_avx512, on_amx;
    } cases[] = {
        {dense(512, 1024, 4096), true, true},
        {dense(512, 50, 100), false, false}, /* narrow */
        {dense(512, 100, 50), false, false},
        {kernel_gradient(512, 50, 100), false, false}, /* it would break a small model's chain */
        {kernel_gradient(512, 1024, 4096), true, true},
        {dense(1, 4096, 4096), false, false}, /* reading the weights sets the pace */
        {dense(16, 4096, 4096), true, true},
        {convolution(28, 1, 256, 256, 1), true, true},
        {convolution(13, 3, 256, 384, 1), false, true}, /* against Winograd's method */
        {convolution(28, 3, 256, 256, 256), false, false},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(runs_on(EMULATED_AVX512, cases[i].op), cases[i].on_avx512);
        assert_int_equal(runs_on(EMULATED_AMX, cases[i].op), cases[i].on_amx);
        assert_false(runs_on((Extension){EXTENSION_NONE}, cases[i].op));
    }
}

TEST(a_pack_and_its_products_choose_alike_whatever_their_rows)
{
    for (int64_t units = 16; units <= 1024; units += 8) {
        for (int64_t rows = 1; rows <= 4096; rows *= 16) {
            Op product = dense(rows, units, 4 * units),
               pack = {.kind = OP_PACK, .pack = {product.matmul.b, .rows = 7}};
            product.matmul.packed = shaped(1, 1);
            assert_int_equal(runs_on(EMULATED_AVX512, pack), runs_on(EMULATED_AVX512, product));
            assert_int_equal(runs_on(EMULATED_AMX, pack), runs_on(EMULATED_AMX, product));
        }
    }
}

static void run_with_one_wrong_sum(const Cpu *cpu, Extension extension, const Op *op)
{
    kernels_portable[OP_MATMUL].dot->run(cpu, extension, op);
    ((float *)op->matmul.out.data)[tensor_count(op->matmul.out) - 1] += 1024;
}

TEST(an_extension_that_multiplies_wrongly_is_refused)
{
    Error error;
    const Cpu cpu = {threads_start(1, &error)};
    assert_ok(cpu.threads, error);
    Kernel matmul = kernels_portable[OP_MATMUL];
    DotKernel faulty = *matmul.dot;
    faulty.run = run_with_one_wrong_sum;
    matmul.dot = &faulty;
    assert_fails(extension_start(EMULATED_AMX, TYPE_F32, &cpu, &matmul, &error), error, STATUS_BUG,
                 "came out wrong");
    assert_fails(extension_start(EMULATED_AMX, TYPE_I8, &cpu, &matmul, &error), error, STATUS_BUG,
                 "came out wrong");
    if (!extension_present(EXTENSION_AMX))
        assert_fails(extension_start((Extension){EXTENSION_AMX}, TYPE_F32, &cpu, &matmul, &error), error,
                     STATUS_RESOURCE, "AMX");
    threads_stop(cpu.threads);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(factors_round_to_nearest_even_and_special_values_survive),
        cmocka_unit_test(a_product_is_as_near_the_true_one_as_rounding_allows),
        cmocka_unit_test(integer_products_are_the_same_bytes_on_amx),
        cmocka_unit_test(only_ops_that_gain_go_to_an_extension),
        cmocka_unit_test(a_pack_and_its_products_choose_alike_whatever_their_rows),
        cmocka_unit_test(an_extension_that_multiplies_wrongly_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
