/* BMP, through stb_image, which decodes a file whole. */
#include <stb/stb_image.h>
#include <stdlib.h>

#include "data/images/canvas.h"

typedef struct {
    FILE *file;
    bool cut_short; /* stb_image would go on, with zeros */
} Reader;

static int read_bytes(void *context, char *out, int length)
{
    Reader *reader = context;
    size_t got = fread(out, 1, (size_t)length, reader->file);
    reader->cut_short |= got == 0;
    return (int)got;
}

static void skip_bytes(void *context, int length)
{
    fseek(((Reader *)context)->file, length, SEEK_CUR);
}

static int has_ended(void *context)
{
    return ((Reader *)context)->cut_short;
}

static bool fail_to_decode(const char *reason, Error *error)
{
    return fail(error, text_equal(reason, "outofmem") ? STATUS_RESOURCE : STATUS_DATA,
                "the BMP image is broken or compressed (%s); if it opens elsewhere, save it as PNG", reason);
}

bool image_decode_bmp(FILE *file, Canvas *canvas, Error *error)
{
    static const stbi_io_callbacks callbacks = {read_bytes, skip_bytes, has_ended};
    int width, height, channels;
    if (!stbi_info_from_callbacks(&callbacks, &(Reader){file}, &width, &height, &channels))
        return fail_to_decode("its header cannot be used", error);
    Raster raster = {{llabs(height), width, channels}}; /* a negative height means top row first */
    TRY(canvas_take_header(canvas, raster.size.height, width, UPRIGHT, false, error));
    if (!canvas->out)
        return true;
    TRY(canvas_start(canvas, raster, 0, image_values(raster.size), error));
    rewind(file);
    Reader reader = {file};
    uint8_t *pixels = stbi_load_from_callbacks(&callbacks, &reader, &width, &height, &(int){0}, channels);
    bool whole = pixels && !reader.cut_short && width == raster.size.width && height == raster.size.height;
    if (whole)
        canvas_add_rows(canvas, pixels, height);
    else
        fail_to_decode(pixels ? "it is cut short" : stbi_failure_reason(), error);
    stbi_image_free(pixels);
    return whole;
}
