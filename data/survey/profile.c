/* Measures one column: what it holds, its range, and how its values follow each other. */
#include <math.h>
#include <xxhash.h>

#include "data/encoders/classes.h"
#include "data/encoders/na_class.h"
#include "data/survey/parts.h"
#include "data/table/dates.h"

enum { MOST_REMEMBERED = 65536, MANY_PHRASES = 100, MOST_CODES = 1000 };

/* Numbers values as they first come. Once it is full, every value that it does not know counts as new. */
typedef struct {
    Dictionary hashes;
    int64_t count;
} Numbering;

static int64_t number_of(Numbering *numbering, const void *bytes, int64_t length)
{
    XXH64_hash_t hash = XXH3_64bits(bytes, (size_t)length);
    Slice key = {(const char *)&hash, sizeof hash};
    int32_t code = dictionary_find(&numbering->hashes, key);
    if (code >= 0)
        return code;
    if (numbering->count < MOST_REMEMBERED)
        dictionary_add(&numbering->hashes, key);
    return numbering->count++;
}

static void measure_values(Profile *profile)
{
    Numbering seen = {0};
    Scan values = {profile->values};
    double last = NAN;
    profile->present = profile->runs = profile->rises = profile->steps_of_one = 0;
    profile->whole = true;
    profile->least = profile->most = NAN;
    for (int64_t row = 0; row < profile->values->count; row++) {
        double value = SCAN_GET(&values, double, row) + 0.0; /* -0 is 0 */
        if (isnan(value))
            continue;
        number_of(&seen, &value, sizeof value);
        profile->present++;
        profile->runs += value != last;
        profile->rises += value > last;
        profile->steps_of_one += value == last + 1;
        profile->least = fmin(profile->least, value);
        profile->most = fmax(profile->most, value);
        profile->whole &= value == floor(value);
        last = value;
    }
    profile->distinct = seen.count;
    dictionary_free(&seen.hashes);
    scan_finish(&values);
}

static bool is_marker(const Column *column, double value)
{
    const bool single =
        column->source_columns[0]->has_numbers && column->source_columns[0]->type == NUMBER_F32;
    return single ? missing_has_float(column->missing, (float)value)
                  : missing_has_value(column->missing, value);
}

static void measure_numbers(Profile *profile, const Column *column)
{
    Scan values = {profile->values = column->cells}, bad_cells = {column->bad_cells};
    for (int64_t row = 0; column->missing->values.count > 0 && row < column->table->rows; row++)
        if (is_marker(column, SCAN_GET(&values, double, row)))
            SCAN_SET(&values, double, row, NAN);
    for (int64_t i = 0; i < column->bad_cells->count; i++) {
        const BadCell *bad_cell = scan_run(&bad_cells, i, 1);
        profile->strays += bad_cell->flaw == FLAW_NOT_A_NUMBER &&
                           !missing_has_text(column->missing, slice_of(bad_cell->text), column->decimal);
    }
    scan_finish(&values);
    scan_finish(&bad_cells);
    profile->content = CONTENT_NUMBER;
    measure_values(profile);
}

static void measure_dates(Profile *profile, const Column *column)
{
    Table *table = column->table;
    Error doubt;
    profile->content = CONTENT_DATE;
    Scan moments = {column_read_dates(column, &(DateStyle){NULL, -1}, &doubt)};
    if (!moments.cells) {
        profile->left_out = "holds dates that need a 'format' under data.columns, or cells that are no dates";
        return;
    }
    Scan values = {profile->values = cells_new(&table->storage, sizeof(double), table->rows)};
    for (int64_t row = 0; row < table->rows; row++) {
        Moment moment = SCAN_GET(&moments, Moment, row);
        SCAN_SET(&values, double, row, moment.wall - (isnan(moment.offset) ? 0 : moment.offset));
        profile->has_clock |= fabs(fmod(moment.wall, DAY_SECONDS)) > 0;
        if (!isnan(moment.wall))
            profile->weekdays |= 1U << date_calendar(moment.wall).weekday;
    }
    scan_finish(&values);
    scan_finish(&moments);
    cells_release(moments.cells);
    measure_values(profile);
}

static int64_t count_words(Slice text)
{
    int64_t words = 0;
    for (int64_t i = 0; i < text.length; i++)
        words += !is_blank(text.bytes[i]) && (i == 0 || is_blank(text.bytes[i - 1]));
    return words;
}

/* The column gets a list of gaps that lacks it. */
static void keep_na_class(Profile *profile, Column *column)
{
    Region *region = column->table->region;
    Dictionary spellings = {0};
    TextScan cells = text_scan_start(column);
    for (int64_t row = 0; row < column->table->rows && spellings.count <= MOST_CODES; row++)
        dictionary_add(&spellings, text_scan_at(&cells, row));
    text_scan_finish(&cells);
    const Slice word = find_na_class(&spellings, column->missing);
    dictionary_free(&spellings);
    if (word.length == 0)
        return;
    TextList gaps = {0};
    for (int64_t i = 0; i < column->missing->words.count; i++)
        if (!slice_equals_any_case(word, column->missing->words.items[i]))
            APPEND(region, gaps, column->missing->words.items[i]);
    profile->na_class = word.bytes;
    profile->missing = column->missing = missing_new(region, gaps, false);
}

/* Training then takes 1 and 1.0 for one class. */
static bool are_numbered_classes(const Column *column)
{
    TextScan cells = text_scan_start(column);
    bool numbered = true;
    for (int64_t row = 0; numbered && row < column->table->rows; row++) {
        const Slice text = slice_trim_fully(text_scan_at(&cells, row));
        numbered = missing_has_text(column->missing, text, column->decimal) ||
                   class_number_name(text, column->decimal, &(Label){{0}});
    }
    text_scan_finish(&cells);
    return numbered;
}

/* Thai, Lao, kana and Han, by the first byte of their three. */
static int64_t count_unspaced(Slice text)
{
    int64_t count = 0;
    for (int64_t i = 0; i + 1 < text.length; i++) {
        const uint8_t lead = (uint8_t)text.bytes[i];
        count += (lead >= 0xe3 && lead <= 0xe9) || (lead == 0xe0 && (uint8_t)text.bytes[i + 1] >= 0xb8);
    }
    return count;
}

static void measure_text(Profile *profile, Column *column)
{
    Table *table = column->table;
    keep_na_class(profile, column);
    const bool numbered = are_numbered_classes(column);
    Numbering codes = {0};
    Buffer plain = {0};
    TextScan cells = text_scan_start(column);
    Scan values = {profile->values = cells_new(&table->storage, sizeof(double), table->rows)};
    int64_t words = 0, unspaced = 0;
    for (int64_t row = 0; row < table->rows; row++) {
        Label number;
        Slice text = slice_with_plain_spaces(slice_trim_fully(text_scan_at(&cells, row)), &plain);
        bool absent = missing_has_text(column->missing, text, column->decimal);
        if (numbered && !absent && class_number_name(text, column->decimal, &number))
            text = slice_of(number.text);
        SCAN_SET(&values, double, row, absent ? NAN : (double)number_of(&codes, text.bytes, text.length));
        words += absent ? 0 : count_words(text);
        unspaced += count_unspaced(text);
    }
    scan_finish(&values);
    text_scan_finish(&cells);
    buffer_free(&plain);
    dictionary_free(&codes.hashes);
    measure_values(profile);
    profile->unspaced = unspaced > 2 * words;
    const double rows = (double)max64(profile->present, 1);
    profile->mean_words =
        (profile->unspaced ? (double)unspaced / UNSPACED_WORD_CHARACTERS : (double)words) / rows;
    bool sentences = profile_is_varied(profile)
                         ? profile->mean_words >= 2
                         : profile->mean_words >= 4 && profile->distinct > MANY_PHRASES;
    profile->content = sentences ? CONTENT_SENTENCE : CONTENT_CATEGORY;
}

/* A target's rows that have a gap are dropped, so only the others say what it holds. */
static void measure_complete_rows(Profile *profile, const Column *column)
{
    const int64_t width = shape_count(column->shape);
    Scan cells = {column->cells};
    bool sums_to_one = column->shape.rank == 1;
    profile->present = 0;
    profile->least = profile->most = NAN;
    profile->whole = true;
    for (int64_t row = 0; row < column->table->rows; row++) {
        const void *cell = scan_run(&cells, row, 1);
        double sum = 0, least = profile->least, most = profile->most;
        bool whole = profile->whole;
        for (int64_t i = 0; i < width; i++) {
            const double value = number_at(cell, column->type, i);
            sum += profile->missing && is_marker(column, value) ? NAN : value;
            least = fmin(least, value);
            most = fmax(most, value);
            whole &= value == floor(value);
        }
        if (isnan(sum))
            continue;
        profile->present++;
        profile->least = least;
        profile->most = most;
        profile->whole = whole;
        sums_to_one &= sum == 1;
    }
    scan_finish(&cells);
    profile->one_hot = sums_to_one && profile->whole && profile->least == 0 && profile->most == 1;
}

static void measure_array(Profile *profile, const Column *column)
{
    profile->content = CONTENT_ARRAY;
    profile->present = column->table->rows;
    profile->least = column->least;
    profile->most = column->most;
    profile->whole = !column->fractional;
    profile->shape = column->shape;
    profile->bytes = column->type == NUMBER_U8;
    if (column->non_finite || profile->missing ||
        (column->shape.rank == 1 && profile->whole && column->most == 1))
        measure_complete_rows(profile, column);
    profile->distinct = profile->least == profile->most ? 1 : profile->present;
}

void profile_make_category(Profile *profile)
{
    if (profile->spelt && profile->content != CONTENT_CATEGORY && profile->content != CONTENT_SENTENCE)
        measure_text(profile, profile->spelt);
    profile->content = CONTENT_CATEGORY;
    profile->encoder = "category";
}

void profile_measure(Profile *profile, Column *column)
{
    const SourceColumn *source_column = column->source_columns[0];
    if (column->form == FORM_ARRAY) {
        measure_array(profile, column);
    } else if (column->form == FORM_NUMBER) {
        measure_numbers(profile, column);
        /* Inference would go by a dataset's shape of [rows, 1], or by the source. */
        profile->encoder = source_column->shape.rank > 0 || source_column->usual_encoder ? "number" : NULL;
    } else if (text_equal(source_column->usual_encoder, "category")) {
        measure_text(profile, column);
        profile->content = CONTENT_CATEGORY;
    } else if (column_holds_dates(column)) {
        measure_dates(profile, column);
        profile->encoder = source_column->usual_encoder ? "datetime" : NULL;
    } else {
        measure_text(profile, column);
        profile_look_for_images(profile, column);
        profile_look_for_videos(profile, column);
        if (profile->content == CONTENT_CATEGORY && source_column->usual_encoder)
            profile->encoder = "category";
    }
}
