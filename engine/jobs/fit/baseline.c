/* Scores the model that a run would replace. That comes before training, while the memory is still free. */
#include "engine/jobs/fit/state.h"

static void warn_of_changed_types(const Fit *fit, const ModelFile *published)
{
    const Tree *columns = fit->setup.dataset->description;
    for (int64_t i = 0; i < tree_count(columns); i++) {
        const Tree *column = tree_item(columns, i);
        const char *type = tree_text(tree_get(column, "type"));
        const char *old_type =
            tree_text(tree_get(tree_get(published->notes.description, column->key), "type"));
        if (type && old_type && !text_equal(type, old_type))
            report_warning(
                fit->reporter,
                "column '%s' is now read as %s, but as %s in the published model; if the data is at "
                "fault, mend it, or state the type under data.columns",
                column->key, type, old_type);
    }
}

static bool is_compared_on(Fit *fit, Split split)
{
    Scores names = {0};
    scores_add_names(fit->region, &names, fit->setup.model->objectives, split);
    for (int64_t i = 0; i < fit->settings->gates.count; i++) {
        const Gate *gate = &fit->settings->gates.items[i];
        if (gate->reference == REFERENCE_PUBLISHED && scores_find(names, gate->metric))
            return true;
    }
    return false;
}

static bool score_split(Fit *fit, const Setup *setup, Split split, Error *error)
{
    Scorer *scorer = scorer_new(setup->model->objectives, setup->dataset, split, false);
    scorer_use_scales(scorer, fit->setup.model->schema);
    bool scored = predictor_score(setup->predictor, split, scorer, NULL, NULL, error);
    scores_add(fit->region, &fit->baseline, scorer, split);
    scorer_free(scorer);
    return scored;
}

static bool check_same_targets(const Schema *old, const Schema *schema, Error *error)
{
    int64_t count = schema->fields.count - schema->input_count;
    bool same = old->fields.count - old->input_count == count;
    for (int64_t i = 0; same && i < count; i++) {
        const Field *a = &old->fields.items[old->input_count + i],
                    *b = &schema->fields.items[schema->input_count + i];
        same = text_equal(a->name, b->name) && a->kind == b->kind &&
               (a->timeline || shape_equal(a->shape, b->shape));
    }
    return same || fail(error, STATUS_DATA, "it predicts other targets");
}

/* Scores the model through its own preprocessing, but by this run's losses and metrics. */
static bool score(Fit *fit, ModelFile *file, Error *error)
{
    file->model_spec.objective_options = fit->settings->training.objective_options;
    Setup setup;
    setup_begin_beside(&setup, &fit->setup);
    const DataRequest data = {.purpose = DATA_TRAIN,
                              .settings = fit->settings->sections.data,
                              .folds = settings_data_request(fit->region, fit->settings).folds,
                              .seeks_training_rows = true};
    bool scored = check_same_targets(&file->schema, fit->setup.model->schema, error) &&
                  setup_from_model_file(&setup, file, data, error);
    for (Split split = 0; scored && split < SPLIT_COUNT; split++) {
        if (!is_compared_on(fit, split))
            continue;
        scored = score_split(fit, &setup, split, error);
        if (split != SPLIT_TRAIN)
            setup_report_trained_rows(&setup, file, split);
    }
    if (scored)
        scores_warn_of_non_finite(fit->baseline, region_format(fit->region, " of %s", file->path),
                                  fit->reporter);
    setup_close(&setup);
    return scored;
}

/* A damaged or unsuitable model only fails the gates. A lack of resources, or a signal, fails the job. */
static bool score_or_warn(Fit *fit, const char *path, ModelFile *file, Error *error)
{
    fit->has_baseline = true;
    if (file && score(fit, file, error))
        return true;
    fit->baseline = (Scores){0};
    if (error->status != STATUS_DATA && error->status != STATUS_USAGE)
        return false;
    report_warning(fit->reporter, "%s cannot be scored, so the rules that name 'published' will fail: %s",
                   path, error->message);
    return true;
}

static bool study_named_baseline(Fit *fit, const char *path, Error *error)
{
    ModelFile *file = model_file_open(path, error);
    bool studied = file != NULL;
    if (studied && gates_refer_to(fit->settings->gates, REFERENCE_PUBLISHED))
        studied = score_or_warn(fit, path, file, error);
    else if (studied)
        report_warning(fit->reporter, "--baseline has no effect: no rule of expect names 'published'");
    model_file_close(file);
    return studied;
}

bool fit_study_baseline(Fit *fit, Error *error)
{
    const char *path = fit->output.published;
    bool exists = path_exists(path), studied = true;
    ModelFile *published = exists ? model_file_open(path, error) : NULL;
    if (published)
        warn_of_changed_types(fit, published);
    if (fit->request->baseline)
        studied = study_named_baseline(fit, fit->request->baseline, error);
    else if (gates_refer_to(fit->settings->gates, REFERENCE_PUBLISHED) && exists)
        studied = score_or_warn(fit, path, published, error);
    else if (gates_refer_to(fit->settings->gates, REFERENCE_PUBLISHED))
        report_warning(fit->reporter,
                       "nothing is published at %s yet, so the rules that name 'published' hold", path);
    else if (exists && !published)
        studied = error->status != STATUS_RESOURCE;
    model_file_close(published);
    return studied;
}
