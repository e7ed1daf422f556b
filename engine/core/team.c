/* Exchanges between ranks that survive the failure of any of them. */
#include "engine/core/team.h"

#include <stdlib.h>
#include <string.h>

#include "engine/base/memory.h"

/* All roll calls have one size, so any two match. Of several failed ranks, the lowest is heard. */
static void call_roll(Team *team, int64_t *votes, int count, const Error *own_failure)
{
    int64_t answers[1 + MAX_VOTES] = {own_failure ? team->size - team->rank : 0};
    assert(count <= MAX_VOTES);
    for (int i = 0; i < count; i++)
        answers[1 + i] = votes[i];
    team->maximum(team, answers, COUNT_OF(answers));
    for (int i = 0; i < count; i++)
        votes[i] = answers[1 + i];
    if (answers[0] == 0)
        return;
    const int failed = team->size - (int)answers[0];
    if (own_failure)
        team->failure = *own_failure;
    team->broadcast(team, &team->failure, sizeof team->failure, failed);
    if (failed > 0)
        error_prepend(&team->failure, "rank %d: ", failed);
}

bool team_agree(Team *team, int64_t *votes, int count, Error *error)
{
    if (team && !team->failure.status)
        call_roll(team, votes, count, NULL);
    if (!team || !team->failure.status)
        return true;
    *error = team->failure;
    return false;
}

bool team_broadcast(Team *team, void *data, int64_t bytes, int root, Error *error)
{
    if (!team_agree(team, NULL, 0, error))
        return false;
    if (team)
        team->broadcast(team, data, bytes, root);
    return true;
}

bool team_gather(Team *team, const void *block, int64_t bytes, BlockTaker take, void *context, Error *error)
{
    int64_t largest = bytes;
    if (!team_agree(team, &largest, 1, error))
        return false;
    char *room = allocate_large(largest, "another rank's results", error);
    bool good = room != NULL;
    for (int rank = 0; good && rank < team_size(team); rank++) {
        int64_t length = rank == (team ? team->rank : 0) ? bytes : 0;
        memcpy(room, block, (size_t)length);
        good = team_agree(team, &length, 1, error) && team_broadcast(team, room, length, rank, error) &&
               take(context, rank, room, length, error);
    }
    free(room);
    return good;
}

bool team_agree_on_success(Team *team, bool succeeded, Error *error)
{
    if (!team)
        return succeeded;
    if (!team->failure.status)
        call_roll(team, NULL, 0, succeeded ? NULL : error);
    const bool all_succeeded = !team->failure.status;
    if (succeeded && !all_succeeded)
        *error = team->failure;
    return all_succeeded;
}

bool team_conclude(Team *team, bool succeeded, Error *error)
{
    const bool all_succeeded = team_agree_on_success(team, succeeded, error);
    if (team)
        team->failure.status = STATUS_OK;
    return all_succeeded;
}
