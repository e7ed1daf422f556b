/*
 * The thread pool. A run ends when its tasks are done, not when every thread has shown up, so a thread that
 * sleeps or has lost its core delays nobody unless it is in the middle of a task.
 */
#include "backends/cpu/threads.h"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/clock.h"
#include "engine/base/memory.h"

enum { CACHE_LINE = 64, STACK_BYTES = 1 << 20, SPINS_PER_YIELD = 256 };

/* Workers spin through the gap between two steps, since waking from sleep would double a small model's step.
 */
static const double SPIN_SECONDS = 200e-6;

typedef struct {
    alignas(CACHE_LINE) _Atomic uint64_t share; /* its unclaimed tasks: the first, and the end << 32 */
    atomic_bool asleep;
    alignas(CACHE_LINE) sem_t wakeup;
    Threads *pool, *solo;
    pthread_t thread;
    void *scratch;
} Member;

struct Threads {
    int count, started;
    bool is_solo;
    atomic_bool stopping;
    uint64_t callers_mode;
    char *scratch;
    /* The current run. It cannot change under a thread that holds one of its tasks. */
    alignas(CACHE_LINE) Task *task;
    const void *job;
    int sharers;
    alignas(CACHE_LINE) _Atomic int64_t unfinished;
    Member members[]; /* the caller first */
};

#if defined(__x86_64__)
enum { FLUSH_DENORMALS = 0x8040 };
#define float_mode() __builtin_ia32_stmxcsr()
#define set_float_mode(mode) __builtin_ia32_ldmxcsr((unsigned)(mode))
#define relax() __builtin_ia32_pause()
#elif defined(__aarch64__)
enum { FLUSH_DENORMALS = 1 << 24 };
static uint64_t float_mode(void)
{
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}
#define set_float_mode(mode) __asm__ volatile("msr fpcr, %0" : : "r"((uint64_t)(mode)))
#define relax() __asm__ volatile("yield")
#else
enum { FLUSH_DENORMALS = 0 };
#define float_mode() 0
#define set_float_mode(mode) (void)(mode)
#define relax() (void)0
#endif

static bool is_empty(uint64_t share)
{
    return (uint32_t)share == share >> 32;
}

static bool has_work(Member *member)
{
    return !is_empty(member->share) || member->pool->stopping;
}

static bool run_is_over(Member *member)
{
    return member->pool->unfinished == 0;
}

static void wake(Member *member)
{
    if (member->asleep && atomic_exchange(&member->asleep, false))
        sem_post(&member->wakeup);
}

/* Returns false after SPIN_SECONDS. It yields as it spins, as the awaited thread may need this core. */
static bool spin_until(Member *member, bool (*ready)(Member *))
{
    for (double deadline = 0;; sched_yield()) {
        for (int spin = 0; spin < SPINS_PER_YIELD; spin++) {
            if (ready(member))
                return true;
            relax();
        }
        if (deadline == 0)
            deadline = clock_seconds() + SPIN_SECONDS;
        else if (clock_seconds() > deadline)
            return false;
    }
}

static void wait_until(Member *member, bool (*ready)(Member *))
{
    while (!spin_until(member, ready)) {
        member->asleep = true;
        if (ready(member) && atomic_exchange(&member->asleep, false))
            return;
        while (sem_wait(&member->wakeup) != 0)
            continue; /* a signal interrupted the wait */
    }
}

/* Claims a task of a share: its owner from the front, others from the back. Returns -1 if it is empty. */
static int64_t claim(Member *owner, bool front)
{
    uint64_t share = owner->share;
    while (!is_empty(share))
        if (atomic_compare_exchange_weak(&owner->share, &share, front ? share + 1 : share - (1ULL << 32)))
            return front ? (uint32_t)share : (int64_t)(share >> 32) - 1;
    return -1;
}

static int64_t run_share(Member *member, Member *owner)
{
    int64_t done = 0;
    for (int64_t index; (index = claim(owner, owner == member)) >= 0; done++)
        member->pool->task(member->pool->job, index, member->scratch);
    return done;
}

static void take_part(Member *member)
{
    Threads *pool = member->pool;
    int64_t place = member - pool->members, done = run_share(member, member);
    if (done == 0)
        return; /* the run may be over, and its description stale */
    for (int i = 1; i < pool->sharers; i++)
        done += run_share(member, &pool->members[(place + i) % pool->sharers]);
    if (atomic_fetch_sub(&pool->unfinished, done) == done)
        wake(&pool->members[0]);
}

static void *work(void *argument)
{
    Member *member = argument;
    set_float_mode(float_mode() | FLUSH_DENORMALS);
    while (!member->pool->stopping) {
        wait_until(member, has_work);
        take_part(member);
    }
    return NULL;
}

void threads_run(Threads *threads, int64_t count, Task *task, const void *job)
{
    Member *caller = &threads->members[0];
    int sharers = (int)min64(count, threads->count);
    if (sharers <= 1) {
        for (int64_t index = 0; index < count; index++)
            task(job, index, caller->scratch);
        return;
    }
    assert(count <= UINT32_MAX);
    threads->task = task;
    threads->job = job;
    threads->sharers = sharers;
    atomic_store_explicit(&threads->unfinished, count, memory_order_relaxed);
    for (int i = 0; i < sharers; i++) {
        threads->members[i].share = (uint64_t)(count * i / sharers) | (uint64_t)(count * (i + 1) / sharers)
                                                                          << 32;
        wake(&threads->members[i]);
    }
    take_part(caller);
    wait_until(caller, run_is_over);
}

Threads *threads_solo(const Threads *threads, const void *scratch)
{
    return threads->members[((const char *)scratch - threads->scratch) / THREAD_BYTES].solo;
}

bool threads_are_solo(const Threads *threads)
{
    return threads->is_solo;
}

void threads_enter(Threads *threads)
{
    threads->callers_mode = float_mode();
    set_float_mode(threads->callers_mode | FLUSH_DENORMALS);
}

void threads_leave(Threads *threads)
{
    set_float_mode(threads->callers_mode);
}

/* Workers inherit a mask that blocks every signal, which leaves those to the main thread. */
static bool start_workers(Threads *threads, Error *error)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    int failure = 0;
    while (!failure && threads->started < threads->count) {
        Member *member = &threads->members[threads->started];
        failure = pthread_create(&member->thread, &attributes, work, member);
        threads->started += !failure;
    }
    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return !failure || fail(error, STATUS_RESOURCE, "cannot start %d threads (%s); lower 'threads'",
                            threads->count, strerror(failure));
}

Threads *threads_start(int count, Error *error)
{
    /* The members' solo pools follow the pool itself. */
    const size_t pool_bytes = sizeof(Threads) + (size_t)count * sizeof(Member);
    const size_t solo_bytes = sizeof(Threads) + sizeof(Member),
                 bytes = pool_bytes + (size_t)count * solo_bytes;
    Threads *threads = allocate_large((int64_t)bytes, "the thread pool", error);
    if (!threads)
        return NULL;
    memset(threads, 0, bytes);
    threads->scratch = allocate_large((int64_t)count * THREAD_BYTES, "the threads' scratch space", error);
    if (!threads->scratch) {
        free(threads);
        return NULL;
    }
    threads->count = count;
    threads->started = 1;
    for (int64_t i = 0; i < count; i++) {
        threads->members[i].pool = threads;
        Threads *solo = threads->members[i].solo =
            (Threads *)((char *)threads + pool_bytes + (size_t)i * solo_bytes);
        solo->count = 1;
        solo->is_solo = true;
        threads->members[i].scratch = solo->members[0].scratch = threads->scratch + i * THREAD_BYTES;
        sem_init(&threads->members[i].wakeup, 0, 0);
    }
    if (start_workers(threads, error))
        return threads;
    threads_stop(threads);
    return NULL;
}

void threads_stop(Threads *threads)
{
    if (!threads)
        return;
    threads->stopping = true;
    for (int i = 1; i < threads->started; i++)
        wake(&threads->members[i]);
    for (int i = 1; i < threads->started; i++)
        pthread_join(threads->members[i].thread, NULL);
    for (int i = 0; i < threads->count; i++)
        sem_destroy(&threads->members[i].wakeup);
    free(threads->scratch);
    free(threads);
}
