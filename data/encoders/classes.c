/* Names and orders classes. */
#include "data/encoders/classes.h"

#include <math.h>

enum { EXACT_DIGITS = 15 };

bool class_number_name(Slice text, DecimalMark mark, Label *name)
{
    double value;
    bool padded = text.length > 1 && text.bytes[0] == '0' && is_digit(text.bytes[1]);
    bool read = numeral_read_plain(text, mark == DECIMAL_COMMA ? ',' : '.', &value) ||
                (mark == DECIMAL_EITHER && numeral_read(text, mark, &value) == NUMERAL_READ);
    if (padded || !read || fabs(value) >= pow(10, EXACT_DIGITS))
        return false;
    *name = numeral_spell(value, false);
    return true;
}

int32_t class_find_boolean(const Dictionary *classes, const Column *column, Slice text)
{
    static const char *const spellings[][3] = {{"false", "False", "FALSE"}, {"true", "True", "TRUE"}};
    bool is_stated = false;
    for (int64_t file = 0; column->source_columns && file < column->table->files.count; file++)
        is_stated |= column->source_columns[file]->spells_booleans;
    int32_t code = -1;
    for (int value = 0; is_stated && value < 2; value++)
        for (int i = 0; code < 0 && i < 3 && slice_equals_any_case(text, spellings[value][0]); i++)
            code = dictionary_find(classes, slice_of(spellings[value][i]));
    return code;
}

static int compare_names(const void *left, const void *right)
{
    const Tally *a = left, *b = right;
    return a->value != b->value ? (a->value < b->value ? -1 : 1) : strcmp(a->name, b->name);
}

static int compare_counts(const void *left, const void *right)
{
    const Tally *a = left, *b = right;
    return a->count != b->count ? (a->count > b->count ? -1 : 1) : strcmp(a->name, b->name);
}

void tallies_sort_by_count(Tally *tallies, int64_t count)
{
    if (count > 1)
        qsort(tallies, (size_t)count, sizeof *tallies, compare_counts);
}

void tallies_sort_by_name(Tally *tallies, int64_t count)
{
    bool numeric = true;
    for (int64_t i = 0; numeric && i < count; i++)
        numeric = numeral_read_plain(slice_of(tallies[i].name), '.', &tallies[i].value);
    for (int64_t i = 0; !numeric && i < count; i++)
        tallies[i].value = 0;
    if (count > 1)
        qsort(tallies, (size_t)count, sizeof *tallies, compare_names);
}

bool threshold_check(const Choice *choice, const char *threshold, Error *error)
{
    double value;
    if (text_equal(threshold, "best_f1") ||
        (numeral_read_plain(slice_of(threshold), '.', &value) && value > 0 && value < 1))
        return true;
    return fail_at(error, option_place(choice->written, "threshold"),
                   "'threshold' must be a number between 0 and 1, or best_f1, not '%.100s'", threshold);
}

void describe_class_target(Feature *feature, TextList classes, const char *threshold)
{
    Field *field = &feature->field;
    *field = (Field){
        .kind = FIELD_CLASS, .type = TYPE_I32, .shape = SHAPE(1), .classes = classes, .threshold = 0.5};
    field->tunes_threshold =
        !numeral_read_plain(slice_of(threshold), '.', &field->threshold) && classes.count == 2;
    APPEND(feature->region, field->columns, feature->name);
    feature->verbatim = true;
}
