/* The GPU backend apart from its arithmetic: choosing a card, what may be lacking, memory, and the order of
 * work. */
#include <stdio.h>
#include <stdlib.h>

#include "engine/core/random.h"
#include "tests/support/gpu.h"
#include "tests/support/testing.h"

typedef struct {
    Reporter reporter;
    char warning[2048], note[2048];
} Heard;

static void hear_warning(Reporter *self, const char *message)
{
    snprintf(((Heard *)self)->warning, sizeof((Heard *)self)->warning, "%s", message);
}

static void hear_note(Reporter *self, const char *message)
{
    snprintf(((Heard *)self)->note, sizeof((Heard *)self)->note, "%s", message);
}

static int lack_nothing(void **state __attribute__((unused)))
{
    gpu_lacks("");
    return 0;
}

TEST(each_lack_is_named_and_only_auto_falls_back)
{
    static const struct {
        const char *lack, *message;
        bool warns;
    } lacks[] = {
        {"driver", "no NVIDIA driver is installed"},
        {"new-driver", "driver is too old: it runs CUDA 11.4"},
        {"card", "finds no card"},
        {"cublas", "libcublas.so", true},
    };
    for (int i = 0; i < COUNT_OF(lacks); i++) {
        Error error;
        Heard heard = {{hear_warning, hear_note}};
        gpu_lacks(lacks[i].lack);
        assert_fails(gpu_try("cuda", PRECISION_AUTO, NULL, &error), error, STATUS_RESOURCE, lacks[i].message);
        Backend *backend = gpu_try("auto", PRECISION_AUTO, &heard.reporter, &error);
        assert_ok(backend, error);
        assert_string_equal(backend->name, "cpu");
        assert_contains(heard.note, "chose cpu");
        assert_contains(lacks[i].warns ? heard.warning : heard.note, lacks[i].message);
        backend->close(backend);
    }
}

TEST(a_device_is_chosen_by_name)
{
    Error error;
    Heard heard = {{hear_warning, hear_note}};
    Backend *backend = gpu_try("auto", PRECISION_AUTO, &heard.reporter, &error);
    assert_ok(backend, error);
    assert_contains(heard.note, "chose cuda:0");
    assert_true(backend->remote && backend->free_bytes > 0);
    assert_int_equal(backend->precision, gpu_has_bf16() ? PRECISION_TF32 : PRECISION_FP32);
    backend->close(backend);
    backend = gpu_try("cpu", PRECISION_TF32, &heard.reporter, &error);
    assert_int_equal(backend->precision, PRECISION_FP32);
    assert_contains(heard.note, "the CPU computes in fp32");
    backend->close(backend);
    assert_fails(gpu_try("cuda:99", 0, NULL, &error), error, STATUS_RESOURCE, "no such card");
    assert_fails(gpu_try("cuda:99999999999999999999", 0, NULL, &error), error, STATUS_RESOURCE,
                 "no such card");
    assert_fails(gpu_try("cuda:-1", 0, NULL, &error), error, STATUS_USAGE, "unknown device");
    assert_fails(gpu_try("gpu", 0, NULL, &error), error, STATUS_USAGE, "use auto, cpu, cuda or cuda:N");
}

static void *device_block(Backend *backend, int64_t bytes)
{
    Error error;
    void *block = backend->allocate(backend, MEMORY_DEVICE, bytes, "a test", &error);
    assert_ok(block, error);
    return block;
}

TEST(running_out_of_memory_leaves_the_card_usable)
{
    Error error;
    Backend *backend = gpu_open(PRECISION_AUTO);
    assert_fails(backend->allocate(backend, MEMORY_DEVICE, 1024 * GIB, "the weights", &error), error,
                 STATUS_RESOURCE, "not enough GPU memory for the weights: it needs 1");
    assert_contains(error.message, " free");
    backend->release(backend, MEMORY_DEVICE, device_block(backend, MIB));
    assert_ok(backend_finish(backend, &error), error);
    backend->close(backend);
}

static Conv strided_pointwise(Tensor in, Tensor kernel, Tensor out, int64_t side)
{
    Axis axis = {side, side / 2, .size = 1, .stride = 2, .dilation = 1};
    return (Conv){in, out, kernel, .window = {in.rows / (side * side), axis, axis}, .groups = 1};
}

TEST(only_a_convolution_needs_cudnn)
{
    Error error;
    gpu_lacks("cudnn");
    Backend *backend = gpu_open(PRECISION_AUTO);
    Tensor pixel = tensor_at(NULL, TYPE_F32, 1, 1);
    Op op = {OP_MATMUL, .matmul = {pixel, pixel, pixel}};
    backend->workspace_bytes(backend, &op);
    assert_ok(backend_finish(backend, &error), error);
    op = (Op){OP_CONV, .conv = strided_pointwise(tensor_at(NULL, TYPE_F32, 4, 1), pixel, pixel, 2)};
    op.workspace = tensor_at(NULL, TYPE_U8, 1, backend->workspace_bytes(backend, &op));
    assert_fails(backend->prepare(backend, &op, 1, &error), error, STATUS_RESOURCE,
                 "libcudnn.so.9 is missing");
    backend->close(backend);
}

enum { CELLS = 24, CELL = 8, TANGLE_OPS = 700, RUNS = 6 };

/* out = a + b, or out = -a, over cells picked at random. Some pairs overlap by half, as views do. */
static Op tangle_op(float *device, float *host, uint64_t key)
{
    int64_t out = random_mix(key, 0) % CELLS * CELL, a, b;
    do {
        a = random_mix(++key, 1) % (2 * CELLS - 1) * (CELL / 2);
        b = random_mix(key, 2) % CELLS * CELL;
    } while (llabs(a - out) == CELL / 2);
    Tensor tensors[] = {tensor_at(device + a, TYPE_F32, 1, CELL), tensor_at(device + b, TYPE_F32, 1, CELL),
                        tensor_at(device + out, TYPE_F32, 1, CELL)};
    for (int i = 0; i < CELL; i++)
        host[out + i] = key % 2 ? host[a + i] + host[b + i] : -host[a + i];
    if (key % 2)
        return (Op){OP_COMBINE, .combine = {tensors[0], tensors[1], tensors[2]}};
    return (Op){OP_COPY, .copy = {tensors[0], tensors[2], -1}};
}

TEST(ops_on_several_streams_give_what_they_would_in_line)
{
    static Op ops[TANGLE_OPS];
    float start[CELLS * CELL], expected[CELLS * CELL], actual[CELLS * CELL];
    Error error;
    Backend *backend = gpu_open(PRECISION_FP32);
    float *cells = device_block(backend, sizeof start);
    for (int i = 0; i < CELLS * CELL; i++)
        start[i] = expected[i] = random_element(1, i) - 0.5f;
    for (int i = 0; i < TANGLE_OPS; i++)
        ops[i] = tangle_op(cells, expected, random_mix(2, i));
    Prepared *prepared = backend->prepare(backend, ops, TANGLE_OPS, &error);
    assert_ok(prepared, error);
    for (int run = 0; run < RUNS; run++) {
        assert_ok(backend->upload(backend, cells, start, sizeof start, &error) &&
                      backend->run(backend, prepared, &error) &&
                      backend->download(backend, actual, cells, sizeof actual, &error) &&
                      backend_finish(backend, &error),
                  error);
        assert_memory_equal(actual, expected, sizeof actual);
    }
    backend->discard(backend, prepared);
    backend->release(backend, MEMORY_DEVICE, cells);
    backend->close(backend);
}

/* Each step has a slot of its own, so nothing waits until the end, for a mark that the ring has long
 * forgotten. */
TEST(transfers_and_runs_keep_their_order_without_the_host)
{
    enum { STEPS = 40 };
    static Op ops[STEPS];
    Prepared *prepared[STEPS];
    int64_t marks[STEPS];
    Error error;
    Backend *backend = gpu_open(PRECISION_FP32);
    float *slots = device_block(backend, sizeof(float[STEPS]));
    float *host = backend->allocate(backend, MEMORY_STAGING, sizeof(float[2 * STEPS]), "a test", &error);
    assert_ok(host, error);
    for (int i = 0; i < STEPS; i++) {
        Tensor slot = tensor_at(slots + i, TYPE_F32, 1, 1);
        ops[i] = (Op){OP_COPY, .copy = {slot, slot, 2}};
        prepared[i] = backend->prepare(backend, &ops[i], 1, &error);
        host[i] = (float)i + 1;
        assert_ok(prepared[i] && backend->upload(backend, slots + i, host + i, sizeof(float), &error), error);
        for (int run = 0; run < i % 3; run++)
            assert_ok(backend->run(backend, prepared[i], &error), error);
        assert_ok(backend->download(backend, host + STEPS + i, slots + i, sizeof(float), &error), error);
        marks[i] = backend->mark(backend);
    }
    for (int i = 0; i < STEPS; i++) {
        assert_ok(backend->wait(backend, marks[i], &error), error);
        assert_near(host[STEPS + i], (i + 1) << i % 3, 0);
        backend->discard(backend, prepared[i]);
    }
    backend->release(backend, MEMORY_STAGING, host);
    backend->release(backend, MEMORY_DEVICE, slots);
    backend->close(backend);
}

static void run_once(Backend *backend, Op op)
{
    Error error;
    int64_t bytes = backend->workspace_bytes(backend, &op);
    op.workspace = tensor_at(device_block(backend, bytes), TYPE_U8, 1, bytes);
    Prepared *prepared = backend->prepare(backend, &op, 1, &error);
    assert_ok(prepared && backend->run(backend, prepared, &error) && backend_finish(backend, &error), error);
    backend->discard(backend, prepared);
    backend->release(backend, MEMORY_DEVICE, op.workspace.data);
}

static void assert_ends(Backend *backend, Tensor column, float first, float last)
{
    Error error;
    float ends[2];
    assert_ok(backend->download(backend, ends, column.data, sizeof(float), &error) &&
                  backend->download(backend, ends + 1, (float *)column.data + column.rows - 1, sizeof(float),
                                    &error) &&
                  backend_finish(backend, &error),
              error);
    assert_near(ends[0], first, 0);
    assert_near(ends[1], last, 0);
}

/* It takes about 6 GiB, and would take the shim minutes. */
TEST(a_tensor_may_pass_two_billion_elements)
{
    const int64_t images = 520, side = 256, channels = 64, rows = images * side * side;
    if (!gpu_is_hardware())
        skip();
    Backend *backend = gpu_open(PRECISION_BF16);
    if (backend->free_bytes < 8 * GIB) {
        backend->close(backend);
        skip();
    }
    Tensor in = tensor_at(device_block(backend, rows * channels * 2), TYPE_BF16, rows, channels);
    Tensor kernel = tensor_at(device_block(backend, channels * 4), TYPE_F32, channels, 1);
    Tensor out = tensor_at(device_block(backend, rows * 4), TYPE_F32, rows, 1),
           pixels = tensor_rows(out, 0, rows / 4);
    run_once(backend, (Op){OP_FILL, .fill = {in, 1}});
    run_once(backend, (Op){OP_FILL, .fill = {tensor_rows(in, rows - side * side, side * side), 3}});
    run_once(backend, (Op){OP_FILL, .fill = {kernel, 0.5f}});
    run_once(backend, (Op){OP_CONV, .conv = strided_pointwise(in, kernel, pixels, side)});
    assert_ends(backend, pixels, 32, 96);
    run_once(backend, (Op){OP_MATMUL, .matmul = {in, kernel, out}});
    assert_ends(backend, out, 32, 96);
    backend->release(backend, MEMORY_DEVICE, in.data);
    backend->release(backend, MEMORY_DEVICE, kernel.data);
    backend->release(backend, MEMORY_DEVICE, out.data);
    backend->close(backend);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(each_lack_is_named_and_only_auto_falls_back, lack_nothing),
        cmocka_unit_test(a_device_is_chosen_by_name),
        cmocka_unit_test(running_out_of_memory_leaves_the_card_usable),
        cmocka_unit_test_teardown(only_a_convolution_needs_cudnn, lack_nothing),
        cmocka_unit_test(ops_on_several_streams_give_what_they_would_in_line),
        cmocka_unit_test(transfers_and_runs_keep_their_order_without_the_host),
        cmocka_unit_test(a_tensor_may_pass_two_billion_elements),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
