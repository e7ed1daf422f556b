/* Resolves a host, and listens there. */
#include "engine/serve/listener.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static bool is_loopback(const struct addrinfo *address)
{
    if (address->ai_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address->ai_addr)->sin6_addr);
    return ntohl(((const struct sockaddr_in *)address->ai_addr)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

static bool listen_at(Listener *listener, const struct addrinfo *address)
{
    const int on = 1;
    const int own = listener->socket =
        socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    TRY(own >= 0);
    setsockopt(own, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on); /* or a restart would wait a minute */
    setsockopt(own, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    TRY(bind(own, address->ai_addr, address->ai_addrlen) == 0 && listen(own, SOMAXCONN) == 0);
    struct sockaddr_storage bound;
    socklen_t length = sizeof bound;
    char host[INET6_ADDRSTRLEN + 16], port[8];
    TRY(getsockname(own, (struct sockaddr *)&bound, &length) == 0);
    TRY(getnameinfo((struct sockaddr *)&bound, length, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) == 0);
    snprintf(listener->url.text, sizeof listener->url.text,
             address->ai_family == AF_INET6 ? "http://[%s]:%s" : "http://%s:%s", host, port);
    return true;
}

bool listener_open(Listener *listener, const char *host, int port, bool only_loopback, Error *error)
{
    *listener = (Listener){.socket = -1};
    struct addrinfo *found;
    const int failure =
        getaddrinfo(host, format_double(port).text, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (failure)
        return fail(error, STATUS_USAGE, "--host %.100s: %s", host, gai_strerror(failure));
    const struct addrinfo *address = found;
    while (address->ai_family != AF_INET &&
           address->ai_next) /* most clients take `localhost` for 127.0.0.1 */
        address = address->ai_next;
    bool listens = false;
    if (only_loopback && !is_loopback(address))
        error_set(error, STATUS_USAGE,
                  "--host %.100s lets other machines in; give a bearer token with --token-file FILE, or say "
                  "--no-auth",
                  host);
    else if (!(listens = listen_at(listener, address)))
        error_set(error, STATUS_RESOURCE,
                  "cannot listen on port %d of %.100s: %s; choose another --port or --host", port, host,
                  strerror(errno));
    if (!listens && listener->socket >= 0)
        close(listener->socket);
    freeaddrinfo(found);
    return listens;
}
