/* The signal handlers, and the flags through which they reach the rest of the program. */
#include "cmd/cli/signals.h"

#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#include "engine/base/clock.h"
#include "engine/base/error.h"

/* timeout(1), systemd and a closing terminal send two signals at once. Within this time they count as one. */
enum { ECHO_MILLISECONDS = 100 };

static struct {
    atomic_int stop;
    atomic_llong stop_milliseconds;
    atomic_bool checkpoint;
    atomic_bool owes_json;
    atomic_bool must_finish;
} requests;

/* A handler cannot call printf, and must not wait for a reader. */
static void leave_at_once(int number)
{
    char json[] =
        "{\"exit_code\": ###, \"status\": \"interrupted\", \"error\": \"stopped by a second signal\", "
        "\"warnings\": []}\n";
    char *digit = strrchr(json, '#');
    for (int code = STATUS_SIGNAL + number; code > 0; code /= 10)
        *digit-- = (char)('0' + code % 10);
    if (requests.owes_json && poll(&(struct pollfd){STDOUT_FILENO, POLLOUT}, 1, 0) == 1)
        (void)!write(STDOUT_FILENO, json, sizeof json - 1);
    _exit(STATUS_SIGNAL + number);
}

/* SIGALRM has no SA_RESTART, so it ends a blocking call with EINTR. It is passed on to the main thread. */
static void interrupt_wait(int number)
{
    if (gettid() != getpid())
        tgkill(getpid(), getpid(), number);
}

/* The timer repeats, so that it also interrupts calls that begin to block after the request to stop. */
static void start_interrupting_waits(void)
{
    const struct itimerval ticks = {.it_value.tv_sec = 1, .it_interval.tv_usec = 200000};
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = interrupt_wait}, NULL);
    setitimer(ITIMER_REAL, &ticks, NULL);
}

static void ask_to_stop(int number)
{
    long long now = (long long)(1000 * clock_seconds()) + 1, first = 0;
    if (atomic_compare_exchange_strong(&requests.stop_milliseconds, &first, now)) {
        requests.stop = number;
        start_interrupting_waits();
    } else if (now - first > ECHO_MILLISECONDS && !requests.must_finish) {
        leave_at_once(number);
    }
}

static void ask_for_checkpoint(int number)
{
    (void)number;
    requests.checkpoint = true;
}

static void handle(int number, void (*handler)(int))
{
    const struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};
    sigaction(number, &action, NULL);
}

void signals_install(void)
{
    struct sigaction hangup;
    sigaction(SIGHUP, NULL, &hangup);
    if (hangup.sa_handler != SIG_IGN) /* as under nohup */
        handle(SIGHUP, ask_to_stop);
    handle(SIGTERM, ask_to_stop);
    handle(SIGINT, ask_to_stop);
    handle(SIGUSR1, ask_for_checkpoint);
    handle(SIGPIPE, SIG_IGN);
    handle(SIGXFSZ, SIG_IGN);
}

void signals_owe_json(bool owed)
{
    requests.owes_json = owed;
}

void signals_forbid_sudden_exit(void)
{
    requests.must_finish = true;
}

void signals_allow_sudden_exit(void)
{
    requests.must_finish = false;
}

int signals_stop_request(void)
{
    return requests.stop;
}

bool signals_take_checkpoint_request(void)
{
    return atomic_exchange(&requests.checkpoint, false);
}
