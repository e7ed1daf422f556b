/* How a failure travels to the user: a function returns false or NULL and fills in an Error. */
#pragma once

#include "engine/base/base.h"

/* The process's exit codes. Scripts depend on these numbers. */
enum {
    STATUS_OK = 0,
    STATUS_BUG = 1,
    STATUS_USAGE = 2,    /* bad usage or config */
    STATUS_DATA = 3,     /* bad, missing or changing data or model file */
    STATUS_REJECTED = 4, /* an `expect` not met */
    STATUS_DIVERGED = 5,
    STATUS_RESOURCE = 6, /* memory, disk or device lacking */
    STATUS_LOCKED = 7,
    STATUS_SIGNAL = 128, /* plus the signal's number */
};

/* The message is one line that says where, what, and what to do. */
typedef struct {
    int status;
    char message[2048];
} Error;

void error_set(Error *error, int status, const char *format, ...) PRINTF_LIKE(3);

/* Puts context before, or advice after, the message that is already there. */
void error_prepend(Error *error, const char *format, ...) PRINTF_LIKE(2);
void error_append(Error *error, const char *format, ...) PRINTF_LIKE(2);

/* `return fail(error, STATUS_DATA, ...)`. A macro, so that the static analyser sees the false. */
#define fail(error, ...) (error_set(error, __VA_ARGS__), false)

/* Returns false from the caller if the call fails, so use it only where nothing needs freeing. */
#define TRY(call)         \
    do {                  \
        if (!(call))      \
            return false; \
    } while (0)
