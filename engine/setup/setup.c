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
    return setup->dataset ? setup->dataset->memory_bytes : 0;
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

bool setup_open_data(Setup *setup, DataRequest request, Error *error)
{
    TRY(setup_complete_data_request(setup, &request, error));
    setup->dataset = dataset_open(&request, error);
    return setup->dataset != NULL;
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

static const RunnerRequest *complete_request(Setup *setup)
{
    RunnerRequest *request = &setup->request;
    request->model = setup->model;
    request->dataset = setup->dataset;
    request->backend = setup->backend;
    request->reporter = setup->environment->reporter;
    request->memory = setup_memory_limits(setup);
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
    return setup->reserved + data_bytes(setup) + plan->host_bytes;
}

static void close_data_and_model(Setup *setup)
{
    model_free(setup->model);
    if (setup->dataset)
        setup->dataset->close(setup->dataset);
    setup->model = NULL;
    setup->dataset = NULL;
}

static bool open_data_and_model(Setup *setup, const Settings *settings, DataRequest data, Error *error)
{
    TRY(setup_open_data(setup, data, error));
    const ModelSpec model_spec = {settings->layers, &setup->dataset->schema,
                                  settings->training.objective_options, setup->dataset->class_counts};
    setup->model = model_build(&model_spec, error);
    return setup->model != NULL;
}

bool setup_from_settings(Setup *setup, const Settings *settings, const Tree *fitted, Error *error)
{
    const Training *training = &settings->training;
    setup->request = train_runner_request(training, (uint64_t)settings->seed, setup->environment->team);
    DataRequest data = {
        DATA_TRAIN, settings->sections.data, fitted,
        .hints = model_target_hints(&setup->region, settings->layers, &training->objective_options),
        .version = setup->version};
    if (!setup->takes_bare_weights)
        data.embeddings = embedding_hints(&setup->region, settings->layers);
    TRY(setup_open_backend(setup, error));
    TRY(open_data_and_model(setup, settings, data, error));

    /* What the model needs shows only once the data is open. If the data crowds it out, the data streams. */
    data.memory_bytes = (setup->memory_limit - setup->reserved) / 3;
    MemoryPlan plan;
    if (data_bytes(setup) <= data.memory_bytes || setup_plan(setup, &plan, error))
        return true;
    close_data_and_model(setup);
    return open_data_and_model(setup, settings, data, error);
}

/* The batch size changes rounding, so using training's gives the same scores to the last digit. */
static void batch_as_trained(const ModelFile *file, RunnerRequest *request)
{
    int64_t size;
    if (request->batch_size)
        return;
    bool recorded =
        tree_integer(tree_get(file->notes.training, "batch_size"), &size) && size > 0 && size <= MAX_SIDE;
    request->batch_size = recorded ? size : DEFAULT_BATCH_SIZE;
    if (tree_integer(tree_get(file->notes.training, "micro_batch"), &size) && size > 0)
        request->micro_batch = size;
}

bool setup_model_from_file(Setup *setup, const ModelFile *file, DataRequest data, Error *error)
{
    data.fitted = file->notes.fitted;
    batch_as_trained(file, &setup->request);
    TRY(setup_open_backend(setup, error));
    TRY(setup_open_data(setup, data, error));
    setup->model = model_file_build(file, &setup->dataset->schema, error);
    return setup->model != NULL;
}

bool setup_from_model_file(Setup *setup, const ModelFile *file, DataRequest data, Error *error)
{
    batch_as_trained(file, &setup->request);
    TRY(setup_open_backend(setup, error));
    TRY(setup_complete_data_request(setup, &data, error));
    TRY(members_read(&setup->region, file, &setup->members, error));
    const PredictorRequest request = {setup->members,
                                      setup->backend,
                                      setup->request.batch_size,
                                      setup->request.micro_batch,
                                      setup_memory_limits(setup),
                                      setup->environment->reporter};
    setup->predictor = predictor_open(&request);
    const bool read = predictor_read(setup->predictor, &data, error);
    const DatasetList views = predictor_views(setup->predictor);
    setup->dataset = views.count > 0 ? views.items[0] : NULL;
    setup->model = predictor_model(setup->predictor);
    return read && members_read_weights(file, setup->members, error);
}

void setup_keep_only_data(Setup *setup)
{
    predictor_close_runners(setup->predictor);
    for (int64_t i = 0; i < setup->members.count; i++) {
        free(setup->members.items[i].weights);
        setup->members.items[i].weights = NULL;
    }
}

void setup_report_trained_rows(const Setup *setup, const ModelFile *file, Split split)
{
    const double least_share = 0.02, share = setup->dataset->trained_shares[split];
    const char *rows = !setup->dataset->examples[SPLIT_TRAIN] ? "these"
                       : split == SPLIT_TEST                  ? "the test"
                                                              : "the validation";
    Reporter *reporter = setup->environment->reporter;
    if (share >= least_share)
        report_warning(reporter,
                       "%s was trained on about %.0f%% of %s rows, so its scores there are too good; hold "
                       "out rows that it never saw, as data.split_key, an ordered split or a file of their "
                       "own does from one run to the next",
                       file->path, 100 * share, rows);
    else if (isnan(share) && setup->dataset->fingerprint != file->notes.fingerprint)
        report_note(reporter,
                    "%s does not tell whether it was trained on any of %s rows; if it was, its scores there "
                    "are too good",
                    file->path, rows);
}

void setup_close(Setup *setup)
{
    runner_close(setup->runner);
    if (!setup->predictor)
        close_data_and_model(setup);
    predictor_close(setup->predictor);
    members_free(setup->members);
    if (setup->backend && !(setup->beside && setup->beside->backend == setup->backend))
        setup->backend->close(setup->backend);
    region_free(&setup->region);
    *setup = (Setup){0};
}
