/*
 * A stand-in for a GPU, for tests only. The backend's own host code and kernels are compiled for the host and
 * linked with fakes of the CUDA runtime, cuBLAS, cuDNN and NCCL, which end the process on any call that the
 * real ones would refuse or leave undefined. It shows that our indexing, arguments and ordering agree with
 * the libraries' documents. It shows nothing about a card.
 *
 * SHIM_LACKS   driver, new-driver, card, or a library such as cudnn_ops: what the host is to be without;
 *              algorithms, for libraries that refuse every shape; network, answer or shared-memory, for NCCL
 * SHIM_CARD    the compute capability, such as 61 for 6.1; 90 if not given
 * SHIM_CUDA    the major version of the toolkit that built it; SHIM_CUDNN is cuDNN's, such as 91002
 * SHIM_BREAKS  the number of the graph launch during which the card fails for good
 * SHIM_IDLES   if set, kernels and library calls are checked and counted but not run, so results are zeros
 * SHIM_MEMORY  the card's bytes
 * SHIM_REPORT  a file that gets `counts`, as JSON, when the process ends
 */
#pragma once

#include <cuda_runtime_api.h>

#include "engine/base/base.h"

#define REQUIRE(condition) ((condition) ? (void)0 : shim_abort(__func__, #condition))
#define EXPORTED __attribute__((visibility("default"))) /* for the backend's dlsym */
#define UNCHECKED __attribute__((no_sanitize("address", "undefined")))

void shim_abort(const char *function, const char *condition) __attribute__((noreturn));
bool shim_lacks(const char *what);
int shim_setting(const char *variable, int fallback);
int shim_capability(void);
int current_card(void);
bool card_is_broken(void);
bool card_idles(void);

typedef struct {
    int64_t peak_bytes, graph_launches, loose_launches, host_waits, cudnn_loads, nccl_loads, sums;
    int64_t captures;
    /* Of the graph with the most launches: those, and the longest chain of them that must run in turn. */
    int64_t most_launches, critical_path;
} Counts;

extern Counts counts;

/*
 * Device memory: whether a range lies in one block; and whether it may be touched, as only queued work may.
 */
bool is_on_device(const void *start, int64_t bytes);
void open_device_memory(bool open);

/* Queues run(a copy of the arguments). It runs at some later time that the stream's order allows. */
void stream_add(cudaStream_t stream, void (*run)(const void *arguments), const void *arguments, size_t bytes);
/* The same, even on an idle card; and the stream stands still while the optional ready(them) is false. */
void stream_add_when(cudaStream_t stream, bool (*ready)(const void *arguments),
                     void (*run)(const void *arguments), const void *arguments, size_t bytes);
bool is_capturing(void);

/* Kernels. A thread that has to wait for others is set aside until they come. */
extern uint3 threadIdx, blockIdx;
cudaError_t launch_grid(const cudaLaunchConfig_t *config, void (*thread)(const void *call), const void *call,
                        size_t bytes);
void await_earlier_grids(void); /* every thread must, since a launch may let it start early */
void block_barrier(void);
const uint64_t *warp_exchange(uint64_t offer); /* the offers of all 32 */

/* The libraries' operands, as contiguous floats and back. Reading for tf32 drops the bits that it lacks. */
typedef struct {
    void *data;
    int64_t rows, columns, stride;
    bool bf16;
} Matrix;

bool matrix_is_on_device(Matrix matrix);
bool matrices_overlap(Matrix a, Matrix b);
float *matrix_read(Matrix matrix, bool transposed, bool tf32); /* the caller frees it */
void matrix_write(Matrix matrix, const float *values, float alpha, float beta);
void add_scaled(float *sums, float factor, const float *values, int64_t count);
float dot_product(const float *a, const float *b, int64_t count);
