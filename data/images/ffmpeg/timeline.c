/* Lists a video's frames in the order that they are shown, and brings the decoder to one of them. */
#include <math.h>

#include "data/images/ffmpeg/state.h"
#include "engine/base/text.h"

/* No codec stores a frame after more than this many of those that are shown after it. */
enum { MOST_REORDERED = 16 };

static double seconds_between(const Video *video, int64_t first, int64_t last)
{
    return ((double)last - (double)first) * av_q2d(video->stream->time_base);
}

static bool add_frame(Video *video, ListedFrame frame, Error *error)
{
    if (video->frame_count == MAX_VIDEO_FRAMES)
        return fail(error, STATUS_DATA, "it has more frames than the limit of %s",
                    format_count(MAX_VIDEO_FRAMES).text);
    if (video->frame_count == video->frame_capacity) {
        int64_t capacity = max64(2 * video->frame_capacity, 256);
        int64_t bytes = (capacity - video->frame_capacity) * (int64_t)(sizeof frame + sizeof *video->times);
        TRY(decoder_afford(video, bytes, error));
        video->memory_bytes -= bytes;
        video->frames = reallocate(video->frames, (size_t)capacity * sizeof frame);
        video->times = reallocate(video->times, (size_t)capacity * sizeof *video->times);
        video->frame_capacity = capacity;
    }
    video->frames[video->frame_count++] = frame;
    return true;
}

/* The last two key frames that were read. In an open group, a frame shown before its key rests on the
 * earlier. */
typedef struct {
    KeyFrame last, earlier;
} Keys;

/* An edit list hides the packets that are marked for discarding. */
static bool next_by_packet(Video *video, Keys *keys, ListedFrame *frame, bool *found, Error *error)
{
    const AVPacket *packet = video->packet;
    do {
        TRY(packets_next(video, found, error));
        if (!*found)
            return true;
        if (packet->flags & AV_PKT_FLAG_KEY)
            *keys = (Keys){{video->packets - 1, packet->pts}, keys->last};
    } while (packet->flags & AV_PKT_FLAG_DISCARD);
    video->reorders |= packet->pts < video->latest_time;
    *frame = (ListedFrame){packet->pts, packet->pts >= keys->last.time ? keys->last : keys->earlier};
    return true;
}

static bool next_by_decoding(Video *video, ListedFrame *frame, bool *found, Error *error)
{
    TRY(decoder_next(video, found, error));
    *frame = (ListedFrame){video->frame->pts, .given_at = video->frame->pkt_dts};
    if (frame->given_at == AV_NOPTS_VALUE && video->frame_count > 0) /* it was held back until the end */
        frame->given_at =
            av_sat_add64(video->frames[video->frame_count - 1].given_at, max64(video->latest_duration, 1));
    if (frame->time == AV_NOPTS_VALUE)
        frame->time = video->latest_time;
    if (frame->given_at == AV_NOPTS_VALUE)
        frame->given_at = frame->time;
    return true;
}

/* A decoder gives frames in the order of showing. If their times are not, a player shows each as it comes. */
static void mend_times(Video *video)
{
    bool in_order = true;
    for (int64_t i = 1; i < video->frame_count; i++)
        in_order &= video->frames[i].time >= video->frames[i - 1].time;
    for (int64_t i = 0; !in_order && i < video->frame_count; i++)
        video->frames[i].time = video->frames[i].given_at;
}

/* Goes far enough beyond the reach that no frame within it can still come. */
static bool gather(Video *video, VideoReach reach, bool *ended, Error *error)
{
    Keys keys = {0};
    int64_t earliest = INT64_MAX;
    for (int beyond = 0; beyond <= MOST_REORDERED;) {
        ListedFrame frame = {0};
        bool found;
        TRY(video->by_decoding ? next_by_decoding(video, &frame, &found, error)
                               : next_by_packet(video, &keys, &frame, &found, error));
        *ended = !found;
        if (!found)
            break;
        TRY(add_frame(video, frame, error));
        earliest = min64(earliest, frame.time);
        double seconds = seconds_between(video, earliest, frame.time);
        if (video->by_decoding) /* either may come to be its time */
            seconds = fmin(seconds, seconds_between(video, video->frames[0].given_at, frame.given_at));
        beyond += video->frame_count > reach.frames && seconds >= reach.seconds;
    }
    return video->frame_count > 0 || fail(error, STATUS_DATA, "it holds no frames");
}

static int compare_frames(const void *left, const void *right)
{
    const ListedFrame *a = left, *b = right;
    if (a->time != b->time)
        return a->time < b->time ? -1 : 1;
    return (a->key.packet > b->key.packet) - (a->key.packet < b->key.packet);
}

static bool start_over(Video *video, Error *error)
{
    video->next_frame = 0;
    return video->packets == 0 || (packets_open(video, error) && decoder_open(video, error));
}

/* A last frame that does not say how long it lasts gets the mean. */
static double end_of(const Video *video)
{
    double last = video->times[video->frame_count - 1];
    if (video->latest_duration > 0)
        return last + seconds_between(video, 0, video->latest_duration);
    return last + last / (double)max64(video->frame_count - 1, 1);
}

static bool rate_varies(const VideoTimeline *timeline)
{
    const double period = timeline->end / (double)timeline->count;
    for (int64_t i = 0; i < timeline->count; i++)
        if (fabs(timeline->times[i] - (double)i * period) > 2 * VIDEO_TIME_SLACK)
            return true;
    return false;
}

bool timeline_list(Video *video, VideoReach reach, bool by_decoding, VideoTimeline *timeline, Error *error)
{
    bool ended = false;
    TRY(start_over(video, error));
    video->by_decoding = by_decoding;
    video->frame_count = 0;
    TRY(gather(video, reach, &ended, error));
    if (by_decoding)
        mend_times(video);
    qsort(video->frames, (size_t)video->frame_count, sizeof *video->frames, compare_frames);
    if (!ended)
        video->frame_count -= MOST_REORDERED;
    for (int64_t i = 0; i < video->frame_count; i++)
        video->times[i] = seconds_between(video, video->frames[0].time, video->frames[i].time);
    *timeline = (VideoTimeline){video->times, video->frame_count, end_of(video)};
    timeline->varies = rate_varies(timeline);
    return start_over(video, error);
}

/* Whether the decoder has given the frame that the packets promised. */
static bool is_as_listed(const Video *video, bool first_after_skip)
{
    const ListedFrame *listed = &video->frames[video->next_frame];
    const AVFrame *frame = video->frame;
    bool is_predicted = frame->pict_type == AV_PICTURE_TYPE_P || frame->pict_type == AV_PICTURE_TYPE_B;
    if (first_after_skip && listed->time == listed->key.time && is_predicted)
        return false;
    /* A stream that may be reordered, in packets that show no sign of it, may have decoding times only. */
    if (video->decoder->has_b_frames && !video->reorders)
        return false;
    return frame->pts == listed->time;
}

bool timeline_reach_frame(Video *video, int64_t wanted, Error *error)
{
    const KeyFrame key = video->frames[wanted].key;
    bool skipped = key.packet > video->packets;
    if (skipped) {
        TRY(decoder_skip_to(video, key, error));
        video->next_frame = wanted;
        while (video->next_frame > 0 && video->frames[video->next_frame - 1].key.packet == key.packet)
            video->next_frame--;
    }
    while (video->next_frame <= wanted) {
        bool found;
        TRY(decoder_next(video, &found, error));
        if (found && skipped && video->frame->pts < key.time)
            continue;
        if (!found || (!video->by_decoding && !is_as_listed(video, skipped)))
            return ffmpeg_fail(AVERROR_INVALIDDATA, error);
        skipped = false;
        video->next_frame++;
    }
    return true;
}
