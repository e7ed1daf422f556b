/*
 * A library to preload that sabotages one call of the program under test.
 *
 *   FAULT_CALL    write, sync, rename, create (a folder or a link), allocate (an aligned block) or locale
 *   FAULT_AT      which of those calls, from 1
 *   FAULT_FILE    if set, only the renames to a file of this name count
 *   FAULT_ACTION  fail (the default), fail-on (this call and all later ones), or a signal's number to raise
 *   FAULT_MARK    a file to create when it strikes, so that a sweep can tell when it has run out of calls
 *   FAULT_LOCKS   which locks the file system lacks: flock or all
 */
/* NOLINTNEXTLINE(clang-diagnostic-reserved-macro-identifier): glibc's own switch */
#undef _FILE_OFFSET_BITS /* so that pwrite and pwrite64 are two names */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

static const char *setting(const char *name)
{
    const char *value = getenv(name);
    return value ? value : "";
}

/* Counts the call, and says whether it is to fail with `number`. */
static bool strikes(const char *call, int number)
{
    static atomic_long calls;
    if (strcmp(setting("FAULT_CALL"), call) != 0)
        return false;
    const char *action = setting("FAULT_ACTION");
    long past = ++calls - strtol(setting("FAULT_AT"), NULL, 10), signal = strtol(action, NULL, 10);
    if (past < 0 || (past > 0 && strcmp(action, "fail-on") != 0))
        return false;
    close(open(setting("FAULT_MARK"), O_WRONLY | O_CREAT, 0666));
    if (signal)
        raise((int)signal);
    errno = number;
    return !signal;
}

static bool write_strikes(int descriptor)
{
    struct stat status;
    return descriptor > STDERR_FILENO && fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) &&
           strikes("write", ENOSPC);
}

ssize_t write(int descriptor, const void *bytes, size_t count)
{
    return write_strikes(descriptor) ? -1 : REAL(write)(descriptor, bytes, count);
}

ssize_t pwrite(int descriptor, const void *bytes, size_t count, off_t offset)
{
    return write_strikes(descriptor) ? -1 : REAL(pwrite)(descriptor, bytes, count, offset);
}

ssize_t pwrite64(int descriptor, const void *bytes, size_t count, off64_t offset)
{
    return write_strikes(descriptor) ? -1 : REAL(pwrite64)(descriptor, bytes, count, offset);
}

/* No test can see a sync succeed, and real ones would take most of a sweep's time. */
static int pretend_to_sync(int descriptor)
{
    return strikes("sync", EIO) || fcntl(descriptor, F_GETFD) < 0 ? -1 : 0;
}

int fsync(int descriptor)
{
    return pretend_to_sync(descriptor);
}

int fdatasync(int descriptor)
{
    return pretend_to_sync(descriptor);
}

int flock(int descriptor, int operation)
{
    if (!*setting("FAULT_LOCKS"))
        return REAL(flock)(descriptor, operation);
    errno = ENOSYS;
    return -1;
}

int fcntl64(int descriptor, int command, ...)
{
    va_list arguments;
    va_start(arguments, command);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    if (strcmp(setting("FAULT_LOCKS"), "all") != 0 || (command != F_OFD_SETLK && command != F_OFD_SETLKW))
        return REAL(fcntl64)(descriptor, command, argument);
    errno = ENOLCK;
    return -1;
}

int rename(const char *from, const char *to)
{
    const char *file = setting("FAULT_FILE");
    return (!*file || strcmp(basename(to), file) == 0) && strikes("rename", EIO) ? -1
                                                                                 : REAL(rename)(from, to);
}

int mkdir(const char *path, mode_t mode)
{
    return access(path, F_OK) != 0 && strikes("create", ENOSPC) ? -1 : REAL(mkdir)(path, mode);
}

int symlink(const char *target, const char *path)
{
    return strikes("create", ENOSPC) ? -1 : REAL(symlink)(target, path);
}

int posix_memalign(void **block, size_t alignment, size_t bytes)
{
    return strikes("allocate", ENOMEM) ? ENOMEM : REAL(posix_memalign)(block, alignment, bytes);
}

locale_t newlocale(int categories, const char *name, locale_t base)
{
    return strcmp(name, "C.UTF-8") == 0 && strikes("locale", ENOENT)
               ? (locale_t)0
               : REAL(newlocale)(categories, name, base);
}
