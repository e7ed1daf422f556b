/* Binds a table of a library's functions. */
#include "engine/base/on_demand.h"

#include <dlfcn.h>
#include <string.h>

bool on_demand_load(const OnDemand *library, void *functions, const char *user, Error *error)
{
    void *handle = dlopen(library->file, RTLD_NOW | RTLD_LOCAL);
    for (size_t i = 0; library->names[i]; i++) {
        void *function = handle ? dlsym(handle, library->names[i]) : NULL;
        if (!function)
            return fail(error, STATUS_RESOURCE, "%s needs a library that is missing (%s); install %s", user,
                        dlerror(), library->package);
        memcpy((char *)functions + i * sizeof function, &function, sizeof function);
    }
    return true;
}
