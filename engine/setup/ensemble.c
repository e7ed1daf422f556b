/* Opens one table, and a preprocessor and a view for each member. */
#include "engine/setup/ensemble.h"

#include "engine/base/workers.h"

typedef struct {
    Ensemble *ensemble;
    const DataRequest *request;
    ViewOptions options;
    Error *errors; /* by member */
} Opening;

static bool open_view(const Opening *opening, int64_t index, const ViewOptions *options, Error *error)
{
    const Ensemble *ensemble = opening->ensemble;
    Member *member = &ensemble->members.items[index];
    const int fold = member_fold(opening->request, index);
    const RowSplits *splits = opening->request->folds ? table_fold(ensemble->table, fold) : NULL;
    const ViewOptions quiet = {options->memory_bytes, options->threads};
    /* A refit is encoded as the first member is, so that an exported model takes one set of inputs. */
    if (!member->preprocessor)
        member->preprocessor =
            preprocessor_fit(ensemble->table, fold == NO_FOLD ? NULL : splits, &quiet, error);
    TRY(member->preprocessor);
    const Dataset *view = ensemble->views.items[index] =
        dataset_view(ensemble->table, member->preprocessor, splits, options, error);
    TRY(view);
    if (!splits ||
        (view->examples[SPLIT_TRAIN] > 0 && (view->examples[SPLIT_VALIDATION] > 0 || fold == NO_FOLD)))
        return true;
    if (!view->windowed)
        return fail(error, STATUS_DATA, "too few rows are usable to fill %d folds; lower training.folds",
                    opening->request->folds);
    if (view->examples[SPLIT_TRAIN] > 0)
        return fail(error, STATUS_DATA,
                    "no series has a whole window to validate on; data.validation must span window.horizon");
    return fail(error, STATUS_DATA,
                "no series has a whole window to train on before its held-out rows; lower %sdata.validation "
                "or window.length, or set window.pad",
                fold > 1 ? "training.folds, " : "");
}

/* Every member would warn of much the same cells, so only the first one's view reports. */
static void open_later_view(void *context, int64_t index)
{
    const Opening *opening = context;
    const ViewOptions quiet = {opening->options.memory_bytes, .threads = 1};
    Error error;
    if (!open_view(opening, index + 1, &quiet, &error))
        opening->errors[index + 1] = error;
}

/* What holds of one member's rows, such as that a sparse column never varies, need not hold of the table. */
static bool warn_of_all_folds(const Table *table, const ViewOptions *options, Error *error)
{
    Preprocessor *preprocessor = preprocessor_fit(table, NULL, options, error);
    TRY(preprocessor);
    preprocessor_close(preprocessor);
    return true;
}

static bool open_views(Region *region, Ensemble *ensemble, const DataRequest *request, Error *error)
{
    const int64_t count = ensemble->members.count;
    Opening opening = {ensemble, request, member_view_options(request, ensemble->table, count),
                       NEW_ARRAY(region, Error, count)};
    if (!ensemble->members.items[0].preprocessor)
        TRY(warn_of_all_folds(ensemble->table, &opening.options, error));
    TRY(open_view(&opening, 0, &opening.options, error));
    workers_run(request->threads, count - 1, open_later_view, &opening);
    for (int64_t i = 1; i < count; i++)
        if (opening.errors[i].status != STATUS_OK)
            return fail(error, opening.errors[i].status, "%s", opening.errors[i].message);
    return true;
}

bool ensemble_open(Region *region, Ensemble *ensemble, const DataRequest *request, const ModelFile *stored,
                   Error *error)
{
    const int64_t count = request->folds ? request->folds + request->refits
                          : stored       ? stored->members.count
                                         : 1;
    *ensemble =
        (Ensemble){{NEW_ARRAY(region, Member, count), count}, {NEW_ARRAY(region, Dataset *, count), count}};
    DataRequest own = *request;
    if (count == 1) {
        own.fitted = stored ? stored->notes.fitted : NULL;
        ensemble->views.items[0] = dataset_open(&own, error);
        return ensemble->views.items[0] != NULL;
    }
    for (int64_t i = 0; stored && i < count; i++) {
        Member *member = &ensemble->members.items[i];
        member->preprocessor = preprocessor_read(model_file_member(stored, i)->notes.fitted, error);
        TRY(member->preprocessor);
        APPEND(region, own.preprocessors, member->preprocessor);
    }
    own.memory_bytes /= 2; /* the rest is for the views */
    ensemble->table = table_open(&own, error);
    return ensemble->table && open_views(region, ensemble, request, error);
}

Ensemble ensemble_delivered(const Ensemble *ensemble)
{
    Ensemble delivered = *ensemble;
    while (delivered.views.items[0]->windowed && delivered.views.items[delivered.views.count - 1]->fold > 1)
        delivered.members.count = --delivered.views.count;
    return delivered;
}

void ensemble_close(Ensemble *ensemble)
{
    for (int64_t i = 0; i < ensemble->views.count; i++)
        if (ensemble->views.items[i])
            ensemble->views.items[i]->close(ensemble->views.items[i]);
    table_close(ensemble->table);
    members_free(ensemble->members);
    *ensemble = (Ensemble){0};
}

int64_t ensemble_data_bytes(const Ensemble *ensemble)
{
    int64_t bytes = ensemble->table ? table_memory_bytes(ensemble->table) : 0;
    for (int64_t i = 0; i < ensemble->views.count; i++)
        bytes += ensemble->views.items[i] ? ensemble->views.items[i]->memory_bytes : 0;
    return bytes;
}
