/* Accepts, refuses, expires and drains sockets. */
#include "engine/serve/connections.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "engine/base/clock.h"
#include "engine/serve/exchange.h"

enum { TICK_MILLISECONDS = 50, ACCEPTED_AT_ONCE = 256, DRAINED_AT_ONCE = 1 << 20 };

static const double LINGER_SECONDS = 5;

struct Connection {
    Connections *all;
    Connection *previous, *next;
    int socket;
    bool lingers;
    _Atomic Phase phase;
    _Atomic double deadline;
};

static void send_last_reply(int socket, int status, const char *json)
{
    Text reply = {0};
    text_format(&reply,
                "HTTP/1.1 %d Refused\r\nContent-Type: " JSON_TYPE "\r\nContent-Length: %zu\r\n"
                "Connection: close\r\n%s\r\n%s",
                status, strlen(json), status == HTTP_UNAVAILABLE ? "Retry-After: 1\r\n" : "", json);
    send(socket, reply.bytes, reply.length, MSG_DONTWAIT | MSG_NOSIGNAL);
    shutdown(socket, SHUT_WR);
    text_free(&reply);
}

/* Takes the socket. */
static void linger(Connections *all, int socket)
{
    pthread_mutex_lock(&all->lock);
    if (all->lingering_count < MOST_LINGERING)
        all->lingering[all->lingering_count++] = (struct Lingering){socket, clock_seconds() + LINGER_SECONDS};
    else
        close(socket);
    pthread_mutex_unlock(&all->lock);
}

Connection *connection_open(Connections *connections, int socket)
{
    Connection *connection = allocate(sizeof *connection);
    *connection =
        (Connection){connections, .socket = socket, .deadline = clock_seconds() + connections->timeout};
    pthread_mutex_lock(&connections->lock);
    if ((connection->next = connections->first))
        connection->next->previous = connection;
    connections->first = connection;
    pthread_mutex_unlock(&connections->lock);
    return connection;
}

void connection_close(Connection *connection)
{
    Connections *all = connection->all;
    pthread_mutex_lock(&all->lock);
    *(connection->previous ? &connection->previous->next : &all->first) = connection->next;
    if (connection->next)
        connection->next->previous = connection->previous;
    pthread_mutex_unlock(&all->lock);
    const int copy = connection->lingers ? fcntl(connection->socket, F_DUPFD_CLOEXEC, 0) : -1;
    if (copy >= 0)
        linger(all, copy);
    all->statistics->connections--;
    free(connection);
}

bool connection_enter(Connection *connection, Phase phase)
{
    Phase before = connection->phase;
    connection->deadline = clock_seconds() + connection->all->timeout;
    return before != PHASE_EXPIRED && atomic_compare_exchange_strong(&connection->phase, &before, phase);
}

void connection_linger(Connection *connection)
{
    connection->lingers = true;
}

void connection_interrupt(Connection *connection, int status, const char *json)
{
    connection->lingers = true;
    if (atomic_exchange(&connection->phase, PHASE_EXPIRED) != PHASE_EXPIRED)
        send_last_reply(connection->socket, status, json);
}

static void expire(Connections *all, double now)
{
    pthread_mutex_lock(&all->lock);
    for (Connection *connection = all->first; connection; connection = connection->next) {
        Phase phase = connection->phase;
        if (phase == PHASE_ANSWERING || phase == PHASE_EXPIRED || now < connection->deadline ||
            !atomic_compare_exchange_strong(&connection->phase, &phase, PHASE_EXPIRED))
            continue;
        if (phase == PHASE_RECEIVING) {
            send_last_reply(connection->socket, HTTP_TIMEOUT,
                            "{\"error\": \"the request did not arrive in time (--timeout)\"}\n");
            statistics_count_reply(all->statistics, ROUTE_UNKNOWN, HTTP_TIMEOUT, 0);
        }
        shutdown(connection->socket, SHUT_RDWR);
    }
    pthread_mutex_unlock(&all->lock);
}

/* Closes the lingering sockets that have ended, and lists the others. */
static int drain(Connections *all, struct pollfd *waits)
{
    pthread_mutex_lock(&all->lock);
    int kept = 0;
    for (int i = 0; i < all->lingering_count; i++) {
        const struct Lingering one = all->lingering[i];
        const ssize_t got = recv(one.socket, NULL, DRAINED_AT_ONCE, MSG_DONTWAIT | MSG_TRUNC);
        if ((got > 0 || (got < 0 && errno == EAGAIN)) && clock_seconds() < one.deadline) {
            waits[kept] = (struct pollfd){one.socket, POLLIN};
            all->lingering[kept++] = one;
        } else {
            close(one.socket);
        }
    }
    all->lingering_count = kept;
    pthread_mutex_unlock(&all->lock);
    return kept;
}

/* False if there are no descriptors left, and so no use in waking for the listener. */
static bool accept_waiting(Connections *all)
{
    for (int i = 0; i < ACCEPTED_AT_ONCE; i++) {
        struct sockaddr_storage peer;
        socklen_t length = sizeof peer;
        const int socket =
            accept4(all->listener, (struct sockaddr *)&peer, &length, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (socket < 0)
            return errno != EMFILE && errno != ENFILE;
        if (all->statistics->connections >= all->most) {
            send_last_reply(
                socket, HTTP_UNAVAILABLE,
                "{\"error\": \"the server has as many connections as it takes (--max-connections)\"}\n");
            statistics_count_reply(all->statistics, ROUTE_UNKNOWN, HTTP_UNAVAILABLE, 0);
            linger(all, socket);
            continue;
        }
        all->statistics->connections++;
        if (!all->serve(all->context, socket, (struct sockaddr *)&peer, length))
            all->statistics->connections--;
    }
    return true;
}

static void *watch(void *context)
{
    Connections *all = context;
    struct pollfd waits[MOST_LINGERING + 1];
    for (double next_expiry = 0; !all->ends;) {
        const bool refuses = all->refuses, accepts = all->listener >= 0 && accept_waiting(all);
        if (refuses && all->listener >= 0) {
            close(all->listener);
            all->listener = -1;
        }
        const double now = clock_seconds();
        if (now >= next_expiry) {
            expire(all, now);
            next_expiry = now + 1e-3 * TICK_MILLISECONDS;
        }
        const int count = drain(all, waits);
        waits[count] = (struct pollfd){accepts ? all->listener : -1, POLLIN};
        poll(waits, (nfds_t)count + 1, TICK_MILLISECONDS);
    }
    return NULL;
}

bool connections_start(Connections *connections, Error *error)
{
    pthread_mutex_init(&connections->lock, NULL);
    const int failure = pthread_create(&connections->thread, NULL, watch, connections);
    return !failure || fail(error, STATUS_RESOURCE, "cannot start a thread: %s", strerror(failure));
}

void connections_stop_accepting(Connections *connections)
{
    connections->refuses = true;
}

void connections_end(Connections *connections)
{
    connections->ends = true;
    pthread_join(connections->thread, NULL);
}

void connections_free(Connections *connections)
{
    for (int i = 0; i < connections->lingering_count; i++)
        close(connections->lingering[i].socket);
    if (connections->listener >= 0)
        close(connections->listener);
}
