/* Fake device memory. It starts as NaN, the host faults on touching it, and ASan guards the gaps between
 * blocks. */
#include <sanitizer/asan_interface.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "tests/gpu/shim/shim.h"

#define ADDRESS_BYTES (64 * GIB)
#define JUNK_BYTES (2 * MIB) /* of each block: more would only slow the tests */

enum { MAX_BLOCKS = 1024, GAP = 256 };

typedef struct {
    int64_t start, bytes;
} Block;

static struct {
    char *base;
    bool open;
    int64_t used;
    int count;
    Block blocks[MAX_BLOCKS]; /* in order of address */
} heap;

void open_device_memory(bool open)
{
    if (heap.base && open != heap.open)
        REQUIRE(mprotect(heap.base, ADDRESS_BYTES, open ? PROT_READ | PROT_WRITE : PROT_NONE) == 0);
    heap.open = open;
}

bool is_on_device(const void *start, int64_t bytes)
{
    int64_t offset = (int64_t)((uintptr_t)start - (uintptr_t)heap.base);
    for (const Block *block = heap.blocks; block < heap.blocks + heap.count; block++)
        if (offset >= block->start && offset + bytes <= block->start + block->bytes)
            return true;
    return false;
}

cudaError_t cudaMemGetInfo(size_t *free, size_t *total)
{
    const char *bytes = getenv("SHIM_MEMORY");
    *total = bytes ? strtoull(bytes, NULL, 10) : 4 * GIB;
    *free = *total - (size_t)heap.used;
    return cudaSuccess;
}

static Block *insert_block(int64_t bytes)
{
    REQUIRE(heap.count < MAX_BLOCKS);
    Block *block = heap.blocks, *end = heap.blocks + heap.count++;
    int64_t start = GAP;
    for (; block < end && start + bytes + GAP > block->start; block++)
        start = round_up(block->start + block->bytes, GAP) + GAP;
    memmove(block + 1, block, sizeof *block * (size_t)(end - block));
    *block = (Block){start, bytes};
    return block;
}

cudaError_t cudaMalloc(void **devPtr, size_t size)
{
    size_t free, total;
    REQUIRE(size > 0 && !is_capturing());
    cudaMemGetInfo(&free, &total);
    if (size > free)
        return cudaErrorMemoryAllocation;
    if (!heap.base)
        heap.base = mmap(NULL, ADDRESS_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    REQUIRE(heap.base != MAP_FAILED);
    char *start = *devPtr = heap.base + insert_block((int64_t)size)->start;
    ASAN_POISON_MEMORY_REGION(start - GAP, size + GAP + GAP);
    ASAN_UNPOISON_MEMORY_REGION(start, size);
    open_device_memory(true);
    memset(start, card_idles() ? 0 : 0xff, (size_t)min64((int64_t)size, JUNK_BYTES));
    heap.used += (int64_t)size;
    counts.peak_bytes = max64(counts.peak_bytes, heap.used);
    return cudaSuccess;
}

cudaError_t cudaFree(void *devPtr)
{
    if (!devPtr)
        return cudaSuccess;
    Block *block = heap.blocks, *end = heap.blocks + heap.count--;
    while (block < end && heap.base + block->start != devPtr)
        block++;
    REQUIRE(block < end && !is_capturing());
    ASAN_POISON_MEMORY_REGION(devPtr, (size_t)block->bytes);
    heap.used -= block->bytes;
    memmove(block, block + 1, sizeof *block * (size_t)(end - block - 1));
    return cudaSuccess;
}

cudaError_t cudaMallocHost(void **ptr, size_t size)
{
    return posix_memalign(ptr, 256, size) == 0 ? cudaSuccess : cudaErrorMemoryAllocation;
}

cudaError_t cudaFreeHost(void *ptr)
{
    free(ptr);
    return cudaSuccess;
}

typedef struct {
    void *to;
    const void *from;
    size_t bytes;
} Transfer;

static void transfer(const void *arguments)
{
    const Transfer *is = arguments;
    memcpy(is->to, is->from, is->bytes);
}

cudaError_t cudaMemcpyAsync(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind,
                            cudaStream_t stream)
{
    bool up = kind == cudaMemcpyHostToDevice;
    REQUIRE(up || kind == cudaMemcpyDeviceToHost);
    if (count == 0)
        return cudaSuccess;
    REQUIRE(is_on_device(up ? dst : src, (int64_t)count) && !is_on_device(up ? src : dst, 1));
    stream_add_when(stream, NULL, transfer, &(Transfer){dst, src, count}, sizeof(Transfer));
    return cudaSuccess;
}
