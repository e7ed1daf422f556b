/*
 * Creates and sweeps temporary files. A writer locks its file to show that it is alive. On a file system
 * without locks, the process number in the file's name is checked instead.
 */
#include "engine/store/temporary.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "engine/store/files.h"

/* Ends a temporary's name. The host is hashed, since its name may be long. */
static Label host_ending(void)
{
    char host[256] = {0};
    gethostname(host, sizeof host - 1);
    Label ending;
    snprintf(ending.text, sizeof ending.text, ".%08x.trainer.tmp", XXH32(host, strlen(host), 0));
    return ending;
}

int temporary_create(const char *path, char **name)
{
    const char *slash = strrchr(path, '/'), *base = slash ? slash + 1 : path;
    for (int attempt = 0;; attempt++) {
        Text temporary = {0};
        text_format(&temporary, "%.*s.%.200s.%d-%d%s", (int)(base - path), path, base, getpid(), attempt,
                    host_ending().text);
        int descriptor = open(temporary.bytes, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (descriptor < 0 && errno != EEXIST) {
            text_free(&temporary);
            return -1;
        }
        if (descriptor >= 0) {
            fcntl(descriptor, F_OFD_SETLKW, &(struct flock){.l_type = F_WRLCK});
            if (path_names_descriptor(descriptor,
                                      temporary.bytes)) { /* unless a sweep removed it before the lock */
                *name = temporary.bytes;
                return descriptor;
            }
            close(descriptor);
        }
        text_free(&temporary);
    }
}

static bool writer_has_ended(const char *name)
{
    const char *ending = strstr(name, host_ending().text);
    const char *dot = ending ? memrchr(name, '.', (size_t)(ending - name)) : NULL;
    return dot && kill((pid_t)strtol(dot + 1, NULL, 10), 0) != 0 && errno == ESRCH;
}

static void remove_if_abandoned(const char *path, const char *name)
{
    int descriptor = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0)
        return;
    const bool locked = fcntl(descriptor, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK}) == 0;
    const bool held = !locked && (errno == EAGAIN || errno == EACCES);
    if (locked ? path_names_descriptor(descriptor, path) : !held && writer_has_ended(name))
        unlink(path);
    close(descriptor);
}

static void sweep(const char *folder, const char *pattern)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    Region region = {0};
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (fnmatch(pattern, entry->d_name, 0) == 0)
            remove_if_abandoned(path_in(&region, folder, entry->d_name), entry->d_name);
    region_free(&region);
    closedir(listing);
}

void temporaries_sweep(const char *folder)
{
    sweep(folder, ".*.[0-9]*-[0-9]*.trainer.tmp");
}

void temporaries_sweep_own_folder(const char *folder)
{
    sweep(folder, ".*.[0-9]*-[0-9]*.tmp");
}
