/* Fits a preprocessor on the training rows of a table, or reads one from a model file's tree. */
#include "data/preprocess/preprocessor.h"

#include "data/encoders/profile.h"
#include "data/preprocess/fitted.h"
#include "data/preprocess/indices.h"
#include "data/preprocess/overhead.h"
#include "data/preprocess/splits.h"
#include "data/preprocess/statistics.h"
#include "data/preprocess/supplied.h"
#include "data/preprocess/training_rows.h"

static void copy_features(Plan *plan, const Plan *prepared)
{
    for (int64_t g = 0; g < prepared->groups.count; g++) {
        const Group *group = &prepared->groups.items[g];
        plan_add_group(plan, group->name, group->is_target);
        for (int64_t i = 0; i < group->features.count; i++)
            plan_add_copy(plan, group->features.items[i], group->features.items[i]->learned);
    }
}

static bool fit_encoders(Plan *plan, bool of_targets, Error *error)
{
    for (int64_t i = 0; i < plan->features.count; i++) {
        Feature *feature = plan->features.items[i];
        if (feature->is_target != of_targets)
            continue;
        if (feature_is_read(feature) && feature_encoder(feature)->fit)
            TRY(feature_encoder(feature)->fit(feature, error));
        TRY(overhead_add_learned(feature, error));
        TRY(storage_check(&plan->table->storage, error));
        TRY(report_progress(plan->table->reporter, "measuring", i + 1, plan->features.count, "columns",
                            error));
    }
    return true;
}

/* Only the default input, which is the first group, has features that can be left out. */
static bool drop_left_out(Preprocessor *preprocessor, const Plan *prepared, Error *error)
{
    Plan *plan = &preprocessor->plan;
    FeatureList *inputs = &plan->groups.items[0].features;
    int64_t kept = 0;
    for (int64_t i = 0; i < plan->features.count; i++) {
        Feature *feature = plan->features.items[i];
        if (feature->left_out) {
            APPEND(plan->region, plan->left_out, (LeftOut){feature->name, feature->left_out});
            report_warning(plan->table->reporter,
                           "column '%s' %s, so it is left out; list it under data.ignore to say so",
                           feature->name, feature->left_out);
        } else {
            plan->features.items[kept++] = feature;
            APPEND(plan->region, preprocessor->prepared, prepared->features.items[i]);
        }
    }
    plan->features.count = kept;
    inputs->count -= plan->left_out.count;
    if (inputs->count == 0)
        return fail(error, STATUS_DATA, "%s has no column left to use as input; name some in data.input",
                    plan->table->files.items[0]->name);
    for (int64_t i = 0; i < inputs->count; i++)
        inputs->items[i] = plan->features.items[i];
    inputs->items[0]->alone = inputs->count == 1;
    return true;
}

static bool fit(Preprocessor *preprocessor, const PreparedTable *prepared, const RowSplits *splits,
                Error *error)
{
    Plan *plan = &preprocessor->plan;
    if (prepared->bindings.count > 0 || prepared->consumed)
        return fail(error, STATUS_BUG,
                    "this table serves other preprocessors, or a lone view has used it up");
    const bool is_fold = splits && splits->fold;
    copy_features(plan, &prepared->plan);
    if (is_fold)
        TRY(fit_encoders(plan, true, error));
    if (splits)
        TRY(splits_reassign(plan->table, splits, error));
    TRY(fit_encoders(plan, false, error));
    if (!is_fold)
        TRY(fit_encoders(plan, true, error));
    TRY(drop_left_out(preprocessor, &prepared->plan, error));
    for (int64_t i = 0; i < plan->features.count; i++) {
        Feature *feature = plan->features.items[i];
        TRY(feature_encoder(feature)->describe(feature, error));
        if (!feature->is_target)
            column_profile_measure(feature);
    }
    TRY(statistics_fit(plan, error));
    indices_separate(plan, prepared->request.embeddings);
    plan->training_rows = training_rows_sample(plan);
    preprocessor->fitted = fitted_forget_supplied_folders(
        fitted_write(plan->region, plan, prepared->written_settings), prepared->request.encoders);
    return true;
}

Preprocessor *preprocessor_fit(const Table *table, const RowSplits *splits, const ViewOptions *options,
                               Error *error)
{
    Preprocessor *preprocessor = allocate(sizeof *preprocessor);
    Plan *plan = &preprocessor->plan;
    Table overlay;
    table_start_overlay(&overlay, table, &preprocessor->region, options);
    *plan = plan_derive(&prepared_table_of(table)->plan, &preprocessor->region, &overlay);
    preprocessor->version = table->version;
    preprocessor->table = table;

    const bool fitted = fit(preprocessor, prepared_table_of(table), splits, error);
    const bool stored = storage_check(&overlay.storage, error); /* its failure may have caused the other */
    table_finish(&overlay);
    plan->table = NULL;
    for (int64_t i = 0; i < plan->features.count; i++)
        plan->features.items[i]->table = NULL;
    if (fitted && stored)
        return preprocessor;
    preprocessor_close(preprocessor);
    return NULL;
}

Preprocessor *preprocessor_read(const Tree *fitted, Error *error)
{
    Preprocessor *preprocessor = allocate(sizeof *preprocessor);
    preprocessor->plan.region = &preprocessor->region;
    preprocessor->fitted = fitted;
    if (fitted_read(fitted, &preprocessor->plan, &preprocessor->version, error))
        return preprocessor;
    preprocessor_close(preprocessor);
    return NULL;
}

void preprocessor_close(Preprocessor *preprocessor)
{
    if (preprocessor)
        region_free(&preprocessor->region);
    free(preprocessor);
}

const FeatureList *preprocessor_find_prepared(const Preprocessor *preprocessor, const Table *table)
{
    const PreparedTable *prepared = prepared_table_of(table);
    for (int64_t i = 0; i < prepared->bindings.count; i++)
        if (prepared->bindings.items[i].preprocessor == preprocessor)
            return &prepared->bindings.items[i].prepared;
    return preprocessor->table == table ? &preprocessor->prepared : NULL;
}
