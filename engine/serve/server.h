/* Serves a model over HTTP, and follows its file. Call all of these from one thread. */
#pragma once

#include "engine/serve/http.h"

typedef struct {
    ModelSource source;
    const char *host;
    int64_t port;
    bool allows_anyone; /* to listen beyond loopback with no token */
    const char *name;
    int64_t max_rows;
    HttpOptions http;
} ServerRequest;

typedef struct Server Server;

/* It answers requests from its return on. `setup` has only been begun; it and the request must outlive it. */
Server *server_open(Setup *setup, const ServerRequest *request, Error *error);

const char *server_url(const Server *server);
const char *server_model_id(const Server *server);

/* Call it several times a second: it takes up a newly published model, and reports what has gone wrong. */
void server_tend(Server *server);

/* Finishes the requests that have begun. Accepts NULL. */
void server_close(Server *server);
