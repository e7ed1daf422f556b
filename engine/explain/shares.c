/* Walks from a row to each background example, and adds up what each column changes. */
#include "engine/explain/shares.h"

#include <stdlib.h>
#include <string.h>

#include "engine/core/random.h"
#include "engine/explain/background.h"

enum { READ_BATCH = 64 };

/* A walk has a step for the row itself, and one more for each column. */
static Mix mix_step(const Mixing *self, int64_t member __attribute__((unused)), int64_t example)
{
    const Shares *shares = (const Shares *)self;
    const int64_t columns = shares->explainer.columns.count, walk = example / (columns + 1);
    return (Mix){0, walk, shares->orders + walk * columns, example % (columns + 1)};
}

/* Every second order is the one before it backwards, which evens out what comes early and what late. */
static void draw_orders(Shares *shares)
{
    const int64_t columns = shares->explainer.columns.count;
    shares->orders = NEW_ARRAY(&shares->explainer.region, int64_t, BACKGROUND_EXAMPLES * columns);
    for (int64_t walk = 0; walk < BACKGROUND_EXAMPLES; walk += 2) {
        int64_t *order = shares->orders + walk * columns;
        for (int64_t i = 0; i < columns; i++) {
            const int64_t place = (int64_t)(random_mix((uint64_t)walk, (uint64_t)i) % (uint64_t)(i + 1));
            order[i] = order[place];
            order[place] = i;
        }
        for (int64_t i = 0; i < columns; i++)
            order[2 * columns - 1 - i] = order[i];
    }
}

static bool open_member(Shares *shares, int64_t member, const ModelFile *file, Reporter *reporter,
                        Error *error)
{
    Mixer *mixer = &shares->explainer.mixers[member];
    Dataset *view = shares->explainer.views.items[member];
    ModelNotes stored = {0};
    TRY(model_file_read_background(model_file_member(file, member), &shares->explainer.region, &stored,
                                   error));
    TRY(background_unpack(&mixer->background, &view->schema, stored.background, stored.background_bytes,
                          error));
    if (mixer->background.count == 0) {
        report_warning(reporter,
                       "%s holds no sample of its training data, so answers are explained against the rows "
                       "that are being predicted",
                       file->path);
        TRY(background_draw(&mixer->background, view, SPLIT_TEST, error));
    }
    TRY(examples_allocate(&mixer->rows, &view->schema, 1, false, error));
    shares->cursors[member] =
        view->start(view, &(Pass){SPLIT_TEST, READ_BATCH, .shuffle_bytes = view->shuffle_bytes}, error);
    return shares->cursors[member] != NULL;
}

bool shares_open(Shares *shares, const PredictorRequest *request, DatasetList views, const ModelFile *file,
                 Error *error)
{
    *shares = (Shares){{mix_step}};
    Explainer *explainer = &shares->explainer;
    if (!explainer_has_one_answer(request->members.items[0].model))
        return fail(error, STATUS_USAGE,
                    "--explain is for a model whose answer is one class, or one number that no window "
                    "normalizes; 'trainer explain' ranks the columns of others");
    TRY(explainer_open(explainer, *request, views, error));
    for (int64_t i = 0; i < views.count; i++)
        TRY(open_member(shares, i, file, request->reporter, error));
    shares->batches = NEW_ARRAY(&explainer->region, Batch, views.count);
    shares->values = NEW_ARRAY(&explainer->region, double, explainer->columns.count);
    draw_orders(shares);
    explainer_prepare_pass(explainer, &shares->mixing, BACKGROUND_EXAMPLES * (explainer->columns.count + 1));
    return true;
}

void shares_close(Shares *shares)
{
    for (int i = 0; i < MAX_FOLDS && shares->cursors[i]; i++)
        shares->cursors[i]->close(shares->cursors[i]);
    explainer_close(&shares->explainer);
}

static bool add_changes(void *context, const Outcome *outcome, Error *error __attribute__((unused)))
{
    Shares *shares = context;
    for (int64_t i = 0; i < outcome->count; i++) {
        const Mix mix = mix_step(&shares->mixing, 0, outcome->examples[i]);
        const double answer = explainer_answer(shares->explainer.model, outcome, i, shares->class_index);
        if (mix.count > 0)
            shares->values[mix.columns[mix.count - 1]] += (shares->previous - answer) / BACKGROUND_EXAMPLES;
        if (mix.count == shares->explainer.columns.count)
            shares->base += answer / BACKGROUND_EXAMPLES;
        shares->previous = answer;
    }
    return true;
}

bool shares_next(Shares *shares, const Outcome *outcome, int64_t index, Error *error)
{
    Explainer *explainer = &shares->explainer;
    const int64_t row = shares->taken++ % READ_BATCH;
    for (int64_t i = 0; i < explainer->views.count; i++) {
        if (row == 0)
            TRY(shares->cursors[i]->next(shares->cursors[i], &shares->batches[i], error));
        explainer->mixers[i].rows.count = 0;
        TRY(examples_take(&explainer->mixers[i].rows, shares->cursors[i], &shares->batches[i], row, error));
    }
    const Objective *objective = &explainer->model->objectives.items[0];
    const float *predictions = outcome->targets[0].predictions + index * objective_width(objective);
    shares->class_index = objective->target->classes.count > 2 ? objective_class(objective, predictions) : 1;
    shares->base = 0;
    memset(shares->values, 0, (size_t)explainer->columns.count * sizeof *shares->values);
    return predictor_predict(explainer->predictor, SPLIT_TEST, add_changes, shares, error);
}
