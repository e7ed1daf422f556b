/*
 * The thread that accepts connections, and holds them to their number and their time. libmicrohttpd would
 * leave one too many waiting, and its timeout starts again with every byte.
 */
#pragma once

#include <pthread.h>
#include <sys/socket.h>

#include "engine/base/error.h"
#include "engine/serve/statistics.h"

enum { MOST_LINGERING = 64 };

/* Each but the answering may last for the timeout. */
typedef enum { PHASE_WAITING, PHASE_RECEIVING, PHASE_ANSWERING, PHASE_SENDING, PHASE_EXPIRED } Phase;

typedef struct Connection Connection;

/* Set the fields down to `statistics`. */
typedef struct {
    int listener; /* which it closes */
    int64_t most;
    double timeout;
    bool (*serve)(void *context, int socket, const struct sockaddr *peer,
                  socklen_t length); /* takes the socket */
    void *context;
    Statistics *statistics;

    pthread_t thread;
    atomic_bool refuses, ends;
    pthread_mutex_t lock; /* guards the fields below */
    Connection *first;
    struct Lingering {
        int socket;
        double deadline;
    } lingering[MOST_LINGERING];
    int lingering_count;
} Connections;

bool connections_start(Connections *connections, Error *error);
void connections_stop_accepting(Connections *connections);
void connections_end(
    Connections *connections); /* call `serve` no more; those that are open may still close */
void connections_free(Connections *connections);

/* For whoever serves a socket. Call the second before the socket is closed. */
Connection *connection_open(Connections *connections, int socket);
void connection_close(Connection *connection);

/* False if its time has run out, and it has been shut down. */
bool connection_enter(Connection *connection, Phase phase);

/*
 * For a reply before the request's end. Closing a socket with unread bytes resets it, and the client then may
 * never see the reply. So this one is read for a while longer.
 */
void connection_linger(Connection *connection);

/* Sends a last reply in the middle of a request, where libmicrohttpd cannot. */
void connection_interrupt(Connection *connection, int status, const char *json);
