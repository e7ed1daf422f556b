/* Cuts the cells of a text column into words, and numbers those. */
#include "data/encoders/text.h"
#include "data/parse/tokens.h"

typedef struct {
    Feature *feature;
    Tokenizer tokenizer;
    Buffer dropped; /* bool, by code */
    Buffer codes;
    int64_t empty_inputs, empty_lines;
} Cutting;

static Span cut_sentence(Cutting *cutting, Slice text)
{
    Dictionary *words = ((TextState *)cutting->feature->state)->words;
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
    if (table->predicting && text_is_labelled(feature))
        return table_reject(table, feature->column, row, error, "column '%s' has no token to label",
                            feature->name);
    feature_lacks(feature, row);
    cutting->empty_inputs += !feature->is_target;
    return true;
}

bool text_reject_long(Feature *feature, int64_t row, int64_t tokens, Error *error)
{
    Table *table = feature->table;
    return table_reject(table, feature->column, row, error,
                        "column '%s' has %s tokens here, beyond the limit of %s steps; %s%s", feature->name,
                        format_count(tokens).text, format_count(MAX_STEPS).text,
                        feature->is_target ? "remove the row" : "set its max_length",
                        feature->is_target ? table_advise_skipping(table, 1, table->rows) : "");
}

static bool cut_rows(Cutting *cutting, Error *error)
{
    Feature *feature = cutting->feature;
    Table *table = feature->table;
    const TextOptions *options = text_options(feature);
    TextScan cells = text_scan_start(feature->column);
    Scan spans = {feature->cells};
    bool going = true;
    for (int64_t row = 0; going && row < table->rows; row++) {
        Slice text = text_scan_at(&cells, row);
        bool empty = options->common.missing ? missing_has_text(feature->missing, text, DECIMAL_POINT)
                                             : slice_trim_fully(text).length == 0;
        Span span = empty ? 0 : cut_sentence(cutting, text);
        SCAN_SET(&spans, Span, row, span);
        if (empty)
            going = handle_empty(cutting, row, error);
        else if (span_length(span) >= MAX_STEPS && !options->aligned &&
                 (feature->is_target || !options->max_length))
            going = text_reject_long(feature, row, span_length(span), error);
        going = going &&
                table_check_dictionary(table, ((TextState *)feature->state)->words, feature->name, error);
    }
    text_scan_finish(&cells);
    scan_finish(&spans);
    return going;
}

/* Subwords are cut from words later, since each preprocessor has merges of its own. */
static TokenRule rule_of(TextCut cut, PreprocessingVersion version)
{
    if (cut == CUT_WORD)
        return version < PREPROCESSING_V2 ? TOKENIZE_WORD_V1 : TOKENIZE_WORD;
    if (cut == CUT_WORDPIECE)
        return TOKENIZE_BLANK;
    return cut == CUT_CHAR ? TOKENIZE_CHAR : TOKENIZE_SPACE;
}

bool text_cut_cells(Feature *feature, Error *error)
{
    const TextOptions *options = text_options(feature);
    Table *table = feature->table;
    Cutting cutting = {feature};
    const bool is_wordpiece =
        options->tokenize == CUT_WORDPIECE; /* which lowers all but its special tokens */
    if (!tokenizer_open(&cutting.tokenizer, rule_of(options->tokenize, table->version),
                        options->lowercase && !is_wordpiece, options->drop, error))
        return false;
    if (!options->common.missing) /* NA and the like are words here */
        feature->missing = missing_new(table->region, (TextList){0}, false);
    ((TextState *)feature->state)->words = table_dictionary(table);
    feature->cells = cells_new(&table->storage, sizeof(Span), table->rows);
    feature->heap = cells_new(&table->storage, sizeof(int32_t), 0);
    bool cut = cut_rows(&cutting, error);
    if (cutting.empty_inputs > 0)
        report_warning(table->reporter, "column '%s' is empty in %s of the rows, where it reads as %s",
                       feature->name, format_count(cutting.empty_inputs).text,
                       is_wordpiece ? "[CLS] [SEP]" : "one unknown token");
    tokenizer_close(&cutting.tokenizer);
    buffer_free(&cutting.dropped);
    buffer_free(&cutting.codes);
    return cut && storage_check(&table->storage, error) &&
           (!options->aligned || text_labels_check_counts(feature, error));
}
