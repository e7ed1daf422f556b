/* Forks a child, limits it, and talks to it over a socket. */
#include "engine/base/isolated.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LEAST_SECONDS = 5, BYTES_HELD_PER_BYTE = 8 };
#define BYTES_A_SECOND (4 * MIB) /* HDF5 converts float16 at about 15 MB/s */
#define LEAST_BYTES GIB

/* A crash must end the child, whatever handlers it inherited. Requests to stop are left to the parent. */
static void detach(void)
{
    const int fatal[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGPROF};
    const int requests[] = {SIGINT, SIGTERM, SIGHUP, SIGUSR1};
    for (int i = 0; i < COUNT_OF(fatal); i++)
        signal(fatal[i], SIG_DFL);
    for (int i = 0; i < COUNT_OF(requests); i++)
        signal(requests[i], SIG_IGN);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    int nowhere = open("/dev/null", O_WRONLY);
    dup2(nowhere, STDOUT_FILENO);
    dup2(nowhere, STDERR_FILENO);
    close(nowhere);
}

bool isolated_start(Isolated *isolated, void (*serve)(const Isolated *parent, void *context), void *context,
                    Error *error)
{
    int ends[2] = {-1, -1};
    signal(SIGCHLD, SIG_DFL); /* an inherited SIG_IGN would lose the child's status */
    pid_t child = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 ? fork() : -1;
    if (child == 0) {
        close(ends[0]);
        detach();
        serve(&(Isolated){.socket = ends[1]}, context);
        _exit(0);
    }
    if (child < 0) {
        error_set(error, STATUS_RESOURCE, "cannot start a process to read HDF5: %s", strerror(errno));
        close(ends[0]);
    }
    close(ends[1]);
    *isolated = child > 0 ? (Isolated){child, ends[0]} : (Isolated){0};
    return child > 0;
}

/* Returns the child's wait status. */
static int reap(Isolated *isolated)
{
    int status = 0;
    close(isolated->socket);
    waitpid(isolated->child, &status, 0);
    *isolated = (Isolated){0};
    return status;
}

void isolated_stop(Isolated *isolated)
{
    if (isolated->child > 0) {
        kill(isolated->child, SIGKILL);
        reap(isolated);
    }
}

void isolated_allow(int64_t bytes)
{
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value = {LEAST_SECONDS + bytes / BYTES_A_SECOND}}, NULL);
    char pages[32] = "";
    int statistics = open("/proc/self/statm", O_RDONLY);
    struct rlimit space;
    if (read(statistics, pages, sizeof pages - 1) > 0 && getrlimit(RLIMIT_AS, &space) == 0) {
        int64_t used = strtoll(pages, NULL, 10) * getpagesize();
        rlim_t wanted = (rlim_t)(used + LEAST_BYTES + size_product(bytes, BYTES_HELD_PER_BYTE));
        space.rlim_cur = wanted < space.rlim_max ? wanted : space.rlim_max;
        setrlimit(RLIMIT_AS, &space);
    }
    close(statistics);
}

bool isolated_send(const Isolated *isolated, const void *bytes, int64_t length)
{
    for (int64_t done = 0; done < length;) {
        ssize_t sent =
            send(isolated->socket, (const char *)bytes + done, (size_t)(length - done), MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            return false;
        done += max64(sent, 0);
    }
    return true;
}

bool isolated_receive(const Isolated *isolated, void *bytes, int64_t length)
{
    for (int64_t done = 0; done < length;) {
        ssize_t got = recv(isolated->socket, (char *)bytes + done, (size_t)(length - done), MSG_WAITALL);
        if (got == 0 || (got < 0 && errno != EINTR))
            return false;
        done += max64(got, 0);
    }
    return true;
}

bool isolated_fail(Isolated *isolated, const char *path, Error *error)
{
    int status = reap(isolated);
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)
        return fail(error, STATUS_RESOURCE, "reading %s was killed, most likely for want of memory", path);
    if (WIFEXITED(status) && WEXITSTATUS(status) == STATUS_RESOURCE)
        return fail(error, STATUS_RESOURCE, "not enough memory to read %s", path);
    return fail(error, STATUS_DATA, "%s is damaged: its structure is broken", path);
}

void isolated_send_outcome(const Isolated *parent, bool done, const Error *error)
{
    if (isolated_send(parent, &done, sizeof done) && !done)
        isolated_send(parent, error, sizeof *error);
}

bool isolated_receive_outcome(Isolated *isolated, const char *path, Error *error)
{
    bool done;
    if (!isolated_receive(isolated, &done, sizeof done) ||
        (!done && !isolated_receive(isolated, error, sizeof *error)))
        return isolated_fail(isolated, path, error);
    return done;
}

typedef struct {
    bool (*read)(const void *request, Error *error);
    const void *request;
    int64_t bytes;
} Trial;

static void serve_trial(const Isolated *parent, void *context)
{
    const Trial *trial = context;
    Error error = {0};
    isolated_allow(trial->bytes);
    isolated_send_outcome(parent, trial->read(trial->request, &error), &error);
}

bool isolated_read(bool (*read)(const void *request, Error *error), const void *request, const char *path,
                   int64_t bytes, Error *error)
{
    Isolated isolated;
    TRY(isolated_start(&isolated, serve_trial, &(Trial){read, request, bytes}, error));
    bool passed = isolated_receive_outcome(&isolated, path, error);
    isolated_stop(&isolated);
    return passed;
}
