/* text: a sequence of tokens from a vocabulary. */
#include "data/encoders/text.h"

#include <xxhash.h>

#include "data/encoders/subwords.h"
#include "data/parse/tokens.h"

static const char *const tokenize_words[] = {"space", "word", "char", "bpe", "wordpiece", NULL};
static const char *const accent_words[] = {"auto", "keep", "strip", NULL};

static const Option text_option_table[] = {
    OPTION(
        TextOptions, tokenize, WORD,
        "cut at spaces, into words and signs, into characters, into subwords that are learnt, or into BERT's",
        .words = tokenize_words, .fallback = "space"),
    OPTION(TextOptions, lowercase, FLAG, "makes all letters small first"),
    OPTION(TextOptions, accents, WORD, "under wordpiece; by default stripped where letters are made small",
           .words = accent_words, .fallback = "auto", .omit_when_default = true),
    OPTION(
        TextOptions, vocabulary, PATH,
        "a file with a token on each line, or a tokenizer.json; by default the tokens of the training rows"),
    OPTION(TextOptions, min_count, INTEGER, "rarer tokens are unknown", .fallback = "1", .min = 1),
    OPTION(TextOptions, max_tokens, INTEGER, "keeps this many of the commonest tokens; 8000 under bpe",
           .min = 1, .max = MOST_TOKENS),
    OPTION(TextOptions, reverse, FLAG, "gives the tokens last to first"),
    OPTION(TextOptions, drop, TEXT, "a regular expression for whole tokens to leave out"),
    OPTION(TextOptions, max_length, INTEGER,
           "cuts longer inputs, and drops training examples with longer targets", .min = 1,
           .max = MAX_STEPS - 1),
    OPTION(TextOptions, aligned, FLAG, "of a target: a class for each token of the text input",
           .omit_when_default = true),
    INCLUDE_OPTIONS(TextOptions, common, column_options),
    {0},
};

static const Option learned_options[] = {
    OPTION(TextLearned, tokens, TEXTS, ""),
    OPTION(TextLearned, merges, TEXTS, "", .omit_when_default = true),
    OPTION(TextLearned, specials, TEXTS, "", .omit_when_default = true),
    OPTION(TextLearned, lowercase, FLAG, "", .omit_when_default = true),
    OPTION(TextLearned, strip_accents, FLAG, "", .omit_when_default = true),
    OPTION(TextLearned, longest, INTEGER, "", .required = true, .min = 1, .max = MAX_STEPS),
    {0},
};

static bool check_subwords(const Choice *choice, Error *error)
{
    const TextOptions *options = choice->spec;
    if (options->vocabulary)
        return fail_at(error, option_place(choice->written, "vocabulary"),
                       "'tokenize: bpe' learns its vocabulary from the training rows, so it takes no file");
    return !options->max_tokens || options->max_tokens >= FIXED_PIECES ||
           fail_at(error, option_place(choice->written, "max_tokens"),
                   "'tokenize: bpe' needs %d tokens for the bytes and the start of a word; raise max_tokens",
                   FIXED_PIECES);
}

static bool check(const Choice *choice, Error *error)
{
    const TextOptions *options = choice->spec;
    if (options->aligned)
        TRY(text_labels_check_options(choice, error));
    if (options->tokenize == CUT_BPE)
        TRY(check_subwords(choice, error));
    if (options->tokenize == CUT_WORDPIECE)
        TRY(text_wordpiece_check_options(choice, error));
    else if (options->accents != ACCENTS_AUTO)
        return fail_at(error, option_place(choice->written, "accents"),
                       "'accents' needs 'tokenize: wordpiece'");
    Tokenizer tokenizer;
    if (!tokenizer_open(&tokenizer, TOKENIZE_SPACE, false, options->drop, error))
        return error->status == STATUS_USAGE &&
               fail_at(error, option_place(choice->written, "drop"), "%s", error->message);
    tokenizer_close(&tokenizer);
    return true;
}

/* Of a row, before any are cut off. `codes` walks the feature's heap. */
static int64_t count_tokens(const Feature *feature, Scan *spans, Scan *codes, int64_t row)
{
    const Span span = row_marks(feature->table, row) & ROW_BAD ? 0 : SCAN_GET(spans, Span, row);
    if (!text_cuts_subwords(text_options(feature)))
        return span_length(span);
    const int64_t *starts = ((const TextState *)feature->state)->starts;
    int64_t count = text_options(feature)->tokenize == CUT_WORDPIECE ? WORDPIECE_MARKS : 0;
    for (int64_t i = 0; i < span_length(span); i++) {
        const int32_t code = SCAN_GET(codes, int32_t, span_first(span) + i);
        count += starts[code + 1] - starts[code];
    }
    return count;
}

/* Held-out targets are never cut. */
static bool is_too_long(const Feature *feature, int64_t row, int64_t tokens)
{
    const int64_t most = text_options(feature)->max_length;
    return most && tokens > most && (!feature->is_target || row_split(feature->table, row) == SPLIT_TRAIN);
}

/* The steps that a row takes, a target's final TOKEN_END included; 0 if they are past the limit. */
static int64_t count_steps(const Feature *feature, int64_t row, int64_t tokens)
{
    const int64_t length = is_too_long(feature, row, tokens) ? text_options(feature)->max_length : tokens;
    return length >= MAX_STEPS ? 0 : feature->is_target ? length + 1 : max64(length, 1);
}

static bool fit(Feature *feature, Error *error)
{
    TextLearned *learned = feature->learned;
    TRY(text_learn_vocabulary(feature, error));
    if (feature->left_out)
        return true;
    if (text_cuts_subwords(text_options(feature)))
        text_match_words(feature);
    learned->longest = 1; /* of every split: it is a shape, which all examples must fit */
    Scan spans = {feature->cells}, codes = {feature->heap};
    for (int64_t row = 0; row < feature->table->rows; row++)
        learned->longest =
            max64(learned->longest, count_steps(feature, row, count_tokens(feature, &spans, &codes, row)));
    scan_finish(&spans);
    scan_finish(&codes);
    return true;
}

static void describe_tokens(Feature *feature)
{
    const TextLearned *learned = feature->learned;
    Region *region = feature->region;
    Field *field = &feature->field;
    *field = (Field){.kind = FIELD_TOKENS,
                     .type = TYPE_I32,
                     .shape = SHAPE(learned->longest),
                     .timeline = feature->is_target ? region_format(region, "%s (target)", feature->name)
                                                    : feature->name};
    const int64_t reserved = text_options(feature)->tokenize == CUT_WORDPIECE ? 0 : RESERVED_TOKENS;
    for (int64_t i = -reserved; i < learned->tokens.count; i++)
        APPEND(region, field->classes,
               i < 0 ? reserved_token_names[i + RESERVED_TOKENS] : learned->tokens.items[i]);
    field->index_count = feature->is_target ? 0 : field->classes.count;
    field->has_subwords = text_cuts_subwords(text_options(feature));
    if (feature->is_target)
        APPEND(region, field->columns, feature->name);
    const int64_t shown =
        field->has_subwords && learned->merges.count ? learned->merges.count : learned->tokens.count;
    feature->detail = region_format(
        region, "%s %s: %s", format_count(learned->tokens.count).text,
        field->has_subwords ? "subwords" : "tokens",
        names_summary(region, (TextList){learned->tokens.items + learned->tokens.count - shown, shown}));
}

static bool describe(Feature *feature, Error *error)
{
    TRY(text_check_vocabulary(feature, error));
    if (text_options(feature)->aligned)
        TRY(text_labels_describe(feature, error));
    else
        describe_tokens(feature);
    const TextLearned *learned = feature->learned;
    const TextList names = feature->field.classes;
    feature->content += learned->lowercase + 2U * learned->strip_accents; /* which the file may have set */
    for (int64_t i = 0; text_options(feature)->vocabulary && i < names.count; i++)
        feature->content = XXH3_64bits_withSeed(names.items[i], strlen(names.items[i]), feature->content);
    return true;
}

static void recall(Feature *feature, const Feature *stored)
{
    (void)stored;
    if (text_options(feature)->aligned) /* which finds its input among this table's features */
        text_labels_describe(feature, &(Error){0});
}

static bool apply(Feature *feature, Error *error)
{
    if (text_options(feature)->aligned)
        return text_labels_apply(feature, error);
    Table *table = feature->table;
    int64_t too_long = 0, longest = 1;
    text_match_words(feature);
    Scan spans = {feature->cells}, codes = {feature->heap},
         lengths = {feature->lengths = cells_new(&table->storage, sizeof(int32_t), table->rows)};
    bool going = true;
    for (int64_t row = 0; going && row < table->rows; row++) {
        const int64_t tokens = count_tokens(feature, &spans, &codes, row);
        const int64_t steps = count_steps(feature, row, tokens);
        const bool cut = is_too_long(feature, row, tokens);
        too_long += cut;
        if (cut && feature->is_target)
            row_mark(table, row, ROW_TOO_LONG);
        going = steps > 0 || text_reject_long(feature, row, tokens, error);
        SCAN_SET(&lengths, int32_t, row, (int32_t)max64(steps, 1));
        longest = max64(longest, steps);
    }
    scan_finish(&spans);
    scan_finish(&codes);
    scan_finish(&lengths);
    feature->field.shape = SHAPE(longest);

    if (going && too_long > 0)
        report_warning(
            table->reporter, "column '%s' is longer than its max_length in %s of the rows, which are %s",
            feature->name, format_count(too_long).text, feature->is_target ? "dropped from training" : "cut");
    return going;
}

/* Replaces the first `words` codes with their tokens, of which it keeps `most`, and says how many it kept. */
static int64_t expand_words(const TextState *state, int32_t *codes, int64_t words, int64_t most)
{
    int64_t end = 0;
    for (int64_t i = 0; i < words; i++)
        end += state->starts[codes[i] + 1] - state->starts[codes[i]];
    const int64_t count = min64(end, most);
    while (words-- > 0) { /* from the last, so that no code is overwritten before it is read */
        const int64_t *start = state->starts + codes[words];
        end -= start[1] - start[0];
        for (int64_t i = 0; i < min64(start[1] - start[0], most - end); i++)
            codes[end + i] = state->tokens[start[0] + i];
    }
    return count;
}

static bool is_reversed(const Feature *feature)
{
    const Feature *labelled = ((const TextState *)feature->state)->labelled;
    return text_options(labelled ? labelled : feature)->reverse;
}

static bool read_steps(const Feature *feature, const void *cell, int64_t steps, void *out, Error *error)
{
    const Span span = *(const Span *)cell;
    int32_t *tokens = out;
    if (text_options(feature)->tokenize == CUT_WORDPIECE)
        return text_wordpiece_read(feature, span, steps, tokens, error);
    const bool ends = feature->is_target && !text_options(feature)->aligned;
    const int64_t most = steps - ends, words = min64(span_length(span), most);
    tokens[steps - 1] = ends ? TOKEN_END : TOKEN_UNKNOWN;
    TRY(cells_read(feature->heap, span_first(span), words, tokens, error));
    const int64_t count = expand_words(feature->state, tokens, words, most);
    for (int64_t i = 0; is_reversed(feature) && i < count / 2; i++) {
        int32_t first = tokens[i];
        tokens[i] = tokens[count - 1 - i];
        tokens[count - 1 - i] = first;
    }
    return true;
}

static void join(const Feature *feature, int64_t index, const char *token, Text *out)
{
    if (index > 0 && text_options(feature)->tokenize != CUT_CHAR)
        text_append(out, " ");
    text_append(out, token);
}

static void decode(const Feature *feature, const int32_t *tokens, int64_t count, Text *out)
{
    TextList names = feature->field.classes;
    const char **pieces = allocate((size_t)count * sizeof *pieces);
    for (int64_t i = 0; i < count; i++) {
        int32_t token = tokens[is_reversed(feature) ? count - 1 - i : i];
        pieces[i] = names.items[token >= 0 && token < names.count ? token : TOKEN_UNKNOWN];
    }
    if (text_options(feature)->tokenize == CUT_BPE)
        subwords_join(pieces, count, out);
    else
        for (int64_t i = 0; i < count; i++)
            join(feature, i, pieces[i], out);
    free(pieces);
}

static bool reference(const Feature *feature, int64_t row, Text *out, Error *error)
{
    Span span;
    if (!cells_read(feature->cells, row, 1, &span, error))
        return false;
    int32_t *codes = allocate((size_t)span_length(span) * sizeof *codes);
    bool read = cells_read(feature->heap, span_first(span), span_length(span), codes, error);
    for (int64_t i = 0; read && i < span_length(span); i++)
        join(feature, i, dictionary_text(((const TextState *)feature->state)->words, codes[i]).bytes, out);
    free(codes);
    return read;
}

const Encoder text_encoder = {
    {"text", "a sequence of tokens: for an embedding, or as a target from a decoder, ctc or a class a token",
     text_option_table, sizeof(TextOptions)},
    FORM_TEXT,
    learned_options,
    sizeof(TextLearned),
    sizeof(TextState),
    .check = check,
    .omit_defaults = text_wordpiece_omit_case,
    .prepare = text_cut_cells,
    .fit = fit,
    .describe = describe,
    .apply = apply,
    .index = text_index_vocabulary,
    .recall = recall,
    .read_steps = read_steps,
    .decode = decode,
    .reference = reference,
};
