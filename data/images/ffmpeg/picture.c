/* Converts a decoded frame to RGB, and tells how it is to be shown. */
#include <libavutil/pixdesc.h>
#include <math.h>

#include "data/images/ffmpeg/state.h"

/* Without these, the result would depend on the processor, and colours would come in blocks of 2 x 2. */
enum { EXACT = SWS_BICUBIC | SWS_ACCURATE_RND | SWS_BITEXACT | SWS_FULL_CHR_H_INT };
enum { MOST_STRETCH = 16 };

/* Nine numbers by rows, or NULL. */
static const int32_t *display_matrix(const AVStream *stream)
{
#if LIBAVCODEC_VERSION_INT >= AV_VERSION_INT(60, 31, 100)
    const AVPacketSideData *found = av_packet_side_data_get(
        stream->codecpar->coded_side_data, stream->codecpar->nb_coded_side_data, AV_PKT_DATA_DISPLAYMATRIX);
    return found ? (const int32_t *)found->data : NULL;
#else
    return (const int32_t *)av_stream_get_side_data(stream, AV_PKT_DATA_DISPLAYMATRIX, NULL);
#endif
}

/* The matrix shows (x, y) at (a x + c y, b x + d y). */
static bool find_orientation(const AVStream *stream, int *orientation, Error *error)
{
    static const int exif[2][2][2] = {{{1, 2}, {4, 3}}, {{5, 6}, {8, 7}}}; /* [swaps][down][across] */
    const int32_t *matrix = display_matrix(stream);
    *orientation = 1;
    if (!matrix)
        return true;
    const double a = matrix[0], b = matrix[1], c = matrix[3], d = matrix[4];
    if (fmin(fabs(a), fabs(b)) > 0.02 * fmax(fabs(a), fabs(b)))
        return fail(error, STATUS_DATA, "it is to be shown turned by other than a right angle; convert it");
    const bool swaps = fabs(b) > fabs(a);
    *orientation = exif[swaps][(swaps ? b : d) < 0][(swaps ? c : a) < 0];
    return true;
}

static int64_t shown_width(Video *video)
{
    double aspect = av_q2d(av_guess_sample_aspect_ratio(video->container, video->stream, video->frame));
    bool is_stated = aspect >= 1.0 / MOST_STRETCH && aspect <= MOST_STRETCH;
    return is_stated ? max64(llround(video->frame->width * aspect), 1) : video->frame->width;
}

/* The stream's word comes first, then the container's. With neither it is BT.601, as FFmpeg writes it. */
static bool set_colours(Video *video, Error *error)
{
    const AVFrame *frame = video->frame;
    const AVCodecParameters *stated = video->stream->codecpar;
    enum AVColorSpace space =
        frame->colorspace == AVCOL_SPC_UNSPECIFIED ? stated->color_space : frame->colorspace;
    enum AVColorRange range = frame->color_range ? frame->color_range : stated->color_range;
    if (space == AVCOL_SPC_YCGCO || space > AVCOL_SPC_BT2020_NCL)
        return fail(error, STATUS_DATA,
                    "its colours are coded as %s, which is not read; convert it to BT.709",
                    av_color_space_name(space) ? av_color_space_name(space) : "an unknown matrix");
    int *from, *to, from_full, to_full, brightness, contrast, saturation;
    if (sws_getColorspaceDetails(video->converter, &from, &from_full, &to, &to_full, &brightness, &contrast,
                                 &saturation) >= 0)
        sws_setColorspaceDetails(video->converter, sws_getCoefficients(space),
                                 range ? range == AVCOL_RANGE_JPEG : from_full, to, to_full, brightness,
                                 contrast, saturation);
    return true;
}

/* Once, unless the stream changes midway. `converted` keeps what it was made for. */
static bool prepare_converter(Video *video, Error *error)
{
    const AVFrame *frame = video->frame;
    AVFrame *out = video->converted;
    if (out && out->width == frame->width && out->height == frame->height &&
        out->colorspace == frame->colorspace && out->color_range == frame->color_range &&
        video->converter_format == frame->format)
        return true;
    picture_close(video);
    out = video->converted = av_frame_alloc();
    if (!out)
        return fail(error, STATUS_RESOURCE, "not enough memory for a video");
    const bool has_alpha = av_pix_fmt_desc_get(frame->format)->flags & AV_PIX_FMT_FLAG_ALPHA;
    out->format = has_alpha ? AV_PIX_FMT_RGBA : AV_PIX_FMT_RGB24;
    out->width = frame->width;
    out->height = frame->height;
    out->colorspace = frame->colorspace;
    out->color_range = frame->color_range;
    video->converter_format = frame->format;
    if (av_frame_get_buffer(out, 0) < 0)
        return fail(error, STATUS_RESOURCE, "not enough memory for a video");
    video->converter = sws_getContext(frame->width, frame->height, frame->format, out->width, out->height,
                                      out->format, EXACT, NULL, NULL, NULL);
    if (!video->converter)
        return fail(error, STATUS_DATA, "its pixels (%s) cannot be converted to RGB",
                    av_get_pix_fmt_name(frame->format));
    return set_colours(video, error);
}

bool picture_convert(Video *video, VideoPicture *picture, Error *error)
{
    const AVFrame *frame = video->frame;
    if (!prepare_converter(video, error)) {
        picture_close(video);
        return false;
    }
    AVFrame *out = video->converted;
    if (sws_scale(video->converter, (const uint8_t *const *)frame->data, frame->linesize, 0, frame->height,
                  out->data, out->linesize) != out->height)
        return ffmpeg_fail(AVERROR_INVALIDDATA, error);
    *picture = (VideoPicture){out->data[0],
                              out->linesize[0],
                              {out->height, out->width, out->format == AV_PIX_FMT_RGBA ? 4 : 3},
                              shown_width(video),
                              .hdr = frame->color_trc == AVCOL_TRC_SMPTE2084 ||
                                     frame->color_trc == AVCOL_TRC_ARIB_STD_B67,
                              .held_bytes = video->held_bytes};
    return find_orientation(video->stream, &picture->orientation, error);
}

void picture_close(Video *video)
{
    sws_freeContext(video->converter);
    video->converter = NULL;
    av_frame_free(&video->converted);
}
