/*
 * A Team over MPI. A library makes progress only inside its own calls, so sums that are to overlap with the
 * backward pass are made by a thread of their own. The main thread calls MPI only while that one is idle.
 */
#include <mpi.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>

#include "backends/mpi/mpi_module.h"
#include "engine/base/clock.h"
#include "engine/base/memory.h"
#include "engine/core/module.h"

enum {
    MAX_QUEUED = 64,
    MOST_AT_ONCE = 1 << 28,  /* MPI counts in int */
    ADDED_AT_ONCE = 1 << 16, /* floats, which are still in the cache when they are added */
};

typedef struct {
    Team team;
    float received[ADDED_AT_ONCE];
    pthread_t summer;
    pthread_mutex_t lock; /* over what follows */
    pthread_cond_t changed;
    struct {
        float *values;
        int64_t count;
    } queue[MAX_QUEUED];
    int64_t queued, summed;
    bool closing;
} Transport;

static const double PATIENCE = 0.005; /* of a thread that has nothing else to do */

/* MPI's own waits spin. This one sleeps between polls after `patience` seconds, to free the core. */
static void await(MPI_Request *request, double patience)
{
    const double start = clock_seconds();
    for (int done = 0;;) {
        MPI_Test(request, &done, MPI_STATUS_IGNORE);
        if (done)
            return;
        const double waited = clock_seconds() - start;
        if (waited >= patience)
            nanosleep(&(struct timespec){.tv_nsec = waited < 0.1 ? 50000 : 1000000}, NULL);
        else
            sched_yield();
    }
}

static void maximum(Team *self __attribute__((unused)), int64_t *values, int count)
{
    MPI_Request request;
    MPI_Iallreduce(MPI_IN_PLACE, values, count, MPI_INT64_T, MPI_MAX, MPI_COMM_WORLD, &request);
    await(&request, PATIENCE);
}

static void broadcast(Team *self __attribute__((unused)), void *data, int64_t bytes, int root)
{
    for (int64_t at = 0; at < bytes; at += MOST_AT_ONCE)
        MPI_Bcast((char *)data + at, (int)min64(bytes - at, MOST_AT_ONCE), MPI_BYTE, root, MPI_COMM_WORLD);
}

static void await_all_ranks(double patience)
{
    MPI_Request request;
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    await(&request, patience);
}

static int rank_after(const Team *team, int places)
{
    return (team->rank + team->size + places) % team->size;
}

static Shard piece_of(Shard shard, int64_t at, int64_t most)
{
    at = min64(at, shard.count);
    return (Shard){shard.first + at, min64(most, shard.count - at)};
}

/*
 * MPI_Reduce_scatter would copy all the values aside first, and choose its order of adding by the network.
 * Here each rank trades with one other after another, so the sum has the same bits wherever they run.
 */
static void sum_shard(Transport *transport, float *values, int64_t count, double patience)
{
    const Team *team = &transport->team;
    const Shard own = team_shard(team, team->rank, count);
    await_all_ranks(patience);
    for (int turn = 1; turn < team->size; turn++) {
        const int to = rank_after(team, turn), from = rank_after(team, -turn);
        for (int64_t at = 0; at < team_shard(team, 0, count).count; at += ADDED_AT_ONCE) {
            const Shard out = piece_of(team_shard(team, to, count), at, ADDED_AT_ONCE);
            const Shard in = piece_of(own, at, ADDED_AT_ONCE);
            MPI_Sendrecv(values + out.first, (int)out.count, MPI_FLOAT, to, 0, transport->received,
                         (int)in.count, MPI_FLOAT, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            MPI_Reduce_local(transport->received, values + in.first, (int)in.count, MPI_FLOAT, MPI_SUM);
        }
    }
}

static void *sum_queued(void *argument)
{
    Transport *transport = argument;
    pthread_mutex_lock(&transport->lock);
    while (!transport->closing) {
        if (transport->summed == transport->queued) {
            pthread_cond_wait(&transport->changed, &transport->lock);
            continue;
        }
        const int64_t next = transport->summed % MAX_QUEUED;
        pthread_mutex_unlock(&transport->lock);
        sum_shard(transport, transport->queue[next].values, transport->queue[next].count, 0);
        pthread_mutex_lock(&transport->lock);
        transport->summed++;
        pthread_cond_broadcast(&transport->changed);
    }
    pthread_mutex_unlock(&transport->lock);
    return NULL;
}

static void reduce_scatter(Team *self, float *values, int64_t count, bool last)
{
    Transport *transport = (Transport *)self;
    pthread_mutex_lock(&transport->lock);
    while (transport->queued - transport->summed > (last ? 0 : MAX_QUEUED - 1))
        pthread_cond_wait(&transport->changed, &transport->lock);
    if (!last) {
        transport->queue[transport->queued % MAX_QUEUED].values = values;
        transport->queue[transport->queued++ % MAX_QUEUED].count = count;
        pthread_cond_broadcast(&transport->changed);
    }
    pthread_mutex_unlock(&transport->lock);
    if (last)
        sum_shard(transport, values, count, PATIENCE);
}

static void all_gather(Team *self, float *values, int64_t count)
{
    const Shard own = team_shard(self, self->rank, count);
    await_all_ranks(PATIENCE);
    for (int turn = 1; turn < self->size; turn++) {
        const int to = rank_after(self, turn), from = rank_after(self, -turn);
        for (int64_t at = 0; at < team_shard(self, 0, count).count; at += MOST_AT_ONCE) {
            const Shard out = piece_of(own, at, MOST_AT_ONCE);
            const Shard in = piece_of(team_shard(self, from, count), at, MOST_AT_ONCE);
            MPI_Sendrecv(values + out.first, (int)out.count, MPI_FLOAT, to, 0, values + in.first,
                         (int)in.count, MPI_FLOAT, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
    }
}

static void close_transport(Team *self)
{
    Transport *transport = (Transport *)self;
    pthread_mutex_lock(&transport->lock);
    transport->closing = true;
    pthread_cond_broadcast(&transport->changed);
    pthread_mutex_unlock(&transport->lock);
    pthread_join(transport->summer, NULL);
    await_all_ranks(0);
    MPI_Finalize();
    free(transport);
}

static void survey_host(Team *team)
{
    MPI_Comm host;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, team->rank, MPI_INFO_NULL, &host);
    MPI_Comm_rank(host, &team->local_rank);
    MPI_Comm_size(host, &team->local_size);
    cpu_set_t processors = {0};
    sched_getaffinity(0, sizeof processors, &processors);
    MPI_Allreduce(MPI_IN_PLACE, &processors, sizeof processors, MPI_BYTE, MPI_BOR, host);
    team->host_processors = (int)max64(1, CPU_COUNT(&processors));
    MPI_Comm_free(&host);
}

/* Signals are blocked meanwhile, so that neither MPI's threads nor ours take any from the main thread. */
static Team *join(Error *error)
{
    Transport *transport = allocate(sizeof *transport);
    transport->team = (Team){.maximum = maximum,
                             .broadcast = broadcast,
                             .reduce_scatter = reduce_scatter,
                             .all_gather = all_gather,
                             .close = close_transport};
    pthread_mutex_init(&transport->lock, NULL);
    pthread_cond_init(&transport->changed, NULL);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    int level = MPI_THREAD_SINGLE;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &level);
    bool started = level >= MPI_THREAD_SERIALIZED &&
                   pthread_create(&transport->summer, NULL, sum_queued, transport) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!started) {
        error_set(error, STATUS_RESOURCE, "cannot start a thread for MPI, or this MPI does not allow one");
        free(transport);
        return NULL;
    }
    MPI_Comm_rank(MPI_COMM_WORLD, &transport->team.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &transport->team.size);
    survey_host(&transport->team);
    return &transport->team;
}

static const MpiModule functions = {join};

MODULE_EXPORT(mpi, &functions);
