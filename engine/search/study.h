/* A search so far: its trials, which of them to stop early, and what to try next. It trains and writes
 * nothing. */
#pragma once

#include "engine/search/space.h"

typedef enum { TRIAL_RUNNING, TRIAL_FINISHED, TRIAL_STOPPED, TRIAL_FAILED } TrialStatus;

extern const char *const trial_status_names[];

/* The rungs at which trials are compared: so many within the first member's training, then one a member. */
enum { EARLY_RUNGS = 3 };

typedef struct {
    int64_t number; /* from 1 */
    TrialStatus status;
    NumberList point;
    NumberList rungs;    /* its best score so far at each that it reached; the last is its score */
    const Tree *metrics; /* once it has finished */
    const Tree *commits; /* of its backbones from the hub, or NULL */
    const char *failure;
    double seconds;
} SearchTrial;

typedef struct {
    Region region;
    const Tuning *tuning;
    uint64_t seed;
    bool higher_is_better;
    LIST(SearchTrial) trials; /* by number; one that is running when a search is stopped runs again */
} Study;

/* Adds a running trial with a new point. */
SearchTrial *study_propose(Study *study);

/* Copies a trial into the study, in place of the one with its number. */
void study_record(Study *study, const SearchTrial *trial);

/* Whether a trial does so much worse at its last rung than the finished ones did that it is not worth going
 * on. */
bool study_should_stop(const Study *study, NumberList rungs);

double trial_score(const SearchTrial *trial);      /* NAN if it has none */
const SearchTrial *study_best(const Study *study); /* of the finished ones, or NULL */
Tree *trial_settings(Region *region, const Study *study, const SearchTrial *trial); /* by path */

/* For the file that a search resumes from, and for other ranks. */
Tree *trial_write(Region *region, const SearchTrial *trial);
bool trial_read(Region *region, const Study *study, const Tree *tree, SearchTrial *trial, Error *error);
