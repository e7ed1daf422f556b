/* Finds a module's file, loads it, and checks that it belongs to this build. */
#include "engine/core/module.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool is_in(const char *folder, const char *below, const char *name, char path[PATH_MAX])
{
    return snprintf(path, PATH_MAX, "%s%s/trainer-%s.so", folder, below, name) < PATH_MAX &&
           access(path, F_OK) == 0;
}

static bool find(const char *name, char path[PATH_MAX], Error *error)
{
    const char *chosen = getenv("TRAINER_MODULES");
    if (chosen && *chosen)
        return is_in(chosen, "", name, path) ||
               fail(error, STATUS_RESOURCE, "trainer-%s.so is not in %s, which TRAINER_MODULES names", name,
                    chosen);
    char folder[PATH_MAX] = "";
    char *slash = readlink("/proc/self/exe", folder, sizeof folder - 1) > 0 ? strrchr(folder, '/') : NULL;
    if (!slash)
        return fail(error, STATUS_RESOURCE,
                    "cannot tell where the program is; set TRAINER_MODULES to the folder of trainer-%s.so",
                    name);
    *slash = '\0';
    return is_in(folder, "", name, path) || is_in(folder, "/../lib/trainer", name, path) ||
           fail(error, STATUS_RESOURCE, "trainer-%s.so is neither in %s nor in ../lib/trainer from there",
                name, folder);
}

static bool belongs(const ModuleEntry *entry, const char *path, Error *error)
{
    if (!entry)
        return fail(error, STATUS_RESOURCE, "%s is not a module of trainer", path);
    if (strcmp(entry->version, TRAINER_VERSION) == 0 && entry->op_bytes == sizeof(Op) &&
        entry->backend_bytes == sizeof(Backend))
        return true;
    return fail(error, STATUS_RESOURCE,
                "%s is from another build (version %s; this is %s); install both from one build", path,
                entry->version, TRAINER_VERSION);
}

const void *module_load(const char *name, bool global, Error *error)
{
    char path[PATH_MAX];
    if (!find(name, path, error))
        return NULL;
    void *library = dlopen(path, RTLD_NOW | (global ? RTLD_GLOBAL : RTLD_LOCAL));
    if (!library) {
        error_set(error, STATUS_RESOURCE, "cannot load trainer-%s.so: %s", name, dlerror());
        return NULL;
    }
    char symbol[64];
    snprintf(symbol, sizeof symbol, "trainer_%s_module", name);
    const ModuleEntry *entry = dlsym(library, symbol);
    if (belongs(entry, path, error))
        return entry->interface;
    dlclose(library);
    return NULL;
}
