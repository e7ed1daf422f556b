/* What a container states of its own length, which FFmpeg takes on trust. */
#pragma once

#include "data/images/video_module.h"
#include "data/sources/video_formats.h"

/*
 * Whether its outermost parts state more bytes than it has, as after a broken download. FFmpeg would read
 * that as a shorter video. A recording that was streamed may state no length.
 */
bool video_is_cut(const VideoInput *input, VideoContainer container);

/* The samples in all tracks of an MP4 file. FFmpeg indexes them on opening it, with no limit on memory. */
int64_t video_stated_samples(const VideoInput *input);
