/* Learns or reads a text column's vocabulary, and finds each word's tokens in it. */
#include "data/encoders/subwords.h"
#include "data/encoders/text.h"
#include "data/sources/text_file.h"

enum { LARGEST_VOCABULARY_FILE = 64 << 20, USUAL_PIECES = 8000 };

const char *const reserved_token_names[RESERVED_TOKENS] = {"<pad>", "<unk>", "<s>", "</s>"};

static bool is_reserved(const Feature *feature, const char *token)
{
    for (int i = 0; i < RESERVED_TOKENS && !text_options(feature)->aligned; i++)
        if (text_equal(token, reserved_token_names[i]))
            return true;
    return false;
}

/* A line may go on, after a tab or a space, with a count. */
static void parse_vocabulary(Feature *feature, Slice content)
{
    Region *region = feature->region;
    Dictionary seen = {0};
    while (content.length > 0) {
        Slice line = line_take(&content), token = {line.bytes, min64(line.length, 1)};
        while (token.length < line.length && !is_blank(line.bytes[token.length]))
            token.length++;
        int32_t code = seen.count;
        if (token.length > 0 && dictionary_add(&seen, token) == code &&
            !is_reserved(feature, dictionary_text(&seen, code).bytes))
            APPEND(region, ((TextLearned *)feature->learned)->tokens,
                   region_text(region, dictionary_text(&seen, code).bytes));
    }
    dictionary_free(&seen);
}

static bool read_vocabulary(Feature *feature, const char *path, Error *error)
{
    TextFile file;
    Buffer text = {0};
    bool read = text_file_open(&file, path, path, NULL, &feature->table->storage, error) &&
                text_file_read(&file, &text, LARGEST_VOCABULARY_FILE, error);
    const Slice content = {text.bytes, text.length};
    if (read && (!file.ended || !slice_is_utf8(content)))
        read = fail(error, STATUS_DATA, "%s is not a vocabulary: it is beyond 64 MiB, or not text", path);
    if (read && text_options(feature)->tokenize == CUT_WORDPIECE)
        read = text_wordpiece_learn(feature, content, error);
    else if (read)
        parse_vocabulary(feature, content);
    buffer_free(&text);
    text_file_close(&file);
    return read;
}

/* The words of the training rows, commonest first. The caller frees them. */
static Tally *count_words(const Feature *feature, int64_t *count)
{
    Table *table = feature->table;
    const Dictionary *words = ((TextState *)feature->state)->words;
    Tally *tallies = allocate((size_t)words->count * sizeof *tallies);
    Scan spans = {feature->cells}, codes = {feature->heap};
    for (int64_t row = 0; row < table->sources[SPLIT_TRAIN].rows; row++) {
        Span span = row_trains(table, row) ? SCAN_GET(&spans, Span, row) : 0;
        for (int64_t i = 0; i < span_length(span); i++)
            tallies[SCAN_GET(&codes, int32_t, span_first(span) + i)].count++;
    }
    scan_finish(&spans);
    scan_finish(&codes);
    for (int32_t code = 0; code < words->count; code++)
        tallies[code].name = dictionary_text(words, code).bytes;
    tallies_sort_by_count(tallies, words->count);
    for (*count = 0; *count < words->count && tallies[*count].count > 0;)
        ++*count;
    return tallies;
}

static void gather_vocabulary(Feature *feature)
{
    const TextOptions *options = text_options(feature);
    TextLearned *learned = feature->learned;
    int64_t count;
    Tally *words = count_words(feature, &count);
    if (options->tokenize == CUT_BPE && count > 0)
        subwords_learn(feature->region, words, count,
                       options->max_tokens ? options->max_tokens : USUAL_PIECES, options->min_count,
                       &learned->tokens, &learned->merges);
    else
        for (int64_t i = 0; i < count && words[i].count >= options->min_count; i++)
            if (!is_reserved(feature, words[i].name))
                APPEND(feature->region, learned->tokens, words[i].name);
    free(words);
}

bool text_learn_vocabulary(Feature *feature, Error *error)
{
    const TextOptions *options = text_options(feature);
    TextLearned *learned = feature->learned;
    if (options->vocabulary)
        TRY(read_vocabulary(feature, options->vocabulary, error));
    else
        gather_vocabulary(feature);
    if (options->max_tokens)
        learned->tokens.count = min64(learned->tokens.count, options->max_tokens);
    if (learned->tokens.count > MOST_TOKENS)
        return fail(
            error, STATUS_DATA,
            "column '%s' has %s different tokens, beyond the limit of 2^20; set max_tokens or min_count",
            feature->name, format_count(learned->tokens.count).text);
    return learned->tokens.count > 0 || feature_give_up(feature, "has no tokens for a vocabulary", error);
}

bool text_check_vocabulary(const Feature *feature, Error *error)
{
    const TextLearned *learned = feature->learned;
    if (learned->tokens.count > MOST_TOKENS)
        return feature_fail(feature, NULL, error, "has too many tokens");
    if (text_options(feature)->tokenize == CUT_WORDPIECE)
        TRY(text_wordpiece_check_vocabulary(feature, error));
    bool sound = learned->merges.count == 0;
    if (text_options(feature)->tokenize == CUT_BPE) {
        Subwords subwords;
        sound = subwords_open(&subwords, learned->tokens, learned->merges);
        subwords_close(&subwords);
    }
    return sound || feature_fail(feature, NULL, error, "has merges that do not give its tokens");
}

void text_index_vocabulary(Feature *stored)
{
    const TextLearned *learned = stored->learned;
    if (text_options(stored)->tokenize == CUT_WORDPIECE) {
        text_wordpiece_index(stored);
    } else if (text_options(stored)->tokenize == CUT_BPE) {
        Subwords *subwords = NEW(stored->region, Subwords);
        subwords_open(subwords, learned->tokens, learned->merges);
        subwords->pieces = dictionary_move(stored->region, &subwords->pieces);
        subwords->merges = dictionary_move(stored->region, &subwords->merges);
        stored->lookup = subwords;
    } else {
        stored->lookup = names_index(stored->region, learned->tokens);
    }
}

static void match_whole_words(const Dictionary *words, TextList vocabulary, const Dictionary *indexed,
                              bool labels, Buffer *tokens, int64_t *starts)
{
    int32_t *by_code = buffer_extend(tokens, words->count * (int64_t)sizeof *by_code);
    for (int32_t code = 0; code < words->count; code++) {
        const int32_t known = indexed ? dictionary_find(indexed, dictionary_text(words, code)) : -1;
        by_code[code] = known >= 0 ? RESERVED_TOKENS + known : labels ? NO_LABEL : TOKEN_UNKNOWN;
        starts[code + 1] = code + 1;
    }
    for (int64_t i = 0; !indexed && i < vocabulary.count; i++) {
        const int32_t code = dictionary_find(words, slice_of(vocabulary.items[i]));
        if (code >= 0)
            by_code[code] = (int32_t)(labels ? i : RESERVED_TOKENS + i);
    }
}

static void match_subwords(const Dictionary *words, const TextLearned *learned, const Subwords *indexed,
                           Buffer *tokens, int64_t *starts)
{
    Subwords subwords = indexed ? *indexed : (Subwords){0};
    if (!indexed)
        subwords_open(&subwords, learned->tokens, learned->merges);
    for (int32_t code = 0; code < words->count; code++) {
        subwords_split(&subwords, dictionary_text(words, code), tokens);
        starts[code + 1] = BUFFER_COUNT(tokens, int32_t);
    }
    if (indexed)
        subwords.pieces = subwords.merges = (Dictionary){0};
    subwords_close(&subwords);
    for (int64_t i = 0; i < BUFFER_COUNT(tokens, int32_t); i++)
        ((int32_t *)tokens->bytes)[i] += RESERVED_TOKENS;
}

void text_match_words(Feature *feature)
{
    const TextLearned *learned = feature->learned;
    TextState *state = feature->state;
    int64_t *starts = NEW_ARRAY(feature->region, int64_t, state->words->count + 1);
    Buffer tokens = {0};
    if (text_options(feature)->tokenize == CUT_BPE)
        match_subwords(state->words, learned, feature->lookup, &tokens, starts);
    else if (text_options(feature)->tokenize == CUT_WORDPIECE)
        text_wordpiece_match(feature, &tokens, starts);
    else
        match_whole_words(state->words, learned->tokens, feature->lookup, text_options(feature)->aligned,
                          &tokens, starts);
    state->starts = starts;
    state->tokens = tokens.length ? region_copy(feature->region, tokens.bytes, (size_t)tokens.length) : NULL;
    buffer_free(&tokens);
}
