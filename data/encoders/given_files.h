/* Images and videos that come as bytes, in given rows. `name` is what image_path_of gave for the cell. */
#pragma once

#include "data/encoders/encoder.h"
#include "data/images/video.h"
#include "data/sources/given.h"

/* As image_read, which it calls unless the table's rows hold their files. */
bool feature_read_image(const Feature *feature, const char *name, const ImageRequest *request, void *out,
                        ImageFacts *facts, Error *error);

bool given_list_frames(Region *region, const Feature *feature, const char *name, TextList *frames,
                       Error *error);
VideoSource given_video(Region *region, const Feature *feature, const char *name);
