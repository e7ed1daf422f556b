/* The one check that every file a user names for writing goes through, so that a slip costs no file. */
#pragma once

#include "cmd/cli/command.h"

typedef enum {
    DESTINATION_PREDICTIONS,
    DESTINATION_ONNX,
    DESTINATION_ONNX_DATA, /* the weights beside an ONNX file */
    DESTINATION_SAFETENSORS,
    DESTINATION_QUANTIZED,
    DESTINATION_IMPORTED,
    DESTINATION_JUNIT,
    DESTINATION_PUBLISHED,
} DestinationKind;

/* Protects every file of a SOURCE, which may be NULL. `role` ends the sentence "-o FILE would replace". */
void destination_protect(Invocation *invocation, const Tree *source, const char *role);
void destination_protect_file(Invocation *invocation, const char *path);
void destination_protect_data(Invocation *invocation, const Tree *data_section);

/*
 * Refuses a name that promises another format, a protected file under any of its names, and a file whose
 * content this command cannot have written. Reading a config, a SOURCE or a MODEL protects it, so call this
 * after those.
 */
bool destination_check(Invocation *invocation, DestinationKind kind, const char *path, Error *error);

/*
 * For predictions, where data may reach the command through a pipe or lie in a copy of the project: refuses a
 * file that has most of the `inputs`, which are columns that an earlier result would lack.
 */
bool destination_check_copies(Invocation *invocation, const char *path, TextList inputs, Error *error);

/* Refuses to append to a protected file, as `>> train.csv` would. */
bool destination_check_stdout(Invocation *invocation, Error *error);

/* destination_check for the model.h5 of an output folder, which may be any model of trainer's, even a damaged
 * one. */
bool destination_check_published(Invocation *invocation, const char *output, Error *error);
