/* category: one of a set of classes, as a one-hot vector, an index, or a class target. */
#include "data/encoders/category.h"

#include <ctype.h>
#include <stdatomic.h>

#include "data/encoders/category_warnings.h"
#include "data/encoders/classes.h"
#include "data/encoders/na_class.h"
#include "data/encoders/totals.h"

enum { ONE_HOT, INDEX, TARGET };
enum { ABSENT = -1, NEW_SPELLING = -2, MANY_CLASSES = 1000, ENOUGH_ROWS = 100 };
static const char *const encode_words[] = {"one_hot", "index", "target", NULL};

typedef struct {
    ColumnOptions common;
    int encode;
    bool pairs;
    const Tree *map;
    int64_t max_classes;
    const char *positive, *threshold;
} Category;

static const Option options[] = {
    OPTION(Category, encode, WORD,
           "index gives one whole number, for an embedding; target gives the class's count and mean target",
           .words = encode_words, .fallback = "one_hot"),
    OPTION(Category, pairs, FLAG,
           "with encode: target, the same for its pair with each other column that says so",
           .omit_when_default = true),
    OPTION(Category, map, TREE, "renames values before anything else, as in {Y: yes, N: no}"),
    OPTION(Category, max_classes, INTEGER,
           "an input keeps its commonest classes, and the rest count as unseen", .min = 1,
           .max = MAX_INDEXED),
    OPTION(Category, positive, TEXT, "of a two-class target; by default the class that sorts last"),
    THRESHOLD_OPTION(Category),
    INCLUDE_OPTIONS(Category, common, column_options),
    {0},
};

typedef struct {
    TextList classes;
    int64_t first_index;
    TargetStatistics statistics;
} Learned;

static const Option learned_options[] = {
    OPTION(Learned, classes, TEXTS, "", .required = true),
    OPTION(Learned, first_index, INTEGER, "", .fallback = "0", .max = MAX_SEPARATE_INDICES,
           .omit_when_default = true),
    NAMED_OPTION("targets", Learned, statistics.targets, TEXTS, "", .omit_when_default = true),
    NAMED_OPTION("partners", Learned, statistics.partners, TEXTS, "", .omit_when_default = true),
    NAMED_OPTION("totals", Learned, statistics.totals, TEXTS, "", .omit_when_default = true),
    {0},
};

/* Until `apply`, the cells are codes of `values`. */
typedef struct {
    Dictionary *values;
    const char *gap_word;
} State;

static bool check(const Choice *choice, Error *error)
{
    const Category *category = choice->spec;
    bool flat = !category->map || category->map->kind == TREE_MAP;
    for (int64_t i = 0; i < tree_count(category->map); i++)
        flat &= tree_count(tree_item(category->map, i)) == 0;
    if (!flat)
        return fail_at(error, category->map->place,
                       "'map' must be a mapping of old values to new, such as {Y: yes}");
    if (category->pairs && category->encode != TARGET)
        return fail_at(error, option_place(choice->written, "pairs"), "'pairs' needs 'encode: target'");
    return threshold_check(choice, category->threshold, error);
}

const Tree *category_map(const Feature *feature)
{
    return ((const Category *)feature->choice.spec)->map;
}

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
    return category_rename(feature, renamed, &text) ? dictionary_add(((State *)feature->state)->values, text)
                                                    : ABSENT;
}

/* Text that differs from row to row, such as names and remarks, would only be learnt by heart. */
static bool is_too_varied(const Feature *feature, int64_t rows_seen)
{
    int64_t rows = feature->table->sources[SPLIT_TRAIN].rows,
            classes = ((State *)feature->state)->values->count;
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

static int32_t known_code(const Coding *coding, Slice text)
{
    int32_t spelling = dictionary_find(&coding->spellings, text);
    return spelling < 0 ? NEW_SPELLING : ((const int32_t *)coding->codes.bytes)[spelling];
}

static void look_up_run(void *context, int64_t first, int64_t count)
{
    Coding *coding = context;
    TextScan cells = text_scan_start(coding->feature->column);
    int32_t codes[RUN_ROWS], least = 0;
    for (int64_t i = 0; i < count; i++) {
        codes[i] = known_code(coding, text_scan_at(&cells, first + i));
        least = codes[i] < least ? codes[i] : least;
    }
    if (least == NEW_SPELLING || (least == ABSENT && coding->feature->is_target))
        coding->unsettled = true;
    text_scan_finish(&cells);
    cells_write(coding->feature->cells, first, count, codes);
}

static bool learn_code(Coding *coding, Slice text, int64_t row, int32_t *code, Error *error)
{
    Feature *feature = coding->feature;
    if ((*code = known_code(coding, text)) != NEW_SPELLING)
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
    State *state = feature->state;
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

const char *category_gap_word(const Feature *feature)
{
    return ((const State *)feature->state)->gap_word;
}

static bool prepare(Feature *feature, Error *error)
{
    const Tree *map = category_map(feature);
    Table *table = feature->table;
    Coding coding = {feature};
    for (int64_t i = 0; i < tree_count(map); i++)
        dictionary_add(&coding.renamed, slice_of(tree_item(map, i)->key));
    ((State *)feature->state)->values = table_dictionary(table);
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

static void count_training_rows(const Feature *feature, int64_t *counts)
{
    Table *table = feature->table;
    int unfit = marks_against_training(table);
    for (int64_t first = 0, rows = table->sources[SPLIT_TRAIN].rows; first < rows; first += RUN_ROWS) {
        int32_t codes[RUN_ROWS];
        int64_t count = min64(RUN_ROWS, rows - first);
        cells_get(feature->cells, first, count, codes);
        const uint8_t *marks = scan_run(&table->marks, first, count);
        for (int64_t i = 0; i < count; i++)
            if (codes[i] != ABSENT)
                counts[codes[i]] += !(marks[i] & unfit);
    }
}

/* Where every class is a number, its spellings merge. Returns how many classes there are. */
static int64_t tally_classes(const Feature *feature, const int64_t *counts, Dictionary *names, Tally *tallies)
{
    const Dictionary *values = ((State *)feature->state)->values;
    DecimalMark mark = feature->column->decimal;
    Label number;
    bool numeric = true;
    for (int32_t code = 0; numeric && code < values->count; code++)
        numeric = counts[code] == 0 || class_number_name(dictionary_text(values, code), mark, &number);
    for (int32_t code = 0; code < values->count; code++) {
        Slice text = dictionary_text(values, code);
        if (counts[code] > 0)
            tallies[dictionary_add(names, numeric && class_number_name(text, mark, &number)
                                              ? slice_of(number.text)
                                              : text)]
                .count += counts[code];
    }
    for (int32_t code = 0; code < names->count; code++)
        tallies[code].name = dictionary_text(names, code).bytes;
    return names->count;
}

static bool fail_with_one_class(const Feature *feature, const char *only, const int64_t *counts, Error *error)
{
    const Dictionary *values = ((State *)feature->state)->values;
    for (int32_t code = 0; code < values->count; code++)
        if (counts[code] == 0)
            return fail(error, STATUS_DATA,
                        "the training rows have no class '%s' in column '%s', only '%s'; %s",
                        slice_excerpt(dictionary_text(values, code)).text, feature->name, only,
                        feature->table->windowed ? "hold out fewer of the latest rows"
                                                 : "mix the rows, as with split: stratified");
    return fail(error, STATUS_DATA, "the target '%s' is always '%s', so there is nothing to learn",
                feature->name, only);
}

static bool put_positive_last(const Feature *feature, TextList classes, Error *error)
{
    const char *positive = ((const Category *)feature->choice.spec)->positive;
    if (!positive || !feature->is_target || (classes.count == 2 && text_equal(classes.items[1], positive)))
        return true;
    if (classes.count != 2 || !text_equal(classes.items[0], positive))
        return feature_fail(feature, "positive", error,
                            "has the classes %s, but 'positive' must name one of two",
                            names_summary(feature->region, classes));
    classes.items[0] = classes.items[1];
    classes.items[1] = positive;
    return true;
}

static bool keep_classes(Feature *feature, Tally *tallies, int64_t count, const int64_t *counts, Error *error)
{
    const Category *category = feature->choice.spec;
    Region *region = feature->region;
    if (count == 0)
        return feature_give_up(feature, "has no value in the training rows", error);
    if (count == 1 && feature->is_target)
        return fail_with_one_class(feature, tallies->name, counts, error);
    int64_t kept = category->max_classes ? min64(count, category->max_classes) : count;
    int64_t limit = feature->is_target || category->encode != ONE_HOT ? MAX_INDEXED : MAX_ONE_HOT;
    if (kept < count && feature->is_target)
        return feature_fail(feature, "max_classes", error,
                            "is a target with %s classes, more than its max_classes; join some with 'map'",
                            format_count(count).text);
    if (kept > limit)
        return fail(error, STATUS_DATA, "column '%s' has %s classes, beyond the limit of %s; %s",
                    feature->name, format_count(count).text, format_count(limit).text,
                    limit == MAX_ONE_HOT ? "set max_classes, or encode: index or target" : "set max_classes");
    tallies_sort_by_count(tallies, count);
    tallies_sort_by_name(tallies, kept);
    TextList *classes = &((Learned *)feature->learned)->classes;
    for (int64_t i = 0; i < kept; i++)
        APPEND(region, *classes, region_text(region, tallies[i].name));
    warn_of_doubtful_classes(feature, *classes);
    return put_positive_last(feature, *classes, error);
}

static bool fit(Feature *feature, Error *error)
{
    if (category_statistics(feature) && feature->table->windowed)
        return feature_fail(
            feature, "encode", error,
            "has 'encode: target', which would show a window the targets that lie ahead of it; "
            "use one_hot or index");
    size_t values = (size_t)((State *)feature->state)->values->count;
    int64_t *counts = allocate(values * sizeof *counts);
    Tally *tallies = allocate(values * sizeof *tallies);
    Dictionary names = {0};
    count_training_rows(feature, counts);
    bool fitted =
        keep_classes(feature, tallies, tally_classes(feature, counts, &names, tallies), counts, error);
    dictionary_free(&names);
    free(tallies);
    free(counts);
    return fitted;
}

TextList category_classes(const Feature *feature)
{
    return ((const Learned *)feature->learned)->classes;
}

const Dictionary *category_values(const Feature *feature)
{
    return ((const State *)feature->state)->values;
}

int64_t category_first_index(const Feature *feature)
{
    return ((const Learned *)feature->learned)->first_index;
}

void category_set_first_index(Feature *feature, int64_t index)
{
    ((Learned *)feature->learned)->first_index = index;
    feature->field.index_count += index;
}

static bool has_statistics(const Feature *feature)
{
    return feature_encoder(feature) == &category_encoder && !feature->is_target &&
           ((const Category *)feature->choice.spec)->encode == TARGET;
}

TargetStatistics *category_statistics(const Feature *feature)
{
    return has_statistics(feature) ? &((Learned *)feature->learned)->statistics : NULL;
}

bool category_forms_pairs(const Feature *feature)
{
    return ((const Category *)feature->choice.spec)->pairs;
}

/* While it is being fitted it has no totals yet, and so no width. */
static bool describe_statistics(Feature *feature, const TargetStatistics *statistics, Error *error)
{
    Region *region = feature->region;
    const TextList targets = statistics->targets;
    if ((statistics->totals.count > 0 || feature->restored) &&
        (statistics->totals.count != 1 + statistics->partners.count || targets.count < 1 ||
         targets.count > MAX_TARGET_VALUES))
        return feature_fail(feature, NULL, error, "has target statistics that contradict each other");
    feature->field = (Field){0};
    for (int64_t i = 0; i < statistics->totals.count; i++) {
        const char *link = i ? region_format(region, "&%s.", statistics->partners.items[i - 1]) : ".";
        feature_name_element(feature, link, "count");
        for (int64_t k = 0; k < targets.count; k++)
            feature_name_element(feature, link, region_format(region, "mean(%s)", targets.items[k]));
    }
    feature->field.shape = SHAPE(feature->field.columns.count);
    feature->verbatim = feature->alone;
    feature->detail = region_format(region, "target statistics of %s", feature->detail);
    return true;
}

static bool describe(Feature *feature, Error *error)
{
    const Category *category = feature->choice.spec;
    TextList classes = ((const Learned *)feature->learned)->classes;
    Region *region = feature->region;
    if (classes.count < 1 + feature->is_target || classes.count > MAX_INDEXED)
        return feature_fail(feature, NULL, error, "has too few or too many classes");
    feature->detail = region_format(region, "%s %s: %s", format_count(classes.count).text,
                                    classes.count == 1 ? "class" : "classes", names_summary(region, classes));
    if (feature->is_target) {
        describe_class_target(feature, classes, category->threshold);
    } else if (category->encode == TARGET) {
        return describe_statistics(feature, category_statistics(feature), error);
    } else if (category->encode == INDEX) {
        feature->field = (Field){.type = TYPE_I32,
                                 .shape = SHAPE(1),
                                 .index_count = category_first_index(feature) + classes.count + 1};
        feature->verbatim = feature->alone && category_first_index(feature) == 0;
        APPEND(region, feature->field.columns, feature->name);
    } else {
        feature->field = (Field){.shape = SHAPE(classes.count + 1)};
        for (int64_t i = 0; i <= classes.count; i++)
            feature_name_element(feature, "=", i < classes.count ? classes.items[i] : "(other)");
    }
    return true;
}

int32_t category_find_class(const Dictionary *classes, const Column *column, Slice value)
{
    Label number;
    int32_t found = dictionary_find(classes, value);
    if (found < 0 && class_number_name(value, column->decimal, &number))
        found = dictionary_find(classes, slice_of(number.text));
    return found < 0 ? class_find_boolean(classes, column, value) : found;
}

static void index_classes(Feature *stored)
{
    stored->lookup = names_index(stored->region, ((const Learned *)stored->learned)->classes);
}

/* For each value, its class or ABSENT. */
static int32_t *match_classes(const Feature *feature, TextList classes)
{
    const Dictionary *values = ((State *)feature->state)->values;
    int32_t *matches = allocate((size_t)values->count * sizeof *matches);
    Dictionary known = {0};
    for (int64_t i = 0; !feature->lookup && i < classes.count; i++)
        dictionary_add(&known, slice_of(classes.items[i]));
    for (int32_t code = 0; code < values->count; code++)
        matches[code] = category_find_class(feature->lookup ? feature->lookup : &known, feature->column,
                                            dictionary_text(values, code));
    dictionary_free(&known);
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
        : classes_look_like_amounts(((const Learned *)feature->learned)->classes)
            ? "it seems to hold amounts, which need loss: mse and no softmax, or the type bins"
        : feature->table->windowed ? "hold out fewer of the latest rows, or rename it with 'map'"
                                   : "split: stratified keeps every class in training";
    return table_reject(feature->table, feature->column, row, error,
                        "the training rows have no class '%s' in column '%s'; %s", slice_excerpt(value).text,
                        feature->name, advice);
}

static bool apply(Feature *feature, Error *error)
{
    Table *table = feature->table;
    Dictionary *values = ((State *)feature->state)->values;
    TextList classes = ((const Learned *)feature->learned)->classes;
    int32_t *matches = match_classes(feature, classes), example = ABSENT;
    int32_t other = feature->is_target ? 0 : (int32_t)classes.count;
    const bool has_statistics = category_statistics(feature);
    int64_t unseen = 0;
    Scan cells = {feature->cells = cells_to_edit(&table->storage, feature->cells)};
    bool going = true;
    for (int64_t row = 0; going && row < table->rows; row++) {
        int32_t *cell = scan_edit(&cells, row), code = *cell;
        *cell = code == ABSENT || code >= values->count || matches[code] < 0 ? other : matches[code];
        if (code == ABSENT || code >= values->count || matches[code] >= 0)
            continue;
        if (has_statistics)
            *cell = -1;
        else if (feature->is_target)
            going = reject_unseen(feature, row, dictionary_text(values, code), error);
        else if (row >= table->sources[SPLIT_TRAIN].rows && unseen++ == 0)
            example = code;
    }
    if (unseen > 0 && !((const Category *)feature->choice.spec)->max_classes)
        report_warning(table->reporter,
                       "column '%s': %s %s a class that training did not see, such as '%s', and so the slot "
                       "for unseen values",
                       feature->name, format_count(unseen).text, unseen == 1 ? "row has" : "rows have",
                       slice_excerpt(dictionary_text(values, example)).text);
    scan_finish(&cells);
    free(matches);
    if (!table->base) /* no other view will need them */
        dictionary_free(values);
    return going;
}

static void encode(const Feature *feature, const Encoding *encoding)
{
    if (has_statistics(feature)) {
        const int64_t width = shape_last(feature->field.shape);
        for (int64_t i = 0; i < encoding->count; i++)
            memcpy(encoding->out + i * encoding->stride,
                   (const float *)encoding->cells + encoding->rows[i] * width, (size_t)width * sizeof(float));
        return;
    }
    if (feature->field.type == TYPE_F32) {
        encode_one_hot(feature, encoding);
        return;
    }
    const int32_t *cells = encoding->cells;
    const int64_t first = category_first_index(feature);
    for (int64_t i = 0; i < encoding->count; i++)
        encoding->out[i * encoding->stride] = (float)(first + cells[encoding->rows[i]]);
}

static ColumnValue value_of(const void *of, const float *encoded)
{
    const Feature *feature = of;
    const TextList classes = ((const Learned *)feature->learned)->classes;
    for (int64_t i = 0; ((const Category *)feature->choice.spec)->encode == ONE_HOT && i < classes.count; i++)
        if (encoded[i] != 0)
            return (ColumnValue){NAN, classes.items[i]};
    return (ColumnValue){NAN};
}

const Encoder category_encoder = {
    {"category", "one of a set of classes; an input has one more slot, for unseen and missing values",
     options, sizeof(Category)},
    FORM_TEXT,
    learned_options,
    sizeof(Learned),
    sizeof(State),
    .has_classes = true,
    .check = check,
    .prepare = prepare,
    .fit = fit,
    .describe = describe,
    .apply = apply,
    .transform = category_transform,
    .index = index_classes,
    .recall = feature_recall_nothing,
    .encode = encode,
    .value = value_of,
};
