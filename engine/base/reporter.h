/* How code that must not print tells the user things. The command line implements it; NULL drops them all. */
#pragma once

#include "engine/base/error.h"

typedef struct Reporter Reporter;

/* Call from the main thread only. */
struct Reporter {
    void (*warning)(Reporter *self, const char *message);
    void (*note)(Reporter *self, const char *message);
    /* Cheap enough to call every step. `total` is 0 when unknown; done == total ends the task. */
    void (*progress)(Reporter *self, const char *task, int64_t done, int64_t total, const char *unit);
    /* The signal that has asked the process to stop, or 0. */
    int (*stop_signal)(Reporter *self);
    /* True once for each time that a checkpoint was asked for from outside. */
    bool (*take_checkpoint_request)(Reporter *self);
};

void report_warning(Reporter *reporter, const char *format, ...) PRINTF_LIKE(2);
void report_note(Reporter *reporter, const char *format, ...) PRINTF_LIKE(2);

/* Shows progress in "bytes", "rows" or the like. Fails with STATUS_SIGNAL + n once a signal asks to stop. */
bool report_progress(Reporter *reporter, const char *task, int64_t done, int64_t total, const char *unit,
                     Error *error);
