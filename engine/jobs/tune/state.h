/* The state of a `tune` job, and the steps that tune.c puts in order. */
#pragma once

#include "engine/base/shared_reporter.h"
#include "engine/jobs/tune/tune.h"
#include "engine/record/output_folder.h"

typedef struct {
    Region *region;
    const TuneRequest *request;
    Team *team;
    Environment alone; /* the request's, without its team: each rank trains by itself */
    Setup setup;       /* the backend, the threads and the memory; no data */
    int lanes;         /* trials at a time on this rank */
    const char *identity;
    OutputFolder output;
    double clock_origin; /* when it began, less the time that earlier starts took */

    /* While lanes run, the reporter's lock guards all below, and the region. */
    SharedReporter reporter;
    Study *study;
    IntegerList queue; /* the numbers of trials that wait for a lane */
    /* Opening HDF5 data forks, which is not safe while another thread is in that library. */
    pthread_mutex_t opening;
} Tune;

/* trial.c: the config with some settings by path, and with or without its test file and its gates. */
bool tune_settings(Region *region, const TuneRequest *request, const Tree *changes, bool for_trial,
                   Settings *settings, Error *error);

/* trial.c: finds which axes take only whole numbers, and every value that the config would refuse. */
bool tune_check_axes(Region *region, const TuneRequest *request, Error *error);

/* trial.c: a trial that fails by itself is recorded as failed. This fails if the whole search is to stop. */
bool tune_run_trial(Tune *tune, Backend *backend, Region *region, SearchTrial *trial, Error *error);

/* files.c, on the leading rank. Resuming reads the trials of a search with the same identity. */
bool tune_resume(Tune *tune, Error *error);
bool tune_save(Tune *tune, Error *error);
bool tune_save_page(Tune *tune, Error *error);
