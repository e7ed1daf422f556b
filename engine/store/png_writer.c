/* Writes PNG through libpng. */
#include "engine/store/png_writer.h"

#include <png.h>
#include <resolv.h>
#include <stdlib.h>

#include "engine/base/memory.h"

static const struct {
    int colour_type, bits, bytes;
} formats[] = {
    [PIXELS_GREY] = {PNG_COLOR_TYPE_GRAY, 8, 1},       [PIXELS_DEEP_GREY] = {PNG_COLOR_TYPE_GRAY, 16, 2},
    [PIXELS_PALETTE] = {PNG_COLOR_TYPE_PALETTE, 8, 1}, [PIXELS_RGB] = {PNG_COLOR_TYPE_RGB, 8, 3},
    [PIXELS_RGBA] = {PNG_COLOR_TYPE_RGB_ALPHA, 8, 4},
};

int pixel_format_bytes(PixelFormat format)
{
    return formats[format].bytes;
}

static void append_bytes(png_structp png, png_bytep bytes, size_t length)
{
    text_append_bytes(png_get_io_ptr(png), (const char *)bytes, length);
}

static void give_up(png_structp png, png_const_charp message)
{
    error_set(png_get_error_ptr(png), STATUS_RESOURCE, "a PNG image cannot be made (%s)", message);
    png_longjmp(png, 1);
}

static void set_palette(png_structp png, png_infop info, const uint32_t *palette)
{
    png_color colours[PNG_MAX_PALETTE_LENGTH];
    png_byte opacities[PNG_MAX_PALETTE_LENGTH];
    int clear_count = 0;
    for (int i = 0; i < PNG_MAX_PALETTE_LENGTH; i++) {
        colours[i] = (png_color){(png_byte)(palette[i] >> 24), (png_byte)(palette[i] >> 16),
                                 (png_byte)(palette[i] >> 8)};
        opacities[i] = (png_byte)palette[i];
        clear_count = opacities[i] < UINT8_MAX ? i + 1 : clear_count;
    }
    png_set_PLTE(png, info, colours, PNG_MAX_PALETTE_LENGTH);
    if (clear_count > 0)
        png_set_tRNS(png, info, opacities, clear_count, NULL);
}

static bool encode(png_structp png, png_infop info, const PngImage *image, uint8_t *row)
{
    if (setjmp(png_jmpbuf(png)))
        return false;
    png_set_IHDR(png, info, (png_uint_32)image->width, (png_uint_32)image->height,
                 formats[image->format].bits, formats[image->format].colour_type, PNG_INTERLACE_NONE,
                 PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    if (image->format == PIXELS_PALETTE)
        set_palette(png, info, image->palette);
    png_write_info(png, info);
    for (int64_t y = 0; y < image->height; y++) {
        image->fill_row(image->context, y, row);
        png_write_row(png, row);
    }
    png_write_end(png, NULL);
    return true;
}

bool png_writer_append(const PngImage *image, Text *out, Error *error)
{
    uint8_t *row = allocate_large(image->width * formats[image->format].bytes, "a PNG image", error);
    TRY(row);
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, error, give_up, NULL);
    png_infop info = png_create_info_struct(png);
    png_set_write_fn(png, out, append_bytes, NULL);
    const bool written = info ? encode(png, info, image, row)
                              : fail(error, STATUS_RESOURCE, "not enough memory for a PNG image");
    png_destroy_write_struct(&png, &info);
    free(row);
    return written;
}

bool png_writer_append_base64(const PngImage *image, Text *out, Error *error)
{
    Text file = {0};
    const bool written = png_writer_append(image, &file, error);
    if (written) {
        const size_t size = (file.length + 2) / 3 * 4 + 1;
        char *digits = allocate(size);
        b64_ntop((const uint8_t *)file.bytes, file.length, digits, size);
        text_append(out, digits);
        free(digits);
    }
    text_free(&file);
    return written;
}
