/* PNG, through libpng. Values are taken as stored, with no gamma correction, as other trainers take them. */
#include <png.h>
#include <unistd.h>

#include "data/images/canvas.h"

static void read_bytes(png_structp png, png_bytep out, size_t length)
{
    if (fread(out, 1, length, png_get_io_ptr(png)) < length)
        png_error(png, "it is cut short");
}

static void escape(png_structp png, png_const_charp message)
{
    error_set(png_get_error_ptr(png), STATUS_DATA, "the PNG image is broken (%s)", message);
    png_longjmp(png, 1);
}

static void ignore_warning(png_structp png, png_const_charp message)
{
    (void)png;
    (void)message;
}

/* The eXIf chunk may follow the pixels, where libpng would come to it too late. */
static int find_orientation(int file)
{
    enum { SIGNATURE = 8, LENGTH = 4, NAME = 4, CHECKSUM = 4 };
    uint8_t head[LENGTH + NAME], exif[MAX_EXIF_BYTES];
    for (int64_t at = SIGNATURE; pread(file, head, sizeof head, at) == sizeof head;) {
        int64_t length = png_get_uint_32(head);
        at += LENGTH + NAME;
        if (memcmp(head + LENGTH, "eXIf", NAME) == 0)
            return exif_orientation(exif, pread(file, exif, (size_t)min64(length, sizeof exif), at));
        if (memcmp(head + LENGTH, "IEND", NAME) == 0)
            break;
        at += length + CHECKSUM;
    }
    return UPRIGHT;
}

/* Has libpng give bytes in the wanted channels, which is quickest where it loses nothing. */
static void convert_in_library(png_structp png, int64_t channels)
{
    png_set_scale_16(png);
    if (channels == 1)
        png_set_rgb_to_gray_fixed(png, PNG_ERROR_ACTION_NONE, 29900, 58700);
    else
        png_set_gray_to_rgb(png);
    if (channels == 4)
        png_set_add_alpha(png, UINT8_MAX, PNG_FILLER_AFTER);
    else
        png_set_strip_alpha(png);
}

static void ask_for_image(png_structp png, png_infop info, const Canvas *canvas)
{
    const bool clear =
        (png_get_color_type(png, info) & PNG_COLOR_MASK_ALPHA) || png_get_valid(png, info, PNG_INFO_tRNS);
    png_set_expand(png);
    if (canvas->request->as_stored || (!canvas->facts->deep && !clear))
        convert_in_library(png, canvas->size.channels);
}

/* A mask keeps the places in its palette. Returns `palette`, filled in, or NULL if the file has none. */
static const uint32_t *ask_for_mask(png_structp png, png_infop info, uint32_t palette[PNG_MAX_PALETTE_LENGTH])
{
    if (png_get_color_type(png, info) != PNG_COLOR_TYPE_PALETTE) {
        png_set_expand_gray_1_2_4_to_8(png);
        return NULL;
    }
    png_colorp colours = NULL;
    png_bytep opacities = NULL;
    int count = 0, clear_count = 0;
    png_get_PLTE(png, info, &colours, &count);
    png_get_tRNS(png, info, &opacities, &clear_count, NULL);
    for (int i = 0; i < PNG_MAX_PALETTE_LENGTH; i++) {
        const png_color colour = i < count ? colours[i] : (png_color){0};
        palette[i] = (uint32_t)colour.red << 24 | (uint32_t)colour.green << 16 | (uint32_t)colour.blue << 8 |
                     (i < clear_count ? opacities[i] : UINT8_MAX);
    }
    png_set_packing(png);
    return palette;
}

static bool decode(png_structp png, png_infop info, Canvas *canvas, Error *error)
{
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
    png_read_info(png, info);
    int64_t height = png_get_image_height(png, info), width = png_get_image_width(png, info);
    bool deep = png_get_bit_depth(png, info) == 16;
    TRY(canvas_take_header(canvas, height, width, find_orientation(fileno(png_get_io_ptr(png))), deep,
                           error));
    if (!canvas->out)
        return true;
    uint32_t colours[PNG_MAX_PALETTE_LENGTH];
    const uint32_t *palette = NULL;
    if (canvas->request->is_mask)
        palette = ask_for_mask(png, info, colours);
    else
        ask_for_image(png, info, canvas);
    if (canvas->facts->deep && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__)
        png_set_swap(png);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    /* No row of an interlaced file is complete before the last pass, so all of them are held. */
    int64_t row_bytes = (int64_t)png_get_rowbytes(png, info), held = passes > 1 ? height : 1;
    Raster raster = {{height, width, png_get_channels(png, info)}, .palette = palette};
    TRY(canvas_start(canvas, raster, held * row_bytes, 2 * width * (int64_t)sizeof(uint16_t[4]), error));
    for (int pass = 1; pass <= passes; pass++) {
        for (int64_t y = 0; y < height; y++) {
            uint8_t *row = canvas->scratch + y % held * row_bytes;
            png_read_row(png, row, NULL);
            if (pass == passes)
                canvas_add_rows(canvas, row, 1);
        }
    }
    return true;
}

static bool decode_or_escape(png_structp png, png_infop info, Canvas *canvas, Error *error)
{
    if (setjmp(png_jmpbuf(png)))
        return false;
    return decode(png, info, canvas, error);
}

bool image_decode_png(FILE *file, Canvas *canvas, Error *error)
{
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, error, escape, ignore_warning);
    png_infop info = png_create_info_struct(png);
    png_set_read_fn(png, file, read_bytes);
    bool decoded = info ? decode_or_escape(png, info, canvas, error)
                        : fail(error, STATUS_RESOURCE, "not enough memory to decode it");
    png_destroy_read_struct(&png, &info, NULL);
    return decoded;
}
