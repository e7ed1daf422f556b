/* What a job is given of the world outside the engine: devices, and someone to tell. */
#pragma once

#include "engine/core/backend.h"
#include "engine/core/dataset.h"

typedef struct Environment Environment;

struct Environment {
    Reporter *reporter;
    Backend *(*open_backend)(const Environment *self, const char *device, Precision precision, int threads,
                             Error *error);
    /* Fails if warnings are errors and there has been one. Ask before anything long or lasting. */
    bool (*check_warnings)(const Environment *self, Error *error);
    /*
     * Sets `exit_code`, `error` and `warnings` in a result, as --json prints them. `error` is NULL for none.
     */
    void (*add_outcome)(const Environment *self, Region *region, Tree *result, const Error *error);
    /* Call before replacing the published model: after that, a signal must not make the command report
     * failure. */
    void (*begin_publishing)(void);
    Team *team; /* NULL unless the command runs on several ranks */
};
