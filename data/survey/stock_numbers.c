/* Recognises the numbers that instruments and surveys write for a gap, such as -999 and 9999.9. */
#include "data/survey/stock_numbers.h"

#include <math.h>

enum { FEWEST_OTHERS = 3 };

static const double HUGE_FILL = 1e20; /* from here up lie netCDF's, GRIB's and the largest float */

void extremes_add(Extremes *extremes, double value)
{
    for (int side = 0; side < 2 && !isnan(value); side++) {
        Extreme *items = extremes->sides[side].items;
        int *count = &extremes->sides[side].count, at = *count;
        const double sign = side == 0 ? -1 : 1;
        while (at > 0 && sign * value > sign * items[at - 1].value)
            at--;
        if (at > 0 && items[at - 1].value == value) {
            items[at - 1].count++;
        } else if (at < EXTREMES_KEPT) {
            *count += *count < EXTREMES_KEPT;
            memmove(items + at + 1, items + at, (size_t)(*count - 1 - at) * sizeof *items);
            items[at] = (Extreme){value, 1};
        }
    }
}

/* All nines, but for a last 8 or 7 that tells one kind of gap from another; or all eights or sevens. */
static bool repeats_a_digit(const char *numeral)
{
    const char *digits = numeral + (*numeral == '-');
    const size_t run = strspn(digits, (char[]){*digits, '.', '\0'});
    const bool variant = *digits == '9' && run >= 2 && strchr("78", digits[run]) && strlen(digits) == run + 1;
    return *digits >= '7' && (variant || !digits[run]) && (*digits == '9' || run >= 2);
}

static bool is_stock_number(double value)
{
    static const double others[] = {-200,      -666,      -999.25,   -32767,     INT16_MIN, -INT32_MAX,
                                    INT32_MIN, INT16_MAX, INT32_MAX, UINT16_MAX, UINT32_MAX};
    for (int64_t i = 0; i < COUNT_OF(others); i++)
        if (value == others[i])
            return true;
    if (fabs(value) >= HUGE_FILL)
        return true;
    const bool large = value <= -9 || value >= 99;
    return large && (repeats_a_digit(numeral_spell(value, false).text) ||
                     repeats_a_digit(numeral_spell(value, true).text));
}

/* `next` is the nearest true value. Amounts often have a long upper tail, so a high number must lie further.
 */
static bool stands_apart(Extreme stock, double next)
{
    const double share = next / stock.value;
    if (fabs(stock.value) >= HUGE_FILL)
        return share < 1e-6;
    if (stock.value < 0 && stock.value > -50)
        return stock.count > 1 && next >= 0;
    if (stock.value < 0)
        return share <= (stock.count > 1 ? 0.5 : 0.1);
    const double cents = fmod(stock.value, 1);
    const bool is_price = cents > 0 && fabs(cents - fmod(next, 1)) < 1e-3; /* 999.99 above 19.99 */
    return !is_price && share < (stock.count > 1 ? 0.2 : 0.01);
}

NumberList extremes_stock_numbers(Region *region, const Extremes *extremes, bool also_high)
{
    NumberList found = {0};
    for (int side = 0; side <= also_high; side++) {
        const Extreme *items = extremes->sides[side].items;
        const int count = extremes->sides[side].count;
        int taken = 0;
        for (int i = 0; i + 1 < count && (items[i].value > 0) == side && is_stock_number(items[i].value);
             i++) {
            const bool is_plain = items[i].value <= -99 || fabs(items[i].value) >= HUGE_FILL;
            if ((is_plain || count - i > FEWEST_OTHERS) && stands_apart(items[i], items[i + 1].value))
                taken = i + 1;
        }
        for (int i = 0; i < taken; i++)
            APPEND(region, found, items[i].value);
    }
    return found;
}
