/* A hash table from strings to consecutive codes. */
#include "data/table/dictionary.h"

#include <xxhash.h>

typedef struct {
    int64_t offset;
    int32_t length;
    uint32_t hash;
} Entry;

static const Entry *entry_at(const Dictionary *dictionary, int32_t code)
{
    return (const Entry *)dictionary->entries.bytes + code;
}

/* The slot that holds the text, or the empty one where it belongs. */
static int32_t *find_slot(const Dictionary *dictionary, Slice text, uint32_t hash)
{
    for (int64_t at = hash;; at++) {
        int32_t *slot = &dictionary->slots[at & (dictionary->slot_count - 1)];
        if (*slot == 0)
            return slot;
        const Entry *entry = entry_at(dictionary, *slot - 1);
        if (entry->hash == hash && entry->length == text.length &&
            memcmp(dictionary->text.bytes + entry->offset, text.bytes, (size_t)text.length) == 0)
            return slot;
    }
}

static void grow(Dictionary *dictionary)
{
    free(dictionary->slots);
    dictionary->slot_count = max64(64, 2 * dictionary->slot_count);
    dictionary->slots = allocate((size_t)dictionary->slot_count * sizeof(int32_t));
    for (int32_t code = 0; code < dictionary->count; code++)
        *find_slot(dictionary, dictionary_text(dictionary, code), entry_at(dictionary, code)->hash) =
            code + 1;
}

static uint32_t hash_of(Slice text)
{
    return (uint32_t)XXH3_64bits(text.bytes, (size_t)text.length);
}

int32_t dictionary_add(Dictionary *dictionary, Slice text)
{
    if (2 * (int64_t)dictionary->count >= dictionary->slot_count)
        grow(dictionary);
    uint32_t hash = hash_of(text);
    int32_t *slot = find_slot(dictionary, text, hash);
    if (*slot == 0) {
        BUFFER_PUSH(&dictionary->entries, Entry,
                    (Entry){dictionary->text.length, (int32_t)text.length, hash});
        buffer_append(&dictionary->text, text.bytes, text.length);
        buffer_append(&dictionary->text, "", 1);
        *slot = ++dictionary->count;
    }
    return *slot - 1;
}

int32_t dictionary_find(const Dictionary *dictionary, Slice text)
{
    return dictionary->count ? *find_slot(dictionary, text, hash_of(text)) - 1 : -1;
}

Slice dictionary_text(const Dictionary *dictionary, int32_t code)
{
    const Entry *entry = entry_at(dictionary, code);
    return (Slice){dictionary->text.bytes + entry->offset, entry->length};
}

Dictionary dictionary_move(Region *region, Dictionary *dictionary)
{
    Dictionary copy = *dictionary;
    copy.text.bytes = region_copy(region, copy.text.bytes, (size_t)copy.text.length);
    copy.entries.bytes = region_copy(region, copy.entries.bytes, (size_t)copy.entries.length);
    copy.slots = region_copy(region, copy.slots, (size_t)copy.slot_count * sizeof *copy.slots);
    dictionary_free(dictionary);
    return copy;
}

int64_t dictionary_bytes(const Dictionary *dictionary)
{
    return dictionary->text.capacity + dictionary->entries.capacity +
           dictionary->slot_count * (int64_t)sizeof(int32_t);
}

void dictionary_free(Dictionary *dictionary)
{
    buffer_free(&dictionary->text);
    buffer_free(&dictionary->entries);
    free(dictionary->slots);
    *dictionary = (Dictionary){0};
}
