/* The video module's entry points. */
#include "engine/core/module.h"

#include <pthread.h>

#include "data/images/ffmpeg/state.h"

/* No plane of a frame within the pixel limit is larger, so only a header that lies asks for more. */
#define LARGEST_BLOCK (260 * MIB)

/* Prints nothing. Matroska's demuxer steps over damage, and tells of it nowhere but here. */
static void take_log(void *source, int level, const char *format, va_list arguments)
{
    (void)format;
    (void)arguments;
    if (level > AV_LOG_ERROR || !source || *(const AVClass **)source != avformat_get_class())
        return;
    Video *video = ((AVFormatContext *)source)->opaque;
    if (video)
        video->complained = true;
}

static void set_up_ffmpeg(void)
{
    av_log_set_callback(take_log);
    av_max_alloc(LARGEST_BLOCK);
}

static void close_video(Video *video)
{
    picture_close(video);
    decoder_close(video);
    packets_close(video);
    free(video->frames);
    free(video->times);
    free(video);
}

static Video *open_video(const VideoInput *input, const char *demuxer, int64_t memory_bytes, VideoWatch watch,
                         Error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up_ffmpeg);
    Video *video = allocate(sizeof *video);
    *video = (Video){*input, demuxer, memory_bytes, watch};
    if (packets_open(video, error) && decoder_open(video, error))
        return video;
    close_video(video);
    return NULL;
}

static bool decode(Video *video, int64_t frame, VideoPicture *picture, Error *error)
{
    return timeline_reach_frame(video, frame, error) && picture_convert(video, picture, error);
}

static const VideoModule functions = {open_video, timeline_list, decode, close_video};

MODULE_EXPORT(video, &functions);
