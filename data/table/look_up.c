/* Classes are mostly few and short, so those of up to two words are remembered by the words themselves. */
#include "data/table/look_up.h"

#include "data/parse/word.h"

enum { MEMO_BITS = 10, LONGEST_REMEMBERED = 2 * WORD_BYTES };

typedef struct {
    uint64_t head, tail;
    int32_t length, code; /* no length while it is unused */
} Remembered;

static inline int32_t find(Remembered *memo, const Dictionary *dictionary, Slice text)
{
    static const uint64_t SPREAD = 0x9e3779b97f4a7c15u;
    if (text.length == 0 || text.length > LONGEST_REMEMBERED)
        return dictionary_find(dictionary, text);
    const int64_t bytes = min64(text.length, WORD_BYTES);
    const uint64_t head = word_load(text.bytes, bytes),
                   tail = word_load(text.bytes + text.length - bytes, bytes);
    const uint64_t hash = (head * SPREAD ^ tail ^ tail >> 32) * SPREAD;
    Remembered *known = &memo[hash >> (64 - MEMO_BITS)];
    if (known->head != head || known->tail != tail || known->length != text.length)
        *known = (Remembered){head, tail, (int32_t)text.length, dictionary_find(dictionary, text)};
    return known->code;
}

void column_look_up(const Column *column, const Dictionary *dictionary, int64_t first, int64_t count,
                    int32_t *codes)
{
    Remembered memo[1 << MEMO_BITS];
    const bool remembers = count >= COUNT_OF(memo) && dictionary->count <= COUNT_OF(memo) / 4;
    if (remembers)
        memset(memo, 0, sizeof memo);
    TextScan cells = text_scan_start_in_place(column);
    for (int64_t i = 0; i < count; i++) {
        const Slice text = text_scan_at(&cells, first + i);
        codes[i] = remembers ? find(memo, dictionary, text) : dictionary_find(dictionary, text);
    }
    text_scan_finish(&cells);
}
