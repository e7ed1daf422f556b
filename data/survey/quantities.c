/* Warns of numbers that are written with their unit, and so are taken for text. */
#include <string.h>

#include "data/encoders/category_warnings.h"
#include "data/survey/parts.h"

enum { SAMPLED_ROWS = 1000 };

/* An example, if most cells are such. A code such as "12A" has neither a fraction nor a space. */
static const char *find_quantity(Region *region, const Column *column)
{
    Label example = {0};
    int64_t balance = 0;
    TextScan cells = text_scan_start(column);
    for (int64_t row = 0; row < column->table->rows; row += divide_up(column->table->rows, SAMPLED_ROWS)) {
        const Slice cell = text_scan_at(&cells, row);
        if (missing_has_text(column->missing, cell, column->decimal))
            continue;
        const Label text = slice_excerpt(cell);
        const bool has_unit = text_is_quantity(text.text) && strpbrk(text.text, "., ") &&
                              numeral_read(cell, DECIMAL_EITHER, &(double){0}) == NUMERAL_NONE;
        balance += has_unit ? 1 : -1;
        if (has_unit && !*example.text)
            example = text;
    }
    text_scan_finish(&cells);
    return balance > 0 ? region_text(region, example.text) : NULL;
}

/* A category whose type is inferred gets that warning when it is fitted. */
void survey_warn_of_quantities(Region *region, Survey *survey)
{
    for (const Profile *column = survey->columns.items;
         column < survey->columns.items + survey->columns.count; column++) {
        const bool is_unheard =
            column->content == CONTENT_SENTENCE ||
            (column->content == CONTENT_CATEGORY && (column->is_key || column->names_things));
        const char *example = is_unheard && column->spelt ? find_quantity(region, column->spelt) : NULL;
        if (example)
            APPEND(region, survey->warnings,
                   region_format(
                       region,
                       "column '%.100s' looks numeric, but cells such as '%s' make it text; to use its "
                       "amounts, take the unit out of the cells",
                       column->name, example));
    }
}
