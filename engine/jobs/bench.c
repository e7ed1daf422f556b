/* The job behind `trainer bench`. */
#include "engine/jobs/bench.h"

#include <stdlib.h>

#include "engine/base/clock.h"

enum { WARM_UP_STEPS = 2, FEWEST_STEPS = 3, MOST_STEPS = 100000 };

/* Shares of the time that is asked for. */
static const double WARM_UP_SHARE = 0.1, TRACED_SHARE = 0.25;

typedef struct {
    Setup *setup;
    const Training *training;
    const BenchRequest *request;
    Benchmark *benchmark;
    Scorer *scorer;
    int64_t step, epoch;
    int64_t examples_left; /* in this pass */
    int64_t examples;      /* trained on since this was last zeroed */
    NumberList times;      /* of whole batches */
} Bench;

static bool start_pass(Bench *bench, Error *error)
{
    const Setup *setup = bench->setup;
    const Pass pass = {
        SPLIT_TRAIN,    bench->training->batch_size,  bench->training->shuffle, setup->request.seed,
        bench->epoch++, setup->dataset->shuffle_bytes};
    bench->examples_left = setup->dataset->examples[SPLIT_TRAIN];
    TRY(runner_settle(setup->runner, error));
    scorer_reset(bench->scorer);
    return runner_start_pass(setup->runner, &pass, bench->scorer, error);
}

static bool take_step(Bench *bench, Error *error)
{
    const Optimizer *optimizer = bench->training->optimizer.spec;
    double start = clock_seconds();
    if (bench->examples_left == 0)
        TRY(start_pass(bench, error));
    TRY(runner_train_step(bench->setup->runner, bench->step++, optimizer->learning_rate, error));
    int64_t rows = min64(bench->examples_left, bench->benchmark->batch_size);
    bench->examples_left -= rows;
    bench->examples += rows;
    if (rows == bench->benchmark->batch_size)
        APPEND(&bench->setup->region, bench->times, clock_seconds() - start);
    return true;
}

/* Trains on at least `steps` whole batches and for at least `seconds`, after dropping the times so far. */
static bool take_steps(Bench *bench, const char *task, int64_t steps, double seconds, Error *error)
{
    Reporter *reporter = bench->setup->environment->reporter;
    bench->times.count = bench->examples = 0;
    double end = clock_seconds() + seconds;
    while (bench->times.count < steps || (clock_seconds() < end && bench->times.count < MOST_STEPS)) {
        TRY(take_step(bench, error));
        TRY(report_progress(reporter, task, bench->times.count, seconds > 0 ? 0 : steps, "steps", error));
    }
    TRY(runner_settle(bench->setup->runner, error));
    return report_progress(reporter, task, 0, 0, "steps", error);
}

static int compare_numbers(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static bool time_steps(Bench *bench, Error *error)
{
    const BenchRequest *request = bench->request;
    double start = clock_seconds();
    TRY(take_steps(bench, "timing", request->steps ? request->steps : FEWEST_STEPS,
                   request->steps ? 0 : request->seconds, error));
    Benchmark *benchmark = bench->benchmark;
    benchmark->mean_seconds =
        (clock_seconds() - start) * (double)benchmark->batch_size / (double)bench->examples;
    double *times = bench->times.items;
    int64_t count = benchmark->steps = bench->times.count;
    qsort(times, (size_t)count, sizeof *times, compare_numbers);
    benchmark->median_seconds = (times[(count - 1) / 2] + times[count / 2]) / 2;
    benchmark->fastest_seconds = times[0];
    benchmark->slowest_seconds = times[count - 1];
    return true;
}

static void record_op(void *context, const Op *op, double seconds)
{
    Bench *bench = context;
    Benchmark *benchmark = bench->benchmark;
    const LayerTime fresh = {op->layer ? op->layer : "other",
                             bench->request->by_op ? op_name(op->kind) : NULL};
    int64_t i = 0;
    while (i < benchmark->layers.count && !(benchmark->layers.items[i].op == fresh.op &&
                                            text_equal(benchmark->layers.items[i].layer, fresh.layer)))
        i++;
    if (i == benchmark->layers.count)
        APPEND(&bench->setup->region, benchmark->layers, fresh);
    benchmark->layers.items[i].calls++;
    benchmark->layers.items[i].seconds += seconds;
    benchmark->layers.items[i].flops += op_flops(op);
}

static bool trace_steps(Bench *bench, Error *error)
{
    Benchmark *benchmark = bench->benchmark;
    double timed_seconds = benchmark->median_seconds * (double)benchmark->steps;
    runner_trace(bench->setup->runner, record_op, bench);
    bool traced = take_steps(bench, "profiling", 1, TRACED_SHARE * timed_seconds, error);
    runner_trace(bench->setup->runner, NULL, NULL);
    double batches = (double)bench->examples / (double)benchmark->batch_size;
    for (int64_t i = 0; traced && i < benchmark->layers.count; i++) {
        LayerTime *layer = &benchmark->layers.items[i];
        layer->calls /= batches;
        layer->seconds /= batches;
        layer->flops /= batches;
        benchmark->flops += layer->flops;
    }
    return traced;
}

static bool measure(Bench *bench, Error *error)
{
    const BenchRequest *request = bench->request;
    TRY(take_steps(bench, "warming up", WARM_UP_STEPS, request->steps ? 0 : WARM_UP_SHARE * request->seconds,
                   error));
    TRY(time_steps(bench, error));
    return request->untraced || trace_steps(bench, error);
}

static bool initialize_weights(Setup *setup, Error *error)
{
    void *weights = runner_borrow(setup->runner, BLOCK_WEIGHTS, error);
    TRY(weights);
    TRY(model_initialize(setup->model, setup->request.seed, weights, error));
    return runner_return_first_weights(setup->runner, error);
}

bool bench_run(Setup *setup, const Settings *settings, const BenchRequest *request, Benchmark *benchmark,
               Error *error)
{
    TRY(setup_from_settings(setup, settings, NULL, error));
    TRY(setup_open_runner(setup, error));
    TRY(initialize_weights(setup, error));
    *benchmark = (Benchmark){min64(settings->training.batch_size, setup->dataset->examples[SPLIT_TRAIN]),
                             .device_bytes = runner_memory(setup->runner)->device_bytes,
                             .partition = runner_memory(setup->runner)->partition};
    Bench bench = {setup, &settings->training, request, benchmark,
                   scorer_new(setup->model->objectives, setup->dataset, SPLIT_TRAIN, true)};
    const bool done = measure(&bench, error);
    runner_close(setup->runner); /* it may still hold the scorer */
    setup->runner = NULL;
    scorer_free(bench.scorer);
    return done;
}
