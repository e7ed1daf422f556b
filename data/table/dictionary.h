/* Numbers distinct strings from 0, in the order in which they first come. */
#pragma once

#include "data/parse/buffer.h"
#include "data/parse/slice.h"

/* A zeroed Dictionary is empty. */
typedef struct {
    int32_t count;
    Buffer text;    /* the strings, each with its NUL */
    Buffer entries; /* where each lies, and its hash */
    int32_t *slots; /* open addressing: a code plus one, or 0 */
    int64_t slot_count;
} Dictionary;

int32_t dictionary_add(Dictionary *dictionary, Slice text);
int32_t dictionary_find(const Dictionary *dictionary, Slice text); /* -1 if absent */

/* Terminated, and valid until the next addition. */
Slice dictionary_text(const Dictionary *dictionary, int32_t code);

/* Frees it, and gives a copy in the region that is only for finding. */
Dictionary dictionary_move(Region *region, Dictionary *dictionary);

int64_t dictionary_bytes(const Dictionary *dictionary);
void dictionary_free(Dictionary *dictionary);
