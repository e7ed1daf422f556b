/* Decodes base64, and hands the bytes to the decoders of images and video. */
#include "data/encoders/given_files.h"

#include <errno.h>
#include <resolv.h>
#include <sys/mman.h>
#include <unistd.h>

/* A data URL counts as its base64. What is not base64 is the file itself, as in a binary tensor. */
static Slice bytes_of(Region *region, Slice given)
{
    Slice text = given;
    const char *comma =
        slice_take_prefix(&text, "data:") ? memchr(text.bytes, ',', (size_t)text.length) : NULL;
    if (comma)
        text = slice_from(text, comma + 1 - text.bytes);
    if (memchr(text.bytes, 0, (size_t)text.length)) /* b64_pton would stop there, and "RIFF" is base64 */
        return given;
    const size_t room = (size_t)text.length / 4 * 3 + 3;
    char *digits = memcpy(region_allocate(region, (size_t)text.length + 1), text.bytes, (size_t)text.length);
    uint8_t *bytes = region_allocate(region, room);
    const int length = b64_pton(digits, bytes, room);
    return length > 0 ? (Slice){(const char *)bytes, length} : given;
}

static const char *name_for_messages(Region *region, const Feature *feature)
{
    return region_format(region, "the file in column '%s'", feature->column->name);
}

/* The image libraries read descriptors, so the bytes get one that stands for memory. */
static int descriptor_of(Slice bytes)
{
    const int descriptor = memfd_create("image", MFD_CLOEXEC);
    if (descriptor < 0 || pwrite(descriptor, bytes.bytes, (size_t)bytes.length, 0) == bytes.length)
        return descriptor;
    close(descriptor);
    return -1;
}

bool feature_read_image(const Feature *feature, const char *name, const ImageRequest *request, void *out,
                        ImageFacts *facts, Error *error)
{
    if (!given_holds_files(feature->table))
        return image_read(name, request, out, facts, error);
    if (given_is_list(feature->column, name))
        return fail(error, STATUS_DATA, "column '%s' takes one image, and not a list", feature->column->name);
    Region scratch = {0};
    const int descriptor = descriptor_of(bytes_of(&scratch, given_file(feature->column, name)));
    const bool read =
        descriptor >= 0
            ? image_read_open(descriptor, name_for_messages(&scratch, feature), request, out, facts, error)
            : fail(error, STATUS_RESOURCE, "cannot hold an image: %s", strerror(errno));
    if (!read && error->status == STATUS_DATA && facts->height == 0)
        error_append(error, " (send one file's content in base64, and not its name)");
    region_free(&scratch);
    return read;
}

bool given_list_frames(Region *region, const Feature *feature, const char *name, TextList *frames,
                       Error *error)
{
    for (int64_t i = 0, count = given_file_count(feature->column, name); i < count; i++)
        APPEND(region, *frames, region_format(region, "%s/%" PRId64, name, i));
    return frames->count > 0 || fail(error, STATUS_DATA, "column '%s' has no frames", feature->name);
}

VideoSource given_video(Region *region, const Feature *feature, const char *name)
{
    return (VideoSource){name_for_messages(region, feature),
                         bytes_of(region, given_file(feature->column, name))};
}
