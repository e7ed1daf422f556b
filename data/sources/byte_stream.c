/* Reads and unpacks files. zlib takes gzip, whose checksum libarchive does not verify. */
#include "data/sources/byte_stream.h"

#include <archive.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "data/sources/formats.h"
#include "data/sources/location.h"
#include "engine/base/on_demand.h"

enum { STEP_BYTES = 128 << 10, GZIP_WINDOW = 16 + MAX_WBITS };

/* clang-format off */
#define ARCHIVE_FUNCTIONS(X) \
    X(archive_read_new) X(archive_read_support_filter_bzip2) X(archive_read_support_filter_xz) \
    X(archive_read_support_filter_zstd) X(archive_read_support_format_raw) X(archive_read_open_fd) \
    X(archive_read_next_header) X(archive_read_data) X(archive_filter_bytes) X(archive_error_string) \
    X(archive_read_free)
/* clang-format on */

struct Unpacker {
    ARCHIVE_FUNCTIONS(ON_DEMAND_POINTER)
    struct archive *archive;
};

static const char *const archive_names[] = {ARCHIVE_FUNCTIONS(ON_DEMAND_NAME) NULL};
static const OnDemand libarchive = {"libarchive.so.13", "libarchive13", archive_names};

/* A signal ends the wait on the pipe. */
static bool copy_pipe(ByteStream *stream, Storage *storage, Error *error)
{
    int in = text_equal(stream->path, "-") ? dup(STDIN_FILENO) : open(stream->path, O_RDONLY | O_CLOEXEC);
    if (in < 0)
        return file_fail(stream->name, error);
    stream->is_copy = true;
    stream->file = storage_scratch_file(storage, error);
    char *bytes = allocate(STEP_BYTES);
    bool copied = stream->file >= 0;
    for (ssize_t got; copied && (got = read(in, bytes, STEP_BYTES)) != 0; stream->stamp.bytes += got)
        copied = got > 0 ? storage_write_file(storage, stream->file, bytes, got, stream->stamp.bytes, error)
                         : file_fail(stream->name, error);
    free(bytes);
    close(in);
    return copied;
}

bool byte_stream_open(ByteStream *stream, const char *path, const char *name, Storage *storage, Error *error)
{
    *stream = (ByteStream){path, name, .file = -1};
    struct stat status;
    if (text_equal(path, "-") || (stat(path, &status) == 0 && S_ISFIFO(status.st_mode)))
        return copy_pipe(stream, storage, error);
    return stamp_take(path, &stream->stamp, error);
}

static bool fail_to_unpack(const ByteStream *stream, Error *error)
{
    const char *reason = stream->unpacker->archive_error_string(stream->unpacker->archive);
    return fail(error, STATUS_DATA, "%s: the compressed data is damaged or cut short (%s)", stream->name,
                reason ? reason : "it does not unpack");
}

/* What is not compressed passes through unchanged. */
static bool start_unpacker(ByteStream *stream, Error *error)
{
    Unpacker *with = stream->unpacker = allocate(sizeof *with);
    TRY(on_demand_load(&libarchive, with, stream->name, error));
    struct archive_entry *entry;
    if (!(with->archive = with->archive_read_new()))
        return fail(error, STATUS_RESOURCE, "not enough memory to unpack %s", stream->name);
    with->archive_read_support_filter_bzip2(with->archive);
    with->archive_read_support_filter_xz(with->archive);
    with->archive_read_support_filter_zstd(with->archive);
    with->archive_read_support_format_raw(with->archive);
    lseek(stream->file, 0, SEEK_SET);
    return (with->archive_read_open_fd(with->archive, stream->file, STEP_BYTES) == ARCHIVE_OK &&
            with->archive_read_next_header(with->archive, &entry) == ARCHIVE_OK) ||
           fail_to_unpack(stream, error);
}

static bool choose_member(ByteStream *stream, TextList members, Error *error)
{
    Unzip *unzip = &stream->unzip;
    if (unzip_has(unzip, "[Content_Types].xml") || unzip_has(unzip, "mimetype"))
        return fail(error, STATUS_DATA, "%s is an office document; %s", stream->name,
                    stream->is_copy ? "save it to a file, from which .xlsx can be read"
                                    : "save its table as .xlsx or CSV");
    if (stream->member ? !unzip_has(unzip, stream->member) : members.count != 1)
        return location_fail_to_choose(stream->path, "file", stream->member, members, error);
    return unzip_start(unzip, stream->member ? stream->member : members.items[0], error);
}

static bool start_unzipping(ByteStream *stream, Error *error)
{
    Region scratch = {0};
    const bool started = unzip_open_descriptor(&stream->unzip, stream->file, stream->name, error) &&
                         choose_member(stream, unzip_members(&scratch, &stream->unzip), error);
    region_free(&scratch);
    return started;
}

static bool start(ByteStream *stream, Error *error)
{
    struct stat status;
    if (!stream->is_copy) {
        stream->file = open(stream->path, O_RDONLY | O_CLOEXEC);
        if (stream->file < 0 || fstat(stream->file, &status) != 0)
            return file_fail(stream->name, error);
        if ((int64_t)status.st_ino != stream->stamp.inode)
            return file_fail_as_changed(stream->name, error);
    }
    char bytes[FORMAT_HEAD_BYTES];
    Slice head = {bytes, min64(sizeof bytes, stream->stamp.bytes)};
    TRY(file_read_at(stream->file, stream->name, bytes, head.length, 0, error));
    if (unzip_is_head(head))
        return start_unzipping(stream, error);
    if (stream->member)
        return fail(error, STATUS_DATA, "%s is a single table; leave out ':%s'", stream->path,
                    stream->member);
    stream->gzipped = slice_take_prefix(&head, "\x1f\x8b");
    if (stream->gzipped)
        return inflateInit2(&stream->inflater, GZIP_WINDOW) == Z_OK ||
               fail(error, STATUS_RESOURCE, "not enough memory to unpack %s", stream->name);
    return format_control_codes(head) == 0 || start_unpacker(stream, error);
}

static bool read_stored(ByteStream *stream, Buffer *out, Error *error)
{
    int64_t length = min64(STEP_BYTES, stream->stamp.bytes - stream->offset);
    stream->offset += length;
    return file_read_at(stream->file, stream->name, buffer_extend(out, length), length,
                        stream->offset - length, error);
}

/* A gzip file may be several members, one after another. */
static bool read_gzipped(ByteStream *stream, Buffer *out, Error *error)
{
    z_stream *inflater = &stream->inflater;
    if (inflater->avail_in == 0) {
        stream->packed.length = 0;
        TRY(read_stored(stream, &stream->packed, error));
        inflater->next_in = (Bytef *)stream->packed.bytes;
        inflater->avail_in = (uInt)stream->packed.length;
    }
    stream->ended = !stream->in_member && (inflater->avail_in == 0 || *inflater->next_in == 0);
    if (stream->ended)
        return true;
    inflater->next_out = buffer_extend(out, STEP_BYTES);
    inflater->avail_out = STEP_BYTES;
    int outcome = inflate(inflater, Z_NO_FLUSH);
    out->length -= inflater->avail_out;
    stream->in_member = outcome != Z_STREAM_END;
    if (outcome == Z_STREAM_END)
        outcome = inflateReset(inflater);
    return outcome == Z_OK || fail(error, STATUS_DATA, "%s: the gzip data is %s", stream->name,
                                   outcome == Z_BUF_ERROR ? "cut short" : "damaged");
}

static bool read_unpacked(ByteStream *stream, Buffer *out, Error *error)
{
    const Unpacker *with = stream->unpacker;
    int64_t got = with->archive_read_data(with->archive, buffer_extend(out, STEP_BYTES), STEP_BYTES);
    out->length -= STEP_BYTES - max64(got, 0);
    stream->offset = with->archive_filter_bytes(with->archive, -1);
    stream->ended = got == 0;
    return got >= 0 || fail_to_unpack(stream, error);
}

static bool read_zipped(ByteStream *stream, Buffer *out, Error *error)
{
    Unzip *unzip = &stream->unzip;
    const int64_t before = unzip->offset;
    TRY(unzip_read(unzip, STEP_BYTES, out, error));
    stream->ended = unzip->offset == before;
    stream->offset =
        (int64_t)((double)stream->stamp.bytes * (double)unzip->offset / (double)(unzip->member_bytes + 1));
    return true;
}

static bool read_some(ByteStream *stream, Buffer *out, Error *error)
{
    if (stream->unzip.archive)
        return read_zipped(stream, out, error);
    if (stream->gzipped)
        return read_gzipped(stream, out, error);
    if (stream->unpacker)
        return read_unpacked(stream, out, error);
    TRY(read_stored(stream, out, error));
    stream->ended = stream->offset == stream->stamp.bytes;
    return true;
}

static bool read_within_limit(ByteStream *stream, Buffer *out, Error *error)
{
    if (stream->offset == 0 && !stream->unpacker && !stream->unzip.archive)
        TRY(start(stream, error));
    const int64_t before = out->length;
    TRY(read_some(stream, out, error));
    stream->unpacked += out->length - before;
    return expansion_check(stream->name, stream->stamp.bytes, stream->unpacked, error);
}

static void forget_reading(ByteStream *stream)
{
    *stream =
        (ByteStream){stream->path,    stream->name,   stream->stamp,      stream->is_copy ? stream->file : -1,
                     stream->is_copy, stream->member, stream->is_measured};
}

/* Unpacks all of it and keeps nothing, which is many times as fast as parsing it up to the limit. */
static bool measure(ByteStream *stream, Error *error)
{
    ByteStream whole = *stream;
    forget_reading(&whole);
    const off_t place = lseek(stream->file, 0, SEEK_CUR); /* the two share a pipe's copy */
    Buffer ignored = {0};
    stream->is_measured = true;
    bool fits = true;
    for (; fits && !whole.ended; ignored.length = 0)
        fits = read_within_limit(&whole, &ignored, error);
    buffer_free(&ignored);
    byte_stream_rewind(&whole);
    lseek(stream->file, place, SEEK_SET);
    return fits;
}

/* A zip archive states its sizes, which were checked at the start. */
bool byte_stream_read(ByteStream *stream, Buffer *out, Error *error)
{
    TRY(read_within_limit(stream, out, error));
    return stream->is_measured || stream->unzip.archive ||
           !expansion_is_steep(stream->offset - stream->inflater.avail_in, stream->unpacked) ||
           measure(stream, error);
}

bool byte_stream_verify(const ByteStream *stream, Error *error)
{
    return stream->is_copy || stamp_check(stream->path, &stream->stamp, error);
}

void byte_stream_rewind(ByteStream *stream)
{
    if (!stream->path)
        return;
    if (stream->gzipped)
        inflateEnd(&stream->inflater);
    if (stream->unpacker && stream->unpacker->archive)
        stream->unpacker->archive_read_free(stream->unpacker->archive);
    free(stream->unpacker);
    unzip_close(&stream->unzip);
    buffer_free(&stream->packed);
    if (!stream->is_copy && stream->file >= 0)
        close(stream->file);
    forget_reading(stream);
}

void byte_stream_close(ByteStream *stream)
{
    stream->is_copy = false;
    byte_stream_rewind(stream);
}
