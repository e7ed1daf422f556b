/* Compares the runs of an output folder. It takes no lock and writes nothing. */
#pragma once

#include "engine/record/output_folder.h"

typedef struct {
    int64_t number;
    const char *path;
    RunStatus status;
    bool published;      /* its model is the one that is published now */
    const Tree *summary; /* NULL while it runs, or if it was killed */
    Tree *settings;      /* by path, as for --set: those in which the runs differ, where this one has them */
} RunListing;

typedef struct {
    LIST(RunListing) runs;
    TextList paths; /* of the settings that differ */
} RunComparison;

bool runs_compare(Region *region, const char *output, Reporter *reporter, RunComparison *comparison,
                  Error *error);
