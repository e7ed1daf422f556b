/* Transposes a large F32 matrix through shared memory, so that both its reads and its writes are contiguous.
 */
#include "backends/cuda/kernels/launch.cuh"

enum { LINES = BLOCK / WARP }; /* of a tile of WARP by WARP, at a time */

KERNEL transpose_kernel(Tensor in, Tensor out, Divisor tiles_across)
{
    __shared__ float tile[WARP][WARP + 1]; /* the further column puts neighbouring rows in different banks */
    const int64_t down = tiles_across.into(blockIdx.x), top = down * WARP;
    const int64_t left = (blockIdx.x - down * tiles_across.value) * WARP;
    const int x = (int)threadIdx.x % WARP, line = (int)threadIdx.x / WARP;
    await_earlier_work();
#pragma unroll
    for (int i = 0; i < WARP; i += LINES)
        tile[line + i][x] =
            top + line + i < in.rows && left + x < in.columns ? at<float>(in, top + line + i, left + x) : 0;
    __syncthreads();
#pragma unroll
    for (int i = 0; i < WARP; i += LINES)
        if (left + line + i < out.rows && top + x < out.columns)
            at<float>(out, left + line + i, top + x) = tile[x][line + i];
}

void queue_transpose(Queue *queue, Tensor in, Tensor out)
{
    const int64_t across = divide_up(in.columns, WARP);
    launch(queue, divide_up(in.rows, WARP) * across * BLOCK, transpose_kernel, in, out, Divisor(across));
}
