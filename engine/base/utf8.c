/* Decodes and repairs UTF-8. */
#include "engine/base/utf8.h"

#include <utf8proc.h>

int utf8_decode(const char *text, uint32_t *character)
{
    /* It stops at the first byte that continues no character, and so at the NUL. */
    const utf8proc_ssize_t length = utf8proc_iterate((const uint8_t *)text, -1, (int32_t *)character);
    return length < 0 ? 0 : (int)length;
}

void utf8_append_valid(Text *out, const char *text)
{
    while (*text) {
        uint32_t character;
        int length = utf8_decode(text, &character);
        if (length)
            text_append_bytes(out, text, (size_t)length);
        else
            text_append(out, UTF8_REPLACEMENT);
        text += length ? length : 1;
    }
}
