/* Looks through a category's classes for slips of typing and of inference. */
#include "data/encoders/category_warnings.h"

#include <math.h>
#include <string.h>

#include "data/encoders/tag_lists.h"

enum { MOST_COMPARED = 200 };

typedef struct {
    uint32_t character; /* small and of usual width, if ASCII has it */
    bool accented;      /* by a character of its own, as macOS writes names */
} Letter;

static Letter take_letter(Slice *text)
{
    uint32_t character = 0, next;
    *text = slice_from(*text, max64(slice_character(*text, &character), 1));
    character = character_narrowed(character);
    Letter letter = {character >= 'A' && character <= 'Z' ? character | ' ' : character};
    for (; slice_character(*text, &next) && next >= 0x300 && next < 0x370; *text = slice_from(*text, 2))
        letter.accented = true;
    return letter;
}

static bool look_alike(Slice a, Slice b)
{
    while (a.length > 1 && a.bytes[0] == '0' && is_digit(a.bytes[1]) && a.length > b.length)
        a = slice_from(a, 1);
    while (b.length > 1 && b.bytes[0] == '0' && is_digit(b.bytes[1]) && b.length > a.length)
        b = slice_from(b, 1);
    slice_take_suffix(&a, ".");
    slice_take_suffix(&b, ".");
    while (a.length > 0 && b.length > 0) {
        Letter left = take_letter(&a), right = take_letter(&b);
        bool composed = (left.accented ? right : left).character >= 0xc0;
        if (left.accented == right.accented ? left.character != right.character : !composed)
            return false;
    }
    return a.length == b.length;
}

void warn_of_twins(const Feature *feature, TextList classes)
{
    for (int64_t a = 0; classes.count <= MOST_COMPARED && a < classes.count; a++) {
        for (int64_t b = 0; b < a; b++) {
            if (strlen(classes.items[a]) + strlen(classes.items[b]) < 3 ||
                !look_alike(slice_of(classes.items[a]), slice_of(classes.items[b])))
                continue;
            report_warning(feature->table->reporter,
                           "column '%s' has both '%.60s' and '%.60s'; if they are one %s", feature->name,
                           classes.items[b], classes.items[a],
                           feature->choice.kind == &tags_encoder.kind ? "tag, spell them alike"
                                                                      : "class, join them with 'map'");
            return;
        }
    }
}

bool text_is_quantity(const char *text)
{
    enum { LONGEST_UNIT = 8 };
    size_t length = strspn(text, "+-0123456789., ");
    double value;
    return strlen(text + length) <= LONGEST_UNIT && !strpbrk(text + length, "0123456789") &&
           numeral_read((Slice){text, (int64_t)length}, DECIMAL_EITHER, &value) != NUMERAL_NONE;
}

/* Numbers that inference took for text would be learnt one by one, and new ones not at all. */
static void warn_of_quantities(const Feature *feature, TextList classes)
{
    enum { FEWEST = 4 };
    const char *odd = NULL;
    int64_t quantities = 0;
    for (int64_t i = 0; feature->column->inferred && i < classes.count; i++) {
        double value;
        quantities += text_is_quantity(classes.items[i]);
        if (!odd && numeral_read(slice_of(classes.items[i]), DECIMAL_EITHER, &value) == NUMERAL_NONE)
            odd = classes.items[i];
    }
    if (odd && quantities >= FEWEST && 2 * quantities > classes.count)
        report_warning(
            feature->table->reporter,
            "column '%s' looks numeric, but cells such as '%s' make it a category; mend them, add them "
            "to data.csv.missing, or give its type under data.columns",
            feature->name, slice_excerpt(slice_of(odd)).text);
}

/* Numbered classes are whole, and leave few gaps. They come sorted by value. */
bool classes_look_like_amounts(TextList classes)
{
    enum { FEWEST = 21 };
    double first = 0, value = 0;
    bool whole = true;
    for (int64_t i = 0; i < classes.count; i++) {
        if (!numeral_read_plain(slice_of(classes.items[i]), '.', &value))
            return false;
        first = i ? first : value;
        whole &= value == floor(value);
    }
    return classes.count >= FEWEST && (!whole || value - first > 2 * (double)classes.count);
}

/* Whoever names the type under data.columns means it. */
static bool type_is_named(const Feature *feature)
{
    return feature->choice.written && feature->choice.written->place.file;
}

static void warn_of_amounts(const Feature *feature, TextList classes)
{
    if (feature->is_target && !type_is_named(feature) && classes_look_like_amounts(classes))
        report_warning(
            feature->table->reporter,
            "the target '%s' has %s different numbers, each taken for a class; if they are amounts, "
            "use loss: mse and no softmax, or else give its type under data.columns",
            feature->name, format_count(classes.count).text);
}

static void warn_of_tag_lists(const Feature *feature, TextList classes)
{
    const char *example = type_is_named(feature) ? NULL : find_tag_list(classes).example;
    if (example)
        report_warning(
            feature->table->reporter,
            "column '%s' has lists such as '%s', and each combination is a class of its own; under "
            "data.columns, give it the type tags, or if that is meant, category",
            feature->name, slice_excerpt(slice_of(example)).text);
}

void warn_of_doubtful_classes(const Feature *feature, TextList classes)
{
    warn_of_twins(feature, classes);
    warn_of_quantities(feature, classes);
    warn_of_amounts(feature, classes);
    warn_of_tag_lists(feature, classes);
}
