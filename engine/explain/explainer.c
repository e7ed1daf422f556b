/* Sets a Predictor up over a Mixer for each member. */
#include "engine/explain/explainer.h"

enum { LEAST_BATCH_SIZE = 256, PLANNED_EXAMPLES = 1 << 14 };

bool explainer_check(const Model *model, Error *error)
{
    const Schema *schema = model->schema;
    for (int i = 0; i < schema->fields.count; i++) {
        const Field *field = &schema->fields.items[i];
        bool shared = field->timeline && i >= schema->input_count;
        for (int k = 0; field->timeline && k < i; k++)
            shared |= text_equal(field->timeline, schema->fields.items[k].timeline);
        if (shared)
            return fail(
                error, STATUS_USAGE,
                "this model cannot be explained by columns: '%s' is a sequence that is a target, or that "
                "must stay as long as another",
                field->name);
    }
    return true;
}

/* Columns tend to come in the same order, so the search starts at `hint` and wraps round. */
static int64_t find_column(TextList columns, const char *name, int64_t hint)
{
    for (int64_t i = hint; i < hint + columns.count; i++)
        if (text_equal(columns.items[i % columns.count], name))
            return i % columns.count;
    return -1;
}

static bool list_columns(Explainer *explainer, int64_t member, Error *error)
{
    Region *region = &explainer->region;
    Dataset *view = explainer->views.items[member];
    const ColumnSpans spans = view->spans(view, region);
    ColumnSpans *by_column = explainer->mixers[member].spans =
        NEW_ARRAY(region, ColumnSpans, MAX_EXPLAINED_COLUMNS);
    for (int64_t i = 0, column = 0; i < spans.count; i++) {
        column = find_column(explainer->columns, spans.items[i].column, column);
        if (column < 0) {
            column = explainer->columns.count;
            APPEND(region, explainer->columns, spans.items[i].column);
        }
        if (column == MAX_EXPLAINED_COLUMNS)
            return fail(error, STATUS_USAGE,
                        "this model reads more columns than the %s that can be explained",
                        format_count(MAX_EXPLAINED_COLUMNS).text);
        APPEND(region, by_column[column], spans.items[i]);
    }
    return true;
}

bool explainer_open(Explainer *explainer, PredictorRequest request, DatasetList views, Error *error)
{
    *explainer = (Explainer){.views = views};
    TRY(explainer_check(request.members.items[0].model, error));
    explainer->mixers = NEW_ARRAY(&explainer->region, Mixer, views.count);
    DatasetList mixed = {0};
    for (int64_t i = 0; i < views.count; i++) {
        explainer->mixers[i] = mixer_of(views.items[i], i);
        mixer_prepare_pass(&explainer->mixers[i], NULL, PLANNED_EXAMPLES);
        APPEND(&explainer->region, mixed, &explainer->mixers[i].dataset);
        TRY(list_columns(explainer, i, error));
    }
    request.batch_size = max64(request.batch_size, LEAST_BATCH_SIZE);
    request.reporter = NULL; /* its passes are short, and the caller shows the progress of all */
    explainer->predictor = predictor_open(&request);
    TRY(predictor_use(explainer->predictor, mixed, error));
    explainer->model = predictor_model(explainer->predictor);
    return true;
}

void explainer_close(Explainer *explainer)
{
    predictor_close(explainer->predictor);
    for (int64_t i = 0; explainer->mixers && i < explainer->views.count; i++) {
        examples_free(&explainer->mixers[i].rows);
        examples_free(&explainer->mixers[i].background);
    }
    region_free(&explainer->region);
}

bool explainer_sample(Explainer *explainer, Split split, int64_t rows, int64_t *sampled, Error *error)
{
    const DatasetList views = explainer->views;
    const bool by_fold = split == SPLIT_VALIDATION && views_hold_folds(views);
    int64_t fewest = rows;
    for (int64_t i = 0; i < views.count; i++) {
        HeldExamples *held = &explainer->mixers[i].rows;
        const int64_t own = views.items[i]->examples[split];
        const int64_t wanted =
            by_fold ? divide_up(size_product(rows, own), views_count_examples(views, split)) : rows;
        TRY(examples_allocate(held, &views.items[i]->schema, min64(wanted, own), true, error));
        fewest = min64(fewest, held->capacity);
    }
    *sampled = by_fold ? 0 : fewest;
    for (int64_t i = 0; i < views.count; i++) {
        HeldExamples *held = &explainer->mixers[i].rows;
        held->capacity = by_fold ? held->capacity : fewest;
        TRY(examples_sample(held, views.items[i], split, error));
        *sampled += by_fold ? held->count : 0;
    }
    return true;
}

void explainer_prepare_pass(Explainer *explainer, const Mixing *mixing, int64_t examples)
{
    for (int64_t i = 0; i < explainer->views.count; i++)
        mixer_prepare_pass(&explainer->mixers[i], mixing, examples);
}

bool explainer_has_one_answer(const Model *model)
{
    const Objective *objective = &model->objectives.items[0];
    return model->objectives.count == 1 && !objective->target->normalized &&
           !field_is_mask(objective->target) &&
           (objective->target->kind == FIELD_CLASS || shape_count(objective_shape(objective)) == 1);
}

double explainer_answer(const Model *model, const Outcome *outcome, int64_t index, int64_t class_index)
{
    const Objective *objective = &model->objectives.items[0];
    const float *row = outcome->targets[0].predictions + index * objective_width(objective);
    return objective->target->kind == FIELD_CLASS ? objective_probability(objective, row, class_index)
                                                  : target_to_user(objective->target, 0, row[0]);
}
