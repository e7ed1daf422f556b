/* Counts the examples that have too few steps for their labels, to which the Ctc op gives a loss of 0. */
#include "engine/model/ctc_warnings.h"

#include <stdlib.h>

#include "engine/graph/extent.h"
#include "engine/losses/ctc.h"

enum { SCAN_ROWS = 64 };

static int64_t count_in_batch(const Graph *graph, const Objective *objective, const Batch *batch,
                              const Destination *labels)
{
    const Value *output = objective->output;
    int64_t count = 0;
    for (int64_t row = 0; row < batch->rows; row++) {
        const int64_t steps = output->timeline == NO_TIMELINE
                                  ? output->shape.sizes[0]
                                  : example_length(graph, output->timeline, batch->lengths, row);
        count += steps < ctc_steps_needed((const int32_t *)labels->data + row * labels->steps,
                                          batch->lengths[objective->field][row] - 1); /* less its end */
    }
    return count;
}

static bool count_too_short(const Graph *graph, const Objective *objective, Dataset *dataset, Split split,
                            int64_t *count, Error *error)
{
    Cursor *cursor = dataset->start(dataset, &(Pass){split, SCAN_ROWS}, error);
    TRY(cursor);
    Destination fields[MAX_FIELDS] = {0}, *labels = &fields[objective->field];
    labels->steps = dataset->schema.fields.items[objective->field].shape.sizes[0];
    labels->data = allocate((size_t)(SCAN_ROWS * labels->steps) * sizeof(int32_t));
    Batch batch;
    bool good;
    while ((good = cursor->next(cursor, &batch, error)) && batch.rows > 0 &&
           (good = cursor->read(cursor, 0, batch.rows, fields, error)))
        *count += count_in_batch(graph, objective, &batch, labels);
    cursor->close(cursor);
    free(labels->data);
    return good;
}

bool ctc_warnings_report(const Model *model, Dataset *dataset, Split split, Reporter *reporter, Error *error)
{
    static const char *const split_names[] = {"training", "validation", "test"};
    static const char remedy[] = "ctc needs a step for each token and one between repeats, so pool or stride "
                                 "less, or use a decoder if the input is that short";
    for (const Objective *o = model->objectives.items; o < model->objectives.items + model->objectives.count;
         o++) {
        int64_t count = 0;
        if (objective_is_ctc(o) && dataset->examples[split] > 0)
            TRY(count_too_short(&model->graph, o, dataset, split, &count, error));
        if (count > 0 && count == dataset->examples[split] && split == SPLIT_TRAIN)
            return fail(error, STATUS_DATA,
                        "every training example has too few steps for its tokens of '%s'; %s",
                        o->target->name, remedy);
        if (count > 0)
            report_warning(
                reporter,
                "%s of the %s %s examples have too few steps for their tokens of '%s', so their loss "
                "counts as 0 and teaches nothing; %s",
                format_count(count).text, format_count(dataset->examples[split]).text, split_names[split],
                o->target->name, remedy);
    }
    return true;
}
