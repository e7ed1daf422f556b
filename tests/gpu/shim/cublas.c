/* A fake cuBLAS: column-major, as the real one is, with the types and limits that its manual gives for
 * GemmEx. */
#include <cublas_v2.h>
#include <stdlib.h>

#include "engine/base/memory.h"
#include "tests/gpu/shim/shim.h"

enum { MAX_WORKSPACES = 8 };

struct cublasContext {
    cudaStream_t stream;
    cublasMath_t math;
    bool has_workspace;
    void *workspaces[MAX_WORKSPACES];
    cudaStream_t owners[MAX_WORKSPACES];
};

EXPORTED cublasStatus_t cublasCreate_v2(cublasHandle_t *handle)
{
    REQUIRE(!is_capturing());
    *handle = allocate(sizeof **handle);
    return CUBLAS_STATUS_SUCCESS;
}

EXPORTED cublasStatus_t cublasDestroy_v2(cublasHandle_t handle)
{
    free(handle);
    return CUBLAS_STATUS_SUCCESS;
}

EXPORTED const char *cublasGetStatusString(cublasStatus_t status)
{
    return status ? "an error of the shim" : "success";
}

EXPORTED cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode)
{
    handle->math = mode;
    return CUBLAS_STATUS_SUCCESS;
}

EXPORTED cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t streamId)
{
    handle->stream = streamId;
    handle->has_workspace = false;
    return CUBLAS_STATUS_SUCCESS;
}

/* Two streams that shared one would race. */
EXPORTED cublasStatus_t cublasSetWorkspace_v2(cublasHandle_t handle, void *workspace,
                                              size_t workspaceSizeInBytes)
{
    REQUIRE((uintptr_t)workspace % 256 == 0 && workspaceSizeInBytes >= 16 * KIB);
    REQUIRE(is_on_device(workspace, (int64_t)workspaceSizeInBytes));
    int i = 0;
    while (i < MAX_WORKSPACES && handle->workspaces[i] && handle->workspaces[i] != workspace)
        i++;
    REQUIRE(i < MAX_WORKSPACES && (!handle->owners[i] || handle->owners[i] == handle->stream));
    handle->workspaces[i] = workspace;
    handle->owners[i] = handle->stream;
    handle->has_workspace = true;
    return CUBLAS_STATUS_SUCCESS;
}

/* A row of each Matrix here is a column to the caller. */
typedef struct {
    Matrix a, b, c;
    bool transpose_a, transpose_b, tf32;
    float alpha, beta;
} Gemm;

static Matrix stored(const void *data, cudaDataType type, cublasOperation_t operation, int rows, int columns,
                     int leading)
{
    bool transposed = operation == CUBLAS_OP_T;
    Matrix matrix = {(void *)data, transposed ? rows : columns, transposed ? columns : rows, leading,
                     type == CUDA_R_16BF};
    REQUIRE((type == CUDA_R_32F || type == CUDA_R_16BF) && (transposed || operation == CUBLAS_OP_N));
    REQUIRE(rows > 0 && columns > 0 && leading >= matrix.columns && matrix_is_on_device(matrix));
    return matrix;
}

static void multiply(const void *arguments)
{
    const Gemm *is = arguments;
    int64_t m = is->c.columns, n = is->c.rows, k = is->transpose_a ? is->a.columns : is->a.rows;
    float *a = matrix_read(is->a, is->transpose_a, is->tf32),
          *b = matrix_read(is->b, is->transpose_b, is->tf32);
    float *c = allocate(sizeof(float) * (size_t)(m * n));
    for (int64_t j = 0; j < n; j++)
        for (int64_t l = 0; l < k; l++)
            add_scaled(c + j * m, b[j * k + l], a + l * m, m);
    matrix_write(is->c, c, is->alpha, is->beta);
    free(a);
    free(b);
    free(c);
}

EXPORTED cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t transa,
                                     cublasOperation_t transb, int m, int n, int k, const void *alpha,
                                     const void *A, cudaDataType Atype, int lda, const void *B,
                                     cudaDataType Btype, int ldb, const void *beta, void *C,
                                     cudaDataType Ctype, int ldc, cublasComputeType_t computeType,
                                     cublasGemmAlgo_t algo)
{
    Gemm gemm = {stored(A, Atype, transa, m, k, lda),
                 stored(B, Btype, transb, k, n, ldb),
                 stored(C, Ctype, CUBLAS_OP_N, m, n, ldc),
                 transa == CUBLAS_OP_T,
                 transb == CUBLAS_OP_T,
                 computeType == CUBLAS_COMPUTE_32F_FAST_TF32,
                 *(const float *)alpha,
                 *(const float *)beta};
    REQUIRE(Atype == Btype && (Ctype == Atype || Ctype == CUDA_R_32F));
    REQUIRE(computeType == CUBLAS_COMPUTE_32F || (gemm.tf32 && Atype == CUDA_R_32F));
    REQUIRE(!matrices_overlap(gemm.a, gemm.c) && !matrices_overlap(gemm.b, gemm.c));
    REQUIRE(handle->has_workspace && handle->math == CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
    REQUIRE(shim_capability() >= 80 || (Atype == CUDA_R_32F && !gemm.tf32));
    REQUIRE(algo == CUBLAS_GEMM_DEFAULT);
    if (shim_lacks("algorithms"))
        return CUBLAS_STATUS_NOT_SUPPORTED;
    stream_add(handle->stream, multiply, &gemm, sizeof gemm);
    return CUBLAS_STATUS_SUCCESS;
}
