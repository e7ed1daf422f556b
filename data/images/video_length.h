/* Tells a file that is cut short, as by a broken download, which FFmpeg would read as a shorter video. */
#pragma once

#include "data/images/video_module.h"
#include "data/sources/video_formats.h"

/* Whether its outermost parts state more bytes than it has. A recording that was streamed may state none. */
bool video_is_cut(const VideoInput *input, VideoContainer container);
