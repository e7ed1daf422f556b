/* The spellings and values that stand for "no value". */
#pragma once

#include "data/parse/numeral.h"
#include "engine/base/options.h"

/* An empty cell is always missing. Words match in any case, and numbers by value. */
typedef struct {
    TextList words;
    int64_t usual_count; /* of the words, the first so many were not asked for */
    NumberList values;
    bool initials[256]; /* the bytes that a missing cell can start with: most cells need no closer look */
} Missing;

Missing *missing_new(Region *region, TextList markers, bool with_usual_words);
bool missing_matches(const Missing *missing, Slice text, DecimalMark mark);

/* Whether the word is missing only because it is one of the usual ones. */
bool missing_by_default(const Missing *missing, Slice word);

static inline bool missing_has_text(const Missing *missing, Slice text, DecimalMark mark)
{
    return text.length == 0 || ((missing->initials[(uint8_t)*text.bytes] || missing->values.count > 0) &&
                                missing_matches(missing, text, mark));
}

/* A float that was stored as -999.9 matches the marker -999.9. */
static inline bool missing_has_float(const Missing *missing, float value)
{
    for (int64_t i = 0; i < missing->values.count; i++)
        if ((float)missing->values.items[i] == value)
            return true;
    return false;
}

static inline bool missing_has_value(const Missing *missing, double value)
{
    for (int64_t i = 0; i < missing->values.count; i++)
        if (missing->values.items[i] == value)
            return true;
    return false;
}
