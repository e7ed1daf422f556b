/* An aligned text target: a class for each token of the text input, whose lengths and order it takes. */
#include "data/encoders/text.h"

bool text_labels_check_options(const Choice *choice, Error *error)
{
    const TextOptions *options = choice->spec;
    const char *unfit = text_cuts_subwords(options) ? "tokenize"
                        : options->drop             ? "drop"
                        : options->min_count > 1    ? "min_count"
                        : options->max_tokens       ? "max_tokens"
                                                    : NULL;
    if (unfit)
        return fail_at(error, option_place(choice->written, unfit),
                       "with 'aligned' every label is a class of its own, so remove '%s'", unfit);
    unfit = options->reverse ? "reverse" : options->max_length ? "max_length" : NULL;
    return !unfit || fail_at(error, option_place(choice->written, unfit),
                             "aligned labels follow their text, so give '%s' to the input instead", unfit);
}

static bool is_text(const Feature *feature)
{
    return feature->choice.kind == &text_encoder.kind;
}

bool text_is_labelled(const Feature *feature)
{
    bool labelled = false;
    for (int64_t i = 0; i < feature->peers->count; i++)
        labelled |= is_text(feature->peers->items[i]) && text_options(feature->peers->items[i])->aligned;
    return labelled;
}

/* Sets the state's `labelled`. */
static bool find_input(Feature *feature, Error *error)
{
    if (!feature->is_target)
        return feature_fail(feature, "aligned", error, "is an input, but 'aligned' is for a target");
    const Feature *input = NULL;
    int count = 0;
    for (int64_t i = 0; i < feature->peers->count; i++) {
        if (is_text(feature->peers->items[i]) && !feature->peers->items[i]->is_target) {
            input = feature->peers->items[i];
            count++;
        }
    }
    if (count != 1)
        return feature_fail(
            feature, "aligned", error,
            "has a label for each token of the input of type 'text', but there are %d of those", count);
    if (text_cuts_subwords(text_options(input)))
        return feature_fail(
            feature, "aligned", error,
            "has a label for each word, but '%s' is cut into subwords; use 'tokenize: space' there",
            input->name);
    if (text_options(input)->drop)
        return feature_fail(feature, "aligned", error,
                            "needs an answer for every word, but '%s' drops some; remove its 'drop'",
                            input->name);
    ((TextState *)feature->state)->labelled = input;
    return true;
}

bool text_labels_check_counts(Feature *feature, Error *error)
{
    TRY(find_input(feature, error));
    Table *table = feature->table;
    const Feature *input = ((const TextState *)feature->state)->labelled;
    Scan labels = {feature->cells}, tokens = {input->cells};
    bool going = true;
    for (int64_t row = 0; going && row < table->rows; row++) {
        const int64_t given = span_length(SCAN_GET(&labels, Span, row)),
                      needed = span_length(SCAN_GET(&tokens, Span, row));
        if (given == 0) /* also where the cell holds only unusual spaces */
            feature_lacks(feature, row);
        else if (given != needed)
            going =
                table_reject(table, feature->column, row, error,
                             "the labels of '%s' number %s here, but the tokens of '%s' number %s",
                             feature->name, format_count(given).text, input->name, format_count(needed).text);
    }
    scan_finish(&labels);
    scan_finish(&tokens);
    return going;
}

bool text_labels_describe(Feature *feature, Error *error)
{
    TRY(find_input(feature, error));
    const Field *input = &((const TextState *)feature->state)->labelled->field;
    const TextList classes = ((const TextLearned *)feature->learned)->tokens;
    if (classes.count < 2)
        return fail(error, STATUS_DATA, "column '%s' has fewer than two different labels to learn",
                    feature->name);
    feature->field = (Field){.kind = FIELD_CLASS,
                             .type = TYPE_I32,
                             .shape = input->shape,
                             .timeline = input->timeline,
                             .classes = classes,
                             .threshold = 0.5};
    APPEND(feature->region, feature->field.columns, feature->name);
    feature->detail = region_format(feature->region, "%s labels: %s", format_count(classes.count).text,
                                    names_summary(feature->region, classes));
    return true;
}

bool text_labels_apply(Feature *feature, Error *error)
{
    Table *table = feature->table;
    const TextState *state = feature->state;
    text_match_words(feature);
    feature->lengths = state->labelled->lengths;
    Scan spans = {feature->cells}, codes = {feature->heap};
    bool going = true;
    for (int64_t row = 0; going && row < table->rows; row++) {
        const bool is_example = !(row_marks(table, row) & (ROW_BAD | ROW_NO_TARGET | ROW_INCOMPLETE));
        const Span span = is_example ? SCAN_GET(&spans, Span, row) : 0;
        for (int64_t i = 0; going && i < span_length(span); i++) {
            const int32_t code = SCAN_GET(&codes, int32_t, span_first(span) + i);
            if (state->tokens[code] == NO_LABEL)
                going = table_reject(
                    table, feature->column, row, error, "column '%s' has the label '%s', which %s",
                    feature->name, slice_excerpt(dictionary_text(state->words, code)).text,
                    text_options(feature)->vocabulary ? "is not in its vocabulary" : "no training row has");
        }
    }
    scan_finish(&spans);
    scan_finish(&codes);
    return going;
}
