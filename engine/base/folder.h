/* Tells a folder from a file. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

/* A link to a folder counts as one. */
static inline bool folder_exists(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}
