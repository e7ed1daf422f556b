/* WebP, through libwebp, which decodes a file whole. */
#include <stdlib.h>
#include <webp/decode.h>
#include <webp/demux.h>

#include "data/images/canvas.h"

static int find_orientation(const WebPData *file)
{
    WebPDemuxer *demuxer = WebPDemux(file);
    WebPChunkIterator exif;
    int orientation = UPRIGHT;
    if (demuxer && WebPDemuxGetChunk(demuxer, "EXIF", 1, &exif)) {
        orientation = exif_orientation(exif.chunk.bytes, (int64_t)exif.chunk.size);
        WebPDemuxReleaseChunkIterator(&exif);
    }
    WebPDemuxDelete(demuxer);
    return orientation;
}

static bool decode(const WebPData *file, Canvas *canvas, Error *error)
{
    enum { LOSSY = 1, LOSSLESS_BYTES_A_PIXEL = 6, LOSSY_BYTES_A_COLUMN = 256 };
    WebPBitstreamFeatures features;
    if (WebPGetFeatures(file->bytes, file->size, &features) != VP8_STATUS_OK)
        return fail(error, STATUS_DATA, "the WebP image is broken (its header cannot be used)");
    if (features.has_animation)
        return fail(error, STATUS_DATA, "it is an animated WebP; save each frame as a file of its own");
    TRY(canvas_take_header(canvas, features.height, features.width, find_orientation(file), false, error));
    if (!canvas->out)
        return true;
    Raster raster = {{features.height, features.width, features.has_alpha ? 4 : 3}};
    int64_t bytes = image_values(raster.size), width = features.width;
    bool lossless = features.format != LOSSY || features.has_alpha; /* as opacity always is */
    int64_t library =
        LOSSY_BYTES_A_COLUMN * width + (lossless ? LOSSLESS_BYTES_A_PIXEL * width * features.height : 0);
    TRY(canvas_start(canvas, raster, bytes, (int64_t)file->size + library, error));
    if (!(features.has_alpha ? WebPDecodeRGBAInto : WebPDecodeRGBInto)(
            file->bytes, file->size, canvas->scratch, (size_t)bytes, (int)(width * raster.size.channels)))
        return fail(error, STATUS_DATA, "the WebP image is broken (its pixels cannot be decoded)");
    canvas_add_rows(canvas, canvas->scratch, features.height);
    return true;
}

bool image_decode_webp(FILE *file, Canvas *canvas, Error *error)
{
    int64_t length = canvas->facts->stamp.bytes;
    TRY(canvas_afford(canvas, length, error));
    uint8_t *bytes = allocate_large(length, "an image", error);
    bool decoded = bytes && decode(&(WebPData){bytes, fread(bytes, 1, (size_t)length, file)}, canvas, error);
    free(bytes);
    return decoded;
}
