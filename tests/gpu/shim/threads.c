/*
 * Runs a kernel's threads on the host, block by block, forwards and backwards by turns. A thread that meets a
 * barrier keeps its stack, a fibre, while the others catch up. A barrier that some never reach ends the
 * process.
 */
#include <stdalign.h>
#include <string.h>
#include <ucontext.h>

#include "tests/gpu/shim/shim.h"

enum { WARP = 32, MAX_THREADS = 256, STACK_BYTES = 128 * 1024 };

typedef struct {
    void (*thread)(const void *call);
    unsigned blocks, threads;
    alignas(16) char call[4096];
} Grid;

typedef struct {
    void *resume[5]; /* for __builtin_setjmp, which unlike swapcontext makes no system call */
    bool started, waiting;
} Fibre;

typedef struct {
    unsigned arrived, round;
} Barrier;

uint3 threadIdx, blockIdx;

static struct {
    const Grid *grid;
    bool backwards;
    unsigned begun, awaited, finished, arrivals;
    Fibre scheduler, fibres[MAX_THREADS], *running;
    Barrier of_block, of_warp[MAX_THREADS / WARP];
    uint64_t offers[2][MAX_THREADS]; /* by round, as a quick thread may be one round ahead */
} block;

static void work(void);

UNCHECKED __attribute__((noinline)) static void enter(Fibre *fibre)
{
    static alignas(16) char stacks[MAX_THREADS][STACK_BYTES];
    static ucontext_t start;
    if (fibre->started || fibre == &block.scheduler)
        __builtin_longjmp(fibre->resume, 1);
    fibre->started = true;
    getcontext(&start);
    start.uc_stack = (stack_t){.ss_sp = stacks[block.running - block.fibres], .ss_size = STACK_BYTES};
    makecontext(&start, work, 0);
    setcontext(&start);
}

UNCHECKED __attribute__((noinline)) static void switch_to(Fibre *fibre)
{
    Fibre *from = block.running ? block.running : &block.scheduler;
    block.running = fibre;
    if (!__builtin_setjmp(from->resume))
        enter(fibre);
}

static void work(void)
{
    for (;; switch_to(&block.scheduler))
        for (; block.begun < block.grid->threads; block.finished++) {
            threadIdx.x = block.backwards ? block.grid->threads - 1 - block.begun : block.begun;
            block.begun++;
            block.grid->thread(block.grid->call);
        }
}

static void meet(Barrier *barrier, unsigned size)
{
    unsigned thread = threadIdx.x, round = barrier->round;
    block.arrivals++;
    if (++barrier->arrived == size)
        *barrier = (Barrier){0, round + 1};
    block.running->waiting = true;
    while (barrier->round == round)
        switch_to(&block.scheduler);
    block.running->waiting = false;
    threadIdx.x = thread;
}

void await_earlier_grids(void)
{
    block.awaited++;
}

void block_barrier(void)
{
    meet(&block.of_block, block.grid->threads);
}

const uint64_t *warp_exchange(uint64_t offer)
{
    Barrier *barrier = &block.of_warp[threadIdx.x / WARP];
    uint64_t *offers = block.offers[barrier->round % 2] + (threadIdx.x - threadIdx.x % WARP);
    offers[threadIdx.x % WARP] = offer;
    meet(barrier, WARP);
    return offers;
}

static void run_block(void)
{
    Fibre *end = block.fibres;
    block.begun = block.awaited = block.finished = 0;
    while (block.begun < block.grid->threads)
        switch_to(end++);
    while (block.finished < block.grid->threads) {
        unsigned progress = block.arrivals + block.finished;
        for (Fibre *fibre = block.fibres; fibre < end; fibre++)
            if (fibre->waiting)
                switch_to(fibre);
        REQUIRE(block.arrivals + block.finished != progress); /* else some thread missed a barrier */
    }
    REQUIRE(block.awaited == block.grid->threads);
}

static void run_grid(const void *arguments)
{
    const Grid *grid = block.grid = arguments;
    block.backwards = !block.backwards;
    for (unsigned i = 0; i < grid->blocks; i++) {
        blockIdx.x = block.backwards ? grid->blocks - 1 - i : i;
        run_block();
    }
}

cudaError_t launch_grid(const cudaLaunchConfig_t *config, void (*thread)(const void *call), const void *call,
                        size_t bytes)
{
    dim3 blocks = config->gridDim, threads = config->blockDim;
    REQUIRE(blocks.x >= 1 && blocks.x <= INT32_MAX && blocks.y * blocks.z == 1);
    REQUIRE(threads.x >= 1 && threads.x <= MAX_THREADS && threads.x % WARP == 0 &&
            threads.y * threads.z == 1);
    REQUIRE(config->dynamicSmemBytes == 0);
    for (unsigned i = 0; i < config->numAttrs; i++)
        REQUIRE(config->attrs[i].id == cudaLaunchAttributeProgrammaticStreamSerialization &&
                shim_capability() >= 90);
    Grid grid = {thread, blocks.x, threads.x};
    memcpy(grid.call, call, bytes);
    stream_add(config->stream, run_grid, &grid, sizeof grid);
    return cudaSuccess;
}
