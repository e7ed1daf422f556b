/* The memory plan, the loader thread, the program cache and divergence. */
#include "engine/core/random.h"
#include "engine/graph/program.h"
#include "tests/support/testing.h"
#include "tests/support/toy.h"

#define WIDE "inputs: {x: {shape: [8]}}\ntargets: {y: {shape: [1]}}\n"

static int64_t random_below(uint64_t *key, int64_t bound)
{
    *key = random_mix(*key, 0);
    return (int64_t)(*key % (uint64_t)bound);
}

TEST(temporaries_that_are_alive_together_never_overlap)
{
    for (uint64_t seed = 0, key = 1; seed < 50; seed++) {
        Program program = {0};
        Tensor tensors[40];
        int64_t total = 0;
        for (int i = 0; i < COUNT_OF(tensors); i++) {
            tensors[i] = program_temporary(&program, TYPE_F32, 1, 1 + random_below(&key, 3000), i < 2);
            Op op = {OP_COPY, .copy = {tensors[max64(0, i - random_below(&key, 6))], tensors[i]}};
            op.workspace = program_temporary(&program, TYPE_U8, 1, 1 + random_below(&key, 9000), false);
            program_append(&program, &op);
        }
        program_plan(&program);
        const Buffer *buffers = program.buffers.items, *end = buffers + program.buffers.count;
        for (const Buffer *a = buffers; a < end; total += a++->bytes) {
            assert_true(a->offset + a->bytes <= program.arena_bytes);
            for (const Buffer *b = buffers; b < a; b++)
                if (a->pinned || b->pinned || (a->first_use <= b->last_use && b->first_use <= a->last_use))
                    assert_true(a->offset + a->bytes <= b->offset || b->offset + b->bytes <= a->offset);
        }
        assert_true(program.arena_bytes < total / 4);
        program_free(&program);
    }
}

static MemoryPlan plan_of(Toy *toy)
{
    MemoryPlan plan;
    assert_ok(runner_plan(&toy->request, &plan, &toy->error), toy->error);
    return plan;
}

TEST(a_batch_that_does_not_fit_becomes_even_pieces)
{
    Toy toy;
    assert_ok(toy_build(&toy, WIDE "model: [dense: 4000, dense: 1]", 600), toy.error);
    const MemoryPlan whole = plan_of(&toy);
    toy.request.memory.host_bytes = whole.host_bytes - whole.arena_bytes * 3 / 5;
    const MemoryPlan cut = plan_of(&toy);
    assert_int_equal(whole.partition.rows, 600);
    assert_int_equal(cut.partition.rows, 200);
    assert_true(cut.host_bytes <= toy.request.memory.host_bytes);

    toy.request.memory.host_bytes = whole.weight_bytes;
    assert_fails(toy_start(&toy), toy.error, STATUS_RESOURCE, "for 1 example at a time");
    toy_close(&toy);
}

TEST(batch_norm_is_split_only_when_asked)
{
    Toy toy;
    assert_ok(toy_build(&toy, WIDE "model: [dense: 4000, batch_norm, dense: 1]", 600), toy.error);
    const MemoryPlan whole = plan_of(&toy);
    toy.request.memory.host_bytes = whole.host_bytes - whole.arena_bytes / 3;
    assert_fails(toy_start(&toy), toy.error, STATUS_RESOURCE, "set training.micro_batch to");
    toy.request.micro_batch = 300;
    assert_int_equal(plan_of(&toy).partition.rows, 300);
    toy_close(&toy);
}

TEST(a_masked_loss_is_named_as_a_reason_not_to_split)
{
    Toy toy;
    assert_ok(toy_build(&toy,
                        "inputs: {x: {shape: [2, 3]}}\ntargets: {y: {shape: [2, 1]}}\n"
                        "model: [masking, dense: 4000, dense: 1]",
                        600),
              toy.error);
    const MemoryPlan whole = plan_of(&toy);
    toy.request.memory.host_bytes = whole.host_bytes - whole.arena_bytes / 3;
    assert_fails(toy_start(&toy), toy.error, STATUS_RESOURCE, "a masked loss");
    toy_close(&toy);
}

static bool note_cut(void *context, const Outcome *outcome, Error *error __attribute__((unused)))
{
    text_format(context, " %d", (int)outcome->count);
    return true;
}

static void expect_cuts(Toy *toy, const char *expected)
{
    Text cuts = {0};
    assert_ok(toy_start(toy) && runner_predict(toy->runner, SPLIT_TEST, note_cut, &cuts, &toy->error),
              toy->error);
    assert_string_equal(text_string(&cuts), expected);
    text_free(&cuts);
}

/* Each example's first layer gives 4 MiB. */
TEST(inference_cuts_batches_alike_with_and_without_training)
{
    Toy toy, part;
    assert_ok(toy_build(&toy,
                        "inputs: {x: {shape: [32, 32, 1]}}\ntargets: {y: {shape: [1]}}\n"
                        "model: [conv2d: {filters: 1024, kernel_size: 1}, global_max_pool, dense: 1]",
                        10),
              toy.error);
    toy.request.batch_size = 17;
    expect_cuts(&toy, " 9 1");
    assert_int_equal(runner_memory(toy.runner)->partition.rows, 10);
    const double while_training = toy_score(&toy, "loss");
    toy.request.optimizer = NULL;
    expect_cuts(&toy, " 9 1");
    assert_true(toy_score(&toy, "loss") == while_training);

    assert_ok(toy_build(&part, WIDE "model: [dense: 1]", 10), part.error);
    part.request.batch_size = 17;
    expect_cuts(&part, " 10");
    part.request.whole = toy.model;
    expect_cuts(&part, " 9 1");
    toy_close(&part);
    toy_close(&toy);
}

TEST(frames_are_chunked_when_one_example_is_too_much)
{
    Toy toy;
    assert_ok(toy_build(&toy,
                        "inputs: {x: {shape: [400, 4]}}\ntargets: {y: {shape: [1]}}\n"
                        "model: [time_distributed: [dense: 20000, dense: 1], global_max_pool]",
                        1),
              toy.error);
    const MemoryPlan whole = plan_of(&toy);
    toy.request.memory.host_bytes = whole.host_bytes - whole.arena_bytes / 4;
    assert_int_equal(whole.partition.frames, 0);
    assert_in_range(plan_of(&toy).partition.frames, 1, 200);
    toy_close(&toy);
}

TEST(the_plan_covers_decoding_that_needs_more_than_training)
{
    Toy narrow, wide;
#define WITH_BEAM(width)                                                                                   \
    "inputs: {x: {shape: [2, 2]}}\ntargets: {y: {tokens: 5000, shape: [2]}}\nmodel: [decoder: {units: 2, " \
    "beam_width: " #width "}]"
    assert_ok(toy_build(&narrow, WITH_BEAM(1), 16), narrow.error);
    assert_ok(toy_build(&wide, WITH_BEAM(64), 16), wide.error);
    assert_true(plan_of(&wide).arena_bytes >= (int64_t)sizeof(float) * 16 * 64 * 5000);
    wide.request.memory.host_bytes = plan_of(&wide).host_bytes - plan_of(&wide).arena_bytes / 2;
    assert_int_equal(plan_of(&narrow).partition.rows, 16);
    assert_true(plan_of(&wide).partition.rows < 16);
    toy_close(&narrow);
    toy_close(&wide);
}

/* Two passes, with an evaluation between every few steps. Returns a copy of the weights. */
static const float *train(Toy *toy)
{
    assert_ok(toy_start(toy), toy->error);
    Scorer *scorer = scorer_new(toy->model->objectives, &toy->dataset, SPLIT_TRAIN, true);
    const int64_t batches = divide_up(toy->dataset.examples[SPLIT_TRAIN], toy->request.batch_size);
    for (int64_t step = 0; step < 2 * batches; step++) {
        if (step % batches == 0)
            assert_ok(runner_start_pass(toy->runner, &(Pass){SPLIT_TRAIN, toy->request.batch_size}, scorer,
                                        &toy->error),
                      toy->error);
        assert_ok(runner_train_step(toy->runner, step, 0.01, &toy->error), toy->error);
        if (step % 100 == 7)
            toy_score(toy, "loss");
    }
    const float *weights =
        region_copy(&toy->region, toy_block(toy, BLOCK_WEIGHTS), (size_t)toy->model->graph.weight_bytes);
    scorer_free(scorer);
    return weights;
}

/* Two timelines and the loader's slots make more programs than the cache holds. */
TEST(the_loader_thread_and_a_full_cache_change_nothing)
{
    Toy toy;
    assert_ok(toy_build(&toy,
                        "inputs: {x: {tokens: 6, shape: [40]}}\ntargets: {y: {tokens: 6, shape: [30]}}\n"
                        "model: [embedding: 2, decoder: 2]\noptimizer: adam",
                        301),
              toy.error);
    toy.request.batch_size = 2;
    toy.request.micro_batch = 1;
    const float *inline_weights = train(&toy);
    toy.dataset.streamed = true;
    assert_memory_equal(train(&toy), inline_weights, (size_t)toy.model->graph.weight_bytes);
    toy_close(&toy);
}

TEST(divergence_names_the_step_and_the_layer_and_keeps_the_weights)
{
    Toy toy;
    toy_open(&toy, WIDE "model: [dense: 4, dense: {name: second, units: 4}, dense: 1]", 8);
    toy.request.batch_size = 4;
    Scorer *scorer = scorer_new(toy.model->objectives, &toy.dataset, SPLIT_TRAIN, true);
    assert_ok(runner_start_pass(toy.runner, &(Pass){SPLIT_TRAIN, 4}, scorer, &toy.error), toy.error);
    assert_ok(runner_train_step(toy.runner, 0, 1e30, &toy.error), toy.error);
    assert_fails(runner_train_step(toy.runner, 1, 1e30, &toy.error), toy.error, STATUS_DIVERGED,
                 "at step 2: layer 'second'");
    assert_null(model_find_non_finite(toy.model, toy_block(&toy, BLOCK_WEIGHTS)));
    scorer_free(scorer);
    toy_close(&toy);
}

TEST(an_index_outside_an_embedding_is_bad_data)
{
    Toy toy;
    toy_open(&toy, WIDE "model: [embedding: {units: 1, vocabulary_size: 3}, global_max_pool]", 2);
    memset(toy.values[0], 0, 16 * sizeof(float));
    ((float *)toy.values[0])[9] = 3;
    Scorer *scorer = scorer_new(toy.model->objectives, &toy.dataset, SPLIT_TEST, false);
    assert_fails(runner_evaluate(toy.runner, SPLIT_TEST, scorer, &toy.error), toy.error, STATUS_DATA,
                 "example 2 of 'x' holds 3");
    scorer_free(scorer);
    toy_close(&toy);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(temporaries_that_are_alive_together_never_overlap),
        cmocka_unit_test(a_batch_that_does_not_fit_becomes_even_pieces),
        cmocka_unit_test(batch_norm_is_split_only_when_asked),
        cmocka_unit_test(a_masked_loss_is_named_as_a_reason_not_to_split),
        cmocka_unit_test(inference_cuts_batches_alike_with_and_without_training),
        cmocka_unit_test(frames_are_chunked_when_one_example_is_too_much),
        cmocka_unit_test(the_plan_covers_decoding_that_needs_more_than_training),
        cmocka_unit_test(the_loader_thread_and_a_full_cache_change_nothing),
        cmocka_unit_test(divergence_names_the_step_and_the_layer_and_keeps_the_weights),
        cmocka_unit_test(an_index_outside_an_embedding_is_bad_data),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
