/* Learns merges, the commonest pair first. A merge touches only the places where its pair stands. */
#include <utf8proc.h>

#include "data/encoders/subwords.h"
#include "data/parse/priority_queue.h"

enum {
    MOST_SYMBOLS = 1 << 22, /* of the words that are learnt from, which bounds the memory */
    LONGEST_PIECE = 64,     /* in bytes */
    NO_PLACE = -1,
};

/* Letters never merge with signs, so "sun," takes no piece of its own, and no piece looks like <unk>. */
typedef enum { SORT_BYTE, SORT_WORD_START, SORT_LETTER, SORT_SIGN } Sort;

/* Where a pair has stood, in a list that runs from left to right. It may since have been broken up. */
typedef struct {
    int32_t symbol, next;
} Occurrence;

typedef struct {
    int64_t key, count;
    int32_t first, last; /* of its occurrences */
} Pair;

typedef struct {
    Dictionary pieces;
    Buffer sorts;   /* Sort, by piece */
    Buffer symbols; /* of every word */
    Buffer weights; /* int64_t, by symbol: its word's count */
    Dictionary pair_codes;
    Buffer pairs, occurrences;
    Buffer queue;   /* each pair at a count that it has had, which is never below its present one */
    int32_t queued; /* the pairs that have been put there */
} Learner;

static Sort sort_of_character(const char *text)
{
    uint32_t character = 0;
    utf8_decode(text, &character);
    const utf8proc_category_t category = utf8proc_category((int32_t)character);
    return category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NO ? SORT_LETTER : SORT_SIGN;
}

static Sort sort_of(const Learner *learner, int32_t piece)
{
    return ((const Sort *)learner->sorts.bytes)[piece];
}

static void add_alphabet(Learner *learner, const Tally *words, int64_t word_count, int64_t most_pieces,
                         int64_t min_count)
{
    Dictionary seen = {0};
    Buffer counts = {0};
    for (int64_t i = 0; i < word_count; i++) {
        for (Slice rest = slice_of(words[i].name); rest.length > 0;) {
            const int32_t code = dictionary_add(&seen, word_take_character(&rest));
            if (!counts.bytes || code == BUFFER_COUNT(&counts, Tally))
                BUFFER_PUSH(&counts, Tally, (Tally){0});
            ((Tally *)counts.bytes)[code].count += words[i].count;
        }
    }
    Tally *characters = (Tally *)counts.bytes;
    for (int32_t code = 0; characters && code < seen.count; code++)
        characters[code].name = dictionary_text(&seen, code).bytes;
    tallies_sort_by_count(characters, seen.count);
    for (int32_t i = 0; characters && i < seen.count && learner->pieces.count < most_pieces; i++)
        if (characters[i].count >= min_count &&
            dictionary_add(&learner->pieces, slice_of(characters[i].name)) != WORD_START_PIECE)
            BUFFER_PUSH(&learner->sorts, Sort, sort_of_character(characters[i].name));
    buffer_free(&counts);
    dictionary_free(&seen);
}

static bool may_merge(const Learner *learner, int32_t left, int32_t right)
{
    const Sort first = sort_of(learner, left), second = sort_of(learner, right);
    return second != SORT_BYTE && (first == SORT_WORD_START || first == second) &&
           dictionary_text(&learner->pieces, left).length + dictionary_text(&learner->pieces, right).length <=
               LONGEST_PIECE;
}

static Pair *pair_of(Learner *learner, int64_t key)
{
    const int32_t code = dictionary_add(&learner->pair_codes, key_bytes(&key));
    if (code == BUFFER_COUNT(&learner->pairs, Pair))
        BUFFER_PUSH(&learner->pairs, Pair, (Pair){key, 0, NO_PLACE, NO_PLACE});
    return (Pair *)learner->pairs.bytes + code;
}

/* Of a symbol and the next; -1 if they cannot merge. */
static int64_t key_at(const Learner *learner, int32_t at)
{
    const Symbol *symbols = (const Symbol *)learner->symbols.bytes;
    if (at == NO_SYMBOL || symbols[at].piece == NO_PIECE || symbols[at].next == NO_SYMBOL)
        return -1;
    const int32_t left = symbols[at].piece, right = symbols[symbols[at].next].piece;
    return may_merge(learner, left, right) ? pair_key(left, right) : -1;
}

static void count_pair(Learner *learner, int32_t at)
{
    const int64_t key = key_at(learner, at);
    if (key < 0)
        return;
    Pair *pair = pair_of(learner, key);
    pair->count += ((const int64_t *)learner->weights.bytes)[at];
    const int32_t place = (int32_t)BUFFER_COUNT(&learner->occurrences, Occurrence);
    BUFFER_PUSH(&learner->occurrences, Occurrence, (Occurrence){at, NO_PLACE});
    if (pair->last == NO_PLACE)
        pair->first = place;
    else
        ((Occurrence *)learner->occurrences.bytes)[pair->last].next = place;
    pair->last = place;
}

static void discount_pair(Learner *learner, int32_t at)
{
    const int64_t key = key_at(learner, at);
    if (key >= 0)
        pair_of(learner, key)->count -= ((const int64_t *)learner->weights.bytes)[at];
}

static void add_words(Learner *learner, const Tally *words, int64_t word_count)
{
    int32_t at = 0;
    for (int64_t i = 0; i < word_count && at < MOST_SYMBOLS; i++) {
        symbols_append_word(&learner->symbols, &learner->pieces, slice_of(words[i].name));
        for (; at < BUFFER_COUNT(&learner->symbols, Symbol); at++) {
            BUFFER_PUSH(&learner->weights, int64_t, words[i].count);
            count_pair(learner, at);
        }
    }
}

/* A pair gains only during the merge that makes one of its pieces, so the queue is mended as it is read. */
static bool take_commonest(Learner *learner, int64_t least, Pair *commonest)
{
    for (; learner->queued < learner->pair_codes.count; learner->queued++) {
        const Pair *pair = (const Pair *)learner->pairs.bytes + learner->queued;
        if (pair->count >= least)
            priority_queue_push(&learner->queue, (Queued){pair->count, pair->key});
    }
    for (Queued first; priority_queue_pop(&learner->queue, &first);) {
        *commonest = *pair_of(learner, first.key);
        if (commonest->count == first.priority)
            return true;
        if (commonest->count >= least)
            priority_queue_push(&learner->queue, (Queued){commonest->count, first.key});
    }
    return false;
}

static void merge_everywhere(Learner *learner, const Pair *pair, int32_t piece)
{
    Symbol *symbols = (Symbol *)learner->symbols.bytes;
    for (int32_t place = pair->first; place != NO_PLACE;) {
        const Occurrence occurrence = ((const Occurrence *)learner->occurrences.bytes)[place];
        const int32_t at = occurrence.symbol;
        place = occurrence.next;
        if (key_at(learner, at) != pair->key)
            continue;
        discount_pair(learner, symbols[at].previous);
        discount_pair(learner, symbols[at].next);
        symbols_merge(symbols, at, piece);
        count_pair(learner, symbols[at].previous);
        count_pair(learner, at);
    }
}

/* Gives the merge as it is written. */
static const char *learn_merge(Region *region, Learner *learner, const Pair *pair)
{
    const int32_t left = (int32_t)(pair->key >> 32), right = (int32_t)pair->key;
    const char *first = dictionary_text(&learner->pieces, left).bytes,
               *second = dictionary_text(&learner->pieces, right).bytes;
    const char *merge = region_format(region, "%s %s", first, second);
    char joined[LONGEST_PIECE + 1];
    stpcpy(stpcpy(joined, first), second);
    const Sort sort = sort_of(learner, right);
    BUFFER_PUSH(&learner->sorts, Sort, sort);
    merge_everywhere(learner, pair, dictionary_add(&learner->pieces, slice_of(joined)));
    /* The same characters always merge in the same order, so no two merges give one piece. */
    assert(learner->pieces.count == BUFFER_COUNT(&learner->sorts, Sort));
    return merge;
}

void subwords_learn(Region *region, const Tally *words, int64_t word_count, int64_t most_pieces,
                    int64_t min_count, TextList *pieces, TextList *merges)
{
    Learner learner = {0};
    subwords_add_fixed(&learner.pieces);
    for (int piece = 0; piece < FIXED_PIECES; piece++)
        BUFFER_PUSH(&learner.sorts, Sort, piece < BYTE_PIECES ? SORT_BYTE : SORT_WORD_START);
    add_alphabet(&learner, words, word_count, most_pieces, min_count);
    add_words(&learner, words, word_count);
    for (Pair pair;
         learner.pieces.count < most_pieces && take_commonest(&learner, max64(2, min_count), &pair);)
        APPEND(region, *merges, learn_merge(region, &learner, &pair));
    for (int32_t piece = 0; piece < learner.pieces.count; piece++)
        APPEND(region, *pieces, region_text(region, dictionary_text(&learner.pieces, piece).bytes));

    dictionary_free(&learner.pieces);
    dictionary_free(&learner.pair_codes);
    Buffer *buffers[] = {&learner.sorts, &learner.symbols,     &learner.weights,
                         &learner.pairs, &learner.occurrences, &learner.queue};
    for (int i = 0; i < COUNT_OF(buffers); i++)
        buffer_free(buffers[i]);
}
