/* Finds a row of totals by adding up the columns of numbers. */
#include "data/sources/totals.h"

#include <math.h>

#include "engine/base/workers.h"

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
    double top, room[RUN_ROWS];
    cells_get(column->cells, first_row, 1, &top);
    Sum below_top = {0};
    for (int64_t first = first_row + 1; first < column->table->rows; first += RUN_ROWS) {
        const int64_t count = min64(RUN_ROWS, column->table->rows - first);
        const double *values = cells_view(column->cells, first, count, room);
        for (int64_t i = 0; i < count; i++) {
            if (fabs(values[i]) > below_top.largest && is_total(values[i], add_term(below_top, top)))
                return (Total){first + i, add_term(below_top, top).terms};
            below_top = add_term(below_top, values[i]);
        }
    }
    return is_total(top, below_top) ? (Total){first_row, below_top.terms} : (Total){0};
}

typedef struct {
    int64_t first_row, count;
    const Column *columns[MOST_COLUMNS];
    Total totals[MOST_COLUMNS];
} Search;

static void search_column(void *context, int64_t index)
{
    Search *search = context;
    search->totals[index] = find_total(search->columns[index], search->first_row);
}

void totals_warn(const Table *table, int64_t first_row, Reporter *reporter)
{
    const int64_t rows = table->rows - first_row;
    if (rows <= FEWEST_TERMS || rows > MOST_ROWS)
        return;
    Search search = {first_row};
    for (int64_t i = 0; i < table->columns.count && search.count < MOST_COLUMNS; i++)
        if (table->columns.items[i]->form == FORM_NUMBER)
            search.columns[search.count++] = table->columns.items[i];
    workers_run(rows > RUN_ROWS ? table->threads : 1, search.count, search_column, &search);
    for (int64_t i = 0; i < search.count; i++) {
        const Total total = search.totals[i];
        int64_t terms = 0;
        for (int64_t k = 0; k <= i; k++)
            terms += search.totals[k].row == total.row ? search.totals[k].terms : 0;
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
