/* Walks over the parts of a container, each of which starts with its length. */
#include "data/images/video_length.h"

enum { HEADER_BYTES = 16, MOST_PARTS = 1 << 16, DEEPEST_BOX = 6 };

typedef struct {
    uint64_t bytes; /* with its header; 0 if it is not stated */
    bool matters;   /* else it may be no part at all, as phones append notes of their own */
} Part;

static uint64_t big_endian(const uint8_t *bytes, int count)
{
    uint64_t value = 0;
    for (int i = 0; i < count; i++)
        value = value << 8 | bytes[i];
    return value;
}

static Part mp4_box(const uint8_t *header)
{
    const uint64_t bytes = big_endian(header, 4);
    const uint8_t *type = header + 4;
    return (Part){bytes == 1 ? big_endian(header + 8, 8) : bytes,
                  !memcmp(type, "mdat", 4) || !memcmp(type, "moov", 4) || !memcmp(type, "moof", 4)};
}

static Part riff_chunk(const uint8_t *header)
{
    const uint64_t bytes = __builtin_bswap32((uint32_t)big_endian(header + 4, 4));
    return (Part){bytes == 0 || bytes == UINT32_MAX ? 0 : 8 + bytes, !memcmp(header, "RIFF", 4)};
}

/* A length's leading zeros say how many more bytes it has, and all ones mean that it is unknown. */
static Part ebml_element(const uint8_t *header)
{
    if (header[4] == 0)
        return (Part){0};
    const int width = __builtin_clz(header[4]) - 23;
    const uint64_t unknown = ((uint64_t)1 << 7 * width) - 1, bytes = big_endian(header + 4, width) & unknown;
    return (Part){bytes == unknown ? 0 : 4 + (uint64_t)width + bytes, !memcmp(header, "\x18\x53\x80\x67", 4)};
}

bool video_is_cut(const VideoInput *input, VideoContainer container)
{
    static Part (*const readers[])(const uint8_t *) = {
        [CONTAINER_MP4] = mp4_box, [CONTAINER_AVI] = riff_chunk, [CONTAINER_MATROSKA] = ebml_element};
    int64_t at = 0;
    for (int parts = 0; parts < MOST_PARTS; parts++) {
        uint8_t header[HEADER_BYTES] = {0};
        video_input_read(input, header, sizeof header, at);
        const Part part = readers[container](header);
        if (part.bytes > (uint64_t)(input->bytes.length - at))
            return part.matters;
        if (part.bytes == 0)
            break;
        at += (int64_t)part.bytes;
    }
    return false;
}

typedef struct {
    const VideoInput *input;
    int64_t boxes, samples;
    bool is_sound,
        ticks_by_sample; /* of the current track; with both it is raw sound, indexed in large runs */
} SampleCount;

static bool is_box(const uint8_t *header, const char *types)
{
    for (; *types; types += 4)
        if (memcmp(header + 4, types, 4) == 0)
            return true;
    return false;
}

static void count_samples(SampleCount *count, int64_t at, int64_t end, int depth)
{
    while (end - at >= 8 && count->boxes++ < MAX_VIDEO_FRAMES) {
        uint8_t header[2 * HEADER_BYTES] = {0};
        video_input_read(count->input, header, sizeof header, at);
        const uint64_t stated = mp4_box(header).bytes;
        const int64_t bytes = stated == 0 || stated > (uint64_t)(end - at) ? end - at : (int64_t)stated;
        const int64_t header_bytes = big_endian(header, 4) == 1 ? 16 : 8;
        const uint8_t *body = header + header_bytes;
        if (bytes < header_bytes)
            return;
        if (is_box(header, "trak"))
            count->is_sound = count->ticks_by_sample = false;
        if (is_box(header, "moovtrakmdiaminfstblmooftraf") && depth < DEEPEST_BOX)
            count_samples(count, at + header_bytes, at + bytes, depth + 1);
        else if (is_box(header, "hdlr"))
            count->is_sound |= memcmp(body + 8, "soun", 4) == 0;
        else if (is_box(header, "stts"))
            count->ticks_by_sample = big_endian(body + 4, 4) == 1 && big_endian(body + 12, 4) == 1;
        else if (is_box(header, "stszstz2") && !(count->is_sound && count->ticks_by_sample))
            count->samples += (int64_t)big_endian(body + 8, 4);
        else if (is_box(header, "trun"))
            count->samples += (int64_t)big_endian(body + 4, 4);
        at += bytes;
    }
}

int64_t video_stated_samples(const VideoInput *input)
{
    SampleCount count = {input};
    count_samples(&count, 0, input->bytes.length, 0);
    return count.samples;
}
