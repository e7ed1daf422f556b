/* What the op table cannot show of the CPU backend: its pool, OpenBLAS, huge strides, and exact integers. */
#include <float.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "backends/cpu/blas.h"
#include "backends/cpu/cpu.h"
#include "backends/cpu/threads.h"
#include "engine/base/memory.h"
#include "engine/core/random.h"
#include "tests/support/testing.h"

enum { MOST_TASKS = 40 };

static void count_visit(const void *job, int64_t index, void *scratch)
{
    *(int64_t *)scratch = index;
    atomic_int *visits = (atomic_int *)job;
    visits[*(volatile int64_t *)scratch]++;
}

TEST(every_task_runs_once_whether_workers_spin_or_sleep)
{
    for (int count = 1; count <= 9; count += 4) {
        Error error;
        Threads *threads = threads_start(count, &error);
        assert_ok(threads, error);
        for (int run = 0; run < 2000; run++) {
            atomic_int visits[MOST_TASKS] = {0};
            threads_run(threads, run % MOST_TASKS, count_visit, visits);
            for (int i = 0; i < MOST_TASKS; i++)
                assert_int_equal(visits[i], i < run % MOST_TASKS);
            if (run % 199 == 0)
                usleep(1000);
        }
        threads_stop(threads);
    }
}

typedef struct {
    pthread_barrier_t both; /* which keeps one thread from taking both tasks */
    bool flushes[2], blocks_signals[2];
} Survey;

static bool flushes_denormals(void)
{
    volatile float least = FLT_MIN;
    return float_bits(least / 4) == 0;
}

static void survey_thread(const void *job, int64_t index, void *scratch)
{
    (void)scratch;
    Survey *survey = (Survey *)job;
    pthread_barrier_wait(&survey->both);
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    survey->blocks_signals[index] = sigismember(&blocked, SIGINT) && sigismember(&blocked, SIGTERM);
    survey->flushes[index] = flushes_denormals();
}

TEST(tasks_flush_denormals_and_workers_leave_signals_to_the_caller)
{
    Error error;
    Threads *threads = threads_start(2, &error);
    assert_ok(threads, error);
    Survey survey;
    pthread_barrier_init(&survey.both, NULL, 2);
    threads_enter(threads);
    threads_run(threads, 2, survey_thread, &survey);
    threads_leave(threads);
    assert_true(survey.flushes[0] && survey.flushes[1] && !flushes_denormals());
    assert_true(!survey.blocks_signals[0] && survey.blocks_signals[1]);
    pthread_barrier_destroy(&survey.both);
    threads_stop(threads);
}

/* Returns how much more the backend holds for itself afterwards. */
static int64_t run_op(int threads, InstructionSet isa, Op op)
{
    Error error;
    Backend *backend = cpu_open(threads, isa, &error);
    assert_ok(backend, error);
    int64_t before = backend->overhead_bytes, bytes = backend->workspace_bytes(backend, &op);
    void *workspace = backend->allocate(backend, MEMORY_DEVICE, bytes, "a workspace", &error);
    op.workspace = tensor_at(workspace, TYPE_U8, 1, bytes);
    Prepared *prepared = backend->prepare(backend, &op, 1, &error);
    assert_ok(workspace && prepared && backend->run(backend, prepared, &error), error);
    int64_t grown = backend->overhead_bytes - before;
    backend->discard(backend, prepared);
    backend->release(backend, MEMORY_DEVICE, workspace);
    backend->close(backend);
    return grown;
}

static float *place(Tensor tensor, int64_t row, int64_t column)
{
    return (float *)tensor.data + row * tensor.stride + column;
}

static Tensor randomized(Tensor tensor)
{
    for (int64_t row = 0; row < tensor.rows; row++)
        for (int64_t column = 0; column < tensor.columns; column++)
            *place(tensor, row, column) =
                random_element((uint64_t)(row * tensor.rows), (uint32_t)column) - 0.5f;
    return tensor;
}

static Tensor random_matrix(Region *region, int64_t rows, int64_t columns)
{
    return randomized(tensor_at(NEW_ARRAY(region, float, rows *columns), TYPE_F32, rows, columns));
}

static double true_sum(const Matmul *op, int64_t row, int64_t column)
{
    double sum = 0;
    for (int64_t k = 0; k < (op->transpose_a ? op->a.rows : op->a.columns); k++)
        sum += (double)*(op->transpose_a ? place(op->a, k, row) : place(op->a, row, k)) *
               *(op->transpose_b ? place(op->b, column, k) : place(op->b, k, column));
    return sum;
}

static void check_large_product(bool transpose_a, bool transpose_b)
{
    enum { ROWS = 2051, COLUMNS = 2070, DEPTH = 390 };
    Region region = {0};
    Matmul op = {
        .a = transpose_a ? random_matrix(&region, DEPTH, ROWS) : random_matrix(&region, ROWS, DEPTH),
        .b = transpose_b ? random_matrix(&region, COLUMNS, DEPTH) : random_matrix(&region, DEPTH, COLUMNS),
        .bias = random_matrix(&region, 1, COLUMNS),
        .transpose_a = transpose_a,
        .transpose_b = transpose_b,
        .accumulate = transpose_a,
        .activation = {ACTIVATION_RELU},
    };
    Tensor before = random_matrix(&region, ROWS, COLUMNS), results[2];
    size_t bytes = (size_t)tensor_span(before);
    for (int i = 0; i < 2; i++) {
        op.out = results[i] = tensor_at(region_copy(&region, before.data, bytes), TYPE_F32, ROWS, COLUMNS);
        assert_true(run_op(1 + 2 * i, ISA_BEST, (Op){.kind = OP_MATMUL, .matmul = op}) > 0);
    }
    assert_true(memcmp(results[0].data, results[1].data, bytes) == 0);
    for (int64_t i = tensor_count(before) - 1; i >= 0; i -= 4001) {
        int64_t row = i / COLUMNS, column = i % COLUMNS;
        double sum = true_sum(&op, row, column) + *place(op.bias, 0, column);
        assert_near(*place(op.out, row, column),
                    fmax(0, sum + (op.accumulate ? *place(before, row, column) : 0)), 5e-5);
    }
    region_free(&region);
}

TEST(large_products_are_right_and_the_same_at_any_thread_count)
{
    check_large_product(false, false);
    check_large_product(true, false);
    check_large_product(false, true);
}

TEST(openblas_is_found_but_left_alone_under_a_limit_on_address_space)
{
    struct rlimit before;
    getrlimit(RLIMIT_AS, &before);
    if (before.rlim_cur != RLIM_INFINITY)
        skip();
    blas_set_environment(NULL);
    Blas *blas = blas_open();
    assert_non_null(blas);
    blas_close(blas);
    setrlimit(RLIMIT_AS, &(struct rlimit){(rlim_t)1 << 60, before.rlim_max});
    blas = blas_open();
    setrlimit(RLIMIT_AS, &before);
    assert_null(blas);
}

TEST(a_core_type_that_the_user_set_is_kept)
{
    unsetenv("OPENBLAS_CORETYPE");
    blas_set_environment("Sandybridge");
    blas_set_environment("Haswell");
    assert_string_equal(getenv("OPENBLAS_CORETYPE"), "Sandybridge");
    unsetenv("OPENBLAS_CORETYPE");
}

TEST(rows_may_lie_more_than_two_billion_elements_apart)
{
    enum { SIDE = 3 };
    Tensor all = {
        .rows = SIDE, .columns = 3 * (int64_t)SIDE, .stride = ((int64_t)1 << 31) + 5, .type = TYPE_F32};
    size_t bytes = (size_t)tensor_span(all);
    all.data = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (all.data == MAP_FAILED)
        skip();
    for (int flip = 0; flip < 3; flip++) {
        randomized(all);
        Matmul op = {tensor_columns(all, 0, SIDE), tensor_columns(all, SIDE, SIDE),
                     tensor_columns(all, 2 * (int64_t)SIDE, SIDE), .transpose_a = flip == 1,
                     .transpose_b = flip == 2};
        assert_int_equal(run_op(2, ISA_BEST, (Op){.kind = OP_MATMUL, .matmul = op}), 0);
        run_op(2, ISA_BEST, (Op){.kind = OP_COPY, .copy = {op.out, op.out, .scale = 2}});
        for (int i = 0; i < SIDE * SIDE; i++)
            assert_near(*place(op.out, i / SIDE, i % SIDE), 2 * true_sum(&op, i / SIDE, i % SIDE), 1e-6);
    }
    munmap(all.data, bytes);
    Tensor near = tensor_at(NULL, TYPE_F32, 4096, 4096), far = near;
    far.stride = all.stride;
    assert_true(blas_suits(&(Op){.kind = OP_MATMUL, .matmul = {near, near, near}}));
    assert_false(blas_suits(&(Op){.kind = OP_MATMUL, .matmul = {near, near, far}}));
}

TEST(integer_products_are_the_same_bytes_on_every_instruction_set)
{
    enum { ROWS = 23, COLUMNS = 75, DEPTH = 1301 };
    Region region = {0};
    int8_t *weights = NEW_ARRAY(&region, int8_t, (int64_t)DEPTH * COLUMNS);
    for (uint32_t i = 0; i < DEPTH * COLUMNS; i++)
        weights[i] = (int8_t)(254 * random_element(1, i) - 127);
    Matmul op = {random_matrix(&region, ROWS, DEPTH), tensor_at(weights, TYPE_I8, DEPTH, COLUMNS),
                 .bias = random_matrix(&region, 1, COLUMNS),
                 .quantization = {random_matrix(&region, 1, COLUMNS), 0.0031f, 99}};
    Tensor portable = op.out = random_matrix(&region, ROWS, COLUMNS);
    run_op(1, ISA_PORTABLE, (Op){.kind = OP_MATMUL, .matmul = op});
    for (InstructionSet isa = ISA_BEST; isa < ISA_COUNT; isa++) {
        if (!cpu_supports(isa))
            continue;
        op.out = random_matrix(&region, ROWS, COLUMNS);
        run_op(3, isa, (Op){.kind = OP_MATMUL, .matmul = op});
        assert_memory_equal(op.out.data, portable.data, (size_t)tensor_span(portable));
    }
    region_free(&region);
}

/* With a scale of 1 every output is its exact sum, here at both ends of the range and under 2^24. */
TEST(integer_convolution_is_exact)
{
    enum { SIDE = 21, TAPS = 5, OUT = SIDE - TAPS + 1, CHANNELS = 16, FILTERS = 3, IMAGES = 2 };
    Region region = {0};
    int64_t depth = (int64_t)TAPS * TAPS * CHANNELS;
    int8_t *weights = NEW_ARRAY(&region, int8_t, depth * FILTERS);
    for (uint32_t i = 0; i < depth * FILTERS; i++)
        weights[i] = (int8_t)(i % FILTERS == 0 ? 127 : random_element(1, i) < 0.5f ? 127 : -127);
    Axis axis = {SIDE, OUT, TAPS, 1, 1, 0};
    Conv op = {random_matrix(&region, (int64_t)IMAGES * SIDE * SIDE, CHANNELS),
               random_matrix(&region, (int64_t)IMAGES * OUT * OUT, FILTERS),
               tensor_at(weights, TYPE_I8, depth, FILTERS),
               .window = {IMAGES, axis, axis},
               .groups = 1,
               .quantization = {tensor_at((float[FILTERS]){1, 1, 1}, TYPE_F32, 1, FILTERS), 1, 0}};
    float *in = op.in.data;
    for (int64_t i = 0; i < tensor_count(op.in); i++)
        in[i] = in[i] > -0.3f ? 255 : 0;
    run_op(2, ISA_BEST, (Op){.kind = OP_CONV, .conv = op});
    for (int64_t i = 0; i < tensor_count(op.out); i++) {
        int64_t pixel = i / FILTERS,
                corner = (pixel / OUT / OUT * SIDE + pixel / OUT % OUT) * SIDE + pixel % OUT;
        double sum = 0;
        for (int64_t k = 0; k < depth; k++)
            sum += weights[k * FILTERS + i % FILTERS] *
                   (double)*place(op.in, corner + k / CHANNELS / TAPS * SIDE + k / CHANNELS % TAPS,
                                  k % CHANNELS);
        assert_near(*place(op.out, pixel, i % FILTERS), sum, 0);
    }
    region_free(&region);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_task_runs_once_whether_workers_spin_or_sleep),
        cmocka_unit_test(tasks_flush_denormals_and_workers_leave_signals_to_the_caller),
        cmocka_unit_test(large_products_are_right_and_the_same_at_any_thread_count),
        cmocka_unit_test(openblas_is_found_but_left_alone_under_a_limit_on_address_space),
        cmocka_unit_test(a_core_type_that_the_user_set_is_kept),
        cmocka_unit_test(rows_may_lie_more_than_two_billion_elements_apart),
        cmocka_unit_test(integer_products_are_the_same_bytes_on_every_instruction_set),
        cmocka_unit_test(integer_convolution_is_exact),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
