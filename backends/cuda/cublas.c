/* The calls into cuBLAS. */
#include "backends/cuda/cublas.h"

#include <cublas_v2.h>
#include <limits.h>
#include <stdlib.h>

#include "backends/cuda/library.h"
#include "engine/base/memory.h"

/* clang-format off */
#define FUNCTIONS(F) \
    F(cublasCreate_v2) \
    F(cublasDestroy_v2) \
    F(cublasGetStatusString) \
    F(cublasSetMathMode) \
    F(cublasSetStream_v2) \
    F(cublasSetWorkspace_v2) \
    F(cublasGemmEx)
/* clang-format on */

struct Cublas {
    struct {
        FUNCTIONS(LIBRARY_POINTER)
    } call;
    cublasHandle_t handle;
    void *workspaces; /* products on different lanes repeat their bits only if each lane has its own */
};

/* Hopper's best kernels need 32 MiB, says cuBLAS's manual. A handle keeps one more for itself. */
static int64_t lane_workspace_bytes(const Device *device)
{
    return device->card.major >= 9 ? 32 * MIB : 8 * MIB;
}

static bool check(Device *device, cublasStatus_t status, const char *doing)
{
    if (status != CUBLAS_STATUS_SUCCESS)
        device_fail(device, status == CUBLAS_STATUS_INVALID_VALUE ? STATUS_BUG : STATUS_RESOURCE, doing,
                    "cuBLAS", device->cublas->call.cublasGetStatusString(status));
    return !device->failure.status;
}

bool cublas_open(Device *device)
{
    static const char *const names[] = {FUNCTIONS(LIBRARY_NAME) NULL};
    const cublasMath_t fp32_sums = CUBLAS_DEFAULT_MATH | CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
    Cublas *cublas = device->cublas = allocate(sizeof *cublas);
    device->backend.overhead_bytes += (LANE_COUNT + 1) * lane_workspace_bytes(device);
    return library_load("cublas", CUBLAS_VER_MAJOR, names, &cublas->call, &device->failure) &&
           device_check(device, cudaMalloc(&cublas->workspaces, LANE_COUNT * lane_workspace_bytes(device)),
                        "starting") &&
           check(device, cublas->call.cublasCreate_v2(&cublas->handle), "starting") &&
           check(device, cublas->call.cublasSetMathMode(cublas->handle, fp32_sums), "starting");
}

void cublas_close(Cublas *cublas)
{
    if (!cublas)
        return;
    if (cublas->handle)
        cublas->call.cublasDestroy_v2(cublas->handle);
    cudaFree(cublas->workspaces);
    free(cublas);
}

/* Setting the stream forgets the workspace, so the order matters. */
static bool move_to_lane(Queue *queue)
{
    Cublas *cublas = queue->device->cublas;
    const int64_t bytes = lane_workspace_bytes(queue->device);
    char *workspace = (char *)cublas->workspaces + queue->lane * bytes;
    return check(queue->device, cublas->call.cublasSetStream_v2(cublas->handle, queue->stream), "matmul") &&
           check(queue->device, cublas->call.cublasSetWorkspace_v2(cublas->handle, workspace, (size_t)bytes),
                 "matmul");
}

static bool fits(Tensor tensor)
{
    return max64(tensor.rows, max64(tensor.columns, tensor.stride)) <= INT_MAX;
}

static int leading(Tensor tensor)
{
    return (int)(tensor.rows == 1 ? tensor.columns : tensor.stride);
}

static cudaDataType type_of(Tensor tensor)
{
    return tensor.type == TYPE_BF16 ? CUDA_R_16BF : CUDA_R_32F;
}

/* cuBLAS reads our matrices as their transposes, so ask it for out' = b' * a'. */
bool cublas_multiply(Queue *queue, const Matmul *product)
{
    Tensor a = product->a, b = product->b, out = product->out;
    if (!fits(a) || !fits(b) || !fits(out))
        return false;
    if (!queue_is_live(queue) || !move_to_lane(queue))
        return true;
    Cublas *cublas = queue->device->cublas;
    bool tf32 = a.type == TYPE_F32 && queue->device->backend.precision != PRECISION_FP32;
    const float one = 1, kept = product->accumulate ? 1 : 0;
    cublasStatus_t status = cublas->call.cublasGemmEx(
        cublas->handle, product->transpose_b ? CUBLAS_OP_T : CUBLAS_OP_N,
        product->transpose_a ? CUBLAS_OP_T : CUBLAS_OP_N, (int)out.columns, (int)out.rows,
        (int)(product->transpose_a ? a.rows : a.columns), &one, b.data, type_of(b), leading(b), a.data,
        type_of(a), leading(a), &kept, out.data, type_of(out), leading(out),
        tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
    if (status == CUBLAS_STATUS_NOT_SUPPORTED)
        return false;
    check(queue->device, status, "matmul");
    return true;
}
