/* Which frames of its videos a starter config takes. */
#include <math.h>

#include "cmd/init/starter.h"

enum { SAMPLED_FRAMES = 8, SENTENCE_FPS = 8, LENGTH_STEP = 100 };

/* One answer for a clip needs a few frames from all over it. A sentence needs a steady rate, and all of it.
 */
const char *video_frame_options(Region *region, const Survey *survey, const Profile *column)
{
    if (survey->target->content != CONTENT_SENTENCE)
        return region_format(region, "sample: %d", SAMPLED_FRAMES);
    const int64_t twice_the_longest = (int64_t)fmin(2 * column->seconds * SENTENCE_FPS + 1, MAX_STEPS);
    return region_format(region, "fps: %d, max_length: %" PRId64, SENTENCE_FPS,
                         min64(round_up(twice_the_longest, LENGTH_STEP), MAX_STEPS));
}
