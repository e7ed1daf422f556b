/* Chooses a category's classes, and their order, from the training rows. */
#include "data/encoders/category_steps.h"
#include "data/encoders/category_warnings.h"
#include "data/encoders/classes.h"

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
    const Dictionary *values = category_state(feature)->values;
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
    const Dictionary *values = category_state(feature)->values;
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
    const char *positive = category_options(feature)->positive;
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
    const CategoryOptions *category = category_options(feature);
    Region *region = feature->region;
    if (count == 0)
        return feature_give_up(feature, "has no value in the training rows", error);
    if (count == 1 && feature->is_target)
        return fail_with_one_class(feature, tallies->name, counts, error);
    int64_t kept = category->max_classes ? min64(count, category->max_classes) : count;
    int64_t limit = feature->is_target || category->encode != ENCODE_ONE_HOT ? MAX_INDEXED : MAX_ONE_HOT;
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
    TextList *classes = &((CategoryLearned *)feature->learned)->classes;
    for (int64_t i = 0; i < kept; i++)
        APPEND(region, *classes, region_text(region, tallies[i].name));
    warn_of_doubtful_classes(feature, *classes);
    return put_positive_last(feature, *classes, error);
}

bool category_fit(Feature *feature, Error *error)
{
    if (category_statistics(feature) && feature->table->windowed)
        return feature_fail(
            feature, "encode", error,
            "has 'encode: target', which would show a window the targets that lie ahead of it; "
            "use one_hot or index");
    size_t values = (size_t)category_state(feature)->values->count;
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
