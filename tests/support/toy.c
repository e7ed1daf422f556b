/* A model over seeded random data in memory. */
#include "tests/support/toy.h"

#include <stdlib.h>

#include "backends/cpu/cpu.h"
#include "engine/compile/optimizer.h"
#include "engine/config/config.h"
#include "engine/core/random.h"
#include "engine/layers/layer.h"
#include "tests/support/testing.h"

typedef struct {
    Cursor cursor;
    Toy *toy;
    int64_t batch_size, first, rows;
    int64_t *examples;
} ToyCursor;

static int64_t example_bytes(const Field *field)
{
    return shape_count(field->shape) * element_bytes(field->type);
}

static bool next_batch(Cursor *self, Batch *batch, Error *error __attribute__((unused)))
{
    ToyCursor *cursor = (ToyCursor *)self;
    cursor->first += cursor->rows;
    cursor->rows = min64(cursor->batch_size, cursor->toy->dataset.examples[0] - cursor->first);
    *batch = (Batch){cursor->rows, cursor->examples};
    for (int64_t row = 0; row < cursor->rows; row++)
        cursor->examples[row] = cursor->first + row;
    for (int i = 0; i < MAX_FIELDS; i++)
        batch->lengths[i] = cursor->toy->lengths[i] ? cursor->toy->lengths[i] + cursor->first : NULL;
    return true;
}

static bool read_rows(Cursor *self, int64_t first, int64_t count, const Destination *fields,
                      Error *error __attribute__((unused)))
{
    const ToyCursor *cursor = (ToyCursor *)self;
    const Toy *toy = cursor->toy;
    for (int i = 0; i < toy->dataset.schema.fields.count; i++) {
        const Field *field = &toy->dataset.schema.fields.items[i];
        const int64_t stored = example_bytes(field), step = stored / field->shape.sizes[0];
        const int64_t room = field->timeline ? fields[i].steps * step : stored;
        for (int64_t row = 0; fields[i].data && row < count; row++) {
            const int64_t example = cursor->first + first + row;
            char *out = memset((char *)fields[i].data + row * room, 0, (size_t)room);
            memcpy(out, toy->values[i] + example * stored,
                   (size_t)(field->timeline ? toy->lengths[i][example] * step : stored));
        }
    }
    return true;
}

static void close_cursor(Cursor *self)
{
    free(((ToyCursor *)self)->examples);
    free(self);
}

static Cursor *start_pass(Dataset *self, const Pass *pass, Error *error __attribute__((unused)))
{
    ToyCursor *cursor = allocate(sizeof *cursor);
    *cursor = (ToyCursor){{next_batch, read_rows, close_cursor},
                          (Toy *)self,
                          pass->batch_size,
                          pass->first_batch * pass->batch_size,
                          0,
                          allocate((size_t)pass->batch_size * sizeof(int64_t))};
    return &cursor->cursor;
}

static void decode(Dataset *self, int field, const int32_t *tokens, int64_t count, Text *out)
{
    for (int64_t i = 0; i < count; i++)
        text_format(out, "%s%s", i ? " " : "", self->schema.fields.items[field].classes.items[tokens[i]]);
}

static bool reference(Dataset *self, Split split __attribute__((unused)), int field, int64_t example,
                      Text *out, Error *error __attribute__((unused)))
{
    const Toy *toy = (Toy *)self;
    const int32_t *tokens =
        (int32_t *)toy->values[field] + example * self->schema.fields.items[field].shape.sizes[0];
    decode(self, field, tokens, toy->lengths[field][example] - 1, out);
    return true;
}

static Field read_field(Region *region, const Tree *tree)
{
    Field field = {tree->key, .shape = SHAPE(1), .timeline = tree_text(tree_get(tree, "timeline")),
                   .threshold = 0.5};
    int64_t classes = 0;
    field.kind = tree_integer(tree_get(tree, "classes"), &classes)  ? FIELD_CLASS
                 : tree_integer(tree_get(tree, "tokens"), &classes) ? FIELD_TOKENS
                                                                    : FIELD_NUMBERS;
    field.type = classes ? TYPE_I32 : tree_get(tree, "bytes") ? TYPE_U8 : TYPE_F32;
    if (field.type == TYPE_U8)
        field.scaling = (ChannelScale){1, {1.0f / 128}, {-1}};
    if (field.kind == FIELD_TOKENS)
        field.timeline = field.name;
    for (int64_t i = 0; i < classes; i++)
        APPEND(region, field.classes, region_format(region, "c%" PRId64, i));
    for (int axis = 0; axis < tree_count(tree_get(tree, "shape")); field.shape.rank = ++axis)
        tree_integer(tree_item(tree_get(tree, "shape"), axis), &field.shape.sizes[axis]);
    for (int64_t i = 0, bound; tree_integer(tree_item(tree_get(tree, "not_amounts"), i), &bound); i++)
        APPEND(region, field.not_amounts, bound);
    return field;
}

static void make_values(Toy *toy, int index, int64_t examples)
{
    const Field *field = &toy->dataset.schema.fields.items[index];
    const int64_t size = shape_count(field->shape),
                  reserved = field->kind == FIELD_TOKENS ? RESERVED_TOKENS : 0;
    void *values = toy->values[index] =
        region_allocate(&toy->region, (size_t)(examples * example_bytes(field)));
    for (int64_t at = 0; at < examples * size; at++) {
        double random = random_fraction(random_mix(random_mix(7, (uint64_t)index), (uint64_t)at));
        if (field->type == TYPE_F32)
            ((float *)values)[at] = (float)(2 * random - 1);
        else if (field->type == TYPE_U8)
            ((uint8_t *)values)[at] = (uint8_t)(256 * random);
        else
            ((int32_t *)values)[at] =
                (int32_t)(reserved + (int64_t)(random * (double)(field->classes.count - reserved)));
    }
    int64_t *counts = NEW_ARRAY(&toy->region, int64_t, field->classes.count);
    for (int64_t example = 0; field->kind == FIELD_CLASS && example < examples; example++)
        counts[((int32_t *)values)[example]]++;
    toy->dataset.class_counts[index] = counts;
    if (!field->timeline)
        return;
    toy->lengths[index] = NEW_ARRAY(&toy->region, int32_t, examples);
    for (int64_t example = 0; example < examples; example++) {
        uint64_t random = random_mix((uint64_t)field->timeline[0], (uint64_t)example);
        int64_t steps = field->shape.sizes[0],
                length = example == 1 ? steps : 1 + (int64_t)(random % (uint64_t)steps);
        toy->lengths[index][example] = (int32_t)length;
        if (field->kind == FIELD_TOKENS && index >= toy->dataset.schema.input_count)
            ((int32_t *)values)[example * steps + length - 1] = TOKEN_END;
    }
}

static void make_dataset(Toy *toy, const Tree *config, int64_t examples)
{
    toy->dataset = (Dataset){.examples = {examples, examples, examples},
                             .start = start_pass,
                             .decode = decode,
                             .reference = reference};
    Schema *schema = &toy->dataset.schema;
    schema->input_count = (int)tree_count(tree_get(config, "inputs"));
    for (int side = 0; side < 2; side++) {
        const Tree *fields = tree_get(config, side ? "targets" : "inputs");
        for (int64_t i = 0; i < tree_count(fields); i++) {
            APPEND(&toy->region, schema->fields, read_field(&toy->region, tree_item(fields, i)));
            make_values(toy, (int)schema->fields.count - 1, examples);
        }
    }
}

typedef struct {
    const Tree *inputs, *targets;
    ChoiceList layers;
    ObjectiveOptions training;
    Choice optimizer;
} ToyConfig;

static const Option toy_options[] = {
    OPTION(ToyConfig, inputs, TREE, ""),
    OPTION(ToyConfig, targets, TREE, ""),
    NAMED_OPTION("model", ToyConfig, layers, KINDS, "", .kinds = layer_kinds, .item = "layer"),
    OPTION(ToyConfig, training, SECTION, "", .options = objective_option_table),
    OPTION(ToyConfig, optimizer, KIND, "", .fallback = "sgd", .kinds = optimizer_kinds),
    {0},
};

bool toy_build(Toy *toy, const char *config, int64_t examples)
{
    *toy = (Toy){0};
    ToyConfig read = {0};
    const Tree *tree = config_parse_text(&toy->region, config, "toy.yaml", &toy->error);
    if (!tree || !options_read(&toy->region, toy_options, tree, "the toy", &read, &toy->error))
        return false;
    make_dataset(toy, tree, examples);
    toy->optimizer = read.optimizer;
    toy->model =
        model_build(&(ModelSpec){read.layers, &toy->dataset.schema, read.training, toy->dataset.class_counts},
                    &toy->error);
    toy->request = (RunnerRequest){
        toy->model,      &toy->dataset,          cpu_open(1, ISA_BEST, &toy->error),
        &toy->optimizer, .batch_size = examples, .memory = {.host_bytes = 4 * GIB, .device_bytes = 4 * GIB}};
    return toy->model != NULL;
}

bool toy_start(Toy *toy)
{
    runner_close(toy->runner);
    toy->runner = runner_open(&toy->request, &toy->error);
    if (!toy->runner)
        return false;
    char *weights = (char *)toy_block(toy, BLOCK_WEIGHTS);
    assert_ok(model_initialize(toy->model, 1, weights, &toy->error), toy->error);
    for (int64_t i = 0; i < toy->model->graph.parameters.count; i++) {
        const Parameter *parameter = toy->model->graph.parameters.items[i];
        float *values = (float *)(weights + parameter->offset);
        for (int64_t at = 0; at < shape_count(parameter->shape); at++)
            values[at] +=
                0.6f * (float)random_fraction(random_mix(random_mix(3, (uint64_t)i), (uint64_t)at)) - 0.3f;
    }
    /* After the noise, which would put the edges of bins out of order. */
    assert_ok(model_adapt(toy->model, &toy->dataset, weights, &toy->error), toy->error);
    return runner_return_first_weights(toy->runner, &toy->error);
}

void toy_open(Toy *toy, const char *config, int64_t examples)
{
    assert_ok(toy_build(toy, config, examples) && toy_start(toy), toy->error);
}

void toy_close(Toy *toy)
{
    runner_close(toy->runner);
    if (toy->request.backend)
        toy->request.backend->close(toy->request.backend);
    model_free(toy->model);
    region_free(&toy->region);
}

float *toy_block(Toy *toy, Block block)
{
    float *values = runner_borrow(toy->runner, block, &toy->error);
    assert_ok(values, toy->error);
    return values;
}

static double finish_scoring(Toy *toy, Scorer *scorer, bool scored, const char *name)
{
    const Score *score = scores_find(scorer_scores(&toy->region, scorer), name);
    scorer_free(scorer);
    assert_ok(scored, toy->error);
    assert_non_null(score);
    return score ? score->value : NAN;
}

double toy_step(Toy *toy, double learning_rate)
{
    Scorer *scorer = scorer_new(toy->model->objectives, &toy->dataset, SPLIT_TRAIN, true);
    bool stepped =
        runner_start_pass(toy->runner, &(Pass){SPLIT_TRAIN, toy->request.batch_size}, scorer, &toy->error) &&
        runner_train_step(toy->runner, 0, learning_rate, &toy->error) &&
        runner_settle(toy->runner, &toy->error);
    return finish_scoring(toy, scorer, stepped, "loss");
}

double toy_score(Toy *toy, const char *name)
{
    Scorer *scorer = scorer_new(toy->model->objectives, &toy->dataset, SPLIT_TEST, false);
    return finish_scoring(toy, scorer, runner_evaluate(toy->runner, SPLIT_TEST, scorer, &toy->error), name);
}
