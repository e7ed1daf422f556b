/*
 * The calls into NCCL. A sum spins on the card until every rank has joined it, and nothing tells it of a rank
 * whose card has failed. So while a sum is queued, the host never blocks on the card: it polls, with a limit.
 */
#include "backends/cuda/nccl.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "backends/cuda/library.h"
#include "engine/base/clock.h"
#include "engine/base/memory.h"

/* What we use of NCCL 2's interface. Stating it here lets a host without NCCL build for one that has it. */
enum { NCCL_VERSION = 2, NCCL_SUCCESS = 0, NCCL_SUM = 0, NCCL_FLOAT = 7 };

typedef struct {
    char bytes[128];
} Rendezvous;

typedef struct Communicator Communicator;

int ncclGetUniqueId(Rendezvous *rendezvous);
int ncclCommInitRank(Communicator **communicator, int ranks, Rendezvous rendezvous, int rank);
int ncclCommGetAsyncError(Communicator *communicator, int *status);
int ncclCommAbort(Communicator *communicator);
int ncclAllReduce(const void *in, void *out, size_t count, int type, int operation,
                  Communicator *communicator, cudaStream_t stream);
const char *ncclGetErrorString(int status);

/* clang-format off */
#define FUNCTIONS(F) \
    F(ncclGetUniqueId) F(ncclCommInitRank) F(ncclCommGetAsyncError) F(ncclCommAbort) F(ncclAllReduce) \
    F(ncclGetErrorString)
/* clang-format on */

/* A roll call comes before each step's sums, so no healthy rank is more than a few steps behind. */
enum { DEFAULT_PATIENCE_SECONDS = 300 };

struct Nccl {
    Link link;
    struct {
        FUNCTIONS(LIBRARY_POINTER)
    } call;
    Device *device;
    int card; /* the device's index, for a thread that outlives it */
    Communicator *communicator;
    double patience;
    bool given_up, has_aborter;
    pthread_t aborter;
};

static const char *const MEETING = "meeting the other ranks";
static const char *const SUMMING = "summing the gradients";

static bool check(Nccl *nccl, int status, const char *doing)
{
    if (status != NCCL_SUCCESS)
        device_fail(nccl->device, STATUS_RESOURCE, doing, "NCCL", nccl->call.ncclGetErrorString(status));
    return status == NCCL_SUCCESS;
}

/* A new thread starts on the first card, where NCCL would then make a context for every rank. */
static void *abort_communicator(void *argument)
{
    Nccl *nccl = argument;
    cudaSetDevice(nccl->card);
    nccl->call.ncclCommAbort(nccl->communicator);
    return NULL;
}

/*
 * An abort stops the sums on the card at once, but may not return until the host's other ranks abort too.
 * Those may be waiting for this rank at a roll call, so the abort runs on a thread of its own.
 */
static void give_up(Nccl *nccl)
{
    if (nccl->given_up)
        return;
    nccl->given_up = true;
    nccl->has_aborter = pthread_create(&nccl->aborter, NULL, abort_communicator, nccl) == 0;
    if (!nccl->has_aborter)
        abort_communicator(nccl);
}

static bool is_summing(const Nccl *nccl)
{
    return !nccl->given_up && cudaStreamQuery(nccl->device->streams[STREAM_SUMS]) == cudaErrorNotReady;
}

static bool may_still_end(Nccl *nccl, double waited)
{
    Device *device = nccl->device;
    int trouble = NCCL_SUCCESS;
    if (waited > nccl->patience && !device->failure.status)
        error_set(
            &device->failure, STATUS_RESOURCE,
            "%s has waited %g s for the other ranks' gradients, so a card or the network has failed; if "
            "a step does take that long, raise TRAINER_NCCL_SECONDS",
            device->name.text, nccl->patience);
    return waited <= nccl->patience &&
           check(nccl, nccl->call.ncclCommGetAsyncError(nccl->communicator, &trouble), SUMMING) &&
           check(nccl, trouble, SUMMING);
}

void nccl_await(Nccl *nccl, cudaEvent_t event)
{
    const double start = clock_seconds();
    while (is_summing(nccl) && cudaEventQuery(event) == cudaErrorNotReady) {
        const double waited = clock_seconds() - start;
        if (!may_still_end(nccl, waited))
            give_up(nccl);
        else if (waited < 0.001)
            sched_yield();
        else
            nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
    }
    cudaError_t status = cudaEventSynchronize(event);
    device_check(nccl->device, status, "queued work");
    if (status != cudaSuccess)
        give_up(nccl); /* so that ranks on other hosts may see an error and stop waiting */
}

/* A rank that has failed still joins the sum if its card can, because the other ranks are waiting for it. */
static bool sum(Link *self, float *values, int64_t count, bool last, Error *error)
{
    Nccl *nccl = (Nccl *)self;
    Device *device = nccl->device;
    device_order(device, STREAM_RUNS, STREAM_SUMS);
    if (!nccl->given_up &&
        !check(nccl,
               nccl->call.ncclAllReduce(values, values, (size_t)count, NCCL_FLOAT, NCCL_SUM,
                                        nccl->communicator, device->streams[STREAM_SUMS]),
               SUMMING))
        give_up(nccl);
    if (last)
        device_order(device, STREAM_SUMS, STREAM_RUNS);
    return device_healthy(device, error);
}

/* A thread that does not end in time is detached, and then its argument must never be freed. */
static bool ends_within(pthread_t thread, double seconds)
{
    const double start = clock_seconds();
    while (pthread_tryjoin_np(thread, NULL) != 0) {
        if (clock_seconds() - start > seconds) {
            pthread_detach(thread);
            return false;
        }
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    }
    return true;
}

/* It aborts, since ncclCommDestroy waits for sums. Even an abort may wait for a rank that never started. */
static void close_link(Link *self)
{
    Nccl *nccl = (Nccl *)self;
    give_up(nccl);
    nccl->device->nccl = NULL;
    if (!nccl->has_aborter || ends_within(nccl->aborter, nccl->patience))
        free(nccl);
}

static bool load(Nccl *nccl)
{
    static const char *const names[] = {FUNCTIONS(LIBRARY_NAME) NULL};
    Error lack;
    /* Otherwise NCCL 2.22 and later connect inside the first sums, which block the host with no limit. */
    setenv("NCCL_RUNTIME_CONNECT", "0", false);
    return !getenv("TRAINER_NO_NCCL") && library_load("nccl", NCCL_VERSION, names, &nccl->call, &lack);
}

/* ncclCommInitRank has no time limit and cannot be cancelled, so it gets a thread that can be left behind. */
typedef struct {
    __typeof__(ncclCommInitRank) *join;
    int card, ranks, rank;
    Rendezvous rendezvous;
    Communicator *communicator;
    int status;
} Meeting;

static void *attend(void *argument)
{
    Meeting *meeting = argument;
    cudaSetDevice(meeting->card);
    meeting->status =
        meeting->join(&meeting->communicator, meeting->ranks, meeting->rendezvous, meeting->rank);
    return NULL;
}

static bool meet_ranks(Nccl *nccl, Team *team, Error *error)
{
    Device *device = nccl->device;
    Rendezvous rendezvous = {0};
    if (team_leads(team))
        TRY(check(nccl, nccl->call.ncclGetUniqueId(&rendezvous), MEETING));
    TRY(team_broadcast(team, &rendezvous, sizeof rendezvous, 0, error));

    Meeting *meeting = allocate(sizeof *meeting);
    *meeting = (Meeting){nccl->call.ncclCommInitRank, device->index, team->size, team->rank, rendezvous};
    pthread_t thread;
    const int refusal = pthread_create(&thread, NULL, attend, meeting);
    if (refusal) {
        free(meeting);
        device_fail(device, STATUS_RESOURCE, MEETING, "the system", strerror(refusal));
        return false;
    }
    if (!ends_within(thread, nccl->patience))
        return fail(&device->failure, STATUS_RESOURCE,
                    "%s has waited %g s for NCCL to start, so the ranks may not reach each other; "
                    "NCCL_SOCKET_IFNAME picks the network, and TRAINER_NCCL_SECONDS allows longer",
                    device->name.text, nccl->patience);
    if (check(nccl, meeting->status, MEETING))
        nccl->communicator = meeting->communicator;
    free(meeting);
    return nccl->communicator != NULL;
}

static double patience_seconds(void)
{
    const char *stated = getenv("TRAINER_NCCL_SECONDS");
    double seconds = stated ? strtod(stated, NULL) : 0;
    return seconds > 0 ? seconds : DEFAULT_PATIENCE_SECONDS;
}

bool nccl_link(Backend *self, Team *team, Link **link, Error *error)
{
    Device *device = (Device *)self;
    *link = NULL;
    if (!device_healthy(device, error))
        return false;
    Nccl *nccl = allocate(sizeof *nccl);
    *nccl =
        (Nccl){{sum, close_link}, .device = device, .card = device->index, .patience = patience_seconds()};
    const bool loaded = load(nccl);
    int64_t lacking = !loaded; /* on any rank, once they have voted */
    bool good = team_agree(team, &lacking, 1, error);
    if (good && loaded && !lacking)
        good = meet_ranks(nccl, team, error);
    if (!device_healthy(device, error))
        error_append(error,
                     "; NCCL_DEBUG=WARN tells more, and TRAINER_NO_NCCL=1 sums in host memory instead");
    if (!nccl->communicator) {
        free(nccl);
        return good;
    }
    device->nccl = nccl;
    *link = &nccl->link;
    return true;
}
