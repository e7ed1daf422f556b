/* Hands an outlet's bytes to an AtomicFile. */
#include "engine/predict/file_outlet.h"

static bool write_to_file(void *file, const char *bytes, size_t length, Error *error)
{
    return atomic_file_write(file, bytes, length, error);
}

Outlet file_outlet(AtomicFile *file)
{
    return (Outlet){write_to_file, file};
}
