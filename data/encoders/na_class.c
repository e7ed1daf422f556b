/* Judges whether `NA` is one of a column's codes. */
#include "data/encoders/na_class.h"

#include <ctype.h>

enum { FEWEST_PEERS = 3 };

static const char regions[] = " EU EMEA APAC LATAM ";

/* Those of the United States and Canada: NA is none of them. */
static const char states[] =
    " AB AK AL AR AZ BC CA CO CT DC DE FL GA GU HI IA ID IL IN KS KY LA MA MB MD ME MI MN "
    "MO MS MT NB NC ND NE NH NJ NL NM NS NT NU NV NY OH OK ON OR PA PE PR QC RI SC SD SK "
    "TN TX UT VA VI VT WA WI WV WY YT ";

static bool is_listed(const char *list, Slice code)
{
    for (const char *at = list; at[1]; at = strchr(at + 1, ' '))
        if ((int64_t)strcspn(at + 1, " ") == code.length &&
            memcmp(at + 1, code.bytes, (size_t)code.length) == 0)
            return true;
    return false;
}

/* As many letters, in the same case; Na also goes with K. */
static bool is_peer(Slice code, Slice word)
{
    const bool is_symbol = isupper((uint8_t)word.bytes[0]) && islower((uint8_t)word.bytes[1]);
    bool alike = code.length == word.length || (is_symbol && code.length == 1);
    for (int64_t i = 0; alike && i < code.length; i++)
        alike = isalpha((uint8_t)code.bytes[i]) &&
                !isupper((uint8_t)code.bytes[i]) == !isupper((uint8_t)word.bytes[i]);
    return alike;
}

static bool fits_among(Slice word, const Dictionary *cells, const Missing *missing)
{
    int64_t classes = 0, peers = 0, state_codes = 0;
    for (int32_t i = 0; i < cells->count; i++) {
        const Slice cell = slice_trim_fully(dictionary_text(cells, i));
        if (missing_has_text(missing, cell, DECIMAL_EITHER))
            continue;
        if (is_listed(" NA ", word) && is_listed(regions, cell))
            return true;
        classes++;
        peers += is_peer(cell, word);
        state_codes += is_peer(cell, word) && is_listed(states, cell);
    }
    return peers >= FEWEST_PEERS && 4 * peers >= 3 * classes && state_codes < peers;
}

Slice find_na_class(const Dictionary *cells, const Missing *missing)
{
    static const char *const words[] = {"NA", "Na", "na", "NAN"};
    for (int64_t i = 0; i < COUNT_OF(words); i++) {
        const Slice word = slice_of(words[i]);
        bool occurs = false;
        for (int32_t code = 0; !occurs && code < cells->count; code++) {
            const Slice cell = slice_trim_fully(dictionary_text(cells, code));
            occurs = cell.length == word.length && memcmp(cell.bytes, word.bytes, (size_t)word.length) == 0;
        }
        if (occurs && missing_by_default(missing, word) && fits_among(word, cells, missing))
            return word;
    }
    return slice_of("");
}
