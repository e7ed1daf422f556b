/* Loads OpenBLAS and keeps clear of its traps. */
#include "backends/cpu/blas.h"

#include <dlfcn.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "engine/base/memory.h"

enum { ROW_MAJOR = 101, AS_IS = 111, TRANSPOSED = 112 }; /* CBLAS's constants */
enum { SERIAL_VARIANT = 0, MOST_CALLERS = 48 };          /* its table of buffers has at least 50 places */
enum { LEAST_SIDE = 384 };

typedef void Gemm(int order, int transpose_a, int transpose_b, int rows, int columns, int depth, float alpha,
                  const float *a, int a_stride, const float *b, int b_stride, float beta, float *out,
                  int out_stride);

struct Blas {
    Gemm *gemm;
    void (*set_openmp_threads)(int count); /* in the OpenMP variant, which asks each calling thread */
    sem_t seats;                           /* how many more threads may call it at once */
};

void blas_set_environment(const char *core_type)
{
    setenv("OPENBLAS_NUM_THREADS", "1", true); /* or it starts workers, each with 128 MiB mapped */
    /* It goes by model number, and gives processors newer than itself SSE3 kernels. */
    if (core_type)
        setenv("OPENBLAS_CORETYPE", core_type, false);
}

bool blas_suits(const Op *op)
{
    const Matmul *matmul = &op->matmul;
    if (op->kind != OP_MATMUL || matmul->b.type != TYPE_F32 || tensor_present(matmul->packed))
        return false;
    int64_t shortest = min64(min64(matmul->a.rows, matmul->a.columns), matmul->out.columns);
    int64_t longest =
        max64(max64(matmul->a.stride, matmul->b.stride), max64(matmul->out.stride, matmul->a.rows));
    int64_t tiles = tensor_count(matmul->out) / LEAST_SIDE / LEAST_SIDE;
    return shortest >= LEAST_SIDE && tiles >= 16 && longest <= INT32_MAX; /* its sizes are 32-bit */
}

int64_t blas_resident_bytes(int threads)
{
    return 4 * MIB + 2 * MIB * min64(threads, MOST_CALLERS);
}

static bool is_limited(int resource)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
}

Blas *blas_open(void)
{
    /* It maps 128 MiB for each caller, at any later time, and retries for ever if that fails. */
    if (is_limited(RLIMIT_AS) || is_limited(RLIMIT_DATA))
        return NULL;
    void *library = dlopen("libopenblas.so.0", RTLD_NOW | RTLD_LOCAL); /* stays for the life of the process */
    if (!library)
        return NULL;
    Gemm *gemm = (Gemm *)dlsym(library, "cblas_sgemm");
    int (*variant)(void) = (int (*)(void))dlsym(library, "openblas_get_parallel");
    void (*set_threads)(int) = (void (*)(int))dlsym(library, "openblas_set_num_threads");
    if (!gemm || !variant || !set_threads)
        return NULL;
    set_threads(1);
    Blas *blas = allocate(sizeof *blas);
    blas->gemm = gemm;
    blas->set_openmp_threads = (void (*)(int))dlsym(library, "omp_set_num_threads");
    /* The serial variant gives wrong products to concurrent callers. */
    sem_init(&blas->seats, 0, variant() == SERIAL_VARIANT ? 1 : MOST_CALLERS);
    return blas;
}

void blas_close(Blas *blas)
{
    if (blas)
        sem_destroy(&blas->seats);
    free(blas);
}

void blas_multiply(Blas *blas, const Matmul *tile)
{
    while (sem_wait(&blas->seats) != 0)
        continue; /* a signal */
    if (blas->set_openmp_threads)
        blas->set_openmp_threads(1);
    int64_t depth = tile->transpose_a ? tile->a.rows : tile->a.columns;
    blas->gemm(ROW_MAJOR, tile->transpose_a ? TRANSPOSED : AS_IS, tile->transpose_b ? TRANSPOSED : AS_IS,
               (int)tile->out.rows, (int)tile->out.columns, (int)depth, 1, tile->a.data, (int)tile->a.stride,
               tile->b.data, (int)tile->b.stride, tile->accumulate ? 1 : 0, tile->out.data,
               (int)tile->out.stride);
    sem_post(&blas->seats);
}
