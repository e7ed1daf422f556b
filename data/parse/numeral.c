/* Reads numbers from text: a fast exact path for plain ones, and a slow one that takes off their dress. */
#include "data/parse/numeral.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "data/parse/numeral_lanes.h"
#include "data/parse/word.h"

enum { LONGEST_NUMERAL = 400, DIGITS_IN_64_BITS = 19 };

static const double powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
                                1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

/* digits * 10^exponent, where one rounded operation on exact operands gives it. */
static inline bool scale_exactly(uint64_t digits, int64_t exponent, double *value)
{
    if (llabs(exponent) >= COUNT_OF(powers))
        return false;
    double power = powers[llabs(exponent)];
    if (digits <= (uint64_t)1 << DBL_MANT_DIG) {
        *value = exponent < 0 ? (double)(int64_t)digits / power : (double)(int64_t)digits * power;
        return true;
    }
    /* Rounding twice is harmless unless the wider result lies next to the midpoint of two doubles. */
    long double wide = exponent < 0 ? (long double)digits / power : (long double)digits * power;
    *value = (double)(wide * (1 + 2 * LDBL_EPSILON));
    return LDBL_MANT_DIG >= 64 && *value == (double)(wide * (1 - 2 * LDBL_EPSILON));
}

static bool convert_slowly(Slice text, char mark, double *value)
{
    char copy[LONGEST_NUMERAL + 1];
    if (text.length > LONGEST_NUMERAL)
        return false;
    for (int64_t i = 0; i < text.length; i++)
        copy[i] = text.bytes[i] == mark ? '.' : text.bytes[i];
    copy[text.length] = '\0';
    *value = strtod(copy, NULL);
    return isfinite(*value);
}

static inline const char *take_digits(const char *at, const char *end, uint64_t *digits)
{
    uint64_t sum = *digits;
    for (; at < end && is_digit(*at); at++)
        sum = sum * 10 + (uint64_t)(*at - '0');
    *digits = sum;
    return at;
}

static bool read_exponent(const char *at, const char *end, int64_t *exponent)
{
    if ((*at | ' ') != 'e' || ++at == end)
        return false;
    bool negative = *at == '-';
    at += negative || *at == '+';
    uint64_t size = 0;
    if (at == end || end - at > 4 || take_digits(at, end, &size) != end)
        return false;
    *exponent += negative ? -(int64_t)size : (int64_t)size;
    return true;
}

/* Up to eight digits, or seven and a mark. `decimals` is -1 if there is no mark. */
static inline bool read_word(const char *text, int64_t length, char mark, uint64_t *digits, int *decimals)
{
    uint64_t word = word_load(text, length) ^ word_filled('0', length);
    int at = word_find(word, (uint8_t)(mark ^ '0'));
    if (at < WORD_BYTES) {
        uint64_t before = ((uint64_t)1 << 8 * at) - 1;
        word = (word & before) << 8 | (word & ~before << 8);
    }
    *decimals = WORD_BYTES - 1 - at;
    uint64_t pairs = (word * 10 + (word >> 8)) & 0x00ff00ff00ff00ffU;
    uint64_t fours = (pairs * 100 + (pairs >> 16)) & 0x0000ffff0000ffffU;
    *digits = (uint32_t)(fours * 10000 + (fours >> 32));
    return ((word | (word + (0x80 - 10) * EVERY_BYTE)) & HIGH_BITS) == 0;
}

/* The usual case, with no sign: up to 15 bytes and no exponent, so digits and power are both exact. */
__attribute__((always_inline)) static inline bool read_short(Slice text, char mark, double *value)
{
    int64_t tail = min64(text.length, WORD_BYTES), head = text.length - tail;
    uint64_t digits, leading;
    int decimals, leading_decimals;
    if (tail == 0 || head >= WORD_BYTES || !read_word(text.bytes + head, tail, mark, &digits, &decimals) ||
        (tail == 1 && decimals == 0))
        return false;
    if (head > 0) {
        if (!read_word(text.bytes, head, mark, &leading, &leading_decimals) ||
            (decimals >= 0 && leading_decimals >= 0))
            return false;
        digits += leading * (decimals < 0 ? 100000000 : 10000000);
        decimals = leading_decimals < 0 ? decimals : leading_decimals + WORD_BYTES;
    }
    *value = (double)(int64_t)digits / powers[max64(decimals, 0)];
    return true;
}

/* Kept out of line, so that the usual case saves no registers for it. */
__attribute__((noinline)) static bool read_long(Slice text, char mark, double *value)
{
    const char *start = text.bytes, *end = start + text.length;
    uint64_t digits = 0;
    const char *at = take_digits(start, end, &digits);
    int64_t count = at - start, exponent = 0;
    if (at < end && *at == mark) {
        const char *fraction = at + 1;
        at = take_digits(fraction, end, &digits);
        exponent = fraction - at;
        count -= exponent;
    }
    if (count == 0 || (at < end && !read_exponent(at, end, &exponent)))
        return false;
    for (; count > DIGITS_IN_64_BITS && (*start == '0' || *start == mark); start++)
        count -= *start == '0';
    return (count <= DIGITS_IN_64_BITS && scale_exactly(digits, exponent, value)) ||
           convert_slowly(text, mark, value);
}

__attribute__((always_inline)) static inline bool read_plain(Slice text, char mark, double *value)
{
    if (text.length == 0)
        return false;
    bool negative = *text.bytes == '-';
    text = slice_from(text, negative | (*text.bytes == '+'));
    if (!read_short(text, mark, value) && !read_long(text, mark, value))
        return false;
    static const double signs[] = {1, -1}; /* a branch on the sign would be mispredicted half the time */
    *value *= signs[negative];
    return true;
}

bool numeral_read_plain(Slice text, char mark, double *value)
{
    return read_plain(text, mark, value);
}

bool numerals_read_plain(const Slices *texts, char mark, double *values)
{
    if (numeral_lanes_read(texts, mark, values))
        return true;
    bool all_read = true;
    for (int64_t i = 0; i < texts->count; i++) {
        if (!isnan(values[i]) || read_plain(slices_at(texts, i), mark, &values[i]))
            continue;
        values[i] = NAN;
        all_read = false;
    }
    return all_read;
}

static bool take_currency(Slice *text)
{
    static const char *const signs[] = {"$", "€", "£", "¥", "₹"};
    if (text->length > 0 && is_digit(*text->bytes) && is_digit(text->bytes[text->length - 1]))
        return false;
    for (int64_t i = 0; i < COUNT_OF(signs); i++)
        if (slice_take_prefix(text, signs[i]) || slice_take_suffix(text, signs[i]))
            return true;
    return false;
}

static bool take_minus(Slice *text)
{
    if (text->length > 2 && text->bytes[0] == '(' && slice_take_suffix(text, ")"))
        return slice_take_prefix(text, "(");
    return slice_take_prefix(text, "-") || slice_take_prefix(text, "\u2212") ||
           slice_take_suffix(text, "-"); /* as ledgers write it */
}

static bool take_separator(Slice *text, char mark)
{
    static const char *const separators[] = {" ", "'", "\u00a0", "\u202f", "\u2009", "\u2019"};
    for (int64_t i = 0; i < COUNT_OF(separators); i++)
        if (slice_take_prefix(text, separators[i]))
            return true;
    return slice_take_prefix(text, mark == '.' ? "," : ".");
}

/* Moves the whole part to `out` without its separators. Groups are of three, or India's two and three. */
static bool take_groups(Slice *text, char mark, char **out)
{
    bool leading_zero = text->bytes[0] == '0';
    for (int group = 0;; group++) {
        int size = 0;
        for (; text->length > 0 && is_digit(text->bytes[0]); size++, *text = slice_from(*text, 1))
            *(*out)++ = text->bytes[0];
        if (!take_separator(text, mark))
            return group == 0 || size == 3;
        if (leading_zero || size > 3 || size < (group == 0 ? 1 : mark == '.' ? 2 : 3))
            return false;
    }
}

static bool read_dressed(Slice text, char mark, double *value)
{
    text = slice_trim_fully(text);
    bool negative = take_minus(&text), money = take_currency(&text);
    bool percent = !money && slice_take_suffix(&text, "%");
    text = slice_trim_fully(text);
    negative = negative || take_minus(&text);
    if (!negative)
        slice_take_prefix(&text, "+");
    if (text.length == 0 || text.length > LONGEST_NUMERAL || !(is_digit(*text.bytes) || *text.bytes == mark))
        return false;
    char bare[LONGEST_NUMERAL + sizeof "e-2"], *out = bare;
    if (!take_groups(&text, mark, &out))
        return false;
    out = mempcpy(out, text.bytes, (size_t)text.length);
    if (percent)
        out = mempcpy(out, "e-2", 3);
    if (!numeral_read_plain((Slice){bare, out - bare}, mark, value))
        return false;
    *value = negative ? -*value : *value;
    return true;
}

/* A quick way out for words, dates and times. */
static bool may_be_dressed(Slice text)
{
    bool has_digit = false;
    for (int64_t i = 0; i < text.length; i++) {
        char c = text.bytes[i], small = (char)(c | ' ');
        bool joins_digits = c == '-' && i > 0 && i + 1 < text.length && is_digit(text.bytes[i - 1]);
        if (joins_digits || c == ':' || c == '/' || (small >= 'a' && small <= 'z' && small != 'e'))
            return false;
        has_digit |= is_digit(c);
    }
    return has_digit;
}

static bool read_full_width(Slice text, char mark, double *value)
{
    char narrow[LONGEST_NUMERAL];
    int64_t length = 0;
    for (uint32_t character; text.length > 0; text = slice_from(text, 3)) {
        if (*text.bytes != '\xef' || length == LONGEST_NUMERAL || !slice_character(text, &character) ||
            character_narrowed(character) == character)
            return false;
        narrow[length++] = (char)character_narrowed(character);
    }
    return length > 0 && read_dressed((Slice){narrow, length}, mark, value);
}

static bool read_marked(Slice text, char mark, double *value)
{
    return numeral_read_plain(text, mark, value) ||
           (may_be_dressed(text) ? read_dressed : read_full_width)(text, mark, value);
}

NumeralOutcome numeral_read(Slice text, DecimalMark mark, double *value)
{
    if (mark != DECIMAL_EITHER)
        return read_marked(text, mark == DECIMAL_COMMA ? ',' : '.', value) ? NUMERAL_READ : NUMERAL_NONE;
    double with_comma;
    if (!read_marked(text, '.', value))
        return numeral_read(text, DECIMAL_COMMA, value);
    return read_marked(text, ',', &with_comma) && with_comma != *value ? NUMERAL_AMBIGUOUS : NUMERAL_READ;
}

Label numeral_spell(double value, bool single)
{
    if (value != floor(value) || fabs(value) > 0x1p53)
        return single ? format_float((float)value) : format_double(value);
    char digits[24], *at = digits + sizeof digits; /* class labels come this way, and printf is slow */
    int64_t rest = (int64_t)fabs(value);
    do
        *--at = (char)('0' + rest % 10);
    while ((rest /= 10) > 0);
    if (value < 0)
        *--at = '-';
    Label label;
    *(char *)mempcpy(label.text, at, (size_t)(digits + sizeof digits - at)) = '\0';
    return label;
}
