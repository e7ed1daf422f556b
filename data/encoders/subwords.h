/*
 * Byte-pair encoding: words as sequences of pieces. The pieces are, in order: each byte, as <0x41>, for the
 * characters that have none of their own; WORD_START; single characters; and the result of each merge.
 */
#pragma once

#include "data/encoders/classes.h"

#define WORD_START \
    "\u2581" /* SentencePiece's mark. In a word it is spelt in bytes, like an unseen character */

enum { BYTE_PIECES = 256, WORD_START_PIECE = BYTE_PIECES, FIXED_PIECES };

/* Of a word, in a list linked by index. One that was merged into the one before has NO_PIECE. */
typedef struct {
    int32_t piece, previous, next;
} Symbol;

enum { NO_PIECE = -1, NO_SYMBOL = -1 };

typedef struct {
    Dictionary pieces;
    Dictionary merges; /* by pair_key; a merge's code is its rank */
    Buffer symbols, queue;
} Subwords;

/* `words` are sorted by count. A merge is written as its two pieces with a space between them. */
void subwords_learn(Region *region, const Tally *words, int64_t word_count, int64_t most_pieces,
                    int64_t min_count, TextList *pieces, TextList *merges);

/* False unless the pieces are laid out as above and each merge joins two earlier ones. Always close it. */
bool subwords_open(Subwords *subwords, TextList pieces, TextList merges);
void subwords_close(Subwords *subwords);

/* Appends the word's pieces as int32_t, merging the lowest rank first and of equals the leftmost. */
void subwords_split(Subwords *subwords, Slice word, Buffer *pieces);

/* Appends the words that these pieces spell, a space apart and in valid UTF-8 whatever the pieces are. */
void subwords_join(const char *const *names, int64_t count, Text *out);

/* What learning and splitting share. */

void subwords_add_fixed(Dictionary *pieces);
Slice word_take_character(Slice *word);
void symbols_append_word(Buffer *symbols, const Dictionary *pieces, Slice word);
void symbols_merge(Symbol *symbols, int32_t left, int32_t piece); /* with the one after it */

static inline int64_t pair_key(int32_t left, int32_t right)
{
    return (int64_t)left << 32 | right;
}

static inline Slice key_bytes(const int64_t *key)
{
    return (Slice){(const char *)key, sizeof *key};
}
