/* HTTP, through libmicrohttpd: admits requests, gathers their bodies, and sends their replies. */
#pragma once

#include "engine/serve/connections.h"
#include "engine/serve/dispatcher.h"

typedef struct {
    const char *token; /* or NULL */
    int64_t max_body, max_connections;
    double timeout;
} HttpOptions;

typedef struct Http Http;

/* Takes over the listening socket. It starts a thread for each of the dispatcher's readers. */
Http *http_open(const HttpOptions *options, int listener, Service *service, Dispatcher *dispatcher,
                int readers, Error *error);

/* Takes the body of the latest reply that blamed the server, if there has been one since the last call. */
bool http_take_trouble(Http *http, Text *trouble);

/* Stops accepting, finishes the requests that have begun, and stops the dispatcher's workers. Accepts NULL.
 */
void http_close(Http *http);
