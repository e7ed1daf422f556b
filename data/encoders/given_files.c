/* Decodes base64, and hands the bytes to the decoders of images and video. */
#include "data/encoders/given_files.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

enum { NO_DIGIT = -1 };

/* Of either alphabet: the usual one, or that for URLs. */
static int digit_of(char c)
{
    if (c >= 'A' && c <= 'Z')
        return c - 'A';
    if (c >= 'a' && c <= 'z')
        return c - 'a' + 26;
    if (is_digit(c))
        return c - '0' + 52;
    return c == '+' || c == '-' ? 62 : c == '/' || c == '_' ? 63 : NO_DIGIT;
}

/* A data URL counts as its base64. What is not base64 is the file itself, as in a binary tensor. */
static Slice bytes_of(Region *region, Slice given)
{
    Slice text = given;
    const char *comma =
        slice_take_prefix(&text, "data:") ? memchr(text.bytes, ',', (size_t)text.length) : NULL;
    if (comma)
        text = slice_from(text, comma + 1 - text.bytes);
    char *first = region_allocate(region, (size_t)text.length / 4 * 3 + 3), *out = first;
    uint32_t bits = 0;
    for (int64_t i = 0, held = 0; i < text.length; i++) {
        const char c = text.bytes[i];
        const int digit = digit_of(c);
        if (digit == NO_DIGIT && c != '=' && c != '\n' && c != '\r')
            return given;
        if (digit == NO_DIGIT)
            continue;
        bits = bits << 6 | (uint32_t)digit;
        if ((held += 6) >= 8)
            *out++ = (char)(bits >> (held -= 8));
    }
    return (Slice){first, out - first};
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
