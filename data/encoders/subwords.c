/* Splits words into the pieces that were learnt, and joins pieces into words. */
#include "data/encoders/subwords.h"

#include <stdio.h>

#include "data/parse/priority_queue.h"
#include "data/parse/tokens.h"

void subwords_add_fixed(Dictionary *pieces)
{
    for (int byte = 0; byte < BYTE_PIECES; byte++) {
        char name[sizeof "<0xFF>"];
        snprintf(name, sizeof name, "<0x%02X>", byte);
        dictionary_add(pieces, slice_of(name));
    }
    dictionary_add(pieces, slice_of(WORD_START));
}

Slice word_take_character(Slice *word)
{
    const Slice character = {word->bytes, max64(1, slice_character(*word, &(uint32_t){0}))};
    *word = slice_from(*word, character.length);
    return character;
}

static void append_symbol(Buffer *symbols, int32_t piece)
{
    const int32_t at = (int32_t)BUFFER_COUNT(symbols, Symbol);
    BUFFER_PUSH(symbols, Symbol, (Symbol){piece, piece == WORD_START_PIECE ? NO_SYMBOL : at - 1, NO_SYMBOL});
    if (piece != WORD_START_PIECE)
        ((Symbol *)symbols->bytes)[at - 1].next = at;
}

void symbols_append_word(Buffer *symbols, const Dictionary *pieces, Slice word)
{
    append_symbol(symbols, WORD_START_PIECE);
    while (word.length > 0) {
        const Slice character = word_take_character(&word);
        const int32_t piece = dictionary_find(pieces, character);
        if (piece >= FIXED_PIECES)
            append_symbol(symbols, piece);
        for (int64_t i = 0; piece < FIXED_PIECES && i < character.length; i++)
            append_symbol(symbols, (uint8_t)character.bytes[i]);
    }
}

void symbols_merge(Symbol *symbols, int32_t left, int32_t piece)
{
    Symbol *right = &symbols[symbols[left].next];
    symbols[left].piece = piece;
    symbols[left].next = right->next;
    if (right->next != NO_SYMBOL)
        symbols[right->next].previous = left;
    right->piece = NO_PIECE;
}

static bool add_merge(Subwords *subwords, const char *merge, const char *result)
{
    const size_t cut = strcspn(merge, " ");
    if (!merge[cut] || strncmp(result, merge, cut) != 0 || !text_equal(result + cut, merge + cut + 1))
        return false;
    const int32_t left = dictionary_find(&subwords->pieces, (Slice){merge, (int64_t)cut}),
                  right = dictionary_find(&subwords->pieces, slice_of(merge + cut + 1));
    if (left < WORD_START_PIECE || right < FIXED_PIECES)
        return false;
    dictionary_add(&subwords->merges, key_bytes(&(int64_t){pair_key(left, right)}));
    return true;
}

static bool is_one_character(Slice text)
{
    return text.length > 0 && slice_character(text, &(uint32_t){0}) == text.length;
}

bool subwords_open(Subwords *subwords, TextList pieces, TextList merges)
{
    *subwords = (Subwords){0};
    subwords_add_fixed(&subwords->pieces);
    const int64_t first_merged = pieces.count - merges.count;
    TRY(first_merged >= FIXED_PIECES);
    for (int64_t i = 0; i < pieces.count; i++) {
        if (i >= first_merged)
            TRY(add_merge(subwords, merges.items[i - first_merged], pieces.items[i]));
        else if (i >= FIXED_PIECES)
            TRY(is_one_character(slice_of(pieces.items[i])));
        TRY(dictionary_add(&subwords->pieces, slice_of(pieces.items[i])) == i);
    }
    return true;
}

void subwords_close(Subwords *subwords)
{
    dictionary_free(&subwords->pieces);
    dictionary_free(&subwords->merges);
    buffer_free(&subwords->symbols);
    buffer_free(&subwords->queue);
}

/* Of the merge that joins a symbol to the next; -1 if there is none. */
static int32_t rank_at(const Subwords *subwords, int32_t at)
{
    const Symbol *symbols = (const Symbol *)subwords->symbols.bytes;
    if (at == NO_SYMBOL || symbols[at].piece == NO_PIECE || symbols[at].next == NO_SYMBOL)
        return -1;
    const int64_t key = pair_key(symbols[at].piece, symbols[symbols[at].next].piece);
    return dictionary_find(&subwords->merges, key_bytes(&key));
}

static void offer_merge(Subwords *subwords, int32_t at)
{
    const int32_t rank = rank_at(subwords, at);
    if (rank >= 0)
        priority_queue_push(&subwords->queue, (Queued){-rank, at});
}

void subwords_split(Subwords *subwords, Slice word, Buffer *pieces)
{
    subwords->symbols.length = 0;
    symbols_append_word(&subwords->symbols, &subwords->pieces, word);
    Symbol *symbols = (Symbol *)subwords->symbols.bytes;
    for (int32_t at = 0; at != NO_SYMBOL; at = symbols[at].next)
        offer_merge(subwords, at);
    const int32_t first_merged = subwords->pieces.count - subwords->merges.count;
    for (Queued merge; priority_queue_pop(&subwords->queue, &merge);) {
        const int32_t at = (int32_t)merge.key, rank = (int32_t)-merge.priority;
        if (rank_at(subwords, at) != rank) /* an earlier merge took one of the two */
            continue;
        symbols_merge(symbols, at, first_merged + rank);
        offer_merge(subwords, symbols[at].previous);
        offer_merge(subwords, at);
    }
    for (int32_t at = 0; at != NO_SYMBOL; at = symbols[at].next)
        BUFFER_PUSH(pieces, int32_t, symbols[at].piece);
}

static void spell(const char *name, Text *out)
{
    Slice piece = slice_of(name);
    if (slice_take_prefix(&piece, "<0x")) {
        const char byte = (char)strtol(piece.bytes, NULL, 16);
        text_append_bytes(out, byte ? &byte : "\xFF", 1); /* NUL would end the text, so it counts as broken */
        return;
    }
    if (slice_take_prefix(&piece, WORD_START))
        text_append(out, " ");
    text_append(out, piece.bytes);
}

void subwords_join(const char *const *names, int64_t count, Text *out)
{
    Text spelt = {0}, valid = {0};
    for (int64_t i = 0; i < count; i++)
        spell(names[i], &spelt);
    utf8_append_valid(&valid, text_string(&spelt));
    Tokenizer words = {TOKENIZE_SPACE};
    tokenizer_start(&words, slice_of(text_string(&valid)));
    const char *gap = "";
    for (Slice word; tokenizer_next(&words, &word); gap = " ") {
        text_append(out, gap);
        text_append_bytes(out, word.bytes, (size_t)word.length);
    }
    text_free(&spelt);
    text_free(&valid);
}
