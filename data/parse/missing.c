/* Recognises cells that stand for "no value". */
#include "data/parse/missing.h"

#include <ctype.h>

Missing *missing_new(Region *region, TextList markers, bool with_usual_words)
{
    static const char *const usual[] = {"NA", "N/A", "NaN", "null", "?", "#N/A"};
    Missing *missing = NEW(region, Missing);
    for (int64_t i = 0; with_usual_words && i < COUNT_OF(usual); i++)
        APPEND(region, missing->words, usual[i]);
    missing->usual_count = missing->words.count;
    for (int64_t i = 0; i < markers.count; i++) {
        double value;
        APPEND(region, missing->words, markers.items[i]);
        if (numeral_read_plain(slice_of(markers.items[i]), '.', &value) ||
            numeral_read_plain(slice_of(markers.items[i]), ',', &value))
            APPEND(region, missing->values, value);
    }
    for (int64_t i = 0; i < missing->words.count; i++) {
        int initial = (uint8_t)*missing->words.items[i];
        missing->initials[tolower(initial)] = missing->initials[toupper(initial)] = true;
    }
    missing->initials[' '] = missing->initials['\t'] = missing->initials[(uint8_t) * "\u00a0"] = true;
    return missing;
}

bool missing_matches(const Missing *missing, Slice text, DecimalMark mark)
{
    text = slice_trim_fully(text);
    if (text.length == 0)
        return true;
    for (int64_t i = 0; i < missing->words.count; i++)
        if (slice_equals_any_case(text, missing->words.items[i]))
            return true;
    double value;
    return missing->values.count > 0 && numeral_read(text, mark, &value) == NUMERAL_READ &&
           missing_has_value(missing, value);
}

bool missing_by_default(const Missing *missing, Slice word)
{
    for (int64_t i = missing->words.count - 1; i >= 0; i--)
        if (slice_equals_any_case(word, missing->words.items[i]))
            return i < missing->usual_count;
    return false;
}
