/* Decodes many image files side by side into cells. */
#pragma once

#include "data/encoders/image_options.h"

typedef struct {
    const char *path;
    int64_t row;
    ImageFacts facts;
    Error *failure;
} ImageTask;

/* A cell of Feature.origins, which the loader fills in if they exist. It is zeros for a row with no file. */
typedef struct {
    int64_t path; /* for feature_watched_path */
    int32_t height, width;
} ImageFile;

/* The first input that is a column of images, or NULL. */
const Feature *find_image_input(const FeatureList *features);

/* Start with {feature}. Each file that is added becomes the next cell of `images`. */
typedef struct {
    Feature *feature;
    Cells *images;
    int64_t expected, added, resized;
    int64_t least, most; /* of the 16-bit values; an 8-bit file spans them all */
    ImageRequest request;
    Region waiting; /* the tasks and their paths */
    LIST(ImageTask) tasks;
    uint8_t *pixels; /* of one round */
    int64_t room;    /* the images in a round */
} ImageLoader;

/* A NULL path gives a black image. A file that cannot be decoded gets its row rejected. */
bool image_loader_add(ImageLoader *loader, const char *path, int64_t row, Error *error);

/* Decodes what is left if all went well so far, and frees the rest either way. */
bool image_loader_finish(ImageLoader *loader, bool well, Error *error);
