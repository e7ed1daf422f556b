/* Formats durations and scores. */
#include "engine/base/figures.h"

#include <math.h>
#include <stdio.h>

Label format_seconds(double seconds)
{
    Label label;
    int64_t whole = llround(fmin(seconds, (double)HUGE_SIZE));
    if (seconds < 0.9995)
        snprintf(label.text, sizeof label.text, "%.3g ms", 1000 * seconds);
    else if (whole < 60)
        snprintf(label.text, sizeof label.text, "%.*f s", seconds < 9.95, seconds);
    else if (whole < 3600)
        snprintf(label.text, sizeof label.text, "%" PRId64 " min %02" PRId64 " s", whole / 60, whole % 60);
    else
        snprintf(label.text, sizeof label.text, "%" PRId64 " h %02" PRId64 " min", whole / 3600,
                 whole / 60 % 60);
    return label;
}

Label format_score(double value)
{
    Label label;
    double size = fabs(value);
    if (size != 0 && !(size >= 1e-3 && size < 1e9))
        snprintf(label.text, sizeof label.text, "%.3e", isnan(value) ? NAN : value);
    else
        snprintf(label.text, sizeof label.text, "%.*f",
                 size < 10    ? 4
                 : size < 100 ? 3
                 : size < 1e4 ? 2
                              : 0,
                 value);
    return label;
}
