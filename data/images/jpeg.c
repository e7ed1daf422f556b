/* JPEG, through libjpeg-turbo. */
#include <setjmp.h>
#include <stdio.h>

#include <jerror.h>
#include <jpeglib.h>

#include "data/images/canvas.h"

typedef struct {
    struct jpeg_error_mgr manager;
    jmp_buf escape;
    Error *error;
} Trap;

static void escape(j_common_ptr jpeg)
{
    Trap *trap = (Trap *)jpeg->err;
    char message[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, message);
    error_set(trap->error, jpeg->err->msg_code == JERR_OUT_OF_MEMORY ? STATUS_RESOURCE : STATUS_DATA,
              "the JPEG image is broken (%s)", message);
    longjmp(trap->escape, 1);
}

/* After these warnings libjpeg would carry on, and make up the pixels that it lacks. */
static void escape_if_pixels_are_lost(j_common_ptr jpeg, int level)
{
    int code = jpeg->err->msg_code;
    if (level < 0 && (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE ||
                      code == JWRN_MUST_RESYNC))
        escape(jpeg);
}

/* Photoshop's CMYK is stored inverted, so a colour is its channel times the black one. */
static void convert_cmyk(uint8_t *pixels, int64_t count, int64_t channels)
{
    for (int64_t i = 0; i < count; i++) {
        int colour[4] = {0, 0, 0, UINT8_MAX};
        for (int c = 0; c < 3; c++)
            colour[c] = pixels[4 * i + c] * pixels[4 * i + 3] / UINT8_MAX;
        if (channels == 1)
            colour[0] = (299 * colour[0] + 587 * colour[1] + 114 * colour[2]) / 1000;
        for (int c = 0; c < channels; c++)
            pixels[channels * i + c] = (uint8_t)colour[c];
    }
}

static int find_orientation(const struct jpeg_decompress_struct *jpeg)
{
    for (jpeg_saved_marker_ptr marker = jpeg->marker_list; marker; marker = marker->next) {
        Slice data = {(const char *)marker->data, marker->data_length};
        if (slice_take_prefix(&data, "Exif"))
            return exif_orientation(marker->data, marker->data_length);
    }
    return UPRIGHT;
}

/* A progressive file is held whole, as coefficients; of any other, a few rows of blocks. */
static int64_t library_bytes(struct jpeg_decompress_struct *jpeg)
{
    enum { ROWS_OF_BLOCKS = 8 };
    int64_t blocks = 0;
    for (const jpeg_component_info *part = jpeg->comp_info; part < jpeg->comp_info + jpeg->num_components;
         part++)
        blocks += (int64_t)part->width_in_blocks *
                  (ROWS_OF_BLOCKS + (jpeg_has_multiple_scans(jpeg) ? part->height_in_blocks : 0));
    return blocks * (int64_t)sizeof(JBLOCK);
}

static bool decode(struct jpeg_decompress_struct *jpeg, FILE *file, Canvas *canvas, Error *error)
{
    jpeg_create_decompress(jpeg);
    jpeg_stdio_src(jpeg, file);
    jpeg_save_markers(jpeg, JPEG_APP0 + 1, UINT16_MAX);
    jpeg_read_header(jpeg, true);
    TRY(canvas_take_header(canvas, jpeg->image_height, jpeg->image_width, find_orientation(jpeg), false,
                           error));
    if (!canvas->out)
        return true;
    ImageSize wanted = canvas->size;
    bool cmyk = jpeg->num_components == 4;
    jpeg->out_color_space = cmyk                   ? JCS_CMYK
                            : wanted.channels == 1 ? JCS_GRAYSCALE
                            : wanted.channels == 3 ? JCS_RGB
                                                   : JCS_EXT_RGBA;
    /* Decoding at a fraction of the size is far cheaper; twice the wanted size keeps the quality. */
    while (jpeg->scale_denom < 8 && jpeg->image_height >= 4 * wanted.height * jpeg->scale_denom &&
           jpeg->image_width >= 4 * wanted.width * jpeg->scale_denom)
        jpeg->scale_denom *= 2;
    jpeg_calc_output_dimensions(jpeg);
    Raster raster = {{jpeg->output_height, jpeg->output_width, wanted.channels}};
    TRY(canvas_start(canvas, raster, raster.size.width * jpeg->output_components, library_bytes(jpeg),
                     error));
    jpeg_start_decompress(jpeg);
    while (jpeg->output_scanline < jpeg->output_height) {
        jpeg_read_scanlines(jpeg, &canvas->scratch, 1);
        if (cmyk)
            convert_cmyk(canvas->scratch, raster.size.width, wanted.channels);
        canvas_add_rows(canvas, canvas->scratch, 1);
    }
    return true;
}

static bool decode_or_escape(struct jpeg_decompress_struct *jpeg, Trap *trap, FILE *file, Canvas *canvas)
{
    if (setjmp(trap->escape))
        return false;
    return decode(jpeg, file, canvas, trap->error);
}

bool image_decode_jpeg(FILE *file, Canvas *canvas, Error *error)
{
    Trap trap = {.error = error};
    struct jpeg_decompress_struct jpeg = {.err = jpeg_std_error(&trap.manager)};
    trap.manager.error_exit = escape;
    trap.manager.emit_message = escape_if_pixels_are_lost;
    bool decoded = decode_or_escape(&jpeg, &trap, file, canvas);
    jpeg_destroy_decompress(&jpeg);
    return decoded;
}
