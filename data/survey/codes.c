/* Tells whole numbers that name things, such as 00417 or a card's number, from amounts. */
#include <math.h>

#include "data/survey/parts.h"

enum { EXACT_DIGITS = 15, LONG_DIGITS = 9 };

Spelling column_spelling(const Column *text)
{
    int64_t digits_only = 0, other_numerals = 0, words = 0;
    Spelling found = {0};
    TextScan cells = text_scan_start(text);
    for (int64_t row = 0; row < text->table->rows; row++) {
        const Slice cell = slice_trim_fully(text_scan_at(&cells, row));
        int64_t digits = 0;
        double value;
        while (digits < cell.length && is_digit(cell.bytes[digits]))
            digits++;
        if (missing_has_text(text->missing, cell, text->decimal))
            continue;
        if (digits == cell.length) {
            digits_only++;
            found.coded |= digits > EXACT_DIGITS || (digits > 1 && *cell.bytes == '0');
        } else if (numeral_read(cell, text->decimal, &value) == NUMERAL_NONE) {
            words++;
        } else {
            other_numerals += value != floor(value) || value >= 0; /* -99 may be a gap among codes */
        }
    }
    text_scan_finish(&cells);
    found.coded &= other_numerals == 0;
    found.mixed = words > 0 && digits_only > words;
    return found;
}

/* Long numbers of one length. Large amounts vary in length, or else are rounded. */
static bool has_long_numbers(const Profile *column)
{
    if (column->least < pow(10, LONG_DIGITS - 1) || floor(log10(column->least)) != floor(log10(column->most)))
        return column->least >= pow(10, EXACT_DIGITS);
    Scan values = {column->values};
    bool rounded = true;
    for (int64_t row = 0; rounded && row < column->values->count; row++)
        rounded = !(fmod(SCAN_GET(&values, double, row), 100) > 0);
    scan_finish(&values);
    return !rounded;
}

bool profile_looks_coded(const Profile *column)
{
    return column->whole &&
           (column->coded || has_long_numbers(column) || name_suggests_numbering(column->name));
}
