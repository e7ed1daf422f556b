/* Locks a folder through a file in it, which also says who holds it and how far they are. */
#include "engine/record/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "engine/store/atomic_file.h"
#include "engine/store/files.h"

enum { NOTE_BYTES = 256 }; /* each note is padded to this, to overwrite all of the one before */

static int write_note(char note[NOTE_BYTES], long process, const char *activity)
{
    char host[HOST_NAME_MAX + 1] = {0};
    gethostname(host, sizeof host - 1);
    return snprintf(note, NOTE_BYTES, "process %ld on %s: %.150s\n", process, host, activity);
}

static bool fail_held(int descriptor, const char *folder, Error *error)
{
    char note[NOTE_BYTES + 1] = {0};
    struct stat status;
    error_set(error, STATUS_LOCKED, "%s is in use by another trainer", folder);
    if (pread(descriptor, note, NOTE_BYTES, 0) > 0 && fstat(descriptor, &status) == 0)
        error_append(error, " (%.*s, %" PRId64 " s ago)", (int)strcspn(note, "\n"), note,
                     max64(0, time(NULL) - status.st_mtime));
    error_append(error, "; wait for it, stop it, or choose another --output");
    return false;
}

/* For file systems without locks: whether the note names a process on this host that is still running. */
static bool holder_is_running(int descriptor)
{
    char note[NOTE_BYTES + 1] = {0}, own[NOTE_BYTES];
    if (pread(descriptor, note, NOTE_BYTES, 0) <= 0)
        return false;
    const long holder = strtol(note + strcspn(note, " "), NULL, 10);
    const int length = write_note(own, holder, "") - 1;
    return holder > 0 && holder != getpid() && strncmp(note, own, (size_t)length) == 0 &&
           (kill((pid_t)holder, 0) == 0 || errno == EPERM);
}

/* False if another process holds it. Lustre and NFS may be mounted with one kind of lock, or with neither. */
static bool try_lock(int descriptor)
{
    if (flock(descriptor, LOCK_EX | LOCK_NB) == 0)
        return true;
    if (errno == EWOULDBLOCK)
        return false;
    if (fcntl(descriptor, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0)
        return true;
    return errno != EAGAIN && errno != EACCES && !holder_is_running(descriptor);
}

bool lock_take(Lock *lock, Region *region, const char *folder, Error *error)
{
    const char *path = path_in(region, folder, LOCK_FILE);
    for (*lock = (Lock){0}; !lock->path;) {
        int descriptor = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
        if (descriptor < 0)
            return file_fail_to_write(error, path, errno);
        if (!try_lock(descriptor)) {
            fail_held(descriptor, folder, error);
            close(descriptor);
            return false;
        }
        /* A holder removes the file as it leaves, so the one that was locked may not be the lock any more. */
        if (path_names_descriptor(descriptor, path))
            *lock = (Lock){path, descriptor};
        else
            close(descriptor);
    }
    return lock_say(lock, "starting", error);
}

bool lock_say(const Lock *lock, const char *activity, Error *error)
{
    char note[NOTE_BYTES];
    int length = write_note(note, getpid(), activity);
    memset(note + length, '\n', sizeof note - (size_t)length);
    return (lseek(lock->descriptor, 0, SEEK_SET) == 0 &&
            file_write_fully(lock->descriptor, note, sizeof note)) ||
           file_fail_to_write(error, lock->path, errno);
}

void lock_release(Lock *lock)
{
    if (!lock->path)
        return;
    unlink(lock->path);
    close(lock->descriptor);
    lock->path = NULL;
}
