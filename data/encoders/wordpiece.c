/* Normalises text and splits it into pieces, to the ids that the tokenizers of Transformers give. */
#include "data/encoders/wordpiece.h"

#include <utf8proc.h>

enum { LONGEST_WORD = 100, LONGEST_DECOMPOSITION = 4 }; /* in characters */
enum { REPLACEMENT = 0xFFFD, CAPITAL_DOTTED_I = 0x130, DOT_ABOVE = 0x307 };

#define CONTINUATION "##"

const char *wordpiece_lacking(TextList tokens)
{
    static const char *const needed[] = {"[UNK]", "[CLS]", "[SEP]"};
    for (int64_t n = 0; n < COUNT_OF(needed); n++) {
        int64_t id = 0;
        while (id < tokens.count && !text_equal(tokens.items[id], needed[n]))
            id++;
        if (id == tokens.count)
            return needed[n];
    }
    return NULL;
}

static int32_t find_id(const WordPiece *wordpiece, Slice piece)
{
    const int32_t code = dictionary_find(&wordpiece->pieces, piece);
    return code < 0 ? -1 : ((const int32_t *)wordpiece->ids.bytes)[code];
}

void wordpiece_open(WordPiece *wordpiece, WordPieceRules rules)
{
    *wordpiece = (WordPiece){rules};
    int32_t *ids = buffer_extend(&wordpiece->ids, rules.tokens.count * (int64_t)sizeof *ids);
    for (int32_t id = 0; id < rules.tokens.count; id++) /* a token that is listed twice has its later id */
        ids[dictionary_add(&wordpiece->pieces, slice_of(rules.tokens.items[id]))] = id;
    wordpiece->unknown = find_id(wordpiece, slice_of("[UNK]"));
    wordpiece->first = find_id(wordpiece, slice_of("[CLS]"));
    wordpiece->last = find_id(wordpiece, slice_of("[SEP]"));
}

void wordpiece_close(WordPiece *wordpiece)
{
    dictionary_free(&wordpiece->pieces);
    buffer_free(&wordpiece->ids);
    buffer_free(&wordpiece->word);
    buffer_free(&wordpiece->candidate);
}

/* Takes the longest piece that `rest` starts with, and gives its id or -1. */
static int32_t take_piece(WordPiece *wordpiece, Slice *rest, const char *prefix)
{
    Buffer *candidate = &wordpiece->candidate;
    const int64_t prefix_length = (int64_t)strlen(prefix);
    buffer_resize(candidate, 0);
    buffer_append(candidate, prefix, prefix_length);
    buffer_append(candidate, rest->bytes, rest->length);
    for (int64_t length = rest->length; length > 0; length--) {
        const int32_t id = find_id(wordpiece, (Slice){candidate->bytes, prefix_length + length});
        if (id >= 0) {
            *rest = slice_from(*rest, length);
            return id;
        }
    }
    return -1;
}

/* A word is unknown as a whole if any part of it is. */
static void end_word(WordPiece *wordpiece, Buffer *ids)
{
    const int64_t before = ids->length;
    Slice rest = {wordpiece->word.bytes, wordpiece->word.length};
    bool known = wordpiece->characters <= LONGEST_WORD;
    while (known && rest.length > 0) {
        const int32_t id = take_piece(wordpiece, &rest, ids->length > before ? CONTINUATION : "");
        BUFFER_PUSH(ids, int32_t, id);
        known = id >= 0;
    }
    if (!known) {
        ids->length = before;
        BUFFER_PUSH(ids, int32_t, wordpiece->unknown);
    }
    wordpiece->word.length = wordpiece->characters = 0;
}

static void extend_word(WordPiece *wordpiece, int32_t character)
{
    uint8_t bytes[4];
    if (wordpiece->characters++ < LONGEST_WORD)
        buffer_append(&wordpiece->word, bytes, utf8proc_encode_char(character, bytes));
}

typedef struct {
    int32_t first, last;
} Range;

static bool is_within(const Range *ranges, int64_t count, int32_t character)
{
    for (int64_t i = 0; i < count && character >= ranges[i].first; i++)
        if (character <= ranges[i].last)
            return true;
    return false;
}

/*
 * The tokenizers package knows Unicode 8, so to it the marks, signs and controls of later versions are
 * letters. These ranges hold those up to Unicode 15, and none that it knows.
 */
static bool is_recent(int32_t character)
{
    static const Range ranges[] = {
        {0x61D, 0x61D},     {0x7FD, 0x7FD},     {0x890, 0x8E2},     {0x9FD, 0x9FE},     {0xA76, 0xA76},
        {0xAFA, 0xAFF},     {0xB55, 0xB55},     {0xC04, 0xC3C},     {0xC77, 0xC77},     {0xC84, 0xC84},
        {0xD00, 0xD00},     {0xD3B, 0xD3C},     {0xD81, 0xD81},     {0xEBA, 0xEBA},     {0xECE, 0xECE},
        {0x180F, 0x1886},   {0x1ABF, 0x1ACE},   {0x1B7D, 0x1B7E},   {0x1DF6, 0x1DFB},   {0x2E43, 0x2E5D},
        {0xA82C, 0xA82C},   {0xA8C5, 0xA8C5},   {0xA8FF, 0xA8FF},   {0xA9BD, 0xA9BD},   {0x10D24, 0x10F89},
        {0x11070, 0x11074}, {0x110C2, 0x110CD}, {0x111CF, 0x111CF}, {0x1123E, 0x11241}, {0x1133B, 0x1133B},
        {0x11438, 0x1145E}, {0x11660, 0x1166C}, {0x116B9, 0x116B9}, {0x1182F, 0x11FFF}, {0x12FF1, 0x13455},
        {0x16E97, 0x16F4F}, {0x16FE2, 0x16FE4}, {0x1CF00, 0x1CF46}, {0x1E000, 0x1E4EF}, {0x1E944, 0x1E95F}};
    return is_within(ranges, COUNT_OF(ranges), character);
}

static utf8proc_category_t category_of(int32_t character)
{
    if (character == 0x166D || character == 0x111C9) /* these three have changed their category since */
        return UTF8PROC_CATEGORY_PO;
    if (character == 0x1734)
        return UTF8PROC_CATEGORY_MN;
    return is_recent(character) ? UTF8PROC_CATEGORY_LO : utf8proc_category(character);
}

static bool is_space(int32_t character)
{
    const utf8proc_category_t category = category_of(character);
    return character == '\t' || character == '\n' || character == '\r' ||
           (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP);
}

static bool is_ignored(int32_t character)
{
    const utf8proc_category_t category = category_of(character);
    return character == REPLACEMENT || (category >= UTF8PROC_CATEGORY_CC && category <= UTF8PROC_CATEGORY_CO);
}

/* In ASCII, symbols such as $ and + count too. */
static bool is_punctuation(int32_t character)
{
    const utf8proc_category_t category = category_of(character);
    return category >= UTF8PROC_CATEGORY_PC &&
           category <= (character < 0x80 ? UTF8PROC_CATEGORY_SO : UTF8PROC_CATEGORY_PO);
}

/* As that package has them: its extension E starts 256 characters late. */
static bool is_ideograph(int32_t character)
{
    static const Range blocks[] = {{0x3400, 0x4DBF},   {0x4E00, 0x9FFF},   {0xF900, 0xFAFF},
                                   {0x20000, 0x2A6DF}, {0x2A700, 0x2B81F}, {0x2B920, 0x2CEAF},
                                   {0x2F800, 0x2FA1F}};
    return is_within(blocks, COUNT_OF(blocks), character);
}

static void add_normalized(WordPiece *wordpiece, int32_t character, Buffer *ids)
{
    const bool lowers = wordpiece->rules.lowercase;
    const bool stands_alone = is_punctuation(character) || is_ideograph(character);
    if (stands_alone)
        end_word(wordpiece, ids);
    extend_word(wordpiece, lowers ? utf8proc_tolower(character) : character);
    if (lowers && character == CAPITAL_DOTTED_I) /* the one letter whose small form is two characters */
        extend_word(wordpiece, DOT_ABOVE);
    if (stands_alone)
        end_word(wordpiece, ids);
}

/* Marks need no canonical order, since those that have one are left out. */
static void add_without_accents(WordPiece *wordpiece, int32_t character, Buffer *ids)
{
    int32_t parts[LONGEST_DECOMPOSITION];
    const int64_t count =
        utf8proc_decompose_char(character, parts, COUNT_OF(parts), UTF8PROC_DECOMPOSE, NULL);
    for (int64_t i = 0; i < min64(count, COUNT_OF(parts)); i++)
        if (category_of(parts[i]) != UTF8PROC_CATEGORY_MN)
            add_normalized(wordpiece, parts[i], ids);
}

/* The longest special token that the text starts with; empty if there is none. */
static Slice special_at(const WordPiece *wordpiece, Slice text)
{
    Slice longest = {text.bytes, 0};
    for (int64_t i = 0; i < wordpiece->rules.specials.count; i++) {
        const char *special = wordpiece->rules.specials.items[i];
        Slice rest = text;
        if (*special == *text.bytes && slice_take_prefix(&rest, special))
            longest.length = max64(longest.length, text.length - rest.length);
    }
    return longest;
}

void wordpiece_split(WordPiece *wordpiece, Slice text, Buffer *ids)
{
    while (text.length > 0) {
        const Slice special = special_at(wordpiece, text);
        const int32_t id = special.length > 0 ? find_id(wordpiece, special) : -1;
        if (id >= 0) {
            end_word(wordpiece, ids);
            BUFFER_PUSH(ids, int32_t, id);
            text = slice_from(text, special.length);
            continue;
        }
        uint32_t decoded;
        const int length = slice_character(text, &decoded);
        const int32_t character = length > 0 ? (int32_t)decoded : REPLACEMENT;
        text = slice_from(text, max64(length, 1));
        if (is_space(character))
            end_word(wordpiece, ids);
        else if (is_ignored(character))
            continue;
        else if (wordpiece->rules.strip_accents)
            add_without_accents(wordpiece, character, ids);
        else
            add_normalized(wordpiece, character, ids);
    }
    end_word(wordpiece, ids);
}
