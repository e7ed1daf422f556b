/* An input under `tokenize: wordpiece`: a checkpoint's own ids, between its [CLS] and [SEP]. */
#include "data/encoders/text.h"

bool text_wordpiece_check_options(const Choice *choice, Error *error)
{
    const TextOptions *options = choice->spec;
    if (!options->vocabulary)
        return fail_at(error, option_place(choice->written, "tokenize"),
                       "'tokenize: wordpiece' needs a 'vocabulary': a vocab.txt or a tokenizer.json");
    const char *unfit = options->min_count > 1 ? "min_count"
                        : options->max_tokens  ? "max_tokens"
                        : options->reverse     ? "reverse"
                                               : NULL;
    if (unfit)
        return fail_at(error, option_place(choice->written, unfit),
                       "'tokenize: wordpiece' gives the ids that its model was trained on, so remove '%s'",
                       unfit);
    return !options->max_length || options->max_length > WORDPIECE_MARKS ||
           fail_at(error, option_place(choice->written, "max_length"),
                   "'max_length' counts [CLS] and [SEP], so it must be at least %d", WORDPIECE_MARKS + 1);
}

static bool leaves_case_open(const Choice *choice)
{
    return ((const TextOptions *)choice->spec)->tokenize == CUT_WORDPIECE &&
           !tree_get(choice->written, "lowercase");
}

/* A written default would overrule the tokenizer.json. */
void text_wordpiece_omit_case(const Choice *choice, Tree *options)
{
    if (leaves_case_open(choice))
        tree_remove(options, "lowercase");
}

/* Tokens in brackets are not words. */
static bool has_capitals(TextList tokens)
{
    for (int64_t id = 0; id < tokens.count; id++)
        if (*tokens.items[id] >= 'A' && *tokens.items[id] <= 'Z')
            return true;
    return false;
}

bool text_wordpiece_learn(Feature *feature, Slice content, Error *error)
{
    const TextOptions *options = text_options(feature);
    TextLearned *learned = feature->learned;
    WordPieceRules rules;
    WordPieceCasing casing;
    TRY(wordpiece_parse(feature->region, content, options->vocabulary, &rules, &casing, error));
    const bool is_stated = !leaves_case_open(&feature->choice);
    learned->tokens = rules.tokens;
    learned->specials = rules.specials;
    learned->lowercase = is_stated ? options->lowercase : casing.lowercase;
    learned->strip_accents = options->accents != ACCENTS_AUTO
                                 ? options->accents == ACCENTS_STRIP
                                 : casing.strips_accents || (learned->lowercase && !casing.keeps_accents);
    if (!is_stated && !learned->lowercase && !has_capitals(rules.tokens))
        report_warning(
            feature->table->reporter,
            "the vocabulary of column '%s' has no capitals, so words with one are unknown; give it "
            "'lowercase: true'",
            feature->name);
    return true;
}

bool text_wordpiece_check_vocabulary(const Feature *feature, Error *error)
{
    if (feature->is_target)
        return feature_fail(feature, "tokenize", error,
                            "is a target, but 'wordpiece' is for inputs; use 'tokenize: bpe'");
    const char *lacking = wordpiece_lacking(((const TextLearned *)feature->learned)->tokens);
    return !lacking || feature_fail(feature, NULL, error, "lacks the token %s", lacking);
}

static WordPiece open_wordpiece(const TextLearned *learned)
{
    WordPiece wordpiece;
    wordpiece_open(&wordpiece, (WordPieceRules){learned->tokens, learned->specials, learned->lowercase,
                                                learned->strip_accents});
    return wordpiece;
}

void text_wordpiece_index(Feature *stored)
{
    WordPiece opened = open_wordpiece(stored->learned);
    WordPiece *kept = region_copy(stored->region, &opened, sizeof opened);
    kept->pieces = dictionary_move(stored->region, &opened.pieces);
    kept->ids.bytes = region_copy(stored->region, opened.ids.bytes, (size_t)opened.ids.length);
    wordpiece_close(&opened);
    stored->lookup = kept;
}

void text_wordpiece_match(Feature *feature, Buffer *tokens, int64_t *starts)
{
    TextState *state = feature->state;
    const WordPiece *indexed = feature->lookup;
    WordPiece wordpiece = indexed ? *indexed : open_wordpiece(feature->learned);
    for (int32_t code = 0; code < state->words->count; code++) {
        wordpiece_split(&wordpiece, dictionary_text(state->words, code), tokens);
        starts[code + 1] = BUFFER_COUNT(tokens, int32_t);
    }
    state->first = wordpiece.first;
    state->last = wordpiece.last;
    if (indexed) /* only the scratch space is its own */
        wordpiece = (WordPiece){.word = wordpiece.word, .candidate = wordpiece.candidate};
    wordpiece_close(&wordpiece);
}

/* A word may have no tokens at all, so the steps do not say how many words to read. */
bool text_wordpiece_read(const Feature *feature, Span span, int64_t steps, int32_t *tokens, Error *error)
{
    const TextState *state = feature->state;
    int32_t codes[256];
    int64_t count = 0;
    tokens[count++] = state->first;
    for (int64_t done = 0; done < span_length(span) && count < steps - 1; done += COUNT_OF(codes)) {
        const int64_t words = min64(span_length(span) - done, COUNT_OF(codes));
        TRY(cells_read(feature->heap, span_first(span) + done, words, codes, error));
        for (const int32_t *code = codes; code < codes + words; code++)
            for (int64_t at = state->starts[*code]; at < state->starts[*code + 1] && count < steps - 1; at++)
                tokens[count++] = state->tokens[at];
    }
    while (count < steps)
        tokens[count++] = state->last;
    return true;
}
