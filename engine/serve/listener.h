/* The socket that a server listens on. */
#pragma once

#include "engine/base/error.h"
#include "engine/base/text.h"

typedef struct {
    int socket;
    Label url;
} Listener;

/* Port 0 takes a free one. With `only_loopback`, any other address is refused before it is bound. */
bool listener_open(Listener *listener, const char *host, int port, bool only_loopback, Error *error);
