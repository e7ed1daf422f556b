/* Chooses frames by the time at which they are shown, so that a variable frame rate changes nothing. */
#include "data/images/frame_choice.h"

#include <math.h>

#include "engine/core/dataset.h"

static bool has_rate(const FrameChoice *choice, const VideoTimeline *timeline)
{
    return choice->fps > 0 && timeline->times;
}

VideoReach frame_choice_reach(const FrameChoice *choice)
{
    const int64_t frames = (choice->max_length ? choice->max_length : MAX_STEPS) + 1;
    if (choice->sample)
        return (VideoReach){.seconds = INFINITY};
    return choice->fps > 0 ? (VideoReach){.seconds = (double)frames / choice->fps} : (VideoReach){frames};
}

/* A frame that starts this much after an instant is taken to start at it. */
static double slack(const VideoTimeline *timeline)
{
    return fmin(VIDEO_TIME_SLACK, timeline->end / (double)timeline->count / 4);
}

int64_t frame_choice_count(const FrameChoice *choice, const VideoTimeline *timeline)
{
    if (choice->sample)
        return choice->sample;
    if (!has_rate(choice, timeline))
        return timeline->count;
    return (int64_t)fmin(fmax(ceil((timeline->end - 2 * slack(timeline)) * choice->fps), 1),
                         (double)HUGE_SIZE);
}

static int64_t frame_shown_at(const VideoTimeline *timeline, double seconds)
{
    int64_t shown = 0, later = timeline->count;
    while (later - shown > 1) {
        const int64_t middle = (shown + later) / 2;
        if (timeline->times[middle] <= seconds + slack(timeline))
            shown = middle;
        else
            later = middle;
    }
    return shown;
}

/* A sample takes the middle of each of its equal parts. */
int64_t frame_choice_at(const FrameChoice *choice, const VideoTimeline *timeline, int64_t place)
{
    if (choice->sample && timeline->varies)
        return frame_shown_at(timeline, ((double)place + 0.5) * timeline->end / (double)choice->sample);
    if (choice->sample)
        return (2 * place + 1) * timeline->count / (2 * choice->sample);
    return has_rate(choice, timeline) ? frame_shown_at(timeline, (double)place / choice->fps) : place;
}
