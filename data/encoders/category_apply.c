/* Turns the codes of a category's values into its classes, and reports the values that training did not see.
 */
#include "data/encoders/category_steps.h"
#include "data/encoders/category_warnings.h"
#include "data/encoders/classes.h"

int32_t category_find_class(const Dictionary *classes, const Column *column, Slice value)
{
    Label number;
    int32_t found = dictionary_find(classes, value);
    if (found < 0 && class_number_name(value, column->decimal, &number))
        found = dictionary_find(classes, slice_of(number.text));
    return found < 0 ? class_find_boolean(classes, column, value) : found;
}

void category_index(Feature *stored)
{
    stored->lookup = names_index(stored->region, category_classes(stored));
}

/* For each value, its class or ABSENT. */
static int32_t *match_classes(const Feature *feature)
{
    const Dictionary *values = category_state(feature)->values;
    int32_t *matches = allocate((size_t)values->count * sizeof *matches);
    Region scratch = {0};
    const Dictionary *known =
        feature->lookup ? feature->lookup : names_index(&scratch, category_classes(feature));
    for (int32_t code = 0; code < values->count; code++)
        matches[code] = category_find_class(known, feature->column, dictionary_text(values, code));
    region_free(&scratch);
    return matches;
}

static bool reject_unseen(const Feature *feature, int64_t row, Slice value, Error *error)
{
    if ((row_marks(feature->table, row) & (ROW_NO_TARGET | ROW_INCOMPLETE)) ||
        row_split(feature->table, row) == SPLIT_NONE)
        return true;
    bool held_out = !feature->restored && row < feature->table->sources[SPLIT_TRAIN].rows;
    const char *advice =
        !held_out ? "rename it with 'map', or leave such rows out"
        : classes_look_like_amounts(category_classes(feature))
            ? "it seems to hold amounts, which need loss: mse and no softmax, or the type bins"
        : feature->table->windowed ? "hold out fewer of the latest rows, or rename it with 'map'"
                                   : "split: stratified keeps every class in training";
    return table_reject(feature->table, feature->column, row, error,
                        "the training rows have no class '%s' in column '%s'; %s", slice_excerpt(value).text,
                        feature->name, advice);
}

typedef struct {
    Cells *cells;
    const int32_t *matches;
    int32_t count, other;
} Matching;

static void match_run(void *context, int64_t first, int64_t count)
{
    const Matching matching = *(const Matching *)context;
    int32_t codes[RUN_ROWS];
    cells_get(matching.cells, first, count, codes);
    for (int64_t i = 0; i < count; i++)
        codes[i] =
            codes[i] == ABSENT || codes[i] >= matching.count ? matching.other : matching.matches[codes[i]];
    cells_write(matching.cells, first, count, codes);
}

/* Where some value has no class, the rows are taken in order, to report those that have it. */
static bool match_and_report(const Feature *feature, Matching matching, Error *error)
{
    Table *table = feature->table;
    const Dictionary *values = category_state(feature)->values;
    const int32_t *matches = matching.matches;
    const bool has_statistics = category_statistics(feature);
    int32_t example = ABSENT;
    int64_t unseen = 0;
    Scan cells = {matching.cells};
    bool going = true;
    for (int64_t row = 0; going && row < table->rows; row++) {
        int32_t *cell = scan_edit(&cells, row), code = *cell;
        *cell = code == ABSENT || code >= values->count || matches[code] < 0 ? matching.other : matches[code];
        if (code == ABSENT || code >= values->count || matches[code] >= 0)
            continue;
        if (has_statistics)
            *cell = -1;
        else if (feature->is_target)
            going = reject_unseen(feature, row, dictionary_text(values, code), error);
        else if (row >= table->sources[SPLIT_TRAIN].rows && unseen++ == 0)
            example = code;
    }
    if (unseen > 0 && !category_options(feature)->max_classes)
        report_warning(table->reporter,
                       "column '%s': %s %s a class that training did not see, such as '%s', and so the slot "
                       "for unseen values",
                       feature->name, format_count(unseen).text, unseen == 1 ? "row has" : "rows have",
                       slice_excerpt(dictionary_text(values, example)).text);
    scan_finish(&cells);
    return going;
}

bool category_apply(Feature *feature, Error *error)
{
    Table *table = feature->table;
    Dictionary *values = category_state(feature)->values;
    int32_t *matches = match_classes(feature);
    feature->cells = cells_to_edit(&table->storage, feature->cells);
    Matching matching = {feature->cells, matches, values->count,
                         feature->is_target ? 0 : (int32_t)category_classes(feature).count};
    bool all_match = true;
    for (int32_t code = 0; code < values->count; code++)
        all_match &= matches[code] >= 0;
    if (all_match)
        table_for_runs(table, 0, table->rows, match_run, &matching);
    const bool going = all_match || match_and_report(feature, matching, error);
    free(matches);
    if (!table->base) /* no other view will need them */
        dictionary_free(values);
    return going;
}
