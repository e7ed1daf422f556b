/* Sets what follows from a sample of the training rows, before the first step. */
#include <stdlib.h>
#include <string.h>

#include "engine/model/model.h"

enum { MOST_EXAMPLES = 8192, FEWEST_EXAMPLES = 64, SAMPLE_BYTES = 4 << 20 };

/* In place, from the end, since a float is at least as wide as what it replaces. */
static void widen_to_floats(Tensor sample, ElementType stored)
{
    for (int64_t i = tensor_count(sample) - 1; stored != TYPE_F32 && i >= 0; i--)
        ((float *)sample.data)[i] = stored == TYPE_U8 ? (float)((const uint8_t *)sample.data)[i]
                                                      : (float)((const int32_t *)sample.data)[i];
}

static void drop_padding(Tensor *sample, const int32_t *lengths, int64_t examples, int64_t steps)
{
    const int64_t padded = sample->rows / examples;
    float *data = sample->data;
    sample->rows = 0;
    for (int64_t example = 0; example < examples; example++) {
        const int64_t real = padded / steps * lengths[example];
        memmove(data + sample->rows * sample->columns, data + example * padded * sample->columns,
                (size_t)(real * sample->columns) * sizeof *data);
        sample->rows += real;
    }
}

/* As F32 rows of the field's last axis. Free its data. */
static bool read_sample(Dataset *dataset, int64_t index, Tensor *sample, Error *error)
{
    const Field *field = &dataset->schema.fields.items[index];
    const int64_t bytes = shape_count(field->shape) * (int64_t)sizeof(float),
                  width = shape_last(field->shape);
    const int64_t wanted = max64(FEWEST_EXAMPLES, min64(MOST_EXAMPLES, SAMPLE_BYTES / bytes));
    const int64_t examples = min64(wanted, dataset->examples[SPLIT_TRAIN]);
    Destination destinations[MAX_FIELDS] = {0};
    destinations[index].steps = field->timeline ? field->shape.sizes[0] : 0;
    destinations[index].data =
        allocate_large(size_product(examples, bytes), "a sample of the training rows", error);
    *sample =
        tensor_at(destinations[index].data, TYPE_F32, examples * shape_count(field->shape) / width, width);
    TRY(sample->data);
    const Pass pass = {SPLIT_TRAIN, examples, .shuffle = true, .shuffle_bytes = dataset->shuffle_bytes};
    Cursor *cursor = dataset->start(dataset, &pass, error);
    TRY(cursor);
    Batch batch;
    const bool read =
        cursor->next(cursor, &batch, error) && cursor->read(cursor, 0, examples, destinations, error);
    if (read)
        widen_to_floats(*sample, field->type);
    if (read && field->timeline)
        drop_padding(sample, batch.lengths[index], examples, field->shape.sizes[0]);
    cursor->close(cursor);
    return read;
}

static bool adapt_node(const Node *node, const Schema *schema, Dataset *dataset, void *weights, Error *error)
{
    const Value *stored = node->inputs.items[0];
    while (!stored->field)
        stored = stored->producer->inputs.items[0];
    Tensor sample;
    const bool adapted = read_sample(dataset, stored->field - schema->fields.items, &sample, error) &&
                         (sample.rows == 0 || node->type->adapt(node, sample, weights, error));
    free(sample.data);
    return adapted;
}

/* Those within time_distributed too, whose frames have the last axis of the field that they come from. */
static bool adapt_nodes(NodeList nodes, const Schema *schema, Dataset *dataset, void *weights, Error *error)
{
    for (int64_t i = 0; i < nodes.count; i++) {
        const Body *body = node_traits(nodes.items[i]).body;
        if (body)
            TRY(adapt_nodes(body->nodes, schema, dataset, weights, error));
        if (nodes.items[i]->type->adapt)
            TRY(adapt_node(nodes.items[i], schema, dataset, weights, error));
    }
    return true;
}

/* Such a target is not scaled, and a bias of 0 would take many steps to reach a large mean. */
static bool start_at_log_mean(const Objective *objective, Dataset *dataset, char *weights, Error *error)
{
    const Parameter *bias = objective_last_affine(objective).bias;
    if (objective->finish != ACTIVATION_EXPONENTIAL || !bias || objective->target->timeline)
        return true;
    Tensor sample;
    const bool read = read_sample(dataset, objective->field, &sample, error);
    for (int64_t column = 0; read && column < sample.columns; column++) {
        double sum = 0;
        for (int64_t row = 0; row < sample.rows; row++)
            sum += ((const float *)sample.data)[row * sample.columns + column];
        ((float *)(weights + bias->offset))[column] = sum > 0 ? (float)log(sum / (double)sample.rows) : 0;
    }
    free(sample.data);
    return read;
}

/* Over the first examples of a shuffled pass. Padding counts as TOKEN_PAD. */
static bool count_tokens(Dataset *dataset, int field, double *counts, Error *error)
{
    const Pass pass = {SPLIT_TRAIN, FEWEST_EXAMPLES, .shuffle = true,
                       .shuffle_bytes = dataset->shuffle_bytes};
    Cursor *cursor = dataset->start(dataset, &pass, error);
    TRY(cursor);
    const int64_t steps = dataset->schema.fields.items[field].shape.sizes[0];
    int32_t *tokens = allocate((size_t)(FEWEST_EXAMPLES * steps) * sizeof *tokens);
    Destination destinations[MAX_FIELDS] = {0};
    destinations[field] = (Destination){tokens, steps};
    bool read = true;
    for (int64_t done = 0; read && done < min64(MOST_EXAMPLES, dataset->examples[SPLIT_TRAIN]);
         done += FEWEST_EXAMPLES) {
        Batch batch;
        read =
            cursor->next(cursor, &batch, error) && cursor->read(cursor, 0, batch.rows, destinations, error);
        for (int64_t at = 0; read && at < batch.rows * steps; at++)
            counts[tokens[at]]++;
    }
    cursor->close(cursor);
    free(tokens);
    return read;
}

/* From a bias of 0, a decoder saturates its units to rule out the subwords that never come, and then stalls.
 */
static bool start_at_log_counts(const Graph *graph, const Objective *objective, Dataset *dataset,
                                char *weights, Error *error)
{
    const Parameter *bias = objective->target->has_subwords && objective_is_searched(objective)
                                ? node_traits(graph->decoder).logits_bias
                                : NULL;
    if (!bias)
        return true;
    const int64_t tokens = objective->target->classes.count;
    assert(shape_count(bias->shape) == tokens);
    double *counts = allocate((size_t)tokens * sizeof *counts);
    const bool counted = count_tokens(dataset, objective->field, counts, error);
    counts[TOKEN_PAD] = 0;
    for (int64_t token = 0; token < tokens; token++)
        ((float *)(weights + bias->offset))[token] = (float)log1p(counts[token]);
    free(counts);
    return counted;
}

bool model_adapt(const Model *model, Dataset *dataset, void *weights, Error *error)
{
    TRY(adapt_nodes(model->graph.nodes, model->schema, dataset, weights, error));
    for (int64_t i = 0; i < model->objectives.count; i++) {
        TRY(start_at_log_mean(&model->objectives.items[i], dataset, weights, error));
        TRY(start_at_log_counts(&model->graph, &model->objectives.items[i], dataset, weights, error));
    }
    return true;
}
