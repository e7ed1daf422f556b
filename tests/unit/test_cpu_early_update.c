/* Early updates: which weights get one, and that they end as the same bytes as without. */
#include "backends/cpu/early_update.h"
#include "tests/support/cpu_ops.h"
#include "tests/support/toy.h"

enum { MARGIN = 37 }; /* other weights, on both sides of the kernel */
enum { WEIGHTS, VELOCITIES, SQUARES, GRADIENTS, BUFFERS };

typedef struct {
    int64_t rows, inputs, units;
    UpdateKind kind;
    bool moves, accumulate;
    float alarm;
    bool is_late_in_fp32;
} Case;

static int64_t count_early(Region *region, bool bf16, const Op *ops, int64_t count)
{
    const Cpu cpu = {.bf16 = {bf16 ? EXTENSION_AMX : EXTENSION_NONE, .takes_all = true}};
    return early_updates_find(region, &cpu, &kernels_portable[OP_MATMUL], ops, count).count;
}

/* A kernel's gradient and the update, as one program or as two. Closes the backend. */
static void step(Region *region, Backend *backend, Case is, bool as_one, Tensor buffers[BUFFERS])
{
    for (int i = 0; i < BUFFERS; i++)
        buffers[i] = random_floats(region, (uint64_t)i, 1, is.inputs * is.units + 2L * MARGIN,
                                   i == SQUARES ? 0 : -0.5f);
    StepState state = {.learning_rate = 0.01f, .corrected_rate = 0.02f};
    Op ops[] = {
        {OP_MATMUL,
         .matmul = {random_floats(region, 8, is.rows, is.inputs, -0.5f),
                    random_floats(region, 9, is.rows, is.units, -0.5f),
                    tensor_at((float *)buffers[GRADIENTS].data + MARGIN, TYPE_F32, is.inputs, is.units),
                    .transpose_a = true, .accumulate = is.accumulate}},
        {OP_UPDATE,
         .update = {{is.kind, is.moves ? 0.9f : 0, 0.01f, 1e-7f, .weight_decay = 0.1f, .clip_value = 1},
                    buffers[WEIGHTS],
                    buffers[GRADIENTS],
                    is.moves ? buffers[VELOCITIES] : (Tensor){0},
                    is.kind != UPDATE_SGD ? buffers[SQUARES] : (Tensor){0},
                    .state = tensor_at(&state, TYPE_U8, 1, sizeof state),
                    .alarm = tensor_at(&is.alarm, TYPE_F32, 1, 1)}},
    };
    assert_int_equal(count_early(region, backend->precision == PRECISION_BF16, ops, 2),
                     is.is_late_in_fp32 && backend->precision != PRECISION_BF16 ? 0 : 1);
    run_ops(backend, ops, as_one ? 2 : 1);
    if (!as_one)
        run_ops(backend, ops + 1, 1);
    backend->close(backend);
}

static void check_kernels(InstructionSet isa, Extension extension)
{
    static const Case cases[] = {
        {3, 1031, 515, UPDATE_ADAM, .moves = true},
        {5, 300, 1801, UPDATE_RMSPROP, .accumulate = true},
        {2, 515, 1031, UPDATE_SGD},
        {2, 1024, 512, UPDATE_ADAM, .moves = true, .alarm = 1},
        {1, 262144, 2, UPDATE_SGD, .moves = true, .is_late_in_fp32 = true},
        {64, 1031, 515, UPDATE_RMSPROP, .moves = true},
        {65, 1024, 512, UPDATE_ADAM, .moves = true, .accumulate = true, .is_late_in_fp32 = true},
    };
    /* On an extension: in several passes, and in slices of the depth. */
    static const Case deep = {1100, 1024, 512, UPDATE_ADAM, .moves = true, .accumulate = true};
    for (int c = 0; c < COUNT_OF(cases) + (extension.kind == EXTENSION_AVX512_BF16); c++) {
        const Case *is = c < COUNT_OF(cases) ? cases + c : &deep;
        Region region = {0};
        Tensor expected[BUFFERS], found[BUFFERS];
        step(&region, open_backend(1, isa, extension, TYPE_F32), *is, false, expected);
        step(&region, open_backend(3, isa, extension, TYPE_F32), *is, true, found);
        for (int i = 0; i < GRADIENTS; i++)
            assert_memory_equal(found[i].data, expected[i].data, (size_t)tensor_span(expected[i]));
        region_free(&region);
    }
}

TEST(a_product_updates_its_weights_as_the_update_op_does)
{
    for (InstructionSet isa = ISA_BEST; isa < ISA_COUNT; isa++)
        if (cpu_supports(isa))
            check_kernels(isa, (Extension){0});
    for (ExtensionKind kind = EXTENSION_AVX512_BF16; kind < EXTENSION_COUNT; kind++)
        check_kernels(ISA_BEST, (Extension){kind, .emulated = !extension_present(kind), .takes_all = true});
}

/* A traced program runs an op at a time, and so updates nothing early. */
typedef struct {
    Toy toy;
    OpList ops;
} Traced;

static void keep_op(void *context, const Op *op, double seconds __attribute__((unused)))
{
    Traced *traced = context;
    APPEND(&traced->toy.region, traced->ops, *op);
}

static void check_model(const char *config, int64_t micro_batch, int early)
{
    Traced traced = {0};
    Toy plain;
    Toy *toys[] = {&traced.toy, &plain};
    for (int i = 0; i < COUNT_OF(toys); i++) {
        assert_ok(toy_build(toys[i], config, 4), toys[i]->error);
        toys[i]->request.micro_batch = micro_batch;
        assert_ok(toy_start(toys[i]), toys[i]->error);
    }
    runner_trace(traced.toy.runner, keep_op, &traced);
    for (int steps = 0; steps < 2; steps++) {
        traced.ops.count = 0;
        assert_true(toy_step(&plain, 0.01) == toy_step(&traced.toy, 0.01));
    }
    assert_int_equal(count_early(&plain.region, false, traced.ops.items, traced.ops.count), early);
    assert_memory_equal(toy_block(&plain, BLOCK_WEIGHTS), toy_block(&traced.toy, BLOCK_WEIGHTS),
                        (size_t)plain.model->graph.weight_bytes);
    toy_close(&plain);
    toy_close(&traced.toy);
}

#define VECTORS "inputs: {x: {shape: [3]}}\ntargets: {y: {shape: [2]}}\n"
#define WIDE(options) "dense: {units: 728, activation: tanh" options "}, "
#define MODEL(layers) VECTORS "model: [" WIDE("") layers "dense: 2]\n"

/* clang-format off */
TEST(large_kernels_are_updated_early_to_the_same_bytes)
{
    check_model(MODEL(WIDE("") WIDE(", learning_rate_factor: 0.5") WIDE("")) "optimizer: adamw", 0, 3);
    check_model(MODEL(WIDE("")) "optimizer: {sgd: {momentum: 0.9, clipvalue: 0.001}}", 2, 1);
    check_model("inputs: {x: {shape: [2, 3]}}\ntargets: {y: {shape: [2]}}\n"
                "model: [dense: 364, lstm: 364, dense: 2]", 0, 2);
}

TEST(a_shared_kernel_waits_for_its_last_gradient)
{
    check_model(MODEL(WIDE(", name: a") WIDE(", shares: a")), 0, 1);
}

TEST(a_gradient_that_is_read_again_is_not_applied_early)
{
    check_model(MODEL(WIDE(", l2: 0.1")), 0, 0);
    check_model(MODEL(WIDE("")) "optimizer: {adam: {clipnorm: 0.01}}", 0, 0);
    check_model(MODEL(WIDE("")) "optimizer: {adam: {global_clipnorm: 0.01}}", 0, 0);
}
/* clang-format on */

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_product_updates_its_weights_as_the_update_op_does),
        cmocka_unit_test(large_kernels_are_updated_early_to_the_same_bytes),
        cmocka_unit_test(a_shared_kernel_waits_for_its_last_gradient),
        cmocka_unit_test(a_gradient_that_is_read_again_is_not_applied_early),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
