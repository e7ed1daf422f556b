/* Turns packets into frames, on the caller's thread and within its memory. */
#include <libavutil/imgutils.h>

#include "data/images/ffmpeg/state.h"
#include "engine/base/text.h"

/* What cameras, editors and data sets use. FFmpeg has hundreds more, which get far less scrutiny. */
static const enum AVCodecID codecs[] = {
    AV_CODEC_ID_H264,       AV_CODEC_ID_HEVC,       AV_CODEC_ID_VP8,       AV_CODEC_ID_VP9,
    AV_CODEC_ID_AV1,        AV_CODEC_ID_MPEG4,      AV_CODEC_ID_MSMPEG4V2, AV_CODEC_ID_MSMPEG4V3,
    AV_CODEC_ID_MPEG1VIDEO, AV_CODEC_ID_MPEG2VIDEO, AV_CODEC_ID_H263,      AV_CODEC_ID_WMV3,
    AV_CODEC_ID_THEORA,     AV_CODEC_ID_MJPEG,      AV_CODEC_ID_PRORES,    AV_CODEC_ID_DNXHD,
    AV_CODEC_ID_DVVIDEO,    AV_CODEC_ID_FFV1,       AV_CODEC_ID_HUFFYUV,   AV_CODEC_ID_FFVHUFF,
    AV_CODEC_ID_UTVIDEO,    AV_CODEC_ID_PNG,        AV_CODEC_ID_QTRLE,     AV_CODEC_ID_CINEPAK,
    AV_CODEC_ID_MSVIDEO1,   AV_CODEC_ID_INDEO5,     AV_CODEC_ID_RAWVIDEO,
};

enum {
    BASE_BYTES = 2 << 20,    /* the demuxer's and the decoder's fixed tables */
    WORKING_PIXEL_BYTES = 6, /* the frame in RGBA, and the decoder's tables for each block */
    OWN_POOL_FRAMES = 10,    /* AV1's references, and two in the making */
};

bool decoder_afford(const Video *video, int64_t more_bytes, Error *error)
{
    int64_t bytes = BASE_BYTES + video->held_bytes + more_bytes;
    return bytes <= video->memory_bytes ||
           fail(
               error, STATUS_RESOURCE,
               "decoding it takes at least %s, and memory_limit leaves %s for that; raise the limit, or save "
               "the videos smaller",
               format_bytes(bytes).text, format_bytes(max64(video->memory_bytes, 0)).text);
}

static bool check_size(int64_t width, int64_t height, Error *error)
{
    return width * height <= MAX_PIXELS ||
           fail(error, STATUS_DATA,
                "its frames have %" PRId64 " x %" PRId64 " pixels, beyond the limit of 64 megapixels", width,
                height);
}

/* Motion vectors and margins add up to half to each frame that the decoder keeps. */
static void count_memory(Video *video, const AVFrame *frame, int buffers)
{
    int64_t bytes = max64(av_image_get_buffer_size(frame->format, frame->width, frame->height, 1), 0);
    if (bytes != video->buffer_bytes)
        video->buffer_count = 0; /* a new size has a new pool */
    video->buffer_bytes = bytes;
    video->held_bytes = max64(video->held_bytes, (int64_t)frame->width * frame->height * WORKING_PIXEL_BYTES +
                                                     max64(buffers, 1) * bytes * 3 / 2);
}

/* A stream may keep from 1 to 17 frames, and shows how many only by asking for them. Its pool never shrinks.
 */
static int allocate_frame(AVCodecContext *decoder, AVFrame *frame, int flags)
{
    Video *video = decoder->opaque;
    count_memory(video, frame, 1);
    if (!decoder_afford(video, 0, &(Error){0}))
        return AVERROR(ENOMEM);
    int code = avcodec_default_get_buffer2(decoder, frame, flags);
    bool is_new = code >= 0 && video->buffer_count < MOST_BUFFERS;
    for (int i = 0; is_new && i < video->buffer_count; i++)
        is_new = video->buffers[i] != frame->data[0];
    if (is_new)
        video->buffers[video->buffer_count++] = frame->data[0];
    count_memory(video, frame, video->buffer_count);
    return code;
}

static const AVCodec *find_codec(const AVCodecParameters *stream, Error *error)
{
    const AVCodec *codec = NULL;
    for (int64_t i = 0; i < COUNT_OF(codecs); i++)
        if (codecs[i] == stream->codec_id)
            codec = avcodec_find_decoder(stream->codec_id);
    if (!codec)
        error_set(error, STATUS_DATA, "its codec (%s) is not read; convert it to H.264",
                  stream->codec_id ? avcodec_get_name(stream->codec_id) : "unknown");
    return codec;
}

bool decoder_open(Video *video, Error *error)
{
    decoder_close(video);
    const AVCodecParameters *stream = video->stream->codecpar;
    TRY(check_size(stream->width, stream->height, error));
    const AVCodec *codec = find_codec(stream, error);
    TRY(codec);
    /* dav1d allocates its own frames, so they are counted beforehand, as if they had 8 bits. */
    const AVFrame stated = {.width = stream->width, .height = stream->height, .format = AV_PIX_FMT_YUV420P};
    count_memory(video, &stated, stream->codec_id == AV_CODEC_ID_AV1 ? OWN_POOL_FRAMES : 1);
    TRY(decoder_afford(video, 0, error));

    AVCodecContext *decoder = video->decoder = avcodec_alloc_context3(codec);
    video->frame = av_frame_alloc();
    if (!decoder || !video->frame || avcodec_parameters_to_context(decoder, stream) < 0)
        return fail(error, STATUS_RESOURCE, "not enough memory for a video");
    decoder->opaque = video;
    decoder->get_buffer2 = allocate_frame;
    decoder->pkt_timebase = video->stream->time_base;
    decoder->max_pixels = MAX_PIXELS;
    decoder->thread_count = 1;
    decoder->flags |= AV_CODEC_FLAG_BITEXACT; /* the same pixels on every processor */
    /* H.264's decoder flags the frames that it has had to mend, and would stop at harmless metadata. */
    decoder->err_recognition = AV_EF_CRCCHECK | (stream->codec_id == AV_CODEC_ID_H264 ? 0 : AV_EF_EXPLODE);
    int code = avcodec_open2(decoder, codec, NULL);
    return code >= 0 || ffmpeg_fail(code, error);
}

static int send_packet(Video *video)
{
    if (video->packets == 1)
        video->start_time = video->packet->pts;
    int code = avcodec_send_packet(video->decoder, video->packet);
    /* What is shown before the key frame may rest on frames that were never decoded. */
    return code == AVERROR_INVALIDDATA && video->packet->pts < video->start_time ? 0 : code;
}

bool decoder_next(Video *video, bool *found, Error *error)
{
    AVFrame *frame = video->frame;
    int code;
    while ((code = avcodec_receive_frame(video->decoder, frame)) == AVERROR(EAGAIN)) {
        bool has_packet;
        TRY(packets_next(video, &has_packet, error));
        code = has_packet ? send_packet(video) : avcodec_send_packet(video->decoder, NULL);
        if (code < 0 || !decoder_afford(video, 0, error))
            break;
    }
    if (code >= 0 && frame->buf[0] && video->decoder->codec_id == AV_CODEC_ID_AV1)
        count_memory(video, frame, OWN_POOL_FRAMES);
    TRY(decoder_afford(video, 0, error)); /* first, since a decoder may report a refused frame as damage */
    *found = code >= 0;
    if (code < 0)
        return code == AVERROR_EOF || ffmpeg_fail(code, error);
    return !(frame->decode_error_flags || frame->flags & AV_FRAME_FLAG_CORRUPT) ||
           ffmpeg_fail(AVERROR_INVALIDDATA, error);
}

static bool sets_up_decoder(const AVPacket *packet)
{
    return av_packet_get_side_data(packet, AV_PKT_DATA_PALETTE, NULL) ||
           av_packet_get_side_data(packet, AV_PKT_DATA_NEW_EXTRADATA, NULL);
}

/*
 * Reading past packets costs little beside decoding them, and unlike a seek it lands exactly in any file. The
 * first is decoded all the same, since it may hold a palette or headers that no later one repeats.
 */
bool decoder_skip_to(Video *video, KeyFrame key, Error *error)
{
    for (bool found = true; found && video->packets < key.packet;) {
        TRY(packets_next(video, &found, error));
        if (found && video->packets == 1)
            avcodec_send_packet(video->decoder, video->packet);
        else if (found && sets_up_decoder(video->packet))
            return ffmpeg_fail(AVERROR_INVALIDDATA, error);
    }
    avcodec_flush_buffers(video->decoder);
    video->start_time = key.time;
    return true;
}

void decoder_close(Video *video)
{
    avcodec_free_context(&video->decoder);
    av_frame_free(&video->frame);
    video->buffer_count = 0;
}
