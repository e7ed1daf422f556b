/* What the commands that use a trained model start with. */
#pragma once

#include "cmd/cli/command.h"
#include "engine/setup/setup.h"

typedef struct {
    Settings settings; /* the config that MODEL named, or the defaults, with the flags applied */
    ModelFile *file;
    /* The model's `data` section as that config or --set changes it; NULL if neither does. */
    const Tree *data;
    const Tree *metrics; /* those that --set puts in place of the model's, or NULL */
    Setup setup;         /* after setup_begin */
} ModelJob;

/* `model` is a MODEL operand, or NULL. Whether or not it succeeds, end with model_job_close. */
bool model_job_open(ModelJob *job, Invocation *invocation, const char *model, Error *error);
void model_job_close(ModelJob *job);

/* For a command that only reads the file: opens what its operand, [MODEL], stands for. */
ModelFile *model_operand_open(Invocation *invocation, Error *error);
