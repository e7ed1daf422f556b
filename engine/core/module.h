/* Loads the parts of trainer that need libraries which a host may lack, such as CUDA's, MPI's or FFmpeg's. */
#pragma once

#include "engine/core/backend.h"

/* A module loads only into the version that it was built with, and only if Op and Backend match in size. */
typedef struct {
    char version[32];
    int64_t op_bytes, backend_bytes;
    const void *interface; /* the module's own table of functions */
} ModuleEntry;

/* In a module, built with -fvisibility=hidden, once: `MODULE_EXPORT(cuda, &functions);`. */
#define MODULE_EXPORT(name, table)         \
    __attribute__((visibility("default"))) \
    const ModuleEntry trainer_##name##_module = {TRAINER_VERSION, sizeof(Op), sizeof(Backend), (table)}

/*
 * Returns the interface of trainer-NAME.so, which stays loaded. It is sought in $TRAINER_MODULES if that is
 * set, else beside the program and then in ../lib/trainer from there, as in a bundle or under a PREFIX.
 * `global` lets what the module's libraries load later see their symbols, which MPI needs.
 * Every failure is STATUS_RESOURCE.
 */
const void *module_load(const char *name, bool global, Error *error);
