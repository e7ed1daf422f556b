/* Takes the place of the toolkit's header of this name, so that a C++ compiler can build the kernels. */
#pragma once

#include <cuda_runtime_api.h>
#include <math.h>
#include <string.h>
#include <type_traits>

extern "C" {
#include "tests/gpu/shim/shim.h"
}

#undef __shared__
#undef __forceinline__
#undef __launch_bounds__
#undef __grid_constant__
#define __shared__ static /* blocks run one after another */
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __grid_constant__
#define __syncthreads block_barrier
#define __ffs __builtin_ffs
#define HOLDS REQUIRE
#define cudaGridDependencySynchronize await_earlier_grids
#define cudaTriggerProgrammaticLaunchCompletion() /* nothing starts early here */

inline uint64_t __umul64hi(uint64_t a, uint64_t b)
{
    return (uint64_t)((unsigned __int128)a * b >> 64);
}

template <class Value> Value __shfl_xor_sync(unsigned mask, Value value, int distance)
{
    uint64_t offer = 0;
    REQUIRE(mask == 0xffffffff && distance > 0 && distance < 32);
    memcpy(&offer, &value, sizeof value);
    memcpy(&value, &warp_exchange(offer)[threadIdx.x % 32 ^ distance], sizeof value);
    return value;
}

inline unsigned __ballot_sync(unsigned mask, bool vote)
{
    REQUIRE(mask == 0xffffffff);
    const uint64_t *votes = warp_exchange(vote);
    unsigned ballot = 0;
    for (int lane = 0; lane < 32; lane++)
        ballot |= (unsigned)votes[lane] << lane;
    return ballot;
}

template <class... Parameters, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t *config, void (*kernel)(Parameters...),
                               const Arguments &...arguments)
{
    auto call = [=] { kernel(arguments...); };
    using Call = decltype(call);
    static_assert(std::is_trivially_copyable<Call>::value && sizeof call <= 4096,
                  "a kernel's parameters are 4 KiB of bytes");
    return launch_grid(
        config, [](const void *copy) { (*static_cast<const Call *>(copy))(); }, &call, sizeof call);
}
