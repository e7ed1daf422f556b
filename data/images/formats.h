/* The image formats, read or not, by a file's name or its first bytes. */
#pragma once

#include <stdio.h>

#include "data/parse/slice.h"
#include "engine/core/dataset.h"

#define IMAGE_FORMATS "PNG, JPEG, BMP, TIFF or WebP"

typedef struct Canvas Canvas;

/* Hands the canvas the file's header and, unless that is all it wants, the rows from the top. */
typedef bool ImageDecoder(FILE *file, Canvas *canvas, Error *error);
ImageDecoder image_decode_png, image_decode_jpeg, image_decode_bmp, image_decode_tiff, image_decode_webp;

typedef struct {
    const char *name;
    const char *endings;   /* each between spaces */
    const char *signature; /* what files start with; '?' is any byte */
    ImageDecoder *decode;  /* NULL if the format is only named in messages */
} ImageFormat;

/* Both give NULL for what is no image. */
const ImageFormat *image_format_of_name(const char *name);
const ImageFormat *image_format_of_head(Slice head);

/* Whether the listing of a folder takes a file of this name. */
bool image_is_listed(const char *name, PreprocessingVersion version);

/* Why it does not take this image, and what to do, in words that follow the name. */
const char *image_why_unlisted(Region *region, const char *name);
