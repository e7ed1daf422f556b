/* Writes files beside their place, then syncs and renames them. */
#include "engine/store/atomic_file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "engine/base/memory.h"
#include "engine/base/text.h"
#include "engine/store/files.h"
#include "engine/store/temporary.h"

enum { COPY_BYTES = 256 << 10 };

bool file_write_fully(int descriptor, const void *bytes, size_t count)
{
    for (const char *next = bytes; count > 0;) {
        ssize_t written = write(descriptor, next, count);
        if (written < 0 && errno != EINTR)
            return false;
        /* After a signal, keep writing a file but give up on a pipe, which may block. A pipe cannot seek. */
        if (written < 0 && lseek(descriptor, 0, SEEK_CUR) < 0) {
            errno = EINTR;
            return false;
        }
        next += max64(written, 0);
        count -= (size_t)max64(written, 0);
    }
    return true;
}

bool file_fail_to_write(Error *error, const char *path, int number)
{
    bool mistyped = number == ENOENT || number == ENOTDIR || number == EISDIR || number == ENAMETOOLONG;
    const char *advice = number == ENOSPC || number == EDQUOT ? "; free some space there and run it again"
                         : number == EFBIG                    ? "; raise the file size limit (ulimit -f)"
                                                              : "";
    return fail(error, mistyped ? STATUS_USAGE : STATUS_RESOURCE, "cannot write %s: %s%s", path,
                strerror(number), advice);
}

bool folder_sync(const char *folder, Error *error)
{
    int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0) /* a folder may be writable yet unreadable */
        return errno == EACCES || file_fail_to_write(error, folder, errno);
    bool synced = TEMP_FAILURE_RETRY(fsync(descriptor)) == 0 || errno == EINVAL ||
                  file_fail_to_write(error, folder, errno);
    close(descriptor);
    return synced;
}

bool folders_make(Region *region, const char *path, TextList *made, Error *error)
{
    for (const char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        const char *folder = region_format(region, "%.*s", (int)(end - path), path);
        if (mkdir(folder, 0777) != 0) {
            int number = errno;
            if (!path_exists(folder))
                return file_fail_to_write(error, folder, number);
            continue;
        }
        APPEND(region, *made, folder);
        TRY(folder_sync(path_in(region, folder, ".."), error));
    }
    return true;
}

static char *copy_of(const char *text)
{
    Text copy = {0};
    text_append(&copy, text);
    return copy.bytes;
}

static char *follow_link(const char *path)
{
    char *target = path_is_link(path) ? realpath(path, NULL) : NULL;
    return target ? target : copy_of(path);
}

/* Copies the old file's owner, group, mode and access list. Only root can set the owner, so that may fail. */
static void inherit_access(AtomicFile *file)
{
    static const char ACCESS_LIST[] = "system.posix_acl_access";
    struct stat old;
    if (stat(file->path, &old) != 0 || !S_ISREG(old.st_mode))
        return;
    if (fchown(file->descriptor, old.st_uid, old.st_gid) != 0)
        (void)!fchown(file->descriptor, (uid_t)-1, old.st_gid);
    char list[4096];
    ssize_t length = getxattr(file->path, ACCESS_LIST, list, sizeof list);
    if (length > 0)
        fsetxattr(file->descriptor, ACCESS_LIST, list, (size_t)length, 0);
    file->mode = (int)(old.st_mode & 0777);
    fchmod(file->descriptor, (mode_t)file->mode | S_IRUSR | S_IWUSR); /* a library may open it by name */
}

static void open_temporary(AtomicFile *file)
{
    char *folder = copy_of(file->path);
    temporaries_sweep(dirname(folder));
    free(folder);
    file->descriptor = temporary_create(file->path, &file->temporary);
    if (file->descriptor >= 0)
        inherit_access(file);
}

bool atomic_file_begin(AtomicFile *file, const char *path, Error *error)
{
    struct stat old;
    *file = (AtomicFile){.direct = stat(path, &old) == 0 && !S_ISREG(old.st_mode)};
    if (file->direct) {
        file->path = copy_of(path);
        file->temporary = copy_of(path);
        file->descriptor = open(path, O_WRONLY | O_CLOEXEC);
    } else {
        file->path = follow_link(path);
        open_temporary(file);
    }
    if (file->descriptor >= 0)
        return true;
    file_fail_to_write(error, path, errno);
    atomic_file_abandon(file);
    return false;
}

bool atomic_file_write(AtomicFile *file, const void *bytes, size_t count, Error *error)
{
    return file_write_fully(file->descriptor, bytes, count) || file_fail_to_write(error, file->path, errno);
}

static bool put_in_place(AtomicFile *file, Error *error)
{
    if (file->mode)
        fchmod(file->descriptor, (mode_t)file->mode);
    if (TEMP_FAILURE_RETRY(fsync(file->descriptor)) != 0 || rename(file->temporary, file->path) != 0)
        return file_fail_to_write(error, file->path, errno);
    free(file->temporary);
    file->temporary = NULL;
    return true;
}

bool atomic_file_commit(AtomicFile *file, Error *error)
{
    bool committed = file->direct || (put_in_place(file, error) && folder_sync(dirname(file->path), error));
    atomic_file_abandon(file);
    return committed;
}

void atomic_file_abandon(AtomicFile *file)
{
    if (file->temporary && !file->direct)
        unlink(file->temporary);
    if (file->path && file->descriptor >= 0)
        close(file->descriptor);
    free(file->temporary);
    free(file->path);
    *file = (AtomicFile){0};
}

bool atomic_file_probe(const char *path, Error *error)
{
    struct stat status;
    if (stat(path, &status) == 0 && S_ISFIFO(status.st_mode)) /* closing it would send its reader away */
        return true;
    AtomicFile file;
    bool writable = atomic_file_begin(&file, path, error);
    atomic_file_abandon(&file);
    return writable;
}

bool atomic_file_save(const char *path, const void *bytes, size_t count, Error *error)
{
    AtomicFile file;
    bool saved = atomic_file_begin(&file, path, error) && atomic_file_write(&file, bytes, count, error) &&
                 atomic_file_commit(&file, error);
    atomic_file_abandon(&file);
    return saved;
}

static bool fail_to_read(Error *error, const char *path)
{
    return fail(error, STATUS_DATA, "cannot read %s: %s", path, strerror(errno));
}

static bool copy_stream(FILE *stream, const char *source, AtomicFile *file, Error *error)
{
    char *buffer = allocate(COPY_BYTES);
    bool copied = true;
    for (size_t count; copied && (count = fread(buffer, 1, COPY_BYTES, stream)) > 0;)
        copied = atomic_file_write(file, buffer, count, error);
    free(buffer);
    return copied && (!ferror(stream) || fail_to_read(error, source));
}

bool atomic_file_replace(const char *path, const char *source, Error *error)
{
    FILE *stream = fopen(source, "rbe");
    if (!stream)
        return fail_to_read(error, source);
    AtomicFile file = {copy_of(path)};
    open_temporary(&file);
    bool replaced = (file.descriptor >= 0 || file_fail_to_write(error, path, errno)) &&
                    copy_stream(stream, source, &file, error) && put_in_place(&file, error);
    atomic_file_abandon(&file);
    fclose(stream);
    return replaced;
}
