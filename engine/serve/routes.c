/* The table of routes, the simplest of them, and how a failure becomes a reply. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "engine/serve/exchange.h"

static bool route_live(Exchange *exchange, Error *error)
{
    (void)error;
    text_append(&exchange->reply, "{\"live\": true}\n");
    return true;
}

static bool route_ready(Exchange *exchange, Error *error)
{
    if (exchange->service->stopping)
        return refuse_as(exchange, HTTP_UNAVAILABLE, error, "the server is stopping");
    text_format(&exchange->reply, "{\"name\": \"%s\", \"ready\": true}\n", exchange->service->name);
    return true;
}

static bool route_server_metadata(Exchange *exchange, Error *error)
{
    (void)error;
    text_append(&exchange->reply, "{\"name\": \"trainer\", \"version\": \"" TRAINER_VERSION
                                  "\", \"extensions\": [\"binary_tensor_data\"]}\n");
    return true;
}

static const Route routes[] = {
    {"/predict", route_predict, ROUTE_PREDICT},
    {"/invocations", route_invocations, ROUTE_INVOCATIONS},
    {"/v2/models/*/infer", route_infer, ROUTE_INFER},
    {"/v2/models/*/ready", route_ready, ROUTE_HEALTH, .is_open = true},
    {"/v2/models/*", route_model_metadata, ROUTE_METADATA},
    {"/v2/health/live", route_live, ROUTE_HEALTH, .is_open = true},
    {"/v2/health/ready", route_ready, ROUTE_HEALTH, .is_open = true},
    {"/v2", route_server_metadata, ROUTE_METADATA},
    {"/ping", route_ready, ROUTE_HEALTH, .is_open = true},
    {"/health", route_ready, ROUTE_HEALTH, .is_open = true},
    {"/metrics", route_metrics, ROUTE_METRICS},
    {"/", route_page, ROUTE_PAGE},
    {"/page.js", route_page_script, ROUTE_PAGE, .is_open = true},
    {"/page.css", route_page_style, ROUTE_PAGE, .is_open = true},
};

static bool take_prefix(const char **text, const char *prefix, size_t length)
{
    const bool found = strncmp(*text, prefix, length) == 0;
    *text += found ? length : 0;
    return found;
}

static bool matches(const char *pattern, const char *name, const char *path, const char **version)
{
    static const char versions[] = "/versions/";
    const char *star = strchr(pattern, '*');
    *version = NULL;
    if (!star)
        return strcmp(pattern, path) == 0;
    TRY(take_prefix(&path, pattern, (size_t)(star - pattern)) && take_prefix(&path, name, strlen(name)));
    if (take_prefix(&path, versions, strlen(versions))) {
        *version = path;
        path = strchrnul(path, '/');
    }
    return strcmp(star + 1, path) == 0;
}

const Route *route_find(const Service *service, const char *path, const char **version)
{
    for (const Route *route = routes; route < routes + COUNT_OF(routes); route++)
        if (matches(route->path, service->name, path, version))
            return route;
    return NULL;
}

void exchange_refuse(Exchange *exchange, int status, const char *format, ...)
{
    char message[sizeof((Error *)NULL)->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    Text *reply = &exchange->reply;
    text_free(reply);
    exchange->status = status;
    exchange->type = JSON_TYPE;
    exchange->json_length = 0;
    text_append(reply, "{\"error\": ");
    json_append_string(reply, message);
    if (exchange->route && exchange->route->kind == ROUTE_INVOCATIONS) {
        text_format(reply, ", \"error_code\": \"%s\", \"message\": ",
                    status < HTTP_SERVER_ERROR ? "BAD_REQUEST" : "TEMPORARILY_UNAVAILABLE");
        json_append_string(reply, message);
    }
    text_append(reply, "}\n");
}

static bool check_version(Exchange *exchange, Error *error)
{
    const char *version = exchange->version, *id = exchange->model->id.text;
    return !version || (take_prefix(&version, id, strlen(id)) && (!*version || *version == '/')) ||
           refuse_as(exchange, HTTP_NOT_FOUND, error, "only the version %s is served now", id);
}

/* Until a route computes, what is lacking is room for what the request holds. */
static int status_of(const Exchange *exchange, const Error *error)
{
    if (exchange->status != HTTP_OK)
        return exchange->status;
    if (error->status == STATUS_RESOURCE)
        return HTTP_TOO_LARGE;
    return error->status == STATUS_USAGE || error->status == STATUS_DATA ? HTTP_BAD_REQUEST
                                                                         : HTTP_SERVER_ERROR;
}

void exchange_answer(Exchange *exchange, Lane *lane)
{
    exchange->lane = lane;
    exchange->model = lane->model;
    exchange->status = HTTP_OK;
    exchange->type = JSON_TYPE;
    Error error;
    if (!check_version(exchange, &error) || !exchange->route->answer(exchange, &error))
        exchange_refuse(exchange, status_of(exchange, &error), "%s", error.message);
    region_free(&exchange->region);
    text_free(&exchange->body);
}
