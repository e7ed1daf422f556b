/* The image formats, read or not, by a file's name or its first bytes. */
#pragma once

#include "data/parse/slice.h"
#include "engine/core/dataset.h"

#define IMAGE_FORMATS "PNG, JPEG, BMP, TIFF or WebP"

/* The decoder in data/images/ that reads a format. */
typedef enum { CODEC_NONE, CODEC_PNG, CODEC_JPEG, CODEC_BMP, CODEC_TIFF, CODEC_WEBP } ImageCodec;

typedef struct {
    const char *name;
    const char *endings;   /* each between spaces */
    const char *signature; /* what files start with; '?' is any byte */
    ImageCodec codec;      /* CODEC_NONE if the format is only named in messages */
} ImageFormat;

/* Both give NULL for what is no image. */
const ImageFormat *image_format_of_name(const char *name);
const ImageFormat *image_format_of_head(Slice head);

/* Whether the listing of a folder takes a file of this name. */
bool image_is_listed(const char *name, PreprocessingVersion version);

/* Why it does not take this image, and what to do, in words that follow the name. */
const char *image_why_unlisted(Region *region, const char *name);
