/* Reads as numbers a column of text that is numbers but for a few words, which then stand for its gaps. */
#include <math.h>

#include "data/survey/parts.h"

enum { MOST_GAP_WORDS = 4, LONGEST_GAP_WORD = 35, FEW_VALUES = 10 };

static bool is_spreadsheet_error(Slice word)
{
    static const char *const errors[] = {"#VALUE!", "#DIV/0!", "#NUM!", "#REF!", "#NAME?", "#NULL!", NULL};
    return slice_is_one_of(word, errors);
}

bool may_mean_nothing(Slice word)
{
    bool has_digit = false;
    for (int64_t i = 0; i < word.length; i++)
        has_digit |= is_digit(word.bytes[i]);
    return (!has_digit && word.length <= LONGEST_GAP_WORD) || is_spreadsheet_error(slice_trim_fully(word));
}

static bool surely_means_nothing(Slice word)
{
    static const char *const words[] = {"-",      "--",      "---",     ".",        "..",  "...",
                                        "\u2013", "\u2014",  "*",       "\\N",      "n.a", "n.a.",
                                        "n.d.",   "missing", "unknown", "withheld", NULL};
    return slice_is_one_of(word, words) || is_spreadsheet_error(word);
}

bool gap_words_are_few(const Dictionary *words)
{
    int32_t others = 0;
    for (int32_t code = 0; code < words->count; code++)
        others += !is_spreadsheet_error(dictionary_text(words, code));
    return others <= MOST_GAP_WORDS;
}

/* 2, 4 and "more" are classes, and so are 1 to 22 and X. */
static bool are_gaps(const Dictionary *words, int64_t distinct, bool fractional)
{
    bool gaps = true;
    for (int32_t code = 0; code < words->count; code++) {
        const Slice word = dictionary_text(words, code);
        gaps &= (fractional && distinct > 2) || (distinct > FEW_VALUES && word.length > 1) ||
                (distinct > 1 && surely_means_nothing(word));
    }
    return gaps;
}

Column *column_read_worded_numbers(const Column *text, bool are_numbers, Dictionary *words)
{
    Table *table = text->table;
    TextScan cells = text_scan_start(text);
    Cells *values = cells_new(&table->storage, sizeof(double), 0);
    Dictionary distinct = {0};
    bool readable = true, fractional = false;
    for (int64_t row = 0; readable && row < table->rows; row++) {
        const Slice cell = slice_trim_fully(text_scan_at(&cells, row));
        double value = NAN;
        if (!missing_has_text(text->missing, cell, text->decimal) &&
            numeral_read(cell, text->decimal, &value) != NUMERAL_READ) {
            value = NAN;
            dictionary_add(words, cell);
            readable = may_mean_nothing(cell) && gap_words_are_few(words);
        }
        if (!isnan(value) && distinct.count <= FEW_VALUES)
            dictionary_add(&distinct, cell);
        fractional |= value > floor(value);
        cells_append(values, 1, &value);
    }
    readable = readable && distinct.count > 0 && (are_numbers || are_gaps(words, distinct.count, fractional));
    dictionary_free(&distinct);
    text_scan_finish(&cells);
    if (!readable) {
        cells_release(values);
        return NULL;
    }
    Column *numbers = region_copy(table->region, text, sizeof *text);
    numbers->form = FORM_NUMBER;
    numbers->cells = values;
    return numbers;
}
