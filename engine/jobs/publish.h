/* The `publish` job: makes a run's model the published one, to promote it or to roll back to it. */
#pragma once

#include "engine/setup/environment.h"

typedef struct {
    const char *run;   /* its folder */
    const char *model; /* the published file */
} Publication;

/* `run` is a run's folder, or a link to it. The model is verified whole before it replaces anything. */
bool publish_run(Region *region, const Environment *environment, const char *run, Publication *publication,
                 Error *error);
