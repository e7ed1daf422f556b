/* Checks the weights, and brings their mean to 1, so that their unit does not change the learning rate. */
#include "data/preprocess/weights.h"

#include <math.h>

/* A row with no target is no example, so it needs no weight. */
static bool reject_unusable(const Column *column, Error *error)
{
    Table *table = column->table;
    Scan values = {column->cells};
    bool going = true;
    for (int64_t row = 0; going && row < table->rows; row++) {
        const double value = SCAN_GET(&values, double, row);
        if ((value >= 0 && isfinite(value)) || (row_marks(table, row) & (ROW_NO_TARGET | ROW_BAD)))
            continue;
        going = table_reject(table, column, row, error,
                             "the weight '%s' must be a number from 0 up, and here it is %s", column->name,
                             isnan(value) ? "missing" : format_double(value).text);
    }
    scan_finish(&values);
    return going;
}

static double mean_weight(const Column *column)
{
    const SourceRange *source = table_main_source(column->table);
    Scan values = {column->cells};
    double mean = 0, count = 0;
    for (int64_t row = source->first_row; row < source->first_row + source->rows; row++)
        if (!(row_marks(column->table, row) & (ROW_NO_TARGET | ROW_BAD)))
            mean += (SCAN_GET(&values, double, row) - mean) / ++count;
    scan_finish(&values);
    return count > 0 ? mean : 1;
}

bool weights_prepare(Plan *plan, Error *error)
{
    Table *table = plan->table;
    if (!plan->weight)
        return true;
    TRY(reject_unusable(plan->weight, error));
    const double mean = mean_weight(plan->weight);
    if (!(mean > 0))
        return fail(error, STATUS_DATA, "the weight '%s' is 0 in every row", plan->weight->name);
    Scan values = {plan->weight->cells},
         weights = {plan->weights = cells_new(&table->storage, sizeof(float), table->rows)};
    for (int64_t row = 0; row < table->rows; row++)
        SCAN_SET(&weights, float, row, (float)fmax(0, SCAN_GET(&values, double, row) / mean));
    scan_finish(&values);
    scan_finish(&weights);
    return true;
}
