/*
 * A fake NCCL, under the real one's header. Ranks pass their shares as files, in a folder that the first
 * makes in the current one. As on a card, a sum that some rank never joins holds up its stream until it is
 * aborted.
 */
#include <nccl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/base/memory.h"
#include "tests/gpu/shim/shim.h"

enum { MAX_COMMUNICATORS = 4, PATIENCE_MILLISECONDS = 20000 };

struct ncclComm {
    ncclUniqueId folder;
    int rank, ranks, card;
    int64_t queued;
    _Atomic bool aborted;
};

typedef struct {
    ncclComm_t comm;
    int64_t number;
    float *values;
    size_t count;
} Sum;

typedef struct {
    char text[256];
} Path;

static Path path_of(ncclComm_t comm, const char *kind, int64_t number)
{
    Path path;
    snprintf(path.text, sizeof path.text, "%s/%s-%" PRId64, comm->folder.internal, kind, number);
    return path;
}

static Path share_path(const Sum *sum, int rank)
{
    return path_of(sum->comm, "share", sum->number * sum->comm->ranks + rank);
}

static bool exists(Path path)
{
    return access(path.text, F_OK) == 0;
}

static int count_left(ncclComm_t comm)
{
    int count = 0;
    for (int rank = 0; rank < comm->ranks; rank++)
        count += exists(path_of(comm, "left", rank));
    return count;
}

EXPORTED ncclResult_t ncclGetUniqueId(ncclUniqueId *uniqueId)
{
    *uniqueId = (ncclUniqueId){"nccl-XXXXXX"};
    return mkdtemp(uniqueId->internal) ? ncclSuccess : ncclSystemError;
}

/* Queued work still refers to a communicator after it is aborted, so none is freed. */
EXPORTED ncclResult_t ncclCommInitRank(ncclComm_t *comm, int nranks, ncclUniqueId commId, int rank)
{
    static struct ncclComm all[MAX_COMMUNICATORS];
    static int count;
    REQUIRE(count < MAX_COMMUNICATORS && rank >= 0 && rank < nranks && access(commId.internal, F_OK) == 0);
    if (shim_lacks("network"))
        return ncclSystemError;
    while (shim_lacks("answer"))
        pause();
    *comm = &all[count++];
    **comm = (struct ncclComm){commId, rank, nranks, current_card()};
    bool card_is_its_own = mkdir(path_of(*comm, "card", current_card()).text, 0700) == 0;
    REQUIRE(card_is_its_own);
    return ncclSuccess;
}

/* The real one's service thread stays until the host's other ranks have aborted too. */
EXPORTED ncclResult_t ncclCommAbort(ncclComm_t comm)
{
    REQUIRE(!comm->aborted && current_card() == comm->card);
    comm->aborted = true;
    mkdir(path_of(comm, "left", comm->rank).text, 0700);
    for (int milliseconds = 0; count_left(comm) < comm->ranks; milliseconds++) {
        REQUIRE(milliseconds < PATIENCE_MILLISECONDS);
        usleep(1000);
    }
    return ncclSuccess;
}

/* Only ranks that talk over sockets notice that one has left. */
EXPORTED ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *asyncError)
{
    REQUIRE(!comm->aborted);
    *asyncError = shim_lacks("shared-memory") && count_left(comm) > 0 ? ncclRemoteError : ncclSuccess;
    return ncclSuccess;
}

EXPORTED const char *ncclGetErrorString(ncclResult_t result)
{
    return result == ncclRemoteError ? "a remote process has exited" : "an error of the shim";
}

static void offer(const void *arguments)
{
    const Sum *sum = arguments;
    Path draft = path_of(sum->comm, "draft", sum->comm->rank);
    if (sum->comm->aborted)
        return;
    FILE *file = fopen(draft.text, "w");
    REQUIRE(file && fwrite(sum->values, sizeof(float), sum->count, file) == sum->count && fclose(file) == 0);
    REQUIRE(link(draft.text, share_path(sum, sum->comm->rank).text) == 0 && unlink(draft.text) == 0);
}

static bool can_end(const void *arguments)
{
    const Sum *sum = arguments;
    for (int rank = 0; rank < sum->comm->ranks && !sum->comm->aborted; rank++)
        if (!exists(share_path(sum, rank)))
            return false;
    return true;
}

static void collect(const void *arguments)
{
    const Sum *sum = arguments;
    float *share = allocate(sizeof(float) * (sum->count + 1));
    for (size_t i = 0; i < sum->count; i++)
        sum->values[i] = sum->comm->aborted ? __builtin_nanf("") : 0;
    for (int rank = 0; rank < sum->comm->ranks && !sum->comm->aborted; rank++) {
        FILE *file = fopen(share_path(sum, rank).text, "r");
        REQUIRE(file && fread(share, sizeof(float), sum->count + 1, file) == sum->count);
        fclose(file);
        add_scaled(sum->values, 1, share, (int64_t)sum->count);
    }
    free(share);
}

/*
 * This card works only while its host is inside a call. So the share is offered before the call returns, or
 * else another rank might wait for it while this one waits for that rank elsewhere.
 */
EXPORTED ncclResult_t ncclAllReduce(const void *sendbuff, void *recvbuff, size_t count,
                                    ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm,
                                    cudaStream_t stream)
{
    REQUIRE(datatype == ncclFloat && op == ncclSum && sendbuff == recvbuff && !comm->aborted);
    REQUIRE(is_on_device(recvbuff, (int64_t)(count * sizeof(float))) && !is_capturing());
    Sum sum = {comm, comm->queued++, recvbuff, count};
    counts.sums++;
    stream_add(stream, offer, &sum, sizeof sum);
    while (cudaStreamQuery(stream) == cudaErrorNotReady && count_left(comm) == 0 &&
           !exists(path_of(comm, "broken", 0)))
        usleep(200);
    if (card_is_broken())
        mkdir(path_of(comm, "broken", 0).text, 0700);
    stream_add_when(stream, can_end, collect, &sum, sizeof sum);
    return ncclSuccess;
}
