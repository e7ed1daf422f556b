/* Separable blocks: which run as one, and that they compute what their ops do one at a time. */
#include "backends/cpu/cpu.h"
#include "backends/cpu/separable.h"
#include "tests/support/testing.h"
#include "tests/support/toy.h"

#define IMAGE(shape) "inputs: {x: {shape: " shape "}}\ntargets: {y: {shape: [2]}}\nmodel: "
#define NORM(activation) ", use_bias: false}, batch_norm, activation: " #activation ", "
#define POINTWISE(filters) "conv2d: {filters: " #filters ", kernel_size: 1"
#define DEPTHWISE(size, strides) \
    "depthwise_conv2d: {padding: same, kernel_size: " #size ", strides: " #strides
#define HEAD "flatten, dense: 2]"

enum { EXAMPLES = 3, OUTPUTS = 2 * EXAMPLES };

/* A traced program runs an op at a time. */
typedef struct {
    const Op *ops;
    int64_t count;
} Trace;

static void trace_op(void *context, const Op *op, double seconds __attribute__((unused)))
{
    Trace *trace = context;
    trace->ops = trace->count++ ? trace->ops : op;
}

static int count_joined_convolutions(Trace trace)
{
    int count = 0;
    for (int64_t i = 0; i < trace.count; i++) {
        Separable block;
        if (!separable_plan(kernels_portable, trace.ops + i, trace.count - i, &block))
            continue;
        count += 1 + (block.expand != NULL) + (block.project != NULL);
        i = block.last - trace.ops;
    }
    return count;
}

static bool keep_predictions(void *context, const Outcome *outcome, Error *error __attribute__((unused)))
{
    assert_int_equal(outcome->count, EXAMPLES);
    memcpy(context, outcome->targets[0].predictions, OUTPUTS * sizeof(float));
    return true;
}

/* If it is traced, returns how many convolutions would have run in blocks. */
static int predict(const char *config, InstructionSet isa, int threads, bool traced, float *predictions)
{
    Toy toy;
    Trace trace = {0};
    assert_ok(toy_build(&toy, config, EXAMPLES), toy.error);
    toy.request.backend->close(toy.request.backend);
    toy.request.backend = cpu_open(threads, isa, &toy.error);
    assert_ok(toy.request.backend && toy_start(&toy), toy.error);
    runner_trace(toy.runner, traced ? trace_op : NULL, &trace);
    assert_ok(runner_predict(toy.runner, SPLIT_TEST, keep_predictions, predictions, &toy.error), toy.error);
    const int joined = count_joined_convolutions(trace);
    toy_close(&toy);
    return joined;
}

static void check(const char *config, int joined)
{
    float expected[OUTPUTS], one[OUTPUTS], three[OUTPUTS], scale = 0;
    assert_int_equal(predict(config, ISA_BEST, 1, true, expected), joined);
    for (int i = 0; i < OUTPUTS; i++)
        scale = fmaxf(scale, fabsf(expected[i]));
    for (InstructionSet isa = ISA_PORTABLE; isa < ISA_COUNT; isa++) {
        if (!cpu_supports(isa))
            continue;
        predict(config, isa, 1, false, one);
        predict(config, isa, 3, false, three);
        assert_memory_equal(one, three, sizeof one);
        for (int i = 0; i < OUTPUTS; i++)
            assert_near(one[i], expected[i], 2e-5 * scale);
    }
}

/* clang-format off */
TEST(blocks_of_three_convolutions_change_no_prediction)
{
    check(IMAGE("[19, 50, 3]") "[conv2d: {filters: 17, kernel_size: 3, strides: 2, padding: same" NORM(relu6)
          DEPTHWISE(3, 1) NORM(relu6) POINTWISE(5) ", use_bias: false}, batch_norm: {name: a}, "
          POINTWISE(21) NORM(silu) DEPTHWISE(5, 1) NORM(silu) POINTWISE(5) ", name: b}, add: [a, b], "
          POINTWISE(16) NORM(relu) DEPTHWISE(3, 2) NORM(relu) POINTWISE(30) NORM(tanh) HEAD, 9);
    check(IMAGE("[12, 31, 2]") "[conv2d: {filters: 16, kernel_size: [2, 5], padding: same}, "
          DEPTHWISE(5, 2) "}, " POINTWISE(3) ", use_bias: false}, " HEAD, 3);
}

TEST(blocks_of_two_convolutions_change_no_prediction)
{
    check(IMAGE("[11, 26, 18]") "[" DEPTHWISE(3, 1) NORM(relu) POINTWISE(16) NORM(relu)
          DEPTHWISE(3, 2) NORM(relu) POINTWISE(4) "}, " HEAD, 4);
    check(IMAGE("[9, 24, 4]") "[" POINTWISE(16) NORM(relu) "depthwise_conv2d: {kernel_size: [1, 3], strides: 2}, "
          HEAD, 2);
}

TEST(an_image_that_is_read_elsewhere_is_written_whole)
{
    check(IMAGE("[8, 24, 4]") "[" POINTWISE(16) ", name: a}, " DEPTHWISE(3, 1) "}, " POINTWISE(16)
          ", name: b}, add: [a, b], " HEAD, 2);
    check(IMAGE("[8, 24, 4]") "[" POINTWISE(16) ", name: a}, batch_norm: {name: b}, " DEPTHWISE(3, 1)
          ", from: a, name: c}, add: [b, c], " HEAD, 0);
    check(IMAGE("[24, 30, 4]") "[" POINTWISE(16) "}, reshape: [30, 24, 16], " DEPTHWISE(3, 1) "}, " HEAD, 0);
}
/* clang-format on */

TEST(a_block_that_would_overwrite_its_input_runs_an_op_at_a_time)
{
    enum { SIDE = 24, PIXELS = SIDE * SIDE, CHANNELS = 16 };
    static float in[PIXELS * CHANNELS], between[PIXELS * CHANNELS], out[PIXELS * CHANNELS],
        weights[CHANNELS * CHANNELS];
    const Axis three = {SIDE, SIDE, 3, 1, 1, 1}, one = {SIDE, SIDE, 1, 1, 1, 0};
    Tensor filtered = tensor_at(between, TYPE_F32, PIXELS, CHANNELS);
    filtered.buffer = 1;
    Op ops[] = {
        {OP_CONV, .conv = {tensor_at(in, TYPE_F32, PIXELS, CHANNELS), filtered,
                           tensor_at(weights, TYPE_F32, 9, CHANNELS), .window = {1, three, three},
                           .groups = CHANNELS}},
        {OP_FILL, .fill = {tensor_at(out, TYPE_F32, 1, 1)}},
        {OP_CONV, .last_uses = 1,
         .conv = {filtered, tensor_at(out, TYPE_F32, PIXELS, CHANNELS),
                  tensor_at(weights, TYPE_F32, CHANNELS, CHANNELS), .window = {1, one, one}, .groups = 1}},
    };
    Separable block;
    assert_true(separable_plan(kernels_portable, ops, 3, &block));
    ops[2].conv.out.data = in;
    assert_false(separable_plan(kernels_portable, ops, 3, &block));
    ops[2].conv.out.data = out;
    ops[1].fill.out.data = weights;
    assert_false(separable_plan(kernels_portable, ops, 3, &block));
    ops[1].fill.out = filtered;
    assert_false(separable_plan(kernels_portable, ops, 3, &block));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_of_three_convolutions_change_no_prediction),
        cmocka_unit_test(blocks_of_two_convolutions_change_no_prediction),
        cmocka_unit_test(an_image_that_is_read_elsewhere_is_written_whole),
        cmocka_unit_test(a_block_that_would_overwrite_its_input_runs_an_op_at_a_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
