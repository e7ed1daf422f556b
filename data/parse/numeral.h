/* Numbers as people write them, read exactly: each gives the double nearest to what was written. */
#pragma once

#include "data/parse/slice.h"

typedef enum {
    DECIMAL_POINT,
    DECIMAL_COMMA,
    DECIMAL_EITHER, /* not known: 1,5 and 1.5 both read, but 1,234 is ambiguous */
} DecimalMark;

typedef enum { NUMERAL_NONE, NUMERAL_READ, NUMERAL_AMBIGUOUS } NumeralOutcome;

/* Digits with a sign, a fraction and an exponent, and nothing else. */
bool numeral_read_plain(Slice text, char mark, double *value);

/* Gives NAN for each that is not plain, and says whether all were. */
bool numerals_read_plain(const Slices *texts, char mark, double *values);

/* Also thousands separators, currency signs, percentages, full-width digits, and (1) or 1- for -1. */
NumeralOutcome numeral_read(Slice text, DecimalMark mark, double *value);

/* The shortest spelling; `single` for a value that was a float. */
Label numeral_spell(double value, bool single);
