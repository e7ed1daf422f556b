/* Finds the spellings of "no value" that a source uses besides the usual ones, and the columns they hold for.
 */
#include "data/survey/parts.h"
#include "data/survey/stock_numbers.h"

enum { MOST_SHARED = 12 };

static void gather_words(const Column *column, Dictionary *words)
{
    Scan bad_cells = {column->bad_cells};
    for (int64_t i = 0; i < column->bad_cells->count && gap_words_are_few(words); i++) {
        const BadCell *bad_cell = scan_run(&bad_cells, i, 1);
        if (bad_cell->flaw == FLAW_NOT_A_NUMBER && may_mean_nothing(slice_of(bad_cell->text)))
            dictionary_add(words, slice_trim_fully(slice_of(bad_cell->text)));
    }
    scan_finish(&bad_cells);
}

static void find_words(Profile *profile, bool is_number)
{
    Region *region = profile->column->table->region;
    Dictionary words = {0};
    if (profile->column->form == FORM_NUMBER) {
        gather_words(profile->column, &words);
    } else if (!text_equal(profile->column->source_columns[0]->usual_encoder, "category")) {
        Column *numbers = column_read_worded_numbers(profile->column, is_number, &words);
        profile->column = numbers ? numbers : profile->column;
    }
    const bool few = profile->column->form == FORM_NUMBER && gap_words_are_few(&words);
    for (int32_t code = 0; few && code < words.count; code++)
        APPEND(region, profile->markers, region_text(region, dictionary_text(&words, code).bytes));
    dictionary_free(&words);
}

static void find_stock_numbers(Profile *profile, bool also_high)
{
    const Column *column = profile->column;
    Region *region = column->table->region;
    const int64_t width = shape_count(column->shape);
    Extremes extremes = {0};
    Scan cells = {column->cells};
    for (int64_t row = 0; row < column->table->rows; row++) {
        const void *cell = scan_run(&cells, row, 1);
        for (int64_t i = 0; i < width; i++)
            extremes_add(&extremes, number_at(cell, column->type, i));
    }
    scan_finish(&cells);
    const NumberList found = extremes_stock_numbers(region, &extremes, also_high);
    const bool single =
        column->source_columns[0]->has_numbers && column->source_columns[0]->type == NUMBER_F32;
    for (int64_t i = 0; i < found.count; i++)
        APPEND(region, profile->markers, region_text(region, numeral_spell(found.items[i], single).text));
}

static bool is_listed(TextList markers, const char *marker)
{
    for (int64_t i = 0; i < markers.count; i++)
        if (slice_equals_any_case(slice_of(markers.items[i]), marker))
            return true;
    return false;
}

/* Whether the column holds the marker as a class, or as a number that has others near it. */
static bool holds_as_value(const Column *column, const Missing *marker)
{
    bool held = false, has_neighbour = column->form == FORM_TEXT;
    if (column->form == FORM_TEXT) {
        TextScan cells = text_scan_start(column);
        for (int64_t row = 0; !held && row < column->table->rows; row++) {
            const Slice cell = slice_trim_fully(text_scan_at(&cells, row));
            held = cell.length > 0 && missing_has_text(marker, cell, column->decimal);
        }
        text_scan_finish(&cells);
    } else if (column->form == FORM_NUMBER && marker->values.count > 0) {
        Scan values = {column->cells};
        for (int64_t row = 0; row < column->table->rows; row++) {
            const double value = SCAN_GET(&values, double, row);
            const bool equal = missing_has_float(marker, (float)value);
            held |= equal;
            has_neighbour |=
                marker->values.items[0] > -99 || (!equal && value / marker->values.items[0] > 0.5);
        }
        scan_finish(&values);
    }
    return held && has_neighbour;
}

static bool suits_all(Region *region, const Survey *survey, const char *marker)
{
    const Missing *missing = missing_new(region, (TextList){&marker, 1}, false);
    for (int64_t i = 0; i < survey->columns.count; i++) {
        const Profile *other = &survey->columns.items[i];
        if (other->column && !is_listed(other->markers, marker) && holds_as_value(other->column, missing))
            return false;
    }
    return true;
}

/* A marker goes into data.csv.missing unless it is a value elsewhere. Arrays heed only their own list. */
static void share_markers(Region *region, Survey *survey)
{
    TextList tried = {0};
    for (int64_t i = 0; i < survey->columns.count; i++) {
        const Profile *profile = &survey->columns.items[i];
        for (int64_t k = 0; profile->column && k < profile->markers.count && tried.count < MOST_SHARED; k++) {
            const char *marker = profile->markers.items[k];
            if (profile->column->form == FORM_ARRAY || is_listed(tried, marker))
                continue;
            APPEND(region, tried, marker);
            if (suits_all(region, survey, marker))
                APPEND(region, survey->markers, marker);
        }
    }
}

static TextList joined(Region *region, TextList first, TextList second)
{
    TextList all = {0};
    for (int64_t i = 0; i < first.count + second.count; i++)
        APPEND(region, all, i < first.count ? first.items[i] : second.items[i - first.count]);
    return all;
}

static void apply_markers(Region *region, Survey *survey, TextList given)
{
    const TextList shared = joined(region, given, survey->markers);
    const Missing *usual = missing_new(region, shared, true);
    for (int64_t i = 0; i < survey->columns.count; i++) {
        Profile *profile = &survey->columns.items[i];
        if (!profile->column)
            continue;
        const TextList found = profile->markers;
        profile->markers = (TextList){0};
        for (int64_t k = 0; k < found.count; k++)
            if (profile->column->form == FORM_ARRAY || !is_listed(shared, found.items[k]))
                APPEND(region, profile->markers, found.items[k]);
        if (text_equal(profile->column->source_columns[0]->usual_encoder, "category"))
            continue; /* the names of folders are classes, whatever they say */
        const Missing *missing = usual;
        if (profile->markers.count > 0)
            missing = profile->missing = missing_new(region, joined(region, shared, profile->markers), true);
        profile->column->missing = missing;
        if (profile->spelt)
            profile->spelt->missing = missing;
    }
}

void survey_find_markers(Region *region, Survey *survey, TargetType type, TextList given)
{
    for (int64_t i = 0; i < survey->columns.count; i++) {
        Profile *profile = &survey->columns.items[i];
        const bool is_target = profile == survey->target;
        if (is_target && type == TARGET_CATEGORY && profile->spelt)
            profile->column = profile->spelt;
        else if (profile->column && profile->column->form != FORM_ARRAY)
            find_words(profile, is_target && type == TARGET_NUMBER);
        const Form form = profile->column ? profile->column->form : FORM_TEXT;
        if (form == FORM_NUMBER || (form == FORM_ARRAY && is_target))
            find_stock_numbers(profile, !name_suggests_classes(profile->name) && !profile->coded);
    }
    share_markers(region, survey);
    apply_markers(region, survey, given);
}
