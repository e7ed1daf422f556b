/* Decodes image files to upright pixels of a wanted size, within a given memory. Safe on any thread. */
#pragma once

#include "data/sources/files.h"

enum { MAX_PIXELS = 64 << 20 };

/* [height, width, channels]. Channels are grey (1), grey and opacity (2), RGB (3) or RGBA (4). */
typedef struct {
    int64_t height, width, channels;
} ImageSize;

static inline int64_t image_values(ImageSize size)
{
    return size_product(size_product(size.height, size.width), size.channels);
}

/* What shows through transparent pixels, where opacity gets no channel of its own. */
typedef enum { BACKGROUND_AUTO, BACKGROUND_WHITE, BACKGROUND_BLACK, BACKGROUND_NONE } Background;

typedef struct {
    ImageSize size;   /* of 1, 3 or 4 channels */
    bool floats;      /* else bytes; either way from 0 to 255 */
    double low, high; /* the 16-bit values that become 0 and 255 */
    Background background;
    bool as_stored;        /* PREPROCESSING_V1: no orientation, no background, and 8 bits */
    bool only_png_or_jpeg; /* the formats of PREPROCESSING_V1 */
    int64_t memory_bytes;  /* a file that takes more to decode fails with STATUS_RESOURCE */
    bool is_mask;          /* `out` is a MaskPixels, and `size` has 3 channels */
    int64_t threshold;     /* of a mask, unless 0: what is this bright becomes 255, and the rest 0 */
} ImageRequest;

typedef struct {
    int64_t height, width; /* when upright */
    bool deep;             /* it has 16 bits a value */
    int least, most;       /* of those values, once it is decoded */
    Stamp stamp;
} ImageFacts;

/* With no `out`, only the header is read. Errors start with the path. */
bool image_read(const char *path, const ImageRequest *request, void *out, ImageFacts *facts, Error *error);

/* The same for an open file, which it closes. `path` only serves in messages. */
bool image_read_open(int descriptor, const char *path, const ImageRequest *request, void *out,
                     ImageFacts *facts, Error *error);
