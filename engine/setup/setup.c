/* Opens the parts of a job in order, and divides the memory limit among them. */
#include "engine/setup/setup.h"

#include <math.h>
#include <stdlib.h>

#include "engine/base/host.h"
#include "engine/model/embeddings.h"
#include "engine/train/train.h"

/* Memory that no plan counts: the libraries' code, HDF5's caches, the config, the graph and stacks. */
#define LIBRARY_BYTES (28 * MIB)
#define THREAD_BYTES (256 * KIB)

enum { DEFAULT_BATCH_SIZE = 32 };

static int64_t most_of(int64_t free_bytes)
{
    return free_bytes / 5 * 4;
}

/* Ranks on one host divide its processors among them, whether or not the launcher has bound them. */
static int own_processors(const Team *team)
{
    int allowed = host_threads("", host_allowed_processors());
    return team ? (int)max64(1, min64(allowed, host_threads("", team->host_processors) / team->local_size))
                : allowed;
}

void setup_begin(Setup *setup, const Environment *environment, const Resources *resources)
{
    *setup = (Setup){.environment = environment, .resources = *resources};
    const Team *team = environment->team;
    setup->threads = resources->threads > 0 ? (int)resources->threads : own_processors(team);
    setup->memory_limit = resources->memory_limit
                              ? resources->memory_limit
                              : most_of(host_free_memory("")) / (team ? team->local_size : 1);
    setup->reserved = LIBRARY_BYTES + THREAD_BYTES * setup->threads;
}

static int64_t data_bytes(const Setup *setup)
{
    return setup->dataset && !setup->ensemble.table ? setup->dataset->memory_bytes
                                                    : ensemble_data_bytes(&setup->ensemble);
}

void setup_begin_beside(Setup *setup, const Setup *first)
{
    *setup = (Setup){.environment = first->environment,
                     .resources = first->resources,
                     .threads = first->threads,
                     .memory_limit = first->memory_limit,
                     .reserved = first->reserved + data_bytes(first),
                     .beside = first,
                     .backend = first->backend};
    if (first->runner)
        setup->reserved += runner_memory(first->runner)->host_bytes;
    if (first->predictor)
        setup->reserved = predictor_memory_left(first->predictor).reserved_bytes;
}

void setup_begin_lane(Setup *setup, const Setup *whole, const Environment *environment, Backend *backend,
                      int lanes)
{
    const int64_t left = max64(0, whole->memory_limit - whole->reserved);
    *setup = (Setup){.environment = environment,
                     .resources = whole->resources,
                     .threads = whole->threads / lanes,
                     .memory_limit = whole->memory_limit,
                     .reserved = whole->reserved + left - left / lanes,
                     .borrows_backend = true,
                     .backend = backend};
}

static const char *temporary_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

bool setup_complete_data_request(const Setup *setup, DataRequest *request, Error *error)
{
    int64_t left = setup->memory_limit - setup->reserved;
    if (left < MIB)
        return fail(error, STATUS_RESOURCE, "%s is %s, and trainer needs %s before any data or model; %s",
                    setup->resources.memory_limit ? "memory_limit" : "the usable memory",
                    format_bytes(setup->memory_limit).text, format_bytes(setup->reserved).text,
                    setup->resources.memory_limit ? "raise it" : "free some");
    request->memory_bytes = request->memory_bytes ? request->memory_bytes : left / 2;
    request->stated_limit = setup->resources.memory_limit;
    request->cache = setup->resources.cache ? setup->resources.cache : temporary_folder();
    request->threads = setup->threads;
    request->reporter = setup->environment->reporter;
    return true;
}

bool setup_open_data(Setup *setup, DataRequest request, const ModelFile *stored, Error *error)
{
    TRY(setup_complete_data_request(setup, &request, error));
    TRY(ensemble_open(&setup->region, &setup->ensemble, &request, stored, error));
    setup->dataset = setup->ensemble.views.items[0];
    return true;
}

bool setup_open_backend(Setup *setup, Error *error)
{
    if (setup->backend)
        return true;
    int64_t before = host_peak_memory();
    setup->backend = setup->environment->open_backend(setup->environment, setup->resources.device,
                                                      setup->resources.precision, setup->threads, error);
    if (setup->backend &&
        setup->backend->remote) /* a GPU driver does not report the host memory that it takes */
        setup->reserved += host_peak_memory() - before;
    return setup->backend != NULL;
}

/* Even a stated limit leaves some of the card free: kernels, graphs and NCCL allocate only once steps run. */
static int64_t device_allowance(const Backend *backend, int64_t stated)
{
    const int64_t most = most_of(backend->free_bytes);
    return stated ? min64(stated, max64(most, backend->free_bytes - GIB) + backend->overhead_bytes) : most;
}

MemoryLimits setup_memory_limits(const Setup *setup)
{
    MemoryLimits limits = {.host_bytes = setup->memory_limit,
                           .by_default = !setup->resources.memory_limit,
                           .reserved_bytes = setup->reserved,
                           .device_bytes =
                               device_allowance(setup->backend, setup->resources.device_memory_limit)};
    if (setup->beside && setup->beside->runner)
        limits.device_bytes -= runner_memory(setup->beside->runner)->device_bytes;
    return limits;
}

/* What the members other than this one hold once they are trained, and the table. */
static int64_t others_bytes(const Setup *setup, int64_t member)
{
    const Ensemble *ensemble = &setup->ensemble;
    if (!ensemble->table)
        return 0;
    int64_t bytes = data_bytes(setup) - ensemble->views.items[member]->memory_bytes;
    for (int64_t i = 0; i < ensemble->members.count; i++)
        bytes += i == member ? 0 : ensemble->members.items[i].model->graph.weight_bytes;
    return bytes;
}

MemoryLimits setup_member_limits(const Setup *setup, int64_t member)
{
    MemoryLimits limits = setup_memory_limits(setup);
    limits.reserved_bytes += others_bytes(setup, member);
    return limits;
}

static const RunnerRequest *complete_request(Setup *setup)
{
    RunnerRequest *request = &setup->request;
    request->model = setup->model;
    request->dataset = setup->dataset;
    request->backend = setup->backend;
    request->reporter = setup->environment->reporter;
    request->memory = setup_member_limits(setup, 0);
    return request;
}

bool setup_plan(Setup *setup, MemoryPlan *plan, Error *error)
{
    return runner_plan(complete_request(setup), plan, error);
}

bool setup_open_runner(Setup *setup, Error *error)
{
    setup->runner = runner_open(complete_request(setup), error);
    return setup->runner != NULL;
}

int64_t setup_memory_bytes(const Setup *setup, const MemoryPlan *plan)
{
    return setup->reserved + others_bytes(setup, 0) + setup->dataset->memory_bytes + plan->host_bytes;
}

PredictorRequest setup_predictor_request(const Setup *setup)
{
    MemoryLimits memory =
        setup->predictor ? predictor_memory_left(setup->predictor) : setup_memory_limits(setup);
    memory.reserved_bytes += setup->ensemble.table ? table_memory_bytes(setup->ensemble.table) : 0;
    return (PredictorRequest){setup->ensemble.members,    setup->backend, setup->request.batch_size,
                              setup->request.micro_batch, memory,         setup->environment->reporter};
}

int setup_count_lanes(const Setup *setup, const MemoryPlan *plan, int64_t trainings)
{
    if (setup->backend->remote || setup->environment->team)
        return 1;
    /* The trainings differ a little in size, and each keeps a copy of its best weights. */
    const int64_t lane_bytes = plan->host_bytes + plan->host_bytes / 4 + setup->model->graph.weight_bytes;
    const int64_t fitting = 1 + (setup->memory_limit - setup_memory_bytes(setup, plan)) / lane_bytes;
    return (int)max64(1, min64(min64(setup->threads, trainings), fitting));
}

Backend *setup_open_lane(const Setup *setup, int lanes, Error *error)
{
    Environment quiet =
        *setup->environment; /* opening the setup's own backend has said what there is to say */
    quiet.reporter = NULL;
    return quiet.open_backend(&quiet, setup->backend->name, setup->backend->precision, setup->threads / lanes,
                              error);
}

static bool open_data_and_models(Setup *setup, const Settings *settings, DataRequest data,
                                 const ModelFile *stored, Error *error)
{
    TRY(setup_open_data(setup, data, stored, error));
    for (int64_t i = 0; i < setup->ensemble.members.count; i++) {
        const Dataset *view = setup->ensemble.views.items[i];
        const ModelSpec model_spec = {setup->backbones->layers, &view->schema,
                                      settings->training.objective_options, view->class_counts,
                                      .starter = &setup->backbones->starter};
        setup->ensemble.members.items[i].model = model_build(&model_spec, error);
        TRY(setup->ensemble.members.items[i].model);
    }
    setup->model = setup->ensemble.members.items[0].model;
    return true;
}

DataRequest settings_data_request(Region *region, const Settings *settings)
{
    const Training *training = &settings->training;
    return (DataRequest){DATA_TRAIN,
                         settings->sections.data,
                         .hints = model_target_hints(region, settings->layers, &training->objective_options),
                         .embeddings = embedding_hints(region, settings->layers),
                         .folds = (int)max64(training->folds, training->refits > 0),
                         .refits = (int)training->refits};
}

bool setup_data_request(Setup *setup, const Settings *settings, const ModelFile *stored, DataRequest *request,
                        Error *error)
{
    const ChoiceList init =
        stored && !settings->training.init.partial ? stored->model_spec.layers : (ChoiceList){0};
    setup->backbones = backbones_open(&setup->region, settings->layers, init, setup->resumed_run,
                                      setup->environment->reporter, error);
    TRY(setup->backbones);
    *request = settings_data_request(&setup->region, settings);
    request->encoders = setup->backbones->encoders;
    return true;
}

bool setup_from_settings(Setup *setup, const Settings *settings, const ModelFile *stored, Error *error)
{
    setup->request =
        train_runner_request(&settings->training, (uint64_t)settings->seed, setup->environment->team);
    DataRequest data;
    TRY(setup_data_request(setup, settings, stored, &data, error));
    data.version = setup->version;
    data.profiles = true;
    data.seeks_training_rows = stored && data.folds;
    if (setup->takes_bare_weights)
        data.embeddings = (EmbeddingHints){0};
    TRY(setup_open_backend(setup, error));
    TRY(open_data_and_models(setup, settings, data, stored, error));
    const bool has_all_weights = settings->training.init.path && !settings->training.init.partial;
    TRY(backbones_check(setup->backbones, &setup->model->graph, has_all_weights, setup->environment->reporter,
                        error));

    /* What the model needs shows only once the data is open. If the data crowds it out, the data streams. */
    data.memory_bytes = (setup->memory_limit - setup->reserved) / 3;
    MemoryPlan plan;
    if (data_bytes(setup) <= data.memory_bytes || setup_plan(setup, &plan, error))
        return true;
    ensemble_close(&setup->ensemble);
    setup->dataset = NULL;
    setup->model = NULL;
    return open_data_and_models(setup, settings, data, stored, error);
}

/* The batch size changes rounding, so using training's gives the same scores to the last digit. */
void setup_batch_as_trained(const ModelFile *file, RunnerRequest *request)
{
    int64_t size;
    if (request->batch_size)
        return;
    bool recorded =
        tree_integer(tree_get(file->notes.training, "batch_size"), &size) && size > 0 && size <= MAX_SIDE;
    request->batch_size = recorded ? size : DEFAULT_BATCH_SIZE;
    if (!request->micro_batch && tree_integer(tree_get(file->notes.training, "micro_batch"), &size) &&
        size > 0)
        request->micro_batch = size;
}

bool setup_model_from_file(Setup *setup, const ModelFile *file, DataRequest data, Error *error)
{
    setup_batch_as_trained(file, &setup->request);
    TRY(setup_open_backend(setup, error));
    TRY(setup_open_data(setup, data, file, error));
    for (int64_t i = 0; i < setup->ensemble.members.count; i++) {
        Member *member = &setup->ensemble.members.items[i];
        member->model =
            model_file_build(model_file_member(file, i), &setup->ensemble.views.items[i]->schema, error);
        TRY(member->model);
    }
    setup->model = setup->ensemble.members.items[0].model;
    return true;
}

bool setup_from_model_file(Setup *setup, const ModelFile *file, DataRequest data, Error *error)
{
    setup_batch_as_trained(file, &setup->request);
    TRY(setup_open_backend(setup, error));
    TRY(setup_complete_data_request(setup, &data, error));
    TRY(members_read(&setup->region, file, &setup->ensemble.members, error));
    const PredictorRequest request = setup_predictor_request(setup);
    setup->predictor = predictor_open(&request);
    const bool read = predictor_read(setup->predictor, &data, error);
    const DatasetList views = predictor_views(setup->predictor);
    setup->dataset = views.count > 0 ? views.items[0] : NULL;
    setup->model = predictor_model(setup->predictor);
    return read && members_read_weights(file, setup->ensemble.members, error);
}

void setup_keep_only_data(Setup *setup)
{
    predictor_close_runners(setup->predictor);
    for (int64_t i = 0; i < setup->ensemble.members.count; i++) {
        free(setup->ensemble.members.items[i].weights);
        setup->ensemble.members.items[i].weights = NULL;
    }
}

/* Out of fold, a row meets one member; elsewhere it meets all. */
static double trained_share(DatasetList views, Split split)
{
    const bool by_fold = split == SPLIT_VALIDATION && views_hold_folds(views);
    double mean = 0, folds = 0, most = NAN;
    for (int64_t i = 0; i < views.count; i++) {
        if (views.items[i]->fold != NO_FOLD)
            mean += (views.items[i]->trained_shares[split] - mean) / ++folds;
        most = fmax(most, views.items[i]->trained_shares[split]);
    }
    return by_fold ? mean : most;
}

void setup_report_trained_rows(const Setup *setup, const ModelFile *file, Split split)
{
    const DatasetList views = setup->predictor ? predictor_views(setup->predictor) : setup->ensemble.views;
    const double least_share = 0.02, share = trained_share(views, split);
    const char *rows = !setup->dataset->examples[SPLIT_TRAIN] ? "these"
                       : split == SPLIT_TEST                  ? "the test"
                                                              : "the validation";
    Reporter *reporter = setup->environment->reporter;
    if (share >= least_share)
        report_warning(reporter,
                       "%s was trained on about %.0f%% of %s rows, so its scores there are too good; hold "
                       "out rows that it never saw, as data.split_key%s or a file of their own does from one "
                       "run to the next",
                       file->path, 100 * share, rows,
                       views_hold_folds(views) && !setup->dataset->windowed ? " with a random split,"
                                                                            : ", an ordered split");
    else if (isnan(share) && setup->dataset->fingerprint != file->notes.fingerprint)
        report_note(reporter,
                    "%s does not tell whether it was trained on any of %s rows; if it was, its scores there "
                    "are too good",
                    file->path, rows);
}

void setup_close(Setup *setup)
{
    runner_close(setup->runner);
    predictor_close(setup->predictor);
    ensemble_close(&setup->ensemble);
    if (setup->backend && !setup->borrows_backend &&
        !(setup->beside && setup->beside->backend == setup->backend))
        setup->backend->close(setup->backend);
    region_free(&setup->region);
    *setup = (Setup){0};
}
