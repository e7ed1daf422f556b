/* What the video module offers: one file's frames, through FFmpeg. Each Video serves one thread. */
#pragma once

#include <unistd.h>

#include "data/images/image.h"
#include "data/parse/slice.h"

enum { MAX_VIDEO_FRAMES = 1 << 22 };

/* All that the decoder can read: `bytes` or, if those are NULL, an open file of their length. */
typedef struct {
    int descriptor;
    Slice bytes;
} VideoInput;

/* As pread. */
static inline int64_t video_input_read(const VideoInput *input, void *out, int64_t length, int64_t offset)
{
    length = min64(length, input->bytes.length - offset);
    if (length <= 0)
        return 0;
    if (!input->bytes.bytes)
        return pread(input->descriptor, out, (size_t)length, offset);
    memcpy(out, input->bytes.bytes + offset, (size_t)length);
    return length;
}

/* Asked at every packet, since one file may take minutes. Its failure ends the reading. May be {0}. */
typedef struct {
    bool (*goes_on)(void *context, Error *error);
    void *context;
} VideoWatch;

/* How far a listing must go: past both of these, or to the end. */
typedef struct {
    int64_t frames;
    double seconds;
} VideoReach;

/* Matroska rounds times to this many seconds. */
#define VIDEO_TIME_SLACK 1.001e-3

/* When each frame is shown, in seconds from the first. */
typedef struct {
    const double *times;
    int64_t count; /* at least 1 */
    double end;    /* of the last one listed */
    bool varies;   /* the frames do not come at a constant rate */
} VideoTimeline;

/* A frame in RGB or RGBA, as it is stored. It lasts until the next one. */
typedef struct {
    const uint8_t *pixels;
    int64_t stride;
    ImageSize size;
    int64_t shown_width; /* differs where pixels are not square */
    int orientation;     /* as EXIF numbers them */
    bool hdr;            /* its brightness is coded as PQ or HLG */
    int64_t held_bytes;  /* by the decoder */
} VideoPicture;

typedef struct Video Video;

typedef struct {
    /* `demuxer` is FFmpeg's name for the container. What needs more memory fails with STATUS_RESOURCE. */
    Video *(*open)(const VideoInput *input, const char *demuxer, int64_t memory_bytes, VideoWatch watch,
                   Error *error);
    /*
     * Takes each packet for a frame, which needs no decoding and lets `decode` skip to key frames. Where that
     * is untrue, `decode` fails with STATUS_DATA; a listing `by_decoding` is then exact.
     */
    bool (*list)(Video *video, VideoReach reach, bool by_decoding, VideoTimeline *timeline, Error *error);
    /* After a listing, in rising order of its frames. */
    bool (*decode)(Video *video, int64_t frame, VideoPicture *picture, Error *error);
    void (*close)(Video *video);
} VideoModule;
