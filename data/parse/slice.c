/* Compares, trims and validates pieces of UTF-8 text. */
#include "data/parse/slice.h"

#include <strings.h>
#include <utf8proc.h>

#include "data/parse/bytes.h"

enum { EXCERPT_BYTES = 60 };

Slice slice_with_plain_spaces(Slice text, Buffer *room)
{
    char *out = buffer_resize(room, text.length);
    while (text.length > 0) {
        bool space = slice_take_prefix(&text, "\u00a0");
        *out++ = space ? ' ' : *text.bytes;
        text = slice_from(text, !space);
    }
    return (Slice){room->bytes, out - room->bytes};
}

bool slice_equals_any_case(Slice text, const char *word)
{
    for (int64_t i = 0; i < min64(text.length, 2); i++) /* "no" is tried against "NA" in every row */
        if (!word[i] || (text.bytes[i] | ' ') != (word[i] | ' '))
            return false;
    return (int64_t)strlen(word) == text.length && strncasecmp(text.bytes, word, (size_t)text.length) == 0;
}

Label slice_excerpt(Slice text)
{
    Label label = {{0}};
    char *out = label.text;
    while (text.length > 0 && out - label.text < EXCERPT_BYTES) {
        uint32_t character;
        int length = slice_character(text, &character);
        out += utf8proc_encode_char(length == 0       ? '?'
                                    : character < ' ' ? ' '
                                                      : (int32_t)character,
                                    (uint8_t *)out);
        text = slice_from(text, max64(length, 1));
    }
    if (text.length > 0)
        memcpy(out, "...", sizeof "...");
    return label;
}

int slice_character(Slice text, uint32_t *character)
{
    const utf8proc_ssize_t length =
        utf8proc_iterate((const uint8_t *)text.bytes, text.length, (int32_t *)character);
    return length > 0 && *character ? (int)length : 0;
}

bool slice_is_ascii(Slice text)
{
    Bytes seen_at_once = {0};
#pragma GCC unroll 4
    for (; text.length > VECTOR_BYTES; text = slice_from(text, VECTOR_BYTES))
        seen_at_once |= bytes_load(text.bytes) | (bytes_load(text.bytes) - 1);
    uint64_t seen = 0;
    for (; text.length > WORD_BYTES; text = slice_from(text, WORD_BYTES)) {
        uint64_t word = word_load(text.bytes, WORD_BYTES);
        seen |= word | (word - EVERY_BYTE);
    }
    if (text.length > 0) {
        uint64_t word = word_load(text.bytes, text.length);
        seen |= word | (word - word_filled(1, text.length));
    }
    return (seen & HIGH_BITS) == 0 && bytes_high_bits(seen_at_once) == 0;
}

/* Those from `least` to `most`, which may wrap round. Each byte of a vector counts for its own place. */
static inline int64_t count_bytes(Slice text, uint8_t least, uint8_t most)
{
    const uint8_t range = most - least;
    int64_t count = 0;
    while (text.length >= VECTOR_BYTES) {
        Bytes counts = {0};
        for (int64_t left = min64(text.length / VECTOR_BYTES, UINT8_MAX); left > 0;
             left--, text = slice_from(text, VECTOR_BYTES))
            counts -= (Bytes)(bytes_load(text.bytes) - least <= range);
        for (int i = 0; i < VECTOR_BYTES; i++)
            count += counts[i];
    }
    for (int64_t i = 0; i < text.length; i++)
        count += (uint8_t)(text.bytes[i] - least) <= range;
    return count;
}

int64_t slice_count(Slice text, char byte)
{
    return count_bytes(text, (uint8_t)byte, (uint8_t)byte);
}

int64_t slice_count_beyond_ascii(Slice text)
{
    return count_bytes(text, 0x80, 0);
}

bool slice_is_utf8(Slice text)
{
    if (slice_is_ascii(text))
        return true;
    for (int64_t at = 0, length; at < text.length; at += length) {
        uint32_t character;
        length = (int8_t)text.bytes[at] > 0 ? 1 : slice_character(slice_from(text, at), &character);
        if (length == 0)
            return false;
    }
    return true;
}

bool slice_is_one_of(Slice word, const char *const *words)
{
    while (*words && !slice_equals_any_case(word, *words))
        words++;
    return *words != NULL;
}
