/* Sets up for training: the data and the model, `training.init`, and the checks that need both. */
#include "engine/base/folder.h"
#include "engine/jobs/fit/state.h"
#include "engine/model/embeddings.h"
#include "engine/model/model_warnings.h"
#include "engine/model/output_warnings.h"
#include "engine/record/folder_model.h"
#include "engine/train/calibrate.h"

/* The longest sequence is a matter of the data, and not of its preprocessing. */
static Shape shape_of_any_length(const Field *field)
{
    Shape shape = field->shape;
    shape.sizes[0] = field->timeline ? 1 : shape.sizes[0];
    return shape;
}

/* Whether the model's preprocessing gives the same fields and column types as one fitted on this data. */
static bool encodes_alike(const ModelFile *file, const Dataset *dataset)
{
    const Tree *columns = dataset->description;
    bool alike = file->schema.fields.count == dataset->schema.fields.count &&
                 tree_count(file->notes.description) == tree_count(columns);
    for (int64_t i = 0; alike && i < file->schema.fields.count; i++) {
        const Field *old = &file->schema.fields.items[i], *field = &dataset->schema.fields.items[i];
        alike = text_equal(old->name, field->name) &&
                shape_equal(shape_of_any_length(old), shape_of_any_length(field)) &&
                texts_equal(old->classes, field->classes);
    }
    for (int64_t i = 0; alike && i < tree_count(columns); i++) {
        const Tree *column = tree_item(columns, i), *old = tree_get(file->notes.description, column->key);
        alike = tree_equal(tree_get(old, "type"), tree_get(column, "type"));
    }
    return alike;
}

/* Weights are matched by name and shape, which cannot tell two vocabularies of one size apart. */
static void warn_of_other_tokens(const ModelFile *init, const Schema *schema, Reporter *reporter)
{
    for (int64_t i = 0; i < min64(init->schema.fields.count, schema->fields.count); i++) {
        const Field *old = &init->schema.fields.items[i], *field = &schema->fields.items[i];
        if (field->kind == FIELD_TOKENS && old->classes.count == field->classes.count &&
            !texts_equal(old->classes, field->classes))
            report_warning(
                reporter,
                "'%s' numbers its tokens otherwise than %s did, so the weights taken for a token "
                "were trained for another; to keep that vocabulary, leave out 'partial' or give the "
                "column a 'vocabulary' file",
                field->name, init->path);
    }
}

/* A partial init may come from a model of other data, so its preprocessing is used only if it suits. */
static bool open_for_partial(Setup *setup, const Settings *settings, const ModelFile *init, Error *error)
{
    const Environment *environment = setup->environment;
    TRY(setup_from_settings(setup, settings, NULL, error));
    if (!encodes_alike(init, setup->dataset)) {
        report_note(environment->reporter,
                    "%s was made for other columns or classes; fitting the preprocessing anew", init->path);
        warn_of_other_tokens(init, &setup->dataset->schema, environment->reporter);
        return true;
    }
    const char *resumed_run = setup->resumed_run;
    setup_close(setup);
    setup_begin(setup, environment, &settings->resources);
    setup->resumed_run = resumed_run;
    return setup_from_settings(setup, settings, init, error);
}

static ModelFile *open_init(const char *path, Error *error)
{
    Region scratch = {0};
    const char *file = folder_exists(path) ? model_in_folder(&scratch, path, error) : path;
    ModelFile *init = file ? model_file_open_weights(file, error) : NULL;
    region_free(&scratch);
    return init;
}

static bool open_data_and_model(Setup *setup, const Settings *settings, ModelFile **init, Error *error)
{
    const Init *wanted = &settings->training.init;
    if (wanted->path) {
        *init = open_init(wanted->path, error);
        TRY(*init);
    }
    if (*init && tree_count((*init)->model_spec.quantization) > 0)
        return fail(
            error, STATUS_DATA,
            "%s is an int8 model, which cannot be trained; for training.init, use the float model that "
            "it was made from",
            wanted->path);
    const int64_t members = *init ? (*init)->members.count : 1;
    const bool windowed = tree_get(settings->sections.data, "window") != NULL;
    if (members > 1 && members != (windowed ? 1 + settings->training.refits : settings->training.folds))
        return fail(error, STATUS_USAGE,
                    "%s has %" PRId64 " members, so to train on from it, set training.%s to %" PRId64,
                    wanted->path, members, windowed ? "refits" : "folds", members - windowed);
    const Tree *fitted = *init ? (*init)->notes.fitted : NULL;
    setup->takes_bare_weights = *init && !fitted;
    return fitted && wanted->partial ? open_for_partial(setup, settings, *init, error)
                                     : setup_from_settings(setup, settings, fitted ? *init : NULL, error);
}

static bool check_monitor(const Setup *setup, Scores names, const Monitor *monitor, const char *asker,
                          Place place, Error *error)
{
    if (scores_require(names, monitor->metric, asker, place, error))
        return true;
    if (setup->dataset->examples[SPLIT_VALIDATION] == 0)
        error_append(error, " (there is no validation data; set data.validation)");
    return false;
}

static bool check_monitors(Setup *setup, const Training *training, Error *error)
{
    Scores names = loop_score_names(&setup->region, setup->model, setup->dataset);
    const Monitor *stopping = &training->early_stopping.monitor,
                  *plateau = schedule_monitor(&training->schedule);
    bool judged = training->early_stopping.enabled;
    Place place = judged ? option_place(training->written.early_stopping, "monitor")
                         : option_place(training->written.section, "deliver");
    if (judged || training->deliver == DELIVER_BEST)
        TRY(check_monitor(setup, names, stopping, judged ? "early_stopping" : "'deliver: best'", place,
                          error));
    return !plateau || check_monitor(setup, names, plateau, "plateau",
                                     option_place(training->schedule.written, "monitor"), error);
}

/* The training loss of a target named `val` would have the name of the validation loss. */
static bool check_names_differ(Scores names, const Settings *settings, Error *error)
{
    for (const Score *score = names.items; score < names.items + names.count; score++)
        if (scores_find(names, score->name) != score)
            return fail_at(error, option_place(settings->sections.data, "target"),
                           "the targets' names would make two figures that are both called '%s'; rename the "
                           "target that is part of it, and its layer, as in 'target: {NAME: COLUMN}'",
                           score->name);
    return true;
}

static bool check_thresholds(const Setup *setup, const Settings *settings, Error *error)
{
    for (int64_t i = 0; i < setup->model->objectives.count; i++) {
        const Field *target = setup->model->objectives.items[i].target;
        if (target->tunes_threshold && setup->dataset->examples[SPLIT_VALIDATION] == 0)
            return fail_at(error, option_place(settings->sections.data, "columns"),
                           "'threshold: best_f1' of '%s' is chosen on validation data; set data.validation",
                           target->name);
    }
    return true;
}

static bool check_naive_gates(const Setup *setup, Gates gates, Error *error)
{
    Region scratch = {0};
    Scores of_training = {0};
    scores_add_names(&scratch, &of_training, setup->model->objectives, SPLIT_TRAIN);
    const Gate *unfit = NULL;
    for (const Gate *gate = gates.items; gate && gate < gates.items + gates.count; gate++)
        unfit = gate->reference == REFERENCE_NAIVE && scores_find(of_training, gate->metric) ? gate : unfit;
    region_free(&scratch);
    return !unfit || fail_at(error, unfit->place,
                             "'naive' is scored on held-out rows, so '%.200s' needs a val_ or test_ metric",
                             unfit->rule);
}

static bool check_folds(const Setup *setup, const Settings *settings, const ModelFile *init, Error *error)
{
    if (!settings->training.folds && !settings->training.refits)
        return true;
    for (int64_t i = 0; i < setup->model->objectives.count; i++)
        if (setup->model->objectives.items[i].target->kind == FIELD_TOKENS)
            return fail_at(error, option_place(settings->sections.training, "folds"),
                           "'folds' averages its members' answers, which cannot be done with sentences; use "
                           "data.validation");
    if (init && init->notes.fitted)
        setup_report_trained_rows(setup, init, SPLIT_VALIDATION);
    return true;
}

bool fit_prepare(Setup *setup, const Settings *settings, ModelFile **init, Error *error)
{
    *init = NULL;
    TRY(open_data_and_model(setup, settings, init, error));
    if (loop_delivers_best(&settings->training, setup->dataset))
        setup->reserved += setup->model->graph.weight_bytes; /* the copy of the best weights */
    Scores names = loop_score_names(&setup->region, setup->model, setup->dataset);
    if (setup->dataset->examples[SPLIT_TEST] > 0)
        scores_add_names(&setup->region, &names, setup->model->objectives, SPLIT_TEST);
    const RunnerRequest *request = &setup->request;
    const int64_t share = divide_up(request->batch_size, team_size(request->team));
    const int64_t micro_batch_rows = request->micro_batch ? min64(request->micro_batch, share) : share;
    Reporter *reporter = setup->environment->reporter;
    TRY(check_names_differ(names, settings, error));
    TRY(check_monitors(setup, &settings->training, error));
    TRY(gates_check(settings->gates, names, error));
    TRY(check_naive_gates(setup, settings->gates, error));
    TRY(model_warnings_report(setup->model, setup->dataset, micro_batch_rows, reporter, error));
    TRY(output_warnings_report(setup->model, setup->dataset, reporter, error));
    embeddings_warn_of_shared_rows(settings->layers, setup->model->schema, reporter);
    TRY(check_thresholds(setup, settings, error));
    if (settings->training.calibrate)
        TRY(calibration_check(setup->model, setup->dataset,
                              option_place(settings->sections.training, "calibrate"), error));
    TRY(check_folds(setup, settings, *init, error));
    const MemberList members = setup->ensemble.members;
    for (int64_t i = 0; *init && !settings->training.init.partial && i < members.count; i++)
        TRY(model_file_read_weights(model_file_member(*init, i), members.items[i].model, NULL, error));
    return true;
}
