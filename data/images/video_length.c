/* Walks over the outermost parts of a container, each of which starts with its length. */
#include "data/images/video_length.h"

enum { HEADER_BYTES = 16, MOST_PARTS = 1 << 16 };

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
