/* text: a sequence of tokens from a vocabulary. */
#include <xxhash.h>

#include "data/encoders/classes.h"
#include "data/parse/tokens.h"
#include "data/sources/text_file.h"

static const char *const tokenize_words[] = {"space", "word", "char", NULL};
static const char *const reserved_names[RESERVED_TOKENS] = {"<pad>", "<unk>", "<s>", "</s>"};

enum { MOST_TOKENS = MAX_INDEXED - RESERVED_TOKENS, LARGEST_VOCABULARY_FILE = 64 << 20 };

typedef struct {
    ColumnOptions common;
    int tokenize;
    bool lowercase, reverse;
    const char *vocabulary, *drop;
    int64_t min_count, max_tokens, max_length;
} Sentence;

static const Option options[] = {
    OPTION(Sentence, tokenize, WORD, "cut at spaces, into words and signs, or into characters",
           .words = tokenize_words, .fallback = "space"),
    OPTION(Sentence, lowercase, FLAG, "makes all letters small first"),
    OPTION(Sentence, vocabulary, PATH,
           "a file with a token on each line; by default the tokens of the training rows"),
    OPTION(Sentence, min_count, INTEGER, "rarer tokens are unknown", .fallback = "1", .min = 1),
    OPTION(Sentence, max_tokens, INTEGER, "keeps this many of the commonest tokens", .min = 1,
           .max = MOST_TOKENS),
    OPTION(Sentence, reverse, FLAG, "gives the tokens last to first"),
    OPTION(Sentence, drop, TEXT, "a regular expression for whole tokens to leave out"),
    OPTION(Sentence, max_length, INTEGER,
           "cuts longer inputs, and drops training examples with longer targets", .min = 1,
           .max = MAX_STEPS - 1),
    INCLUDE_OPTIONS(Sentence, common, column_options),
    {0},
};

typedef struct {
    TextList tokens; /* after the reserved ones */
    int64_t longest;
} Learned;

static const Option learned_options[] = {
    OPTION(Learned, tokens, TEXTS, ""),
    OPTION(Learned, longest, INTEGER, "", .required = true, .min = 1, .max = MAX_STEPS),
    {0},
};

/* A cell is a Span of codes of `words`, so that a reference keeps the words that the vocabulary lacks. */
typedef struct {
    Dictionary *words;
    int32_t *tokens; /* by code */
} State;

static bool check(const Choice *choice, Error *error)
{
    Tokenizer tokenizer;
    if (!tokenizer_open(&tokenizer, TOKENIZE_SPACE, false, ((const Sentence *)choice->spec)->drop, error))
        return error->status == STATUS_USAGE &&
               fail_at(error, option_place(choice->written, "drop"), "%s", error->message);
    tokenizer_close(&tokenizer);
    return true;
}

typedef struct {
    Feature *feature;
    Tokenizer tokenizer;
    Buffer dropped; /* bool, by code */
    Buffer codes;
    int64_t empty_inputs, empty_lines;
} Cutting;

static Span cut_sentence(Cutting *cutting, Slice text)
{
    Dictionary *words = ((State *)cutting->feature->state)->words;
    Cells *heap = cutting->feature->heap;
    cutting->codes.length = 0;
    tokenizer_start(&cutting->tokenizer, text);
    for (Slice token; tokenizer_next(&cutting->tokenizer, &token);) {
        int32_t code = dictionary_add(words, token);
        if (code == cutting->dropped.length)
            BUFFER_PUSH(&cutting->dropped, bool,
                        tokenizer_drops(&cutting->tokenizer, dictionary_text(words, code).bytes));
        if (!cutting->dropped.bytes[code])
            BUFFER_PUSH(&cutting->codes, int32_t, code);
    }
    Span span = span_new(heap->count, BUFFER_COUNT(&cutting->codes, int32_t));
    cells_append(heap, span_length(span), cutting->codes.bytes);
    return span;
}

static int64_t count_empty(const Column *column)
{
    TextScan cells = text_scan_start(column);
    int64_t empty = 0;
    for (int64_t row = 0; row < column->table->rows; row++)
        empty += text_scan_at(&cells, row).length == 0;
    text_scan_finish(&cells);
    return max64(empty, 1);
}

/* An empty line hints that files have slipped against each other; an empty cell is only a gap. */
static bool handle_empty(Cutting *cutting, int64_t row, Error *error)
{
    Feature *feature = cutting->feature;
    Table *table = feature->table;
    if (row_source_column(table, feature->column, row)->is_lines) {
        if (cutting->empty_lines == 0)
            cutting->empty_lines = count_empty(feature->column);
        return table_reject(table, feature->column, row, error, "the line is empty; fill it%s",
                            table_advise_skipping(table, cutting->empty_lines, table->rows));
    }
    feature_lacks(feature, row);
    cutting->empty_inputs += !feature->is_target;
    return true;
}

static bool cut_rows(Cutting *cutting, Error *error)
{
    Feature *feature = cutting->feature;
    Table *table = feature->table;
    const Sentence *sentence = feature->choice.spec;
    TextScan cells = text_scan_start(feature->column);
    Scan spans = {feature->cells};
    bool going = true;
    for (int64_t row = 0; going && row < table->rows; row++) {
        Slice text = text_scan_at(&cells, row);
        bool empty = sentence->common.missing ? missing_has_text(feature->missing, text, DECIMAL_POINT)
                                              : slice_trim_fully(text).length == 0;
        Span span = empty ? 0 : cut_sentence(cutting, text);
        SCAN_SET(&spans, Span, row, span);
        if (empty)
            going = handle_empty(cutting, row, error);
        else if (span_length(span) >= MAX_STEPS && (feature->is_target || !sentence->max_length))
            going = table_reject(
                table, feature->column, row, error,
                "column '%s' has %s tokens here, beyond the limit of 16,384 steps; set its max_length",
                feature->name, format_count(span_length(span)).text);
        going =
            going && table_check_dictionary(table, ((State *)feature->state)->words, feature->name, error);
    }
    text_scan_finish(&cells);
    scan_finish(&spans);
    return going;
}

static bool prepare(Feature *feature, Error *error)
{
    const Sentence *sentence = feature->choice.spec;
    Table *table = feature->table;
    Cutting cutting = {feature};
    const bool old_words = sentence->tokenize == TOKENIZE_WORD && table->version < PREPROCESSING_V2;
    if (!tokenizer_open(&cutting.tokenizer, old_words ? TOKENIZE_WORD_V1 : (TokenRule)sentence->tokenize,
                        sentence->lowercase, sentence->drop, error))
        return false;
    ((State *)feature->state)->words = table_dictionary(table);
    feature->cells = cells_new(&table->storage, sizeof(Span), table->rows);
    feature->heap = cells_new(&table->storage, sizeof(int32_t), 0);
    bool cut = cut_rows(&cutting, error);
    if (cutting.empty_inputs > 0)
        report_warning(table->reporter,
                       "column '%s' is empty in %s of the rows, where it reads as one unknown token",
                       feature->name, format_count(cutting.empty_inputs).text);
    tokenizer_close(&cutting.tokenizer);
    buffer_free(&cutting.dropped);
    buffer_free(&cutting.codes);
    return cut && storage_check(&table->storage, error);
}

static bool is_reserved(const char *token)
{
    for (int i = 0; i < RESERVED_TOKENS; i++)
        if (text_equal(token, reserved_names[i]))
            return true;
    return false;
}

/* A line may go on, after a tab or a space, with a count. */
static bool read_vocabulary(Feature *feature, const char *path, Error *error)
{
    Region *region = feature->region;
    TextFile file;
    Buffer text = {0};
    Dictionary seen = {0};
    bool read = text_file_open(&file, path, path, NULL, &feature->table->storage, error) &&
                text_file_read(&file, &text, LARGEST_VOCABULARY_FILE, error);
    if (read && (!file.ended || !slice_is_utf8((Slice){text.bytes, text.length})))
        read = fail(error, STATUS_DATA, "%s is not a vocabulary: it is beyond 64 MiB, or not text", path);
    for (Slice rest = {text.bytes, text.length}; read && rest.length > 0;) {
        Slice line = line_take(&rest), token = {line.bytes, min64(line.length, 1)};
        while (token.length < line.length && !is_blank(line.bytes[token.length]))
            token.length++;
        int32_t code = seen.count;
        if (token.length > 0 && dictionary_add(&seen, token) == code &&
            !is_reserved(dictionary_text(&seen, code).bytes))
            APPEND(region, ((Learned *)feature->learned)->tokens,
                   region_text(region, dictionary_text(&seen, code).bytes));
    }
    dictionary_free(&seen);
    buffer_free(&text);
    text_file_close(&file);
    return read;
}

/* Commonest first. */
static void gather_vocabulary(Feature *feature)
{
    Table *table = feature->table;
    const Dictionary *words = ((State *)feature->state)->words;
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
    int64_t least = ((const Sentence *)feature->choice.spec)->min_count;
    for (int32_t i = 0; i < words->count && tallies[i].count >= least; i++)
        if (!is_reserved(tallies[i].name))
            APPEND(feature->region, ((Learned *)feature->learned)->tokens, tallies[i].name);
    free(tallies);
}

/* The steps that a row takes, a target's final TOKEN_END included. Held-out targets are never cut. */
static int64_t count_steps(const Feature *feature, Scan *spans, int64_t row, bool *too_long)
{
    Table *table = feature->table;
    const int64_t most = ((const Sentence *)feature->choice.spec)->max_length;
    int64_t length = row_marks(table, row) & ROW_BAD ? 0 : span_length(SCAN_GET(spans, Span, row));
    *too_long = most && length > most && (!feature->is_target || row_split(table, row) == SPLIT_TRAIN);
    length = *too_long ? most : length;
    return feature->is_target ? length + 1 : max64(length, 1);
}

static bool fit(Feature *feature, Error *error)
{
    const Sentence *sentence = feature->choice.spec;
    Learned *learned = feature->learned;
    if (!sentence->vocabulary)
        gather_vocabulary(feature);
    else if (!read_vocabulary(feature, sentence->vocabulary, error))
        return false;
    if (sentence->max_tokens)
        learned->tokens.count = min64(learned->tokens.count, sentence->max_tokens);
    learned->longest = 1; /* of every split: it is a shape, which all examples must fit */
    Scan spans = {feature->cells};
    for (int64_t row = 0; row < feature->table->rows; row++)
        learned->longest = max64(learned->longest, count_steps(feature, &spans, row, &(bool){0}));
    scan_finish(&spans);
    if (learned->tokens.count > MOST_TOKENS)
        return fail(
            error, STATUS_DATA,
            "column '%s' has %s different tokens, beyond the limit of 2^20; set max_tokens or min_count",
            feature->name, format_count(learned->tokens.count).text);
    return learned->tokens.count > 0 || feature_give_up(feature, "has no tokens for a vocabulary", error);
}

static bool describe(Feature *feature, Error *error)
{
    const Learned *learned = feature->learned;
    Region *region = feature->region;
    Field *field = &feature->field;
    if (learned->tokens.count > MOST_TOKENS)
        return feature_fail(feature, NULL, error, "has too many tokens");
    *field = (Field){.kind = FIELD_TOKENS,
                     .type = TYPE_I32,
                     .shape = SHAPE(learned->longest),
                     .timeline = feature->is_target ? region_format(region, "%s (target)", feature->name)
                                                    : feature->name};
    for (int64_t i = -RESERVED_TOKENS; i < learned->tokens.count; i++) {
        const char *token = i < 0 ? reserved_names[i + RESERVED_TOKENS] : learned->tokens.items[i];
        APPEND(region, field->classes, token);
        if (((const Sentence *)feature->choice.spec)->vocabulary)
            feature->content = XXH3_64bits_withSeed(token, strlen(token), feature->content);
    }
    field->index_count = feature->is_target ? 0 : field->classes.count;
    if (feature->is_target)
        APPEND(region, field->columns, feature->name);
    feature->detail = region_format(region, "%s tokens: %s", format_count(learned->tokens.count).text,
                                    names_summary(region, learned->tokens));
    return true;
}

static void match_tokens(Feature *feature)
{
    State *state = feature->state;
    TextList tokens = ((const Learned *)feature->learned)->tokens;
    state->tokens = NEW_ARRAY(feature->region, int32_t, state->words->count);
    for (int32_t code = 0; code < state->words->count; code++)
        state->tokens[code] = TOKEN_UNKNOWN;
    for (int64_t i = 0; i < tokens.count; i++) {
        int32_t code = dictionary_find(state->words, slice_of(tokens.items[i]));
        if (code >= 0)
            state->tokens[code] = (int32_t)(RESERVED_TOKENS + i);
    }
}

static bool apply(Feature *feature, Error *error)
{
    (void)error;
    Table *table = feature->table;
    int64_t too_long = 0, longest = 1;
    match_tokens(feature);
    Scan spans = {feature->cells},
         lengths = {feature->lengths = cells_new(&table->storage, sizeof(int32_t), table->rows)};
    for (int64_t row = 0; row < table->rows; row++) {
        bool cut;
        const int64_t length = count_steps(feature, &spans, row, &cut);
        too_long += cut;
        if (cut && feature->is_target)
            row_mark(table, row, ROW_TOO_LONG);
        SCAN_SET(&lengths, int32_t, row, (int32_t)length);
        longest = max64(longest, length);
    }
    scan_finish(&spans);
    scan_finish(&lengths);
    feature->field.shape = SHAPE(longest);

    if (too_long > 0)
        report_warning(
            table->reporter, "column '%s' is longer than its max_length in %s of the rows, which are %s",
            feature->name, format_count(too_long).text, feature->is_target ? "dropped from training" : "cut");
    return true;
}

static bool read_steps(const Feature *feature, const void *cell, int64_t steps, void *out, Error *error)
{
    Span span = *(const Span *)cell;
    int32_t *tokens = out;
    int64_t count = min64(span_length(span), steps - feature->is_target);
    tokens[steps - 1] = feature->is_target ? TOKEN_END : TOKEN_UNKNOWN;
    if (!cells_read(feature->heap, span_first(span), count, tokens, error))
        return false;
    for (int64_t i = 0; i < count; i++)
        tokens[i] = ((const State *)feature->state)->tokens[tokens[i]];
    for (int64_t i = 0; ((const Sentence *)feature->choice.spec)->reverse && i < count / 2; i++) {
        int32_t first = tokens[i];
        tokens[i] = tokens[count - 1 - i];
        tokens[count - 1 - i] = first;
    }
    return true;
}

static void join(const Feature *feature, int64_t index, const char *token, Text *out)
{
    if (index > 0 && ((const Sentence *)feature->choice.spec)->tokenize != TOKENIZE_CHAR)
        text_append(out, " ");
    text_append(out, token);
}

static void decode(const Feature *feature, const int32_t *tokens, int64_t count, Text *out)
{
    TextList names = feature->field.classes;
    for (int64_t i = 0; i < count; i++) {
        int32_t token = tokens[((const Sentence *)feature->choice.spec)->reverse ? count - 1 - i : i];
        join(feature, i, names.items[token >= 0 && token < names.count ? token : TOKEN_UNKNOWN], out);
    }
}

static bool reference(const Feature *feature, int64_t row, Text *out, Error *error)
{
    Span span;
    if (!cells_read(feature->cells, row, 1, &span, error))
        return false;
    int32_t *codes = allocate((size_t)span_length(span) * sizeof *codes);
    bool read = cells_read(feature->heap, span_first(span), span_length(span), codes, error);
    for (int64_t i = 0; read && i < span_length(span); i++)
        join(feature, i, dictionary_text(((const State *)feature->state)->words, codes[i]).bytes, out);
    free(codes);
    return read;
}

const Encoder text_encoder = {
    {"text", "a sequence of tokens, for an embedding or from a decoder", options, sizeof(Sentence)},
    FORM_TEXT,
    learned_options,
    sizeof(Learned),
    sizeof(State),
    .check = check,
    .prepare = prepare,
    .fit = fit,
    .describe = describe,
    .apply = apply,
    .read_steps = read_steps,
    .decode = decode,
    .reference = reference,
};
