/* trainer serve */
#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>

#include "cmd/cli/model_job.h"
#include "cmd/cli/output.h"
#include "cmd/cli/signals.h"
#include "cmd/cli/terminal.h"
#include "engine/serve/server.h"

enum { TEND_MILLISECONDS = 50, LONGEST_TOKEN = 4096 };

static const Flag flags[] = {
    {"host", "HOST", "the address to listen on; 127.0.0.1 by default"},
    {"port", "N", "8080 by default; 0 takes a free one"},
    {"token-file", "FILE", "require the bearer token that this file holds"},
    {"no-auth", NULL, "listen beyond loopback with no token"},
    {"name", "NAME", "the model's name in the paths under /v2; 'model' by default"},
    {"max-body", "BYTES", "the largest request; 32MiB by default"},
    {"max-rows", "N", "the most rows in a request; 100000 by default"},
    {"max-connections", "N", "the most that are open at once; 512 by default"},
    {"timeout", "TIME", "how long a connection may be idle, or take to send or receive; 60s by default"},
    {0},
};

static const Option flag_options[] = {
    OPTION(ServerRequest, host, TEXT, ""),
    OPTION(ServerRequest, port, INTEGER, "", .max = UINT16_MAX),
    OPTION(ServerRequest, name, TEXT, ""),
    NAMED_OPTION("max-rows", ServerRequest, max_rows, INTEGER, "", .min = 1, .max = MOST_GIVEN_VALUES),
    NAMED_OPTION("max-body", ServerRequest, http.max_body, BYTES, ""),
    NAMED_OPTION("max-connections", ServerRequest, http.max_connections, INTEGER, "", .min = 1,
                 .max = 1 << 20),
    NAMED_OPTION("timeout", ServerRequest, http.timeout, DURATION, ""),
};

static bool read_token(Region *region, const char *path, const char **token, Error *error)
{
    char *content = region_allocate(region, LONGEST_TOKEN + 2);
    FILE *file = fopen(path, "re");
    size_t length = file ? fread(content, 1, LONGEST_TOKEN + 1, file) : 0;
    const int failure = !file || ferror(file) ? errno : 0;
    if (file)
        fclose(file);
    if (failure)
        return fail(error, STATUS_USAGE, "cannot read --token-file %s: %s", path, strerror(failure));
    bool sound = length <= LONGEST_TOKEN;
    while (length > 0 && strchr(" \t\r\n", content[length - 1]))
        content[--length] = '\0';
    for (size_t i = 0; i < length; i++)
        sound &= content[i] > ' ' && content[i] <= '~';
    *token = content;
    return (sound && length > 0) || fail(error, STATUS_USAGE,
                                         "--token-file %s must hold one word of up to 4,096 ASCII "
                                         "characters, as 'openssl rand -hex 32' prints",
                                         path);
}

static bool read_request(Invocation *invocation, ServerRequest *request, Error *error)
{
    static const char name_characters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-";
    *request = (ServerRequest){.host = "127.0.0.1",
                               .port = 8080,
                               .allows_anyone = flag_given(invocation, "no-auth"),
                               .name = "model",
                               .max_rows = 100000,
                               .http = {.max_body = 32 * MIB, .max_connections = 512, .timeout = 60}};
    for (int64_t i = 0; i < COUNT_OF(flag_options); i++)
        TRY(flag_read(invocation, flag_options[i].name, &flag_options[i], request, error));
    if (!request->name || !*request->name || request->name[strspn(request->name, name_characters)])
        return fail(error, STATUS_USAGE,
                    "--name stands in URLs, so it takes only letters, digits, '_', '.' and '-'");
    if (request->http.max_body < 1 || request->http.max_body > GIB || !(request->http.timeout > 0))
        return fail(error, STATUS_USAGE, "--max-body must be from 1 byte to 1GiB, and --timeout above 0");
    const char *token_file = flag_value(invocation, "token-file");
    if (token_file && request->allows_anyone)
        return fail(error, STATUS_USAGE, "give --token-file or --no-auth, not both");
    return !token_file || read_token(&invocation->region, token_file, &request->http.token, error);
}

/* Opens the model as `predict` would now, on a copy of the command line that lives in the region. */
static bool open_job(const Invocation *invocation, Region *region, ModelJob *job, Error *error)
{
    Invocation copy = {*region, invocation->command, invocation->operands,
                       .environment = invocation->environment};
    for (int64_t i = 0; i < invocation->flags.count; i++)
        APPEND(&copy.region, copy.flags, invocation->flags.items[i]);
    copy.result = tree_new(&copy.region, TREE_MAP);
    const bool opened = model_job_open(job, &copy, invocation->operands.items[0], error);
    job->setup.environment = &invocation->environment;
    *region = copy.region;
    return opened;
}

static ModelFile *open_model(void *invocation, Region *region, const Tree **data, Error *error)
{
    ModelJob job;
    if (open_job(invocation, region, &job, error)) {
        *data = job.data;
        return job.file;
    }
    model_job_close(&job);
    return NULL;
}

static bool announce(Invocation *invocation, const Server *server, const char *path, Error *error)
{
    Region *region = &invocation->region;
    tree_set(region, invocation->result, "model", tree_new_text(region, path));
    tree_set(region, invocation->result, "url", tree_new_text(region, server_url(server)));
    if (!invocation->json)
        print_line(STYLE_PLAIN, "%s", server_url(server));
    report_note(invocation->environment.reporter, "serving model %s from %s at %s", server_model_id(server),
                path, server_url(server));
    return print_flush(error);
}

static bool serve(Invocation *invocation, Setup *setup, const ServerRequest *request, Error *error)
{
    Server *server = server_open(setup, request, error);
    const bool announced = server && announce(invocation, server, request->source.path, error);
    while (announced && !signals_stop_request()) {
        poll(NULL, 0, TEND_MILLISECONDS);
        server_tend(server);
        /* Or a second damaged model would not be logged, and --strict would spoil a clean exit. */
        terminal_forget_warnings(terminal_of(invocation->environment.reporter));
    }
    server_close(server);
    return announced;
}

static bool run(Invocation *invocation, Error *error)
{
    /* What one request frees then serves the next, and does not go back to the system in between. */
    mallopt(M_MMAP_THRESHOLD, 2 * MIB);
    mallopt(M_TRIM_THRESHOLD, 4 * MIB);
    mallopt(M_MXFAST, 0); /* or every region that is freed would make malloc merge its small blocks */
    ServerRequest request;
    TRY(read_request(invocation, &request, error));
    ModelJob job;
    bool served = open_job(invocation, &invocation->region, &job, error);
    if (served) {
        request.source =
            (ModelSource){region_text(&invocation->region, job.file->path), open_model, invocation};
        model_file_close(job.file);
        job.file = NULL;
        served = serve(invocation, &job.setup, &request, error);
    }
    model_job_close(&job);
    return served;
}

const Command serve_command = {
    .name = "serve",
    .operands = "MODEL",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "answer requests for a model's predictions over HTTP",
    .description = "Prints its URL once it is ready, and then answers as predict does: JSON or CSV at "
                   "/predict, the Open "
                   "Inference Protocol under /v2, and MLflow's /invocations. /metrics is for Prometheus, and "
                   "/ is a page to "
                   "try the model.\n"
                   "Whenever another model is published at MODEL, it is verified and takes over with no "
                   "request lost. SIGTERM "
                   "finishes the requests that have begun, and exits with 0.",
    .example = "trainer serve runs/churn\n"
               "trainer serve runs/churn --host 0.0.0.0 --token-file token.txt",
    .flags = flags,
    .takes = TAKES_CONFIG | TAKES_DEVICE,
    .run = run,
};
