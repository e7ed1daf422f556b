/* One request and its reply, apart from how they travel. */
#pragma once

#include "engine/config/json_text.h"
#include "engine/serve/arguments.h"
#include "engine/serve/lane.h"
#include "engine/serve/statistics.h"

enum {
    HTTP_OK = 200,
    HTTP_BAD_REQUEST = 400,
    HTTP_UNAUTHORIZED = 401,
    HTTP_NOT_FOUND = 404,
    HTTP_WRONG_METHOD = 405,
    HTTP_TIMEOUT = 408,
    HTTP_TOO_LARGE = 413,
    HTTP_WRONG_TYPE = 415,
    HTTP_SERVER_ERROR = 500,
    HTTP_UNAVAILABLE = 503,
};

enum { MOST_REPLY_BYTES = 256 << 20 };

#define JSON_TYPE "application/json"

/* What the routes know of their server. */
typedef struct {
    const char *name; /* of the model, in the paths of the Open Inference Protocol */
    int64_t max_rows;
    atomic_bool stopping;
    Statistics statistics;
} Service;

typedef struct Route Route;
typedef struct Exchange Exchange;

/* A message in printable ASCII, perhaps cut short. */
typedef struct {
    char text[256];
} HeaderText;

struct Exchange {
    Service *service;
    const Route *route;
    const char *version; /* of the model, if the path names one. It ends at a slash */
    const char *(*header)(const Exchange *self, const char *name); /* NULL for none */
    Arguments arguments;
    Text body;

    /* While it is answered */
    Lane *lane;
    const ServedModel *model;
    Region region;
    TextList warnings;

    int status;
    const char *type;
    Text reply;
    Label model_id;                        /* if a model answered */
    int64_t unusable;                      /* rows or windows */
    HeaderText first_fault, first_warning; /* CSV has no place for either */
    int64_t json_length;                   /* of a reply whose binary tensors follow its JSON; else 0 */
};

struct Route {
    const char *path; /* a star stands for the model's name, and perhaps a version */
    bool (*answer)(Exchange *exchange, Error *error);
    RouteKind kind;
    bool is_open; /* it tells nothing of the model, and so needs no token */
};

/* routes.c. NULL if there is none. */
const Route *route_find(const Service *service, const char *path, const char **version);

static inline bool route_predicts(const Route *route)
{
    return route->kind < PREDICTING_ROUTES;
}

/* The end of the arguments that it takes. */
static inline Argument route_arguments(const Route *route)
{
    return route->kind == ROUTE_PREDICT ? ALL_ARGUMENTS : SHARED_ARGUMENTS;
}

/* Fills in the reply, whatever goes wrong. */
void exchange_answer(Exchange *exchange, Lane *lane);

/* Replaces the reply with an error, in the form that the route's clients expect. */
void exchange_refuse(Exchange *exchange, int status, const char *format, ...) PRINTF_LIKE(3);

/* A route that fails gets its status from the error's, unless it has set one: `return refuse_as(...)`. */
#define refuse_as(exchange, http_status, error, ...) \
    ((exchange)->status = (http_status), fail(error, STATUS_USAGE, __VA_ARGS__))

bool route_predict(Exchange *exchange, Error *error);
bool route_invocations(Exchange *exchange, Error *error);
bool route_infer(Exchange *exchange, Error *error);
bool route_model_metadata(Exchange *exchange, Error *error);
bool route_metrics(Exchange *exchange, Error *error);
bool route_page(Exchange *exchange, Error *error);
bool route_page_script(Exchange *exchange, Error *error);
bool route_page_style(Exchange *exchange, Error *error);

/* The page that asks for the token. */
void page_write_locked(Exchange *exchange);
