/* Which frames of a clip a model is given. */
#pragma once

#include "data/images/video_module.h"

/* With neither `fps` nor `sample`, every frame. */
typedef struct {
    double fps;         /* so many a second, if it is above 0 */
    int64_t sample;     /* so many in all, evenly spaced; or 0 */
    int64_t max_length; /* keeps only so many, from the start; or 0 */
} FrameChoice;

/* How much of a video the choice depends on. */
VideoReach frame_choice_reach(const FrameChoice *choice);

/*
 * How many frames are chosen, before `max_length` cuts them; at least one more than it keeps, if any is cut.
 * The timeline of a folder has no `times`, and `fps` then has no effect.
 */
int64_t frame_choice_count(const FrameChoice *choice, const VideoTimeline *timeline);

/* The frame that takes this place among the chosen. Frames repeat where there are too few. */
int64_t frame_choice_at(const FrameChoice *choice, const VideoTimeline *timeline, int64_t place);
