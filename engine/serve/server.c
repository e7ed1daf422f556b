/* Divides the machine among the lanes, starts the parts of a server, and replaces its model. */
#include "engine/serve/server.h"

#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/base/clock.h"
#include "engine/serve/listener.h"

enum { MOST_READERS = 8, THREADS_A_WORKER = 4, OTHER_DESCRIPTORS = MOST_LINGERING + 128 };

/* A failure may pass, as a lack of memory does, so a file is tried again, at ever longer intervals. */
static const double FIRST_RETRY_SECONDS = 5, LAST_RETRY_SECONDS = 600;

/* Tells a file from any later one at its path. All zeros if there is none. */
typedef struct {
    int64_t device, inode, bytes, seconds, nanoseconds;
} FileVersion;

struct Server {
    Region region;
    const ServerRequest *request;
    Reporter *reporter;
    ServingResources resources;
    int readers, workers;
    Listener listener;
    Service service;
    Dispatcher *dispatcher;
    Http *http;

    FileVersion tried;
    double retry_seconds, retry_at; /* 0 unless that version has failed */
    Text last_trouble;
};

static FileVersion version_of(const char *path)
{
    struct stat file;
    if (stat(path, &file) != 0)
        return (FileVersion){0};
    return (FileVersion){(int64_t)file.st_dev, (int64_t)file.st_ino, file.st_size, file.st_ctim.tv_sec,
                         file.st_ctim.tv_nsec};
}

static bool is_as_tried(const Server *server)
{
    const FileVersion now = version_of(server->request->source.path);
    return memcmp(&now, &server->tried, sizeof now) == 0;
}

static void warn_of_new_columns(const Server *server, const ServedModel *old, const ServedModel *new)
{
    const Rows known = {old->reader, .columns = old->reader->columns};
    bool exact;
    for (int64_t i = 0; i < new->reader->columns.count; i++) {
        const char *name = new->reader->columns.items[i].name;
        if (rows_find_column(&known, name, (int64_t)strlen(name), &exact) < 0)
            report_warning(server->reporter,
                           "the new model needs the column '%s', which the last one did not", name);
    }
}

static void note_failure(Server *server, const Error *error)
{
    if (server->retry_seconds == 0) {
        server->service.statistics.failed_reloads++;
        report_warning(server->reporter, "%s; still serving model %s", error->message,
                       dispatcher_model(server->dispatcher)->id.text);
    }
    server->retry_seconds = fmin(fmax(2 * server->retry_seconds, FIRST_RETRY_SECONDS), LAST_RETRY_SECONDS);
    server->retry_at = clock_seconds() + server->retry_seconds;
}

/* A file that changes while it is read is passed over in silence, and tried again next time. */
static void reload(Server *server)
{
    const ModelSource *source = &server->request->source;
    const ServedModel *old = dispatcher_model(server->dispatcher);
    Error error;
    server->tried = version_of(source->path);
    ServedModel *model = served_model_load(source, &server->resources, &error);
    const bool is_steady = is_as_tried(server);
    if (!model && is_steady) {
        note_failure(server, &error);
        return;
    }
    server->retry_seconds = 0;
    if (!model || !is_steady || text_equal(model->id.text, old->id.text)) {
        served_model_free(model);
        return;
    }
    warn_of_new_columns(server, old, model);
    server->service.statistics.reloads++;
    dispatcher_swap(server->dispatcher, model);
    report_note(server->reporter, "now serving model %s from %s", model->id.text, source->path);
}

void server_tend(Server *server)
{
    Text trouble;
    if (http_take_trouble(server->http, &trouble)) {
        if (!text_equal(trouble.bytes, server->last_trouble.bytes))
            report_warning(server->reporter, "a request failed: %s", trouble.bytes);
        text_free(&server->last_trouble);
        server->last_trouble = trouble;
    }
    if (!dispatcher_settle(server->dispatcher))
        return;
    if (!is_as_tried(server))
        server->retry_seconds = 0;
    else if (server->retry_seconds == 0 || clock_seconds() < server->retry_at)
        return;
    reload(server);
}

/* The setup's backend settles the device and its memory. Each lane opens its own, on its own thread. */
static bool divide_resources(Server *server, Setup *setup, Error *error)
{
    DataRequest data = {0};
    TRY(setup_open_backend(setup, error));
    TRY(setup_complete_data_request(setup, &data, error));
    const Backend *backend = setup->backend;
    server->readers = (int)min64(setup->threads, MOST_READERS);
    server->workers = backend->remote ? 1 : (int)max64(1, setup->threads / THREADS_A_WORKER);
    ServingResources *resources = &server->resources;
    *resources = (ServingResources){*setup->environment,
                                    region_text(&server->region, backend->name),
                                    backend->remote,
                                    backend->precision,
                                    setup->request.batch_size,
                                    setup->request.micro_batch,
                                    setup_memory_limits(setup),
                                    min64(data.memory_bytes / server->workers, GIB)};
    resources->environment.reporter = NULL;
    const int64_t left = resources->memory.host_bytes - resources->memory.reserved_bytes;
    resources->memory.reserved_bytes += left - left / server->workers;
    setup->backend->close(setup->backend);
    setup->backend = NULL;
    return true;
}

static bool allow_descriptors(int64_t connections, Error *error)
{
    struct rlimit limit;
    const rlim_t needed = (rlim_t)(connections + OTHER_DESCRIPTORS);
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= needed)
        return true;
    limit.rlim_cur = needed;
    return setrlimit(RLIMIT_NOFILE, &limit) == 0 ||
           fail(
               error, STATUS_RESOURCE,
               "%" PRId64
               " connections need %ju open files, and the limit is %ju; raise it, or lower --max-connections",
               connections, (uintmax_t)needed, (uintmax_t)limit.rlim_max);
}

/* Takes over the model and the listener. The threads block every signal, which leaves those to this one. */
static bool start_threads(Server *server, ServedModel *model, int threads, Error *error)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    server->dispatcher =
        dispatcher_open(&server->resources, model, server->readers, server->workers, threads, error);
    if (server->dispatcher)
        server->http = http_open(&server->request->http, server->listener.socket, &server->service,
                                 server->dispatcher, server->readers, error);
    else
        close(server->listener.socket);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return server->http != NULL;
}

static bool start(Server *server, Setup *setup, Error *error)
{
    const ServerRequest *request = server->request;
    TRY(allow_descriptors(request->http.max_connections, error));
    TRY(divide_resources(server, setup, error));
    server->tried = version_of(request->source.path);
    ServedModel *model = served_model_load(&request->source, &server->resources, error);
    TRY(model);
    if (!setup->environment->check_warnings(setup->environment, error) ||
        !listener_open(&server->listener, request->host, (int)request->port,
                       !request->http.token && !request->allows_anyone, error)) {
        served_model_free(model);
        return false;
    }
    return start_threads(server, model, setup->threads, error);
}

Server *server_open(Setup *setup, const ServerRequest *request, Error *error)
{
    Server *server = allocate(sizeof *server);
    server->request = request;
    server->reporter = setup->environment->reporter;
    server->service.name = request->name;
    server->service.max_rows = request->max_rows;
    if (start(server, setup, error))
        return server;
    server_close(server);
    return NULL;
}

const char *server_url(const Server *server)
{
    return server->listener.url.text;
}

const char *server_model_id(const Server *server)
{
    return dispatcher_model(server->dispatcher)->id.text;
}

void server_close(Server *server)
{
    if (!server)
        return;
    http_close(server->http);
    dispatcher_close(server->dispatcher);
    text_free(&server->last_trouble);
    region_free(&server->region);
    free(server);
}
