/* The arguments in the URL of a request for predictions. */
#pragma once

#include "engine/base/error.h"

/* Every route takes those before SHARED_ARGUMENTS, and /predict takes all. */
typedef enum {
    ARGUMENT_KEEP,
    ARGUMENT_LAST,
    SHARED_ARGUMENTS,
    ARGUMENT_FORMAT = SHARED_ARGUMENTS,
    ARGUMENT_VERBATIM,
    ALL_ARGUMENTS
} Argument;

/* A zeroed one has none. */
typedef struct {
    const char *values[ALL_ARGUMENTS]; /* NULL if it is absent, and "" if it has no value */
    const char *unknown, *repeated;    /* the name of the first such */
} Arguments;

/* The route takes those before `end`. The texts are not copied. */
void arguments_add(Arguments *arguments, Argument end, const char *name, const char *value);

/* Fails if one is unknown to such a route. */
bool arguments_check_known(const Arguments *arguments, Argument end, Error *error);

/* Reads `?NAME`, `?NAME=true` or `?NAME=false`, and leaves `*flag` alone without it. */
bool arguments_read_flag(const Arguments *arguments, Argument which, bool *flag, Error *error);
