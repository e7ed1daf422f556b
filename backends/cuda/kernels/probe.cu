/* Asks which of the compiled forms of our kernels a card has been given. */
#include "backends/cuda/kernels/launch.cuh"

KERNEL probe_kernel()
{
}

/*
 * What was compiled for an older card lacks the wait in await_earlier_work, even on a new one. Graphs
 * take such launches from CUDA 12.3 on.
 */
bool kernels_can_start_early(Device *device)
{
    cudaFuncAttributes compiled = {};
    device_check(device, cudaFuncGetAttributes(&compiled, (const void *)probe_kernel), "starting");
    return compiled.ptxVersion >= CAPABILITY_HOPPER && CUDART_VERSION >= 12030;
}
