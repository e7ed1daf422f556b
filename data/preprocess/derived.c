/* Runs a formula over every row. */
#include "data/preprocess/derived.h"

#include <math.h>

#include "data/parse/formula.h"

/* Of the series that starts at `first`. */
static double series_max(Table *table, Cells *cells, int64_t first)
{
    Scan values = {cells};
    double most = NAN;
    for (int64_t row = first;
         row < table->rows && (row == first || !(row_marks(table, row) & ROW_STARTS_SERIES)); row++)
        most = fmax(most, SCAN_GET(&values, double, row));
    scan_finish(&values);
    return most;
}

Column *feature_compute(const Feature *feature)
{
    Table *table = feature->table;
    Region scratch = {0};
    Formula formula = {0};
    formula_parse(&scratch, ((const ColumnOptions *)feature->choice.spec)->formula, &formula, &(Error){0});
    int64_t count = formula.operands.count;
    double *values = NEW_ARRAY(&scratch, double, count);
    Scan *operands = NEW_ARRAY(&scratch, Scan, count);
    for (int64_t i = 0; i < count; i++)
        operands[i].cells = feature->operands.items[i]->cells;
    Column *column = table_add_numbers(table, feature->name);
    Scan out = {column->cells};
    for (int64_t row = 0; row < table->rows; row++) {
        for (int64_t i = 0; i < count; i++) {
            if (!formula.operands.items[i].series_max)
                values[i] = SCAN_GET(&operands[i], double, row);
            else if (row_marks(table, row) & ROW_STARTS_SERIES)
                values[i] = series_max(table, operands[i].cells, row);
        }
        SCAN_SET(&out, double, row, formula_evaluate(&formula, values));
    }
    scan_finish(&out);
    for (int64_t i = 0; i < count; i++)
        scan_finish(&operands[i]);
    region_free(&scratch);
    return feature_encoder(feature)->form == FORM_TEXT ? table_spell_numbers(table, column) : column;
}
