/* Decodes the chosen frames of a video to upright pixels, as image.h does an image. Safe on any thread. */
#pragma once

#include "data/images/frame_choice.h"

/* The file at `name`; or, if `bytes` has any, those, and `name` then only serves in messages. */
typedef struct {
    const char *name;
    Slice bytes;
} VideoSource;

typedef struct {
    ImageRequest image;
    FrameChoice choice;
    VideoWatch watch;
} VideoRequest;

typedef struct {
    int64_t height, width; /* as it is shown; known once a frame is decoded, as `hdr` is */
    bool hdr;
    int64_t frames; /* that are chosen and kept */
    bool cut;       /* by max_length */
    double seconds; /* of as much as was listed */
    Stamp stamp;
} VideoFacts;

/*
 * Each frame is written to `pixels`, and `take` is then called with its place among facts->frames. The places
 * may start again from 0, and then with fewer frames, if a file proves not to hold those that it lists.
 */
typedef struct {
    void *pixels;
    void (*take)(void *context, int64_t place);
    void *context;
} FrameSink;

/* Errors start with the name. Without the module they are STATUS_RESOURCE, and say what to install. */
bool video_read(VideoSource source, const VideoRequest *request, const FrameSink *sink, VideoFacts *facts,
                Error *error);

/* Decodes nothing, and finds the most frames that video_read will give. */
bool video_count(VideoSource source, const VideoRequest *request, VideoFacts *facts, Error *error);

/* Decodes the first chosen frame, for the size. */
bool video_measure(VideoSource source, const VideoRequest *request, VideoFacts *facts, Error *error);
