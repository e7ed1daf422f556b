/*
 * The ranks of one data-parallel job. A process that runs alone has no team, and the functions here accept
 * NULL.
 *
 * Nothing hangs when a rank fails, because every exchange begins with a roll call: a reduction of who failed.
 * A failed rank joins the next one from team_conclude, and the others' exchange then fails with its error.
 */
#pragma once

#include "engine/base/error.h"

typedef struct Team Team;

struct Team {
    int rank, size;
    int local_rank, local_size; /* among the ranks on this host */
    int host_processors;        /* how many processors the ranks on this host share */
    Error failure;              /* its status is set once a roll call finds that a rank has failed */

    /* The transport. All ranks call the same ones in the same order; if it fails, it ends the job. */
    void (*maximum)(Team *self, int64_t *values, int count);
    void (*broadcast)(Team *self, void *data, int64_t bytes, int root);
    /* Adds the other ranks' values to this rank's team_shard of them. Only the `last` waits, and for all. */
    void (*reduce_scatter)(Team *self, float *values, int64_t count, bool last);
    /* Gives every rank each team_shard of the values as its owner has it. */
    void (*all_gather)(Team *self, float *values, int64_t count);
    void (*close)(Team *self); /* waits for every rank to get this far */
};

static inline bool team_leads(const Team *team)
{
    return !team || team->rank == 0;
}

static inline int team_size(const Team *team)
{
    return team ? team->size : 1;
}

/* Consecutive floats that one rank answers for. */
typedef struct {
    int64_t first, count;
} Shard;

/* Shards start on cache lines. The first is the largest, and the last ones may be empty. */
static inline Shard team_shard(const Team *team, int rank, int64_t count)
{
    enum { LINE_FLOATS = 16 };
    const int64_t each = round_up(divide_up(count, team->size), LINE_FLOATS);
    const int64_t first = min64(rank * each, count);
    return (Shard){first, min64(each, count - first)};
}

enum { MAX_VOTES = 7 };

/* A roll call, in which each of `votes` (there may be none) becomes the largest over the ranks. */
bool team_agree(Team *team, int64_t *votes, int count, Error *error);

bool team_broadcast(Team *team, void *data, int64_t bytes, int root, Error *error);

/* Hands every rank's block, this one's included, to `take` in the order of ranks. */
typedef bool (*BlockTaker)(void *context, int rank, const void *block, int64_t bytes, Error *error);
bool team_gather(Team *team, const void *block, int64_t bytes, BlockTaker take, void *context, Error *error);

/* A roll call that a rank joins even after failing with `error`. It succeeds if all ranks did. */
bool team_agree_on_success(Team *team, bool succeeded, Error *error);

/* Every rank ends every job with this. It succeeds if all did, and leaves the team ready for another job. */
bool team_conclude(Team *team, bool succeeded, Error *error);
