/* Gives a Predictor its rows, and each member a model and a memory plan for them. */
#include <stdlib.h>

#include "engine/predict/state.h"

Predictor *predictor_open(const PredictorRequest *request)
{
    Predictor *predictor = allocate(sizeof *predictor);
    predictor->request = *request;
    predictor->seats = NEW_ARRAY(&predictor->region, Seat, request->members.count);
    predictor->preprocessors = members_preprocessors(&predictor->region, request->members);
    return predictor;
}

static void clear_seat(Predictor *predictor, int64_t index)
{
    Seat *seat = &predictor->seats[index];
    runner_close(seat->runner);
    if (seat->model != predictor->request.members.items[index].model)
        model_free(seat->model);
    *seat = (Seat){0};
}

void predictor_drop_rows(Predictor *predictor)
{
    const MemberList members = predictor->request.members;
    for (int64_t i = 0; i < members.count; i++)
        if (!predictor->request.keeps_programs || predictor->seats[i].model != members.items[i].model)
            clear_seat(predictor, i);
    for (int64_t i = 0; predictor->owns_views && i < predictor->views.count; i++)
        predictor->views.items[i]->close(predictor->views.items[i]);
    predictor->views.count = 0;
    table_close(predictor->table);
    predictor->table = NULL;
}

void predictor_close(Predictor *predictor)
{
    if (!predictor)
        return;
    predictor->request.keeps_programs = false;
    predictor_drop_rows(predictor);
    desk_close(&predictor->desk);
    average_free(&predictor->average);
    region_free(&predictor->region);
    free(predictor);
}

/*
 * Sequences may be shorter than those that the model was built for, unless a target of numbers follows them.
 * An imported model is built for the most steps that there can be, which would take too much memory.
 */
static bool has_room_for(const Schema *built, const Schema *data)
{
    bool fits = built->fields.count == data->fields.count;
    for (int64_t i = 0; fits && i < built->fields.count; i++) {
        const Field *room = &built->fields.items[i], *field = &data->fields.items[i];
        Shape shape = field->shape;
        if (field->timeline && !field->imported && (i < built->input_count || field->kind != FIELD_NUMBERS))
            shape.sizes[0] = max64(shape.sizes[0], room->shape.sizes[0]);
        fits = room->type == field->type && shape_equal(room->shape, shape);
    }
    return fits;
}

static bool check_same_weights(const Graph *trained, const Graph *wanted, Error *error)
{
    if (trained->parameters.count != wanted->parameters.count)
        return fail(error, STATUS_DATA, "this data needs other weights than the model has");
    for (int64_t i = 0; i < trained->parameters.count; i++) {
        const Parameter *has = trained->parameters.items[i], *needs = wanted->parameters.items[i];
        if (!shape_equal(has->shape, needs->shape))
            return fail(error, STATUS_DATA, "the model's %s has shape %s, but this data needs %s", has->path,
                        format_shape(has->shape).text, format_shape(needs->shape).text);
    }
    return true;
}

/* A model is built for the longest sequences of its data, so other data gets the same layers built again. */
static bool choose_model(Predictor *predictor, int64_t index, Error *error)
{
    Model *own = predictor->request.members.items[index].model;
    const Schema *schema = &predictor->views.items[index]->schema;
    Seat *seat = &predictor->seats[index];
    if (own->schema->fields.items == schema->fields.items ||
        (predictor->request.keeps_programs && has_room_for(own->schema, schema))) {
        seat->model = own;
        return true;
    }
    clear_seat(predictor, index);
    ModelSpec spec = own->model_spec;
    spec.schema = schema;
    seat->model = model_build(&spec, error);
    if (!seat->model)
        return archive_blame(error);
    member_copy_tuning(seat->model, own);
    return check_same_weights(&own->graph, &seat->model->graph, error);
}

/* A lone view counts its table as its own. */
static int64_t shared_table_bytes(const Predictor *predictor)
{
    return predictor->table && predictor->views.count > 1 ? table_memory_bytes(predictor->table) : 0;
}

static bool plan_seat(Predictor *predictor, int64_t index, int64_t micro_batch, Error *error)
{
    const PredictorRequest *request = &predictor->request;
    MemoryLimits memory = request->memory;
    memory.reserved_bytes += shared_table_bytes(predictor);
    Seat *seat = &predictor->seats[index];
    runner_close(seat->runner);
    seat->runner = NULL;
    seat->planned_examples = predictor->views.items[index]->examples[SPLIT_TEST];
    seat->request = (RunnerRequest){.model = seat->model,
                                    .dataset = predictor->views.items[index],
                                    .backend = request->backend,
                                    .batch_size = request->batch_size,
                                    .micro_batch = micro_batch,
                                    .memory = member_memory_limits(memory, predictor->views, index)};
    return runner_plan(&seat->request, &seat->plan, error);
}

/* The members keep in step, so all take as few rows at a time as the one with the least room. */
static bool plan_seats(Predictor *predictor, Error *error)
{
    int64_t rows = predictor->request.micro_batch;
    for (bool even = false; !even;) {
        even = true;
        for (int64_t i = 0; i < predictor->views.count; i++) {
            TRY(plan_seat(predictor, i, rows, error));
            rows = predictor->seats[i].plan.partition.rows;
            even &= rows == predictor->seats[0].plan.partition.rows;
        }
    }
    return true;
}

/* Whether the runners of the last rows take these in as few micro-batches as new ones would. */
static bool can_keep_runners(const Predictor *predictor)
{
    const PredictorRequest *request = &predictor->request;
    const int64_t most =
        request->micro_batch ? min64(request->micro_batch, request->batch_size) : request->batch_size;
    for (int64_t i = 0; i < predictor->views.count; i++) {
        const Seat *seat = &predictor->seats[i];
        if (!seat->runner ||
            seat->planned_examples < min64(most, predictor->views.items[i]->examples[SPLIT_TEST]))
            return false;
    }
    return true;
}

static bool seat_members(Predictor *predictor, Error *error)
{
    for (int64_t i = 0; i < predictor->views.count; i++)
        TRY(choose_model(predictor, i, error));
    for (int64_t i = 1; i < predictor->views.count; i++)
        TRY(average_check(predictor->seats[0].model, predictor->seats[i].model, error));
    if (!can_keep_runners(predictor))
        return plan_seats(predictor, error);
    for (int64_t i = 0; i < predictor->views.count; i++) {
        Seat *seat = &predictor->seats[i];
        seat->request.dataset = predictor->views.items[i];
        runner_change_dataset(seat->runner, seat->request.dataset);
    }
    return true;
}

static bool add_view(Predictor *predictor, Dataset *view)
{
    if (view)
        APPEND(&predictor->region, predictor->views, view);
    return view != NULL;
}

/* Every member would warn of much the same cells, so only the first one's view reports. */
static bool view_table(Predictor *predictor, const Table *table, int folds, ViewOptions options, Error *error)
{
    const MemberList members = predictor->request.members;
    for (int i = 0; i < members.count; i++, options.reporter = NULL) {
        const int fold = table_is_windowed(table) ? (i ? NO_FOLD : EVERY_FOLD)
                         : folds == members.count ? i + 1
                                                  : EVERY_FOLD;
        const RowSplits *splits = folds ? table_fold(table, fold) : NULL;
        TRY(add_view(predictor, dataset_view(table, members.items[i].preprocessor, splits, &options, error)));
    }
    return seat_members(predictor, error);
}

bool predictor_read(Predictor *predictor, const DataRequest *request, Error *error)
{
    const MemberList members = predictor->request.members;
    predictor_drop_rows(predictor);
    predictor->owns_views = true;
    DataRequest for_table = *request;
    for_table.preprocessors = predictor->preprocessors;
    for_table.memory_bytes /= members.count > 1 ? 2 : 1; /* the rest is for the views */
    predictor->table = table_open(&for_table, error);
    TRY(predictor->table);
    if (members.count > 1)
        return view_table(predictor, predictor->table, request->folds,
                          member_view_options(request, predictor->table, members.count), error);
    const RowSplits *splits = request->folds ? table_fold(predictor->table, EVERY_FOLD) : NULL;
    TRY(add_view(predictor,
                 dataset_view_alone(predictor->table, members.items[0].preprocessor, splits, error)));
    return seat_members(predictor, error);
}

bool predictor_view(Predictor *predictor, const Table *table, const ViewOptions *options, Error *error)
{
    predictor_drop_rows(predictor);
    predictor->owns_views = true;
    const ViewOptions usual = {.threads = 1, .reporter = predictor->request.reporter};
    return view_table(predictor, table, 0, options ? *options : usual, error);
}

bool predictor_use(Predictor *predictor, DatasetList views, Error *error)
{
    assert(views.count == predictor->request.members.count);
    predictor_drop_rows(predictor);
    predictor->owns_views = false;
    for (int64_t i = 0; i < views.count; i++)
        add_view(predictor, views.items[i]);
    return seat_members(predictor, error);
}

DatasetList predictor_views(const Predictor *predictor)
{
    return predictor->views;
}

Model *predictor_model(const Predictor *predictor)
{
    return predictor->seats[0].model;
}

void predictor_close_runners(Predictor *predictor)
{
    for (int64_t i = 0; i < predictor->request.members.count; i++) {
        runner_close(predictor->seats[i].runner);
        predictor->seats[i].runner = NULL;
    }
}

MemoryLimits predictor_memory_left(const Predictor *predictor)
{
    MemoryLimits left = predictor->request.memory;
    left.reserved_bytes += shared_table_bytes(predictor);
    for (int64_t i = 0; i < predictor->views.count; i++) {
        const Seat *seat = &predictor->seats[i];
        const Member *member = &predictor->request.members.items[i];
        left.reserved_bytes += predictor->views.items[i]->memory_bytes;
        left.reserved_bytes += seat->runner      ? seat->plan.host_bytes
                               : member->weights ? member->model->graph.weight_bytes
                                                 : 0;
        left.device_bytes -= seat->runner ? seat->plan.device_bytes : 0;
    }
    return left;
}
