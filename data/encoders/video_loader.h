/* Decodes the video files that a column names, side by side, into the cells of its frames. */
#pragma once

#include "data/encoders/image_loader.h"
#include "data/images/video.h"

/* Start with {feature, choice, reverse}. It sets the Span and the length of each row that names a video. */
typedef struct {
    Feature *feature;
    FrameChoice choice;
    bool reverse;
    int64_t videos, frames; /* once they are counted */
    int64_t longest, cut;   /* once they are decoded */
} VideoLoader;

/* Whether a row's cell names a video file, and not a folder of frames. */
bool video_loader_takes(const Feature *feature, int64_t row, Slice cell);

/* Rejects the rows that are plainly bad, and lets the first video set the size if nothing else has. */
bool video_loader_count(VideoLoader *loader, Error *error);

/* Puts the frames after those of a finished ImageLoader, in the same form. A bad row keeps one black frame.
 */
bool video_loader_decode(VideoLoader *loader, const ImageLoader *images, Error *error);
