/* Takes a decoder's rows as they come, and makes of them the image that was asked for. */
#pragma once

#include <stdio.h>

#include "data/images/resize.h"
#include "data/sources/image_formats.h"

typedef struct Canvas Canvas;

/* Hands the canvas the file's header and, unless that is all it wants, the rows from the top. */
typedef bool ImageDecoder(FILE *file, Canvas *canvas, Error *error);
ImageDecoder image_decode_png, image_decode_jpeg, image_decode_bmp, image_decode_tiff, image_decode_webp;

enum { UPRIGHT = 1, MAX_EXIF_BYTES = 64 << 10 };

/* From 1 to 8 in a sound file. */
int exif_orientation(const uint8_t *bytes, int64_t length);

/* The rows that a decoder gives: of uint16_t if the file is deep, else of bytes. */
typedef struct {
    ImageSize size;
    bool premultiplied;      /* colours are multiplied by their opacity already */
    bool fourth_band;        /* the last of four channels is data, and not opacity */
    const uint32_t *palette; /* for a mask, or NULL: the 256 colours, as in a Shade, that the bytes index */
} Raster;

/* Start with {request, out, facts}. */
struct Canvas {
    const ImageRequest *request;
    void *out; /* NULL if only the header is wanted */
    ImageFacts *facts;
    ImageSize size;   /* the wanted one, turned as the file is */
    uint8_t *scratch; /* the decoder's to use */

    int64_t origin, step_down, step_across; /* where the file's pixels go among those of `out` */
    Raster raster;
    bool resizes, blends;
    int64_t rows_placed, rows_taken; /* only a mask counts the second */
    Resizer resizer;
    float *row;          /* in the wanted channels; if it blends, on black and followed by transparency */
    float *transparency; /* of each pixel of `out`, from 0 to 255 */
    Region region;
};

/* A decoder calls these in order. `library_bytes` is what its library is about to allocate. */
bool canvas_take_header(Canvas *canvas, int64_t height, int64_t width, int orientation, bool deep,
                        Error *error);
bool canvas_start(Canvas *canvas, Raster raster, int64_t scratch_bytes, int64_t library_bytes, Error *error);
void canvas_add_rows(Canvas *canvas, const void *rows, int64_t count);

/* For a decoder that allocates before canvas_start. */
bool canvas_afford(const Canvas *canvas, int64_t bytes, Error *error);

/* Red, green, blue and opacity, in the file's own bits. */
void canvas_fetch_pixel(const Canvas *canvas, const void *row, int64_t x, int pixel[4]);

/* What the canvas does instead for a mask. Its `row` then holds the shades of the last two rows. */
bool mask_canvas_start(Canvas *canvas, int64_t scratch_bytes, int64_t library_bytes, Error *error);
void mask_canvas_add_row(Canvas *canvas, const uint8_t *row);

void canvas_finish(Canvas *canvas);
void canvas_free(Canvas *canvas);
