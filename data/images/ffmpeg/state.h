/* An open video, and what the module's files share. They compile against FFmpeg 4.4 to 7. */
#pragma once

#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <libswscale/swscale.h>

#include "data/images/video_module.h"

/* A packet that decoding can start from. */
typedef struct {
    int64_t packet; /* its number in the stream */
    int64_t time;
} KeyFrame;

typedef struct {
    int64_t time;     /* in the stream's ticks */
    KeyFrame key;     /* the last one from which this frame can be reached */
    int64_t given_at; /* if listed by decoding: the decoding time at which the decoder gave it */
} ListedFrame;

enum { MOST_BUFFERS = 64 };

struct Video {
    VideoInput input;
    const char *demuxer;
    int64_t memory_bytes;
    VideoWatch watch;

    /* packets.c */
    AVIOContext *io;
    int64_t offset;
    AVFormatContext *container;
    AVStream *stream;
    AVPacket *packet;
    int64_t packets;                      /* read so far */
    int64_t latest_time, latest_duration; /* of the packet that is shown last, among those */
    bool complained;                      /* the demuxer has logged an error */

    /* decoder.c */
    AVCodecContext *decoder;
    AVFrame *frame;
    int64_t start_time;                /* of the key frame that decoding started from */
    const void *buffers[MOST_BUFFERS]; /* those that the decoder has been given for frames */
    int buffer_count;
    int64_t buffer_bytes; /* of each */
    int64_t held_bytes;   /* an estimate of all that decoding takes */

    /* timeline.c */
    ListedFrame *frames;
    double *times;
    int64_t frame_count, frame_capacity;
    bool by_decoding;
    bool reorders;      /* some packet is shown before an earlier one */
    int64_t next_frame; /* that the decoder is to give */

    /* picture.c */
    struct SwsContext *converter;
    int converter_format; /* of the frames that it takes */
    AVFrame *converted;
};

/* packets.c. Opening again starts from the first packet. */
bool packets_open(Video *video, Error *error);
bool packets_next(Video *video, bool *found, Error *error); /* into `packet`, with a `pts` */
void packets_close(Video *video);

/* An error from one of FFmpeg's codes. */
bool ffmpeg_fail(int code, Error *error);

/* decoder.c */
bool decoder_open(Video *video, Error *error);
bool decoder_next(Video *video, bool *found, Error *error); /* into `frame` */
bool decoder_skip_to(Video *video, KeyFrame key, Error *error);
bool decoder_afford(const Video *video, int64_t more_bytes, Error *error);
void decoder_close(Video *video);

/* timeline.c */
bool timeline_list(Video *video, VideoReach reach, bool by_decoding, VideoTimeline *timeline, Error *error);
bool timeline_reach_frame(Video *video, int64_t wanted, Error *error); /* into `frame` */

/* picture.c: converts `frame`. */
bool picture_convert(Video *video, VideoPicture *picture, Error *error);
void picture_close(Video *video);
