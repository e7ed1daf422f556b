/* A daemon of libmicrohttpd for each reading thread, and the steps of a request in it. */
#include "engine/serve/http.h"

#include <limits.h>
#include <microhttpd.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "engine/base/clock.h"
#include "engine/base/on_demand.h"

/* clang-format off */
#define FUNCTIONS(X) \
    X(MHD_start_daemon) X(MHD_stop_daemon) X(MHD_add_connection) X(MHD_get_connection_info) \
    X(MHD_lookup_connection_value) X(MHD_get_connection_values) X(MHD_suspend_connection) X(MHD_resume_connection) \
    X(MHD_create_response_from_buffer) X(MHD_add_response_header) X(MHD_queue_response) X(MHD_destroy_response)
/* clang-format on */

/* On demand: it brings a TLS library, which would slow the start of every command. */
static struct {
    FUNCTIONS(ON_DEMAND_POINTER)
} mhd;

static const char *const function_names[] = {FUNCTIONS(ON_DEMAND_NAME) NULL};
static const OnDemand libmicrohttpd = {"libmicrohttpd.so.12", "libmicrohttpd12", function_names};

enum { BODIES_AT_ONCE = 8, SMALL_REPLY_BYTES = 64 << 10, GRACE_MILLISECONDS = 150, POLL_MILLISECONDS = 10 };

static const char PAGE_POLICY[] =
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src data:; form-action 'none'; frame-ancestors 'none'; base-uri 'none'";

typedef struct {
    Http *http;
    int index;
    struct MHD_Daemon *daemon;
} Reader;

struct Http {
    HttpOptions options;
    Service *service;
    Dispatcher *dispatcher;
    Connections connections;
    bool accepts;
    Counter in_flight, held_bytes; /* requests, and their bodies and replies */
    pthread_mutex_t trouble_lock;
    Text trouble;
    int reader_count, next_reader;
    Reader readers[];
};

typedef struct {
    Job job;
    Http *http;
    struct MHD_Connection *stream;
    Connection *connection;
    int64_t held_bytes;
    double started;
    atomic_bool answered; /* by a worker */
} Request;

static const char *header_of(const Exchange *exchange, const char *name)
{
    return mhd.MHD_lookup_connection_value(((const Request *)exchange)->stream, MHD_HEADER_KIND, name);
}

static enum MHD_Result take_argument(void *context, enum MHD_ValueKind kind, const char *name,
                                     const char *value)
{
    (void)kind;
    Exchange *exchange = context;
    arguments_add(&exchange->arguments, route_arguments(exchange->route), name, value);
    return MHD_YES;
}

static void hold(Request *request, int64_t bytes)
{
    request->http->held_bytes += bytes - request->held_bytes;
    request->held_bytes = bytes;
}

/* The time that it takes depends on the length of what was sent, and not on how much of that is right. */
static bool is_authorized(const char *token, const char *header)
{
    static const char scheme[] = "Bearer ";
    TRY(header && strncasecmp(header, scheme, strlen(scheme)) == 0);
    const char *given = header + strlen(scheme);
    const size_t length = strlen(token), given_length = strlen(given);
    volatile size_t difference = length ^ given_length;
    for (size_t i = 0; i < given_length; i++)
        difference |= (uint8_t)(given[i] ^ token[i % length]);
    return difference == 0;
}

/* These three refuse the request if they fail. */
static bool check_room(Request *request, int64_t bytes)
{
    const Http *http = request->http;
    const int64_t others = http->held_bytes - request->held_bytes;
    if (others + bytes <= max64(BODIES_AT_ONCE * http->options.max_body, MOST_REPLY_BYTES))
        return true;
    exchange_refuse(&request->job.exchange, HTTP_UNAVAILABLE, "the server holds as many bytes as it may");
    return false;
}

static bool check_body(Request *request, int64_t bytes)
{
    const int64_t most = request->http->options.max_body;
    if (bytes <= most)
        return check_room(request, bytes);
    exchange_refuse(&request->job.exchange, HTTP_TOO_LARGE, "the body is beyond the limit of %s (--max-body)",
                    format_bytes(most).text);
    return false;
}

static bool admit(Request *request, const char *path, const char *method)
{
    Exchange *exchange = &request->job.exchange;
    const Route *route = exchange->route = route_find(exchange->service, path, &exchange->version);
    const char *coding = header_of(exchange, "Content-Encoding");
    const char *token = request->http->options.token;
    if (token && !(route && route->is_open) && !is_authorized(token, header_of(exchange, "Authorization"))) {
        exchange_refuse(exchange, HTTP_UNAUTHORIZED,
                        "send the token in the header 'Authorization: Bearer TOKEN'");
        if (route && route->kind == ROUTE_PAGE)
            page_write_locked(exchange);
    } else if (!route) {
        exchange_refuse(exchange, HTTP_NOT_FOUND, "there is no such path; try /predict, or /v2/models/%s",
                        exchange->service->name);
    } else if (route_predicts(route) ? !text_equal(method, "POST")
                                     : !text_equal(method, "GET") && !text_equal(method, "HEAD")) {
        exchange_refuse(exchange, HTTP_WRONG_METHOD, "this path takes %s",
                        route_predicts(route) ? "POST" : "GET");
    } else if (coding && strcasecmp(coding, "identity") != 0) {
        exchange_refuse(exchange, HTTP_WRONG_TYPE, "a compressed body is not read; send it as it is");
    }
    return !exchange->status;
}

static void add_text(struct MHD_Response *response, const char *name, const char *text)
{
    if (*text)
        mhd.MHD_add_response_header(response, name, text);
}

static void add_number(struct MHD_Response *response, const char *name, int64_t value)
{
    if (value > 0)
        mhd.MHD_add_response_header(response, name, format_double((double)value).text);
}

static void add_headers(const Exchange *exchange, struct MHD_Response *response)
{
    mhd.MHD_add_response_header(response, "Content-Type", exchange->type);
    mhd.MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    add_text(response, "Trainer-Model", exchange->model_id.text);
    add_text(response, "Trainer-First-Error", exchange->first_fault.text);
    add_text(response, "Trainer-First-Warning", exchange->first_warning.text);
    add_number(response, "Trainer-Unusable-Rows", exchange->unusable);
    add_number(response, "Trainer-Warnings", exchange->warnings.count);
    add_number(response, "Inference-Header-Content-Length", exchange->json_length);
    add_number(response, "Retry-After", exchange->status == HTTP_UNAVAILABLE);
    if (exchange->route && exchange->route->kind == ROUTE_PAGE)
        mhd.MHD_add_response_header(response, "Content-Security-Policy", PAGE_POLICY);
    if (exchange->status == HTTP_UNAUTHORIZED)
        mhd.MHD_add_response_header(response, "WWW-Authenticate", "Bearer");
    if (exchange->status == HTTP_WRONG_METHOD && exchange->route)
        mhd.MHD_add_response_header(response, "Allow",
                                    route_predicts(exchange->route) ? "POST" : "GET, HEAD");
    if (exchange->service->stopping)
        mhd.MHD_add_response_header(response, "Connection", "close");
}

static void record_reply(const Request *request)
{
    const Exchange *exchange = &request->job.exchange;
    Http *http = request->http;
    statistics_count_reply(&http->service->statistics,
                           exchange->route ? exchange->route->kind : ROUTE_UNKNOWN, exchange->status,
                           clock_seconds() - request->started);
    if (exchange->status < HTTP_SERVER_ERROR || !*exchange->model_id.text)
        return;
    pthread_mutex_lock(&http->trouble_lock);
    text_clear(&http->trouble);
    text_append_bytes(&http->trouble, exchange->reply.bytes, exchange->reply.length - 1);
    pthread_mutex_unlock(&http->trouble_lock);
}

/* The reply stays the request's until that is complete. */
static enum MHD_Result send_reply(Request *request)
{
    const Exchange *exchange = &request->job.exchange;
    if (!connection_enter(request->connection, PHASE_SENDING))
        return MHD_NO;
    if (exchange->reply.length > SMALL_REPLY_BYTES) /* or clients that do not read could pile them up */
        check_room(request, (int64_t)exchange->reply.length);
    record_reply(request);
    hold(request, (int64_t)exchange->reply.length);
    struct MHD_Response *response = mhd.MHD_create_response_from_buffer(
        exchange->reply.length, exchange->reply.bytes, MHD_RESPMEM_PERSISTENT);
    if (!response)
        return MHD_NO;
    add_headers(exchange, response);
    const enum MHD_Result queued =
        mhd.MHD_queue_response(request->stream, (unsigned)exchange->status, response);
    mhd.MHD_destroy_response(response);
    return queued;
}

static void pause_request(Job *job)
{
    mhd.MHD_suspend_connection(((Request *)job)->stream);
}

static void resume_request(Job *job)
{
    Request *request = (Request *)job;
    struct MHD_Connection *stream = request->stream;
    request->answered = true;
    mhd.MHD_resume_connection(stream);
}

static enum MHD_Result take_headers(Request *request, const char *path, const char *method)
{
    const char *stated = header_of(&request->job.exchange, "Content-Length");
    if (!connection_enter(request->connection, PHASE_RECEIVING))
        return MHD_NO;
    if (admit(request, path, method) && (!stated || check_body(request, strtoll(stated, NULL, 10))))
        return MHD_YES;
    connection_linger(request->connection);
    return send_reply(request);
}

static enum MHD_Result take_body(Request *request, const char *bytes, size_t length)
{
    Exchange *exchange = &request->job.exchange;
    if (!check_body(request, (int64_t)(exchange->body.length + length))) {
        record_reply(request);
        connection_interrupt(request->connection, exchange->status, exchange->reply.bytes);
        return MHD_NO;
    }
    text_append_bytes(&exchange->body, bytes, length);
    hold(request, (int64_t)exchange->body.length);
    return MHD_YES;
}

static Request *start_request(Http *http, struct MHD_Connection *stream)
{
    Request *request = allocate(sizeof *request);
    request->job = (Job){{http->service, .header = header_of}, pause_request, resume_request};
    request->http = http;
    request->stream = stream;
    request->connection =
        mhd.MHD_get_connection_info(stream, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    http->in_flight++;
    return request;
}

/* It is called for the headers, for each part of the body, at the body's end, and again after a pause. */
static enum MHD_Result step(void *context, struct MHD_Connection *stream, const char *path,
                            const char *method, const char *version, const char *bytes, size_t *length,
                            void **state)
{
    (void)version;
    const Reader *reader = context;
    Request *request = *state;
    if (!request)
        return take_headers(*state = start_request(reader->http, stream), path, method);
    if (*length > 0) {
        const size_t taken = *length;
        *length = 0;
        return take_body(request, bytes, taken);
    }
    if (request->answered)
        return send_reply(request);
    if (!connection_enter(request->connection, PHASE_ANSWERING))
        return MHD_NO;
    request->started = clock_seconds();
    mhd.MHD_get_connection_values(stream, MHD_GET_ARGUMENT_KIND, take_argument, &request->job.exchange);
    return dispatcher_answer(reader->http->dispatcher, reader->index, &request->job) ? send_reply(request)
                                                                                     : MHD_YES;
}

static void end_request(void *context, struct MHD_Connection *stream, void **state,
                        enum MHD_RequestTerminationCode how)
{
    (void)stream, (void)how;
    Request *request = *state;
    if (!request)
        return;
    (void)atomic_load(
        &request->answered); /* a worker's writes come before these, even if the client has left */
    hold(request, 0);
    connection_enter(request->connection, PHASE_WAITING);
    text_free(&request->job.exchange.body);
    text_free(&request->job.exchange.reply);
    free(request);
    *state = NULL;
    ((Http *)context)->in_flight--;
}

static void follow_connection(void *context, struct MHD_Connection *stream, void **state,
                              enum MHD_ConnectionNotificationCode change)
{
    if (change == MHD_CONNECTION_NOTIFY_STARTED)
        *state = connection_open(
            context, mhd.MHD_get_connection_info(stream, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd);
    else
        connection_close(*state);
}

static bool serve_socket(void *context, int socket, const struct sockaddr *peer, socklen_t length)
{
    Http *http = context;
    http->next_reader = (http->next_reader + 1) % http->reader_count;
    return mhd.MHD_add_connection(http->readers[http->next_reader].daemon, socket, peer, length) == MHD_YES;
}

static bool start(Http *http, int readers, Error *error)
{
    TRY(on_demand_load(&libmicrohttpd, &mhd, "serve", error));
    for (; http->reader_count < readers; http->reader_count++) {
        Reader *reader = &http->readers[http->reader_count];
        *reader = (Reader){http, http->reader_count};
        reader->daemon = mhd.MHD_start_daemon(
            MHD_USE_EPOLL_INTERNAL_THREAD | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME, 0, NULL,
            NULL, step, reader, MHD_OPTION_NOTIFY_COMPLETED, end_request, http, MHD_OPTION_NOTIFY_CONNECTION,
            follow_connection, &http->connections, MHD_OPTION_CONNECTION_LIMIT, INT_MAX, MHD_OPTION_END);
        if (!reader->daemon)
            return fail(error, STATUS_RESOURCE, "libmicrohttpd cannot start; lower --threads");
    }
    return http->accepts = connections_start(&http->connections, error);
}

Http *http_open(const HttpOptions *options, int listener, Service *service, Dispatcher *dispatcher,
                int readers, Error *error)
{
    Http *http = allocate(sizeof *http + (size_t)readers * sizeof(Reader));
    *http = (Http){
        *options,
        service,
        dispatcher,
        {listener, options->max_connections, options->timeout, serve_socket, http, &service->statistics},
        .trouble_lock = PTHREAD_MUTEX_INITIALIZER};
    if (start(http, readers, error))
        return http;
    http_close(http);
    return NULL;
}

bool http_take_trouble(Http *http, Text *trouble)
{
    pthread_mutex_lock(&http->trouble_lock);
    *trouble = http->trouble;
    http->trouble = (Text){0};
    pthread_mutex_unlock(&http->trouble_lock);
    return trouble->bytes != NULL;
}

/* The grace is for requests that have been sent, and that no thread has yet begun to read. */
static void finish_requests(Http *http)
{
    http->service->stopping = true;
    connections_stop_accepting(&http->connections);
    for (int quiet = 0; quiet < GRACE_MILLISECONDS; quiet = http->in_flight ? 0 : quiet + POLL_MILLISECONDS)
        poll(NULL, 0, POLL_MILLISECONDS);
    connections_end(&http->connections);
}

void http_close(Http *http)
{
    if (!http)
        return;
    if (http->accepts)
        finish_requests(http);
    dispatcher_stop_workers(http->dispatcher);
    for (int i = 0; i < http->reader_count; i++)
        mhd.MHD_stop_daemon(http->readers[i].daemon);
    connections_free(&http->connections);
    text_free(&http->trouble);
    free(http);
}
