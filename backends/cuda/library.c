/* Binds a table of functions. The loader also looks beside this module and in the toolkit that built it. */
#include "backends/cuda/library.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

bool library_load(const char *stem, int major, const char *const *names, void *functions, Error *error)
{
    char file[64];
    snprintf(file, sizeof file, "lib%s.so.%d", stem, major);
    void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return fail(error, STATUS_RESOURCE,
                    "the library %s is missing (%s); install it, or add its folder to LD_LIBRARY_PATH", file,
                    dlerror());
    for (size_t i = 0; names[i]; i++) {
        void *function = dlsym(library, names[i]);
        if (!function)
            return fail(error, STATUS_RESOURCE,
                        "the library %s lacks %s; install the version that trainer was built with", file,
                        names[i]);
        memcpy((char *)functions + i * sizeof function, &function, sizeof function);
    }
    return true;
}

/* The loader's own search might find the part of another installation, and so of another version. */
bool library_load_part(const void *function, const char *stem, int major, Error *error)
{
    Dl_info whole = {.dli_fname = ""};
    dladdr(function, &whole);
    const char *slash = strrchr(whole.dli_fname, '/');
    const int folder_length = slash ? (int)(slash + 1 - whole.dli_fname) : 0;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*slib%s.so.%d", folder_length, whole.dli_fname, stem, major);
    return dlopen(path, RTLD_LAZY | RTLD_LOCAL) ||
           fail(error, STATUS_RESOURCE,
                "the library %s is incomplete: its part lib%s.so.%d does not load (%s); install it again, or "
                "put the folder of a whole one first in LD_LIBRARY_PATH",
                whole.dli_fname, stem, major, dlerror());
}
