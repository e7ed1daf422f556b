/* What the files of `trainer fit` share. */
#pragma once

#include "cmd/cli/command.h"
#include "engine/jobs/fit/fit.h"

/* One config, or several merged, and how fitting it ended. */
typedef struct {
    TextList paths;
    const char *name;
    Summary summary;
    Error error; /* its status is STATUS_OK if there was none */
} FitResult;

typedef LIST(FitResult) FitResults;

void fit_print_result(const FitResult *result);
void fit_print_table(FitResults results);
bool fit_prepare_junit(Invocation *invocation, const char *path, Error *error); /* before any training */
bool fit_write_junit(Invocation *invocation, const char *path, FitResults results, Error *error);
