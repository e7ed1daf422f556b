/* What `image` and `frames` share: their options, what they learn, and their field. */
#pragma once

#include "data/encoders/scaling.h"
#include "data/images/image.h"

/* Both encoders' options start with this. */
typedef struct {
    ColumnOptions common;
    IntegerList size, range;
    int64_t channels;
    int background;
    ScalingOptions scaling;
} ImageOptions;

typedef struct {
    int64_t height, width;
    int64_t longest; /* in frames */
    bool deep;       /* some file had 16 bits a value, so the cells are floats and not bytes */
} ImageLearned;

extern const Option image_options[], image_learned_options[];
extern const char *const image_prepared_by[];

bool image_size_check(const Choice *choice, IntegerList size, Error *error);
bool image_options_check(const Choice *choice, Error *error);

/* Gives the field the shape of one image, after a first axis of `steps` unless that is 0. */
bool image_describe(Feature *feature, int64_t steps, Error *error);

/* The path in a row's cell, as it opens from the working directory. */
const char *image_path_of(Region *region, const Feature *feature, int64_t row, Slice cell);
