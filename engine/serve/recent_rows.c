/* A ring of tallies, of which the oldest is cleared whenever the newest is full. */
#include "engine/serve/recent_rows.h"

#include <pthread.h>
#include <stdlib.h>

enum { TALLIES = 5, ROWS_A_TALLY = RECENT_ROWS / (TALLIES - 1) };

struct RecentRows {
    DriftProfile *profile;
    pthread_mutex_t lock; /* guards the fields below */
    DriftTally *tallies[TALLIES];
    int newest;
    int64_t newest_rows;
};

RecentRows *recent_rows_open(const Tree *profile, PreprocessorList preprocessors, Error *error)
{
    DriftProfile *read = drift_profile_read(profile, preprocessors, error);
    if (!read)
        return NULL;
    RecentRows *recent = allocate(sizeof *recent);
    *recent = (RecentRows){read, PTHREAD_MUTEX_INITIALIZER};
    for (int i = 0; i < TALLIES; i++)
        recent->tallies[i] = drift_tally_open(read);
    return recent;
}

void recent_rows_close(RecentRows *recent)
{
    if (!recent)
        return;
    for (int i = 0; i < TALLIES; i++)
        drift_tally_close(recent->tallies[i]);
    drift_profile_close(recent->profile);
    free(recent);
}

void recent_rows_add(RecentRows *recent, const Table *table, int64_t rows)
{
    Error ignored; /* only a lack of room can fail it, and the rows have been answered */
    pthread_mutex_lock(&recent->lock);
    if (recent->newest_rows >= ROWS_A_TALLY) {
        recent->newest = (recent->newest + 1) % TALLIES;
        recent->newest_rows = 0;
        drift_tally_clear(recent->tallies[recent->newest]);
    }
    drift_tally_add(recent->tallies[recent->newest], table, &ignored);
    recent->newest_rows += rows;
    pthread_mutex_unlock(&recent->lock);
}

DriftReport recent_rows_report(RecentRows *recent, Region *region)
{
    DriftTally *all = drift_tally_open(recent->profile);
    pthread_mutex_lock(&recent->lock);
    for (int i = 0; i < TALLIES; i++)
        drift_tally_merge(all, recent->tallies[i]);
    pthread_mutex_unlock(&recent->lock);
    const DriftReport report = drift_tally_report(region, all);
    drift_tally_close(all);
    return report;
}
