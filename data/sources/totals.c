/* Finds a row of totals by adding up the columns of numbers. */
#include "data/sources/totals.h"

#include <math.h>

enum {
    MOST_ROWS = 1 << 20, /* of a spreadsheet */
    MOST_COLUMNS = 8,
    FEWEST_TERMS = 3,         /* in one column */
    TERMS_BEYOND_CHANCE = 10, /* in all the columns that agree on a row */
};

static const double TOLERANCE = 5e-4; /* cells are often rounded after they were added up */

typedef struct {
    double sum, largest;
    int64_t terms; /* that are not zero */
} Sum;

typedef struct {
    int64_t row, terms; /* no terms if there is no total */
} Total;

/* A total is far larger than each of its terms. Values of both signs often add up to the next one by chance.
 */
static bool is_total(double value, Sum sum)
{
    return fabs(value) >= 2 * sum.largest && sum.terms >= FEWEST_TERMS &&
           fabs(value - sum.sum) <= TOLERANCE * fabs(value);
}

static Sum add_term(Sum sum, double value)
{
    double size = fabs(value);
    return size > 0 ? (Sum){sum.sum + value, size > sum.largest ? size : sum.largest, sum.terms + 1} : sum;
}

static Total find_total(const Column *column, int64_t first_row)
{
    Scan values = {column->cells};
    const double top = SCAN_GET(&values, double, first_row);
    Sum below_top = {0};
    Total total = {0};
    for (int64_t row = first_row + 1; row < column->table->rows && !total.terms; row++) {
        const double value = SCAN_GET(&values, double, row);
        if (fabs(value) > below_top.largest && is_total(value, add_term(below_top, top)))
            total = (Total){row, add_term(below_top, top).terms};
        below_top = add_term(below_top, value);
    }
    scan_finish(&values);
    return !total.terms && is_total(top, below_top) ? (Total){first_row, below_top.terms} : total;
}

void totals_warn(const Table *table, int64_t first_row, Reporter *reporter)
{
    const int64_t rows = table->rows - first_row;
    if (rows <= FEWEST_TERMS || rows > MOST_ROWS)
        return;
    Total totals[MOST_COLUMNS];
    for (int64_t i = 0, count = 0; i < table->columns.count && count < MOST_COLUMNS; i++) {
        if (table->columns.items[i]->form != FORM_NUMBER)
            continue;
        const Total total = totals[count++] = find_total(table->columns.items[i], first_row);
        int64_t terms = 0;
        for (int64_t k = 0; k < count; k++)
            terms += totals[k].row == total.row ? totals[k].terms : 0;
        if (terms < TERMS_BEYOND_CHANCE)
            continue;
        Error warning;
        error_set(
            &warning, STATUS_DATA,
            "this row holds the sum of the rows %s it, and is read as data; if it is a total, remove it "
            "and any others",
            total.row == first_row ? "below" : "above");
        row_blame(table, NULL, total.row, &warning);
        report_warning(reporter, "%s", warning.message);
        return;
    }
}
