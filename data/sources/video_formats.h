/* The containers of video that are read, by a file's name or its first bytes. */
#pragma once

#include "data/parse/slice.h"

#define VIDEO_FORMATS "MP4, MOV, AVI, WebM or MKV"

typedef enum { CONTAINER_NONE, CONTAINER_MP4, CONTAINER_AVI, CONTAINER_MATROSKA } VideoContainer;

bool video_is_named(const char *name);
VideoContainer video_container_of_head(Slice head);
