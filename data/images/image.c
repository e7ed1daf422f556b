/* Opens an image file and gives it to the decoder that its first bytes call for. */
#include "data/images/image.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "data/images/canvas.h"

static ImageDecoder *const decoders[] = {
    [CODEC_PNG] = image_decode_png,   [CODEC_JPEG] = image_decode_jpeg, [CODEC_BMP] = image_decode_bmp,
    [CODEC_TIFF] = image_decode_tiff, [CODEC_WEBP] = image_decode_webp,
};

static bool decode(FILE *file, const char *path, Canvas *canvas, Error *error)
{
    char head[16];
    int64_t length = max64(pread(fileno(file), head, sizeof head, 0), 0);
    const ImageFormat *format = image_format_of_head((Slice){head, length}),
                      *named = image_format_of_name(path);
    /* A camera's raw file is a TIFF whose first image is a thumbnail. */
    if (named && !named->codec && (!format || format->codec == CODEC_TIFF))
        format = named;
    if (!format)
        return fail(error, STATUS_DATA, "it is not a " IMAGE_FORMATS " image");
    if (!format->codec)
        return fail(error, STATUS_DATA,
                    "it is in the %s format, which is not read; convert it to " IMAGE_FORMATS, format->name);
    if (canvas->request->only_png_or_jpeg && format->codec != CODEC_PNG && format->codec != CODEC_JPEG)
        return fail(error, STATUS_DATA, "it is in the %s format, which this preprocessing does not read",
                    format->name);
    if (canvas->request->is_mask && !canvas->request->threshold && format->codec == CODEC_JPEG)
        return fail(
            error, STATUS_DATA,
            "it is a JPEG, whose compression blurs a mask's classes into other values; save the masks as "
            "PNG, or if they are black and white, give the column 'threshold: 128'");
    return decoders[format->codec](file, canvas, error);
}

bool image_read(const char *path, const ImageRequest *request, void *out, ImageFacts *facts, Error *error)
{
    TRY(stamp_take(path, &facts->stamp, error));
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return descriptor >= 0 ? image_read_open(descriptor, path, request, out, facts, error)
                           : file_fail(path, error);
}

bool image_read_open(int descriptor, const char *path, const ImageRequest *request, void *out,
                     ImageFacts *facts, Error *error)
{
    *facts = (ImageFacts){.least = UINT16_MAX, .stamp = facts->stamp};
    struct stat status;
    FILE *file = fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) ? fdopen(descriptor, "r") : NULL;
    if (!file) {
        close(descriptor);
        return fail(error, STATUS_DATA, "%s is not an image file", path);
    }
    facts->stamp.bytes = status.st_size; /* decoders go by it, and a file in memory has no stamp */
    Canvas canvas = {request, out, facts};
    bool decoded = decode(file, path, &canvas, error);
    if (decoded)
        canvas_finish(&canvas);
    else
        error_prepend(error, "%s: ", path);
    canvas_free(&canvas);
    fclose(file);
    return decoded;
}
