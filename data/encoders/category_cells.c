/* Reads a category's cells, and gives each different value a code. */
#include <ctype.h>
#include <stdatomic.h>

#include "data/encoders/category_steps.h"
#include "data/encoders/classes.h"
#include "data/encoders/na_class.h"
#include "data/table/look_up.h"

enum { NEW_SPELLING = ABSENT - 1, MANY_CLASSES = 1000, ENOUGH_ROWS = 100 };

bool category_rename(const Feature *feature, const Dictionary *renamed, Slice *cell)
{
    const Column *column = feature->column;
    const Slice text = slice_trim_fully(*cell);
    Label number;
    int32_t entry = dictionary_find(renamed, text);
    if (entry < 0 && renamed->count > 0 && class_number_name(text, column->decimal, &number))
        entry = dictionary_find(renamed, slice_of(number.text));
    const char *name = tree_text(tree_item(category_map(feature), entry));
    *cell = name ? slice_of(name) : text;
    return entry >= 0 ? name && *name : !missing_has_text(feature->missing, text, column->decimal);
}

static int32_t value_code(const Feature *feature, const Dictionary *renamed, Slice text)
{
    return category_rename(feature, renamed, &text) ? dictionary_add(category_state(feature)->values, text)
                                                    : ABSENT;
}

/* Text that differs from row to row, such as names and remarks, would only be learnt by heart. */
static bool is_too_varied(const Feature *feature, int64_t rows_seen)
{
    int64_t rows = feature->table->sources[SPLIT_TRAIN].rows,
            classes = category_state(feature)->values->count;
    return !feature->named && rows >= ENOUGH_ROWS && rows_seen <= rows &&
           (classes > MANY_CLASSES || 2 * classes > rows);
}

/* The cells as they were written, and the code of each one's value. */
typedef struct {
    Feature *feature;
    Dictionary renamed, spellings;
    Buffer codes, plain;
    atomic_bool unsettled; /* some row has a new spelling, or lacks its target */
} Coding;

static int32_t code_of_spelling(const Coding *coding, int32_t spelling)
{
    return spelling < 0 ? NEW_SPELLING : ((const int32_t *)coding->codes.bytes)[spelling];
}

static void look_up_run(void *context, int64_t first, int64_t count)
{
    Coding *coding = context;
    int32_t codes[RUN_ROWS], least = 0;
    column_look_up(coding->feature->column, &coding->spellings, first, count, codes);
    for (int64_t i = 0; i < count; i++) {
        codes[i] = code_of_spelling(coding, codes[i]);
        least = codes[i] < least ? codes[i] : least;
    }
    if (least == NEW_SPELLING || (least == ABSENT && coding->feature->is_target))
        coding->unsettled = true;
    cells_write(coding->feature->cells, first, count, codes);
}

static bool learn_code(Coding *coding, Slice text, int64_t row, int32_t *code, Error *error)
{
    Feature *feature = coding->feature;
    if ((*code = code_of_spelling(coding, dictionary_find(&coding->spellings, text))) != NEW_SPELLING)
        return true;
    *code = value_code(feature, &coding->renamed, slice_with_plain_spaces(text, &coding->plain));
    dictionary_add(&coding->spellings, text);
    BUFFER_PUSH(&coding->codes, int32_t, *code);
    if (is_too_varied(feature, row + 1))
        feature->left_out = "is text with too many different values to learn from";
    return table_check_dictionary(feature->table, &coding->spellings, feature->name, error);
}

/* Known spellings are looked up side by side; new ones then get their codes in the order of the rows. */
static bool code_rows(Coding *coding, int64_t first, int64_t end, Error *error)
{
    Feature *feature = coding->feature;
    coding->unsettled = false;
    table_for_runs(feature->table, first, end - first, look_up_run, coding);
    if (!coding->unsettled)
        return true;
    TextScan cells = text_scan_start(feature->column);
    Scan codes = {feature->cells};
    bool going = true;
    for (int64_t row = first; going && !feature->left_out && row < end; row++) {
        if (SCAN_GET(&codes, int32_t, row) == NEW_SPELLING)
            going = learn_code(coding, text_scan_at(&cells, row), row, scan_edit(&codes, row), error);
        if (SCAN_GET(&codes, int32_t, row) == ABSENT)
            feature_lacks(feature, row);
    }
    text_scan_finish(&cells);
    scan_finish(&codes);
    return going;
}

/* A cell that 'map' names is as the config wants it. */
static void look_at_gaps(const Coding *coding)
{
    const Feature *feature = coding->feature;
    CategoryState *state = feature->state;
    const Slice na = find_na_class(&coding->spellings, feature->missing);
    if (!feature->is_target && na.length > 0 && dictionary_find(&coding->renamed, na) < 0)
        report_warning(
            feature->table->reporter,
            "column '%s' has '%s' among codes like it, where it is read as no value; if it is a class, give "
            "the column {type: category, missing: []} under data.columns, or else add it to data.csv.missing",
            feature->name, na.bytes);
    for (int32_t i = 0; !state->gap_word && i < coding->spellings.count; i++) {
        const Slice cell = slice_trim_fully(dictionary_text(&coding->spellings, i));
        if (((const int32_t *)coding->codes.bytes)[i] == ABSENT && isalpha((uint8_t)*cell.bytes) &&
            missing_by_default(feature->missing, cell) && dictionary_find(&coding->renamed, cell) < 0)
            state->gap_word = region_text(feature->region, slice_excerpt(cell).text);
    }
}

bool category_prepare(Feature *feature, Error *error)
{
    const Tree *map = category_map(feature);
    Table *table = feature->table;
    Coding coding = {feature};
    for (int64_t i = 0; i < tree_count(map); i++)
        dictionary_add(&coding.renamed, slice_of(tree_item(map, i)->key));
    category_state(feature)->values = table_dictionary(table);
    feature->cells = cells_new_unset(&table->storage, sizeof(int32_t), table->rows);
    bool going = true;
    for (int64_t first = 0, end; going && !feature->left_out && first < table->rows; first = end) {
        end = min64(table->rows, max64(RUN_ROWS, 16 * first));
        going = code_rows(&coding, first, end, error);
    }
    if (going && !feature->restored && !feature->left_out)
        look_at_gaps(&coding);
    dictionary_free(&coding.renamed);
    dictionary_free(&coding.spellings);
    buffer_free(&coding.codes);
    buffer_free(&coding.plain);
    return going;
}
