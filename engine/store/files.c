/* Small conveniences over paths and files. */
#include "engine/store/files.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

enum { CHUNK_BYTES = 32 << 10 };

const char *path_in(Region *region, const char *folder, const char *name)
{
    size_t length = strlen(folder);
    return region_format(region, "%s%s%s", folder, length && folder[length - 1] != '/' ? "/" : "", name);
}

bool path_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

bool path_same_file(const char *a, const char *b)
{
    struct stat first, second;
    return a && b && stat(a, &first) == 0 && stat(b, &second) == 0 && S_ISREG(first.st_mode) &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

bool path_names_descriptor(int descriptor, const char *path)
{
    struct stat opened, named;
    return fstat(descriptor, &opened) == 0 && stat(path, &named) == 0 && opened.st_ino == named.st_ino;
}

bool path_is_link(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && S_ISLNK(status.st_mode);
}

bool file_read_if_present(const char *path, Text *text, Error *error)
{
    FILE *stream = fopen(path, "rbe");
    if (!stream && errno == ENOENT)
        return true;
    char chunk[CHUNK_BYTES];
    for (size_t count; stream && (count = fread(chunk, 1, sizeof chunk, stream)) > 0;)
        text_append_bytes(text, chunk, count);
    bool read = (stream && !ferror(stream)) ||
                fail(error, STATUS_RESOURCE, "cannot read %s: %s", path, strerror(errno));
    if (stream)
        fclose(stream);
    return read;
}

bool file_read_fully(int descriptor, int64_t offset, int64_t bytes, void *out)
{
    for (int64_t done = 0; done < bytes;) {
        errno = 0;
        const ssize_t count = pread(descriptor, (char *)out + done, (size_t)(bytes - done), offset + done);
        if (count <= 0 && errno != EINTR)
            return false;
        done += max64(count, 0);
    }
    return true;
}

static bool streams_equal(FILE *stream, FILE *other)
{
    char chunk[CHUNK_BYTES], other_chunk[CHUNK_BYTES];
    size_t count;
    do {
        count = fread(chunk, 1, sizeof chunk, stream);
        if (fread(other_chunk, 1, sizeof other_chunk, other) != count ||
            memcmp(chunk, other_chunk, count) != 0)
            return false;
    } while (count > 0);
    return !ferror(stream) && !ferror(other);
}

bool files_equal(const char *path, const char *other_path)
{
    FILE *stream = fopen(path, "rbe"), *other = fopen(other_path, "rbe");
    bool equal = stream && other && streams_equal(stream, other);
    if (stream)
        fclose(stream);
    if (other)
        fclose(other);
    return equal;
}

uint64_t file_digest(const char *path)
{
    FILE *stream = fopen(path, "rbe");
    if (!stream)
        return 0;
    char chunk[CHUNK_BYTES];
    uint64_t digest = 0;
    for (size_t count; (count = fread(chunk, 1, sizeof chunk, stream)) > 0;)
        digest = XXH3_64bits_withSeed(chunk, count, digest);
    fclose(stream);
    return digest;
}
