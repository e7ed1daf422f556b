/* Decides what kind of target there is, and which columns a model can learn from. */
#include <float.h>
#include <math.h>

#include "data/survey/parts.h"

enum {
    FEWEST_EXAMPLES = 10,
    MOST_UNNAMED_LABELS = 20,
    MOST_CLASSES = 1000,
    MOST_CODES = 100,
    LONGEST_CYCLE = 60, /* a count that starts again after this many is a minute, or the like */
};

static const char TOO_LARGE[] = "has numbers that are too large to train on";

static bool is_too_large(const Profile *column)
{
    return fmax(-column->least, column->most) >= FLT_MAX;
}

/* As 1, 2, 3 and "4+" are. */
static bool has_stray_classes(const Profile *column)
{
    return column->strays > 0 && column->spelt && column->whole && column->distinct <= MOST_UNNAMED_LABELS;
}

/* Two values; or whole numbers that are named like classes, or that number a few from 0 or 1. */
static bool numbers_classes(const Survey *survey, const Profile *target)
{
    if (target->distinct == 2 || has_stray_classes(target))
        return true;
    if (!target->whole || target->distinct > MOST_CLASSES || profile_is_varied(target))
        return false;
    bool numbered = (target->least == 0 || target->least == 1) &&
                    target->most - target->least + 1 == (double)target->distinct;
    return name_suggests_classes(target->name) ||
           (profile_looks_coded(target) && target->distinct <= MOST_CODES) ||
           (numbered && !survey->windowed && target->distinct <= MOST_UNNAMED_LABELS);
}

static const char *why_no_target(const Survey *survey, TargetType type)
{
    const Profile *target = survey->target;
    if (target->content == CONTENT_DATE || target->content == CONTENT_IMAGE)
        return target->content == CONTENT_DATE ? "holds dates" : "holds images";
    if (target->content == CONTENT_VIDEO)
        return "holds videos";
    if (target->distinct < 2)
        return "is the same in every row";
    if (type == TARGET_NUMBER && target->content != CONTENT_NUMBER)
        return "does not hold single numbers, as --as number says";
    if (target->content == CONTENT_ARRAY && type == TARGET_CATEGORY)
        return "holds arrays, and not the classes that --as category says";
    if (target->left_out)
        return target->left_out;
    if (target->content == CONTENT_NUMBER && is_too_large(target))
        return TOO_LARGE;
    if (survey->windowed && target->content > CONTENT_CATEGORY)
        return "holds neither single numbers nor classes, as a forecast needs";
    if (target->content == CONTENT_CATEGORY && profile_is_varied(target))
        return "has a class of its own in nearly every row";
    return NULL;
}

bool survey_settle_target(Survey *survey, TargetType type, Error *error)
{
    Profile *target = survey->target;
    bool is_number = target->content == CONTENT_NUMBER;
    bool is_scalar = target->content <= CONTENT_SENTENCE && !target->left_out;
    if (type == TARGET_GUESSED ? is_number && numbers_classes(survey, target)
                               : type == TARGET_CATEGORY && is_scalar)
        profile_make_category(target);
    if (target->present < FEWEST_EXAMPLES && !target->left_out)
        return fail(error, STATUS_DATA,
                    "the target '%.100s' has a value in %" PRId64
                    " of the rows, and training takes at least %d",
                    target->name, target->present, FEWEST_EXAMPLES);
    const char *reason = why_no_target(survey, type);
    return !reason || fail(error, STATUS_DATA, "the target '%.100s' %s%s", target->name, reason,
                           target->unreadable ? "" : "; choose another --target");
}

static bool counts_rows(const Survey *survey, const Profile *column)
{
    bool throughout = column->steps_of_one == survey->rows - 1;
    bool mostly = 10 * column->steps_of_one >= 9 * survey->rows && column->distinct > LONGEST_CYCLE;
    return column->whole && (throughout || (mostly && !profile_is_age(survey, column)));
}

static bool numbers_few_classes(const Profile *column)
{
    const bool named = name_suggests_cycle(column->name) ||
                       (name_suggests_classes(column->name) && !profile_is_varied(column));
    return column->whole && column->distinct <= MOST_CODES && (named || has_stray_classes(column));
}

/* Amounts too may be padded with zeros, or long: those are known by what they say of the target. */
static void judge_numbers(const Survey *survey, Profile *column)
{
    const bool named = column->whole && name_suggests_identifier(column->name),
               coded = profile_looks_coded(column);
    const bool many = profile_is_varied(column) || column->distinct > MOST_CODES;
    if (named && many) {
        column->left_out = "is an identifier";
        column->names_things = true;
    } else if (counts_rows(survey, column)) {
        column->left_out = "merely counts the rows";
        column->last_resort = true;
    } else if (column->whole && column->rises == survey->rows - 1) {
        column->left_out = "grows from row to row, like a serial number";
        column->last_resort = true;
    } else if (numbers_few_classes(column) || (coded && !many)) {
        profile_make_category(column);
    } else if (is_too_large(column)) {
        column->left_out = TOO_LARGE;
    } else if (coded && !amounts_tell_target(survey, column)) {
        column->left_out = "looks like an identifier";
        column->last_resort = column->names_things = true;
    }
}

/* As measurements with cells such as <0.5 do. Identifiers may be mostly digits too, but have no fractions. */
static bool holds_amounts_among_text(const Profile *profile)
{
    const Column *column = profile->column;
    if (column->form != FORM_TEXT || column->numerals <= column->others)
        return false;
    TextScan cells = text_scan_start(column);
    bool has_fraction = false;
    for (int64_t row = 0; !has_fraction && row < column->table->rows; row++) {
        double value;
        has_fraction = numeral_read(text_scan_at(&cells, row), column->decimal, &value) == NUMERAL_READ &&
                       value != floor(value);
    }
    text_scan_finish(&cells);
    return has_fraction;
}

static void judge_classes(Region *region, Survey *survey, Profile *column)
{
    if (!profile_is_varied(column) && column->distinct <= MOST_CLASSES)
        return;
    if (holds_amounts_among_text(column)) {
        column->left_out = "holds numbers among other text";
        APPEND(
            region, survey->warnings,
            region_format(region,
                          "column '%.100s' holds numbers among other text, and is left out; to use it, mend "
                          "those cells or list them in data.csv.missing",
                          column->name));
    } else if (!survey->windowed && column->spelt &&
               tokens_tell_target(survey, column, column->unspaced ? TOKENIZE_CHAR : TOKENIZE_WORD)) {
        column->content = CONTENT_SENTENCE;
    } else {
        column->left_out = profile_is_varied(column) ? "is an identifier, or text that seldom repeats"
                                                     : "has over 1,000 classes";
        column->names_things = true;
    }
}

static void judge(Region *region, Survey *survey, Profile *column)
{
    /* A double takes neighbours among long identifiers for one. */
    if (column->content == CONTENT_NUMBER && column->coded && column->most >= 0x1p53)
        profile_make_category(column);
    if (column->distinct < 2 &&
        (column->present == 0 || column->present == survey->rows || column->content != CONTENT_CATEGORY)) {
        column->left_out = column->present ? "is always the same" : "is empty";
    } else if (column->content == CONTENT_NUMBER) {
        judge_numbers(survey, column);
    } else if (column->content == CONTENT_CATEGORY) {
        judge_classes(region, survey, column);
    } else if (survey->windowed && column->content > CONTENT_DATE) {
        column->left_out = "is not a number, a class or a date, so it suits no window";
    } else if (column->content == CONTENT_SENTENCE && column->mean_words < LONG_SENTENCE &&
               survey->target->content != CONTENT_SENTENCE &&
               !tokens_tell_target(survey, column, column->unspaced ? TOKENIZE_CHAR : TOKENIZE_WORD)) {
        column->left_out = "is a name or a remark";
        column->last_resort = true;
    }
}

int64_t survey_count_inputs(const Survey *survey)
{
    int64_t count = 0;
    for (int64_t i = 0; i < survey->columns.count; i++)
        count += survey_is_input(survey, &survey->columns.items[i]);
    return count;
}

void survey_judge_inputs(Region *region, Survey *survey)
{
    Profile *first = survey->columns.items, *end = first + survey->columns.count;
    for (Profile *column = first; column < end; column++)
        if (column != survey->target && survey_is_input(survey, column) && !column->arranges_too)
            judge(region, survey, column);
    bool none_left = survey_count_inputs(survey) == 0;
    for (Profile *column = first; none_left && column < end; column++) {
        if (!column->last_resort)
            continue;
        column->left_out = NULL;
        column->encoder = column->content == CONTENT_NUMBER ? "number" : NULL; /* or fit would leave it out */
    }
}

/* Such an error starts with the column, where that of a bad row starts with the file. */
bool survey_leave_out_blamed(Region *region, Survey *survey, const Error *error)
{
    if (error->status != STATUS_DATA || survey->forecasts || survey_count_inputs(survey) < 2)
        return false;
    for (int64_t i = 0; i < survey->columns.count; i++) {
        Profile *column = &survey->columns.items[i];
        Slice reason = slice_of(error->message);
        if (column != survey->target && survey_is_input(survey, column) &&
            slice_take_prefix(&reason, "column '") && slice_take_prefix(&reason, column->name) &&
            slice_take_prefix(&reason, "' ")) {
            column->left_out = region_text(region, reason.bytes);
            return true;
        }
    }
    return false;
}
