/* The endings and signatures of video files. */
#include "data/sources/video_formats.h"

#include "data/sources/image_formats.h"

bool video_is_named(const char *name)
{
    static const char *const endings[] = {".mp4", ".m4v", ".mov", ".qt", ".3gp", ".avi", ".webm", ".mkv"};
    const char *dot = strrchr(name, '.');
    for (int64_t i = 0; dot && i < COUNT_OF(endings); i++)
        if (slice_equals_any_case(slice_of(dot), endings[i]))
            return true;
    return false;
}

static bool has_at(Slice head, int64_t at, const char tag[static 4])
{
    return head.length >= at + 4 && memcmp(head.bytes + at, tag, 4) == 0;
}

VideoContainer video_container_of_head(Slice head)
{
    static const char *const first_boxes[] = {"ftyp", "moov", "mdat", "wide", "free", "skip", "pnot"};
    if (image_format_of_head(head)) /* HEIC and AVIF are in MP4's boxes */
        return CONTAINER_NONE;
    for (int64_t i = 0; i < COUNT_OF(first_boxes); i++)
        if (has_at(head, 4, first_boxes[i]))
            return CONTAINER_MP4;
    if (has_at(head, 0, "RIFF") && has_at(head, 8, "AVI "))
        return CONTAINER_AVI;
    return has_at(head, 0, "\x1a\x45\xdf\xa3") ? CONTAINER_MATROSKA : CONTAINER_NONE;
}
