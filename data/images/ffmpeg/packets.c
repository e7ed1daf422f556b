/* Reads the packets of a container's video stream, from the one input and from nothing else. */
#include <errno.h>

#include "data/images/ffmpeg/state.h"

enum { IO_BYTES = 64 << 10, MOST_STREAMS = 128 };

bool ffmpeg_fail(int code, Error *error)
{
    if (code == AVERROR_INVALIDDATA)
        return fail(error, STATUS_DATA, "the video is broken");
    if (code == AVERROR_EOF)
        return fail(error, STATUS_DATA, "the video is cut short");
    return fail(error, STATUS_DATA, "the video is broken (%s)", av_err2str(code));
}

static int read_input(void *context, uint8_t *out, int length)
{
    Video *video = context;
    int64_t got = video_input_read(&video->input, out, length, video->offset);
    if (got <= 0)
        return got == 0 ? AVERROR_EOF : AVERROR(errno);
    video->offset += got;
    return (int)got;
}

/* FFmpeg works out relative positions itself. */
static int64_t seek_input(void *context, int64_t offset, int whence)
{
    Video *video = context;
    if (whence == AVSEEK_SIZE)
        return video->input.bytes.length;
    if (whence != SEEK_SET || offset < 0)
        return AVERROR(EINVAL);
    return video->offset = offset;
}

/* Every file or URL that a demuxer wants comes through here, as a QuickTime data reference would. */
static int refuse_to_open(AVFormatContext *container, AVIOContext **io, const char *url, int flags,
                          AVDictionary **options)
{
    (void)container;
    (void)io;
    (void)url;
    (void)flags;
    (void)options;
    return AVERROR(EPERM);
}

static bool start_container(Video *video, Error *error)
{
    uint8_t *buffer = av_malloc(IO_BYTES);
    video->io =
        buffer ? avio_alloc_context(buffer, IO_BYTES, false, video, read_input, NULL, seek_input) : NULL;
    if (!video->io)
        av_free(buffer);
    video->packet = av_packet_alloc();
    AVFormatContext *container = video->container = avformat_alloc_context();
    if (!video->io || !video->packet || !container)
        return fail(error, STATUS_RESOURCE, "not enough memory for a video");
    container->pb = video->io;
    container->flags |= AVFMT_FLAG_CUSTOM_IO;
    container->opaque = video;
    container->io_open = refuse_to_open;
    container->max_streams = MOST_STREAMS;
    /* These two also bind a demuxer that another one starts, as AVI's does for subtitles. */
    container->protocol_whitelist = av_strdup("none");
    container->format_whitelist = av_strdup(video->demuxer);
    return (container->protocol_whitelist && container->format_whitelist) ||
           fail(error, STATUS_RESOURCE, "not enough memory for a video");
}

/* The first that is marked as the default, or else the first. Cover art is no video. */
static bool choose_stream(Video *video, Error *error)
{
    for (unsigned i = 0; i < video->container->nb_streams; i++) {
        AVStream *stream = video->container->streams[i];
        stream->discard = AVDISCARD_ALL;
        if (stream->codecpar->codec_type != AVMEDIA_TYPE_VIDEO ||
            stream->disposition & AV_DISPOSITION_ATTACHED_PIC)
            continue;
        if (!video->stream || stream->disposition & ~video->stream->disposition & AV_DISPOSITION_DEFAULT)
            video->stream = stream;
    }
    if (!video->stream)
        return fail(error, STATUS_DATA, "it has no video stream");
    video->stream->discard = AVDISCARD_DEFAULT;
    return true;
}

/*
 * The demuxer is named, since FFmpeg's own guess would take in playlists. avformat_find_stream_info is left
 * out: it decodes frames before their size has been checked, and these containers' headers say enough.
 */
bool packets_open(Video *video, Error *error)
{
    packets_close(video);
    if (!av_find_input_format(video->demuxer))
        return fail(error, STATUS_RESOURCE, "this FFmpeg was built without its %s demuxer", video->demuxer);
    TRY(start_container(video, error));
    int code = avformat_open_input(&video->container, "", av_find_input_format(video->demuxer), NULL);
    if (code < 0)
        return ffmpeg_fail(code, error);
    video->complained = false; /* sound files often have oddities in their metadata */
    return choose_stream(video, error);
}

/* AVI and some Matroska streams have only decoding times, which are right unless frames are reordered. */
static void settle_time(Video *video)
{
    AVPacket *packet = video->packet;
    if (packet->pts == AV_NOPTS_VALUE || strcmp(video->demuxer, "avi") == 0)
        packet->pts = packet->dts;
    if (packet->pts == AV_NOPTS_VALUE)
        packet->pts = video->packets ? av_sat_add64(video->latest_time, max64(video->latest_duration, 1)) : 0;
    if (video->packets == 0 ||
        (packet->pts >= video->latest_time && !(packet->flags & AV_PKT_FLAG_DISCARD))) {
        video->latest_time = packet->pts;
        video->latest_duration = packet->duration;
    }
}

bool packets_next(Video *video, bool *found, Error *error)
{
    AVPacket *packet = video->packet;
    do {
        if (video->watch.goes_on)
            TRY(video->watch.goes_on(video->watch.context, error));
        av_packet_unref(packet);
        int code = av_read_frame(video->container, packet);
        if (video->complained)
            return fail(error, STATUS_DATA, "the video is broken or cut short");
        *found = code >= 0;
        if (code < 0)
            return code == AVERROR_EOF || ffmpeg_fail(code, error);
    } while (packet->stream_index != video->stream->index || packet->size == 0);
    if (packet->flags & AV_PKT_FLAG_CORRUPT)
        return ffmpeg_fail(AVERROR_EOF, error);
    settle_time(video);
    video->packets++;
    return true;
}

void packets_close(Video *video)
{
    avformat_close_input(&video->container);
    if (video->io)
        av_freep(&video->io->buffer);
    avio_context_free(&video->io);
    av_packet_free(&video->packet);
    video->stream = NULL;
    video->offset = video->packets = 0;
}
