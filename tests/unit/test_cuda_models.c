/* Whole models, with every layer between them, trained on the GPU backend beside the CPU. */
#include "engine/core/random.h"
#include "tests/support/gpu.h"
#include "tests/support/testing.h"
#include "tests/support/toy.h"
#include "tests/support/toy_models.h"

enum {
    EXAMPLES = 11,
    BATCH = 4,
    BATCHES = 3,
    PASSES = 5 /* enough for every slot's program to be replayed */
};

/* How the batches travel: whole, from inputs that stay on the device; or uploaded in micro-batches and
 * chunks. */
typedef enum { RESIDENT, IN_PIECES } Route;

typedef struct {
    int64_t count;
    float *changes; /* of every weight */
    double loss;
    uint64_t sentences; /* a hash of what a decoder wrote */
} Trained;

static void open_on(Toy *toy, const char *config, Precision precision, Route route)
{
    assert_ok(toy_build(toy, config, EXAMPLES), toy->error);
    if (precision != PRECISION_AUTO) {
        toy->request.backend->close(toy->request.backend);
        toy->request.backend = NULL;
        toy->request.backend = gpu_open(precision);
    }
    toy->request.batch_size = BATCH;
    toy->dataset.streamed = route == IN_PIECES;
    if (route == IN_PIECES)
        toy->request.partition = (Partition){BATCH / 2, toy->model->graph.mixes_frames ? 0 : 3};
    assert_ok(toy_start(toy), toy->error);
}

static bool run_passes(Toy *toy, int passes, double learning_rate)
{
    Scorer *scorer = scorer_new(toy->model->objectives, &toy->dataset, SPLIT_TRAIN, true);
    bool ok = true;
    for (int step = 0; ok && step < passes * BATCHES; step++)
        ok = (step % BATCHES ||
              runner_start_pass(toy->runner, &(Pass){SPLIT_TRAIN, BATCH}, scorer, &toy->error)) &&
             runner_train_step(toy->runner, step, learning_rate, &toy->error);
    ok = ok && runner_settle(toy->runner, &toy->error);
    scorer_free(scorer);
    return ok;
}

static bool hash_sentences(void *context, const Outcome *outcome, Error *error __attribute__((unused)))
{
    uint64_t *hash = context;
    for (int64_t i = 0; outcome->targets[0].sentences && i < outcome->count; i++)
        for (int64_t at = 0; at < outcome->targets[0].sentences[i].count; at++)
            *hash = random_mix(*hash + (uint64_t)i, (uint64_t)outcome->targets[0].sentences[i].tokens[at]);
    return true;
}

/* PRECISION_AUTO stands for the CPU. */
static Trained train(Region *region, const char *config, Precision precision, Route route)
{
    Toy toy;
    open_on(&toy, config, precision, route);
    size_t bytes = (size_t)toy.model->graph.weight_bytes;
    Trained trained = {(int64_t)(bytes / sizeof(float)),
                       region_copy(region, toy_block(&toy, BLOCK_WEIGHTS), bytes)};
    assert_ok(run_passes(&toy, PASSES, 0.01), toy.error);
    trained.loss = toy_score(&toy, "loss");
    assert_ok(runner_predict(toy.runner, SPLIT_TEST, hash_sentences, &trained.sentences, &toy.error),
              toy.error);
    const float *weights = toy_block(&toy, BLOCK_WEIGHTS);
    for (int64_t i = 0; i < trained.count; i++)
        trained.changes[i] = weights[i] - trained.changes[i];
    toy_close(&toy);
    return trained;
}

/* The tolerance is a share of how far training moved the weights, and of the loss. */
static void assert_alike(const char *config, Trained actual, Trained expected, double tolerance)
{
    double misses = 0, changes = 0;
    for (int64_t i = 0; i < expected.count; i++) {
        misses += pow(actual.changes[i] - expected.changes[i], 2);
        changes += pow(expected.changes[i], 2);
    }
    if (!(sqrt(misses / changes) <= tolerance && fabs(actual.loss / expected.loss - 1) <= tolerance))
        fail_msg("the weights miss by %g of their change, and the loss is %g for %g, in\n%s",
                 sqrt(misses / changes), actual.loss, expected.loss, config);
}

static void compare_with_cpu(Route route, Precision low, double low_tolerance)
{
    for (const char *const *config = toy_models; *config; config++) {
        Region region = {0};
        Trained cpu = train(&region, *config, PRECISION_AUTO, route),
                gpu = train(&region, *config, PRECISION_FP32, route);
        assert_alike(*config, gpu, cpu, 1e-4);
        assert_int_equal(gpu.sentences, cpu.sentences);
        Trained first = train(&region, *config, low, route), second = train(&region, *config, low, route);
        assert_alike(*config, first, cpu, low_tolerance);
        assert_memory_equal(first.changes, second.changes, sizeof(float) * (size_t)first.count);
        region_free(&region);
    }
}

TEST(resident_batches_train_as_on_the_cpu_and_repeat)
{
    compare_with_cpu(RESIDENT, gpu_has_bf16() ? PRECISION_BF16 : PRECISION_FP32, 0.1);
}

TEST(streamed_pieces_train_as_on_the_cpu_and_repeat)
{
    compare_with_cpu(IN_PIECES, PRECISION_TF32, 0.02);
}

TEST(divergence_is_told_as_on_the_cpu)
{
    Toy toys[2];
    for (int gpu = 0; gpu < 2; gpu++) {
        open_on(&toys[gpu],
                "inputs: {x: {shape: [5]}}\ntargets: {y: {shape: [3]}}\nmodel: [dense: 6, dense: 3]",
                gpu ? PRECISION_FP32 : PRECISION_AUTO, RESIDENT);
        assert_fails(run_passes(&toys[gpu], PASSES, 1e4), toys[gpu].error, STATUS_DIVERGED, "step");
        toy_close(&toys[gpu]);
    }
    assert_string_equal(toys[1].error.message, toys[0].error.message);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(resident_batches_train_as_on_the_cpu_and_repeat),
        cmocka_unit_test(streamed_pieces_train_as_on_the_cpu_and_repeat),
        cmocka_unit_test(divergence_is_told_as_on_the_cpu),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
