/* Encodes a PNG a row at a time, so that only the compressed file is held whole. */
#pragma once

#include "engine/base/error.h"
#include "engine/base/text.h"

typedef enum { PIXELS_GREY, PIXELS_DEEP_GREY, PIXELS_PALETTE, PIXELS_RGB, PIXELS_RGBA } PixelFormat;

typedef struct {
    int64_t height, width;
    PixelFormat format;
    const uint32_t *palette; /* 256 colours, as 0xRRGGBBAA */
    /* Writes a row's bytes; of 16 bits, the high one first. */
    void (*fill_row)(const void *context, int64_t y, uint8_t *row);
    const void *context;
} PngImage;

int pixel_format_bytes(PixelFormat format);

/* Appends the file to `out`: as it is, or in base64. */
bool png_writer_append(const PngImage *image, Text *out, Error *error);
bool png_writer_append_base64(const PngImage *image, Text *out, Error *error);
