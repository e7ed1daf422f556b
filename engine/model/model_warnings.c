/* Looks over a model, and the lengths of its training data, for what would quietly spoil a run. */
#include "engine/model/model_warnings.h"

#include <ctype.h>
#include <stdlib.h>

#include "engine/graph/extent.h"
#include "engine/layers/layer.h"
#include "engine/model/ctc_warnings.h"

enum { SCAN_ROWS = 256, MOST_NAMES_PAIRED = 256 };
enum { OUTLIERS_ONE_IN = 100 }; /* a max_length that cuts off no more sentences than this gets no warning */

/* The last activation on the way to a value, looking through the nodes that keep its range. */
static ActivationKind activation_behind(const Value *value)
{
    const NodeTraits traits = node_traits(value->producer);
    return traits.keeps_range ? activation_behind(value->producer->inputs.items[0]) : traits.activation.kind;
}

static void warn_of_logits(const Objective *objective, Reporter *reporter)
{
    if (!loss_reads_logits(&objective->loss))
        return;
    const ActivationKind kind = activation_behind(objective->output);
    if (kind == ACTIVATION_SOFTMAX || kind == ACTIVATION_SIGMOID || kind == ACTIVATION_TANH ||
        (kind == ACTIVATION_RELU && objective->finish == ACTIVATION_SIGMOID))
        report_warning(
            reporter,
            "the probabilities of '%s' are a %s of values that have been through %s already, so they "
            "cannot span 0 to 1; remove that activation",
            objective->target->name, activation_names[objective->finish], activation_names[kind]);
}

static void warn_of_lone_examples(const Graph *graph, Reporter *reporter)
{
    for (int64_t i = 0; i < graph->nodes.count; i++) {
        const Node *node = graph->nodes.items[i];
        const Value *out = node->outputs.items[0];
        if (node_traits(node).mixes_examples && out->shape.rank == 1)
            report_warning(reporter,
                           "%s '%s' gets one example at a time, and so erases its input; raise "
                           "batch_size (which ranks share) or micro_batch, or use layer_norm",
                           node->type->name, node->layer);
    }
}

/* The text that a value comes from, if no node on the way could tell a step its place; else NULL. */
static const Field *unordered_text(const Value *value)
{
    for (; !value->field; value = value->producer->inputs.items[0]) {
        const NodeTraits traits = node_traits(value->producer);
        if (traits.mixes_steps || traits.positions > 0 || value->producer->inputs.count != 1)
            return NULL;
    }
    return value->field->kind == FIELD_TOKENS ? value->field : NULL;
}

/* Only a note, since words may be meant as a set. */
static void note_lost_order(const Graph *graph, Reporter *reporter)
{
    for (int64_t i = 0; i < graph->nodes.count; i++) {
        const Node *node = graph->nodes.items[i];
        const Field *text = node_traits(node).ignores_order ? unordered_text(node->inputs.items[0]) : NULL;
        if (text)
            report_note(reporter,
                        "'%s' cannot tell the order of the words of '%s'; if that matters, put "
                        "'position_embedding' after the embedding",
                        node->layer, text->name);
    }
}

static void warn_of_few_positions(const Graph *graph, Reporter *reporter)
{
    for (int64_t i = 0; i < graph->nodes.count; i++) {
        const Node *node = graph->nodes.items[i];
        const int64_t positions = node_traits(node).positions, steps = node->outputs.items[0]->shape.sizes[0];
        if (positions > 0 && steps > positions)
            report_warning(
                reporter,
                "'%s' tells only the first %s of up to %s steps apart; raise its max_length, or use "
                "'position_embedding: sine'",
                node->layer, format_count(positions).text, format_count(steps).text);
    }
}

/* A flip or shift on the way to a value, or NULL. */
static const Node *find_move(const Value *value, bool *seen)
{
    const Node *node = value->producer;
    if (seen[node->index])
        return NULL;
    seen[node->index] = true;
    if (node_traits(node).moves_pixels)
        return node;
    const Node *found = NULL;
    for (int64_t i = 0; !found && i < node->inputs.count; i++)
        found = find_move(node->inputs.items[i], seen);
    return found;
}

/* Whether a target's columns are named as coordinates are: x and y, xmin and ymin, nose_x and nose_y. */
static bool names_positions(TextList columns)
{
    for (int64_t i = 0; i < min64(columns.count, MOST_NAMES_PAIRED); i++) {
        for (int64_t k = 0; k < min64(columns.count, MOST_NAMES_PAIRED); k++) {
            const char *a = columns.items[i], *b = columns.items[k];
            while (*a && *a == *b)
                a++, b++;
            if (tolower((uint8_t)*a) == 'x' && tolower((uint8_t)*b) == 'y' && text_equal(a + 1, b + 1))
                return true;
        }
    }
    return false;
}

/* A target is spatial if it has several axes, a value for each pixel, or coordinates. */
static void warn_of_unmoved_target(const Graph *graph, const Objective *objective, Reporter *reporter)
{
    const Field *target = objective->target;
    bool *seen = allocate((size_t)graph->node_count * sizeof *seen);
    const Node *move = find_move(objective->output, seen);
    free(seen);
    if (!move || target->kind != FIELD_NUMBERS || shape_count(target->shape) == 1)
        return;
    const int64_t *image = move->outputs.items[0]->shape.sizes, values = shape_count(target->shape);
    const bool flat = values == shape_last(target->shape) || values == target->shape.sizes[0];
    if (!flat || values % (image[0] * image[1]) == 0 || names_positions(target->columns))
        report_warning(
            reporter,
            "'%s' moves the image but not the target '%s', whose shape is %s; if that is a mask or "
            "holds positions, the two then disagree, so remove the layer, or give masks as images of type "
            "'mask'",
            move->layer, target->name, format_shape(target->shape).text);
}

/* Counts of the training examples whose length does not suit the model. */
typedef struct {
    int64_t emptied[MAX_TIMELINES]; /* those that have no step on this timeline, but had some on its parent */
    int64_t overlong;               /* those whose sentence is longer than the decoder may write */
} Misfits;

static int64_t most_tokens(const Graph *graph)
{
    return graph_search(graph)->max_length;
}

static bool may_have_misfits(const Graph *graph)
{
    for (int64_t i = 0; i < graph->timelines.count; i++)
        if (timeline_length(&graph->timelines.items[i], 1) == 0)
            return true;
    return graph->decoder && graph->decoder->outputs.items[0]->shape.sizes[0] - 1 > most_tokens(graph);
}

static void add_example(const Graph *graph, const Batch *batch, int64_t row, Misfits *misfits)
{
    for (int i = 0; i < graph->timelines.count; i++) {
        const int parent = graph->timelines.items[i].parent;
        misfits->emptied[i] += parent != NO_TIMELINE && example_length(graph, i, batch->lengths, row) == 0 &&
                               example_length(graph, parent, batch->lengths, row) > 0;
    }
    if (graph->decoder) /* a target's length counts its end */
        misfits->overlong +=
            example_length(graph, graph->decoder->outputs.items[0]->timeline, batch->lengths, row) - 1 >
            most_tokens(graph);
}

static bool count_misfits(const Graph *graph, Dataset *dataset, Misfits *misfits, Error *error)
{
    const Pass in_order = {SPLIT_TRAIN, SCAN_ROWS, .shuffle_bytes = dataset->shuffle_bytes};
    Cursor *cursor = dataset->start(dataset, &in_order, error);
    if (!cursor)
        return false;
    Batch batch;
    bool good;
    while ((good = cursor->next(cursor, &batch, error)) && batch.rows > 0)
        for (int64_t row = 0; row < batch.rows; row++)
            add_example(graph, &batch, row, misfits);
    cursor->close(cursor);
    return good;
}

static const char *layer_that_makes(const Graph *graph, int timeline)
{
    const Layer *layer = graph->layers.items;
    while (layer->output->timeline != timeline)
        layer++;
    return layer->name;
}

static bool warn_of_lengths(const Graph *graph, Dataset *dataset, Reporter *reporter, Error *error)
{
    Misfits misfits = {{0}};
    if (may_have_misfits(graph))
        TRY(count_misfits(graph, dataset, &misfits, error));
    const Label all = format_count(dataset->examples[SPLIT_TRAIN]);
    for (int i = 0; i < graph->timelines.count; i++)
        if (misfits.emptied[i])
            report_warning(reporter,
                           "the window of '%s' is longer than %s of the %s training sequences, of which the "
                           "layers after it then see nothing; use 'padding: same'",
                           layer_that_makes(graph, i), format_count(misfits.emptied[i]).text, all.text);
    if (misfits.overlong * OUTLIERS_ONE_IN > dataset->examples[SPLIT_TRAIN])
        report_warning(
            reporter,
            "decoder '%s' stops after %" PRId64 " tokens, short of %s of the %s training sentences; "
            "raise its max_length",
            graph->decoder->layer, most_tokens(graph), format_count(misfits.overlong).text, all.text);
    return true;
}

bool model_warnings_report(const Model *model, Dataset *dataset, int64_t rows, Reporter *reporter,
                           Error *error)
{
    for (int64_t i = 0; i < model->objectives.count; i++) {
        warn_of_logits(&model->objectives.items[i], reporter);
        warn_of_unmoved_target(&model->graph, &model->objectives.items[i], reporter);
    }
    note_lost_order(&model->graph, reporter);
    warn_of_few_positions(&model->graph, reporter);
    if (rows == 1)
        warn_of_lone_examples(&model->graph, reporter);
    for (Split split = 0; split < SPLIT_COUNT; split++)
        TRY(ctc_warnings_report(model, dataset, split, reporter, error));
    return warn_of_lengths(&model->graph, dataset, reporter, error);
}
