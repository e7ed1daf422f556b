/* Reads zip archives with libzip. Nothing is ever extracted under a member's name. */
#include "data/sources/unzip.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "data/sources/files.h"

enum { MOST_EXPANSION = 500, FREE_BYTES = 1 << 30, TELLING_BYTES = 4 << 20 };

bool expansion_is_steep(int64_t packed, int64_t unpacked)
{
    return unpacked > TELLING_BYTES && unpacked / MOST_EXPANSION > packed;
}

bool expansion_check(const char *name, int64_t packed, int64_t unpacked, Error *error)
{
    return unpacked <= FREE_BYTES || unpacked / MOST_EXPANSION <= packed ||
           fail(error, STATUS_DATA,
                "%s expands past the limit, which is 1 GiB or %d times its own size; if it is sound, unpack "
                "it "
                "or save it as CSV",
                name, MOST_EXPANSION);
}

bool unzip_is_head(Slice head)
{
    return slice_take_prefix(&head, "PK\3\4") || slice_take_prefix(&head, "PK\5\6");
}

static bool fail_as_damaged(const Unzip *unzip, const char *reason, Error *error)
{
    return fail(error, STATUS_DATA, "%s is damaged or cut short (%s); save or copy it again", unzip->name,
                reason);
}

bool unzip_open_descriptor(Unzip *unzip, int file, const char *name, Error *error)
{
    *unzip = (Unzip){name};
    struct stat status;
    const int copy = fstat(file, &status) == 0 ? fcntl(file, F_DUPFD_CLOEXEC, 0) : -1;
    if (copy < 0)
        return file_fail(name, error);
    unzip->archive_bytes = status.st_size;
    if ((unzip->archive = zip_fdopen(copy, 0, NULL)))
        return true;
    close(copy);
    return fail_as_damaged(unzip, "a zip archive ends in a list of its files", error);
}

bool unzip_open(Unzip *unzip, const char *path, Error *error)
{
    *unzip = (Unzip){path};
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return file_fail(path, error);
    const bool opened = unzip_open_descriptor(unzip, file, path, error);
    close(file);
    return opened;
}

static void stop_member(Unzip *unzip)
{
    if (unzip->member)
        zip_fclose(unzip->member);
    unzip->member = NULL;
}

void unzip_close(Unzip *unzip)
{
    stop_member(unzip);
    if (unzip->archive)
        zip_discard(unzip->archive);
    *unzip = (Unzip){0};
}

TextList unzip_members(Region *region, const Unzip *unzip)
{
    TextList names = {0};
    for (zip_int64_t i = 0; i < zip_get_num_entries(unzip->archive, 0); i++) {
        const char *name = zip_get_name(unzip->archive, (zip_uint64_t)i, 0);
        if (name && *basename(name) && *basename(name) != '.')
            APPEND(region, names, region_text(region, name));
    }
    return names;
}

bool unzip_has(const Unzip *unzip, const char *member)
{
    return zip_name_locate(unzip->archive, member, 0) >= 0;
}

bool unzip_start(Unzip *unzip, const char *member, Error *error)
{
    stop_member(unzip);
    zip_stat_t status;
    if (zip_stat(unzip->archive, member, 0, &status) != 0)
        return fail(error, STATUS_DATA, "%s is damaged: it lacks %s", unzip->name,
                    slice_excerpt(slice_of(member)).text);
    if (status.encryption_method != ZIP_EM_NONE)
        return fail(error, STATUS_DATA, "%s is protected by a password; unpack it", unzip->name);
    unzip->member_bytes = status.size > HUGE_SIZE ? HUGE_SIZE : (int64_t)status.size;
    unzip->offset = 0;
    TRY(expansion_check(unzip->name, unzip->archive_bytes, unzip->member_bytes, error));
    return (unzip->member = zip_fopen_index(unzip->archive, status.index, 0)) ||
           fail(error, STATUS_DATA, "%s cannot be unpacked here (%s); unpack it with another program",
                unzip->name, zip_strerror(unzip->archive));
}

bool unzip_read(Unzip *unzip, int64_t most, Buffer *out, Error *error)
{
    const int64_t got = zip_fread(unzip->member, buffer_extend(out, most), (zip_uint64_t)most);
    out->length -= most - max64(got, 0);
    if (got < 0)
        return fail_as_damaged(unzip, zip_file_strerror(unzip->member), error);
    unzip->offset += got;
    return (got > 0 ? unzip->offset <= unzip->member_bytes : unzip->offset == unzip->member_bytes) ||
           fail_as_damaged(unzip, "a file in it has another size than it states", error);
}
