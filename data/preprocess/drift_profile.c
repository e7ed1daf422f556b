/* Writes and reads a profile's columns, and finds the features of a model that read each one. */
#include "data/encoders/category.h"
#include "data/encoders/text.h"
#include "data/preprocess/drift.h"

/* Lists of numbers are one text each: as trees, those of a wide table would take ten times the memory. */
typedef struct {
    const char *name, *feature;
    int measure, movement;
    const char *edges, *counts;
    TextList classes;
    bool is_series;
    TextList series;
} StoredColumn;

static const char *const movement_words[] = {"not",      "as_time",   "as_counter", "as_id",
                                             "as_level", "as_series", NULL};

static const Option column_table[] = {
    OPTION(StoredColumn, name, TEXT, "in the source", .required = true),
    OPTION(StoredColumn, feature, TEXT, "that reads it, if that has another name"),
    OPTION(StoredColumn, measure, WORD, "what is binned", .words = measure_words, .required = true),
    NAMED_OPTION("moves", StoredColumn, movement, WORD, "why only its gaps are compared",
                 .words = movement_words, .fallback = "not", .omit_when_default = true),
    OPTION(StoredColumn, edges, TEXT, "the least, the edges and the most"),
    OPTION(StoredColumn, classes, TEXTS, "with a bin of their own", .omit_when_default = true),
    OPTION(StoredColumn, is_series, FLAG, "it tells series apart, and is no input",
           .omit_when_default = true),
    OPTION(StoredColumn, series, TEXTS, "all that it had", .omit_when_default = true),
    OPTION(StoredColumn, counts, TEXT, "of gaps, and then in each bin", .required = true),
    {0},
};

Tree *drift_column_write(Region *region, const Binning *binning, const ColumnCounts *counts)
{
    Text edges = {0}, numbers = {0};
    for (int i = -1; binning->edge_count > 0 && i <= binning->edge_count; i++) {
        const float edge = i < 0                     ? binning->least
                           : i < binning->edge_count ? binning->edges[i]
                                                     : binning->most;
        text_format(&edges, "%s%s", i < 0 ? "" : " ", format_float(edge).text);
    }
    text_format(&numbers, "%" PRId64, counts->gaps);
    for (int i = 0; i < binning_count(binning); i++)
        text_format(&numbers, " %" PRId64, counts->bins[i]);
    const StoredColumn stored = {
        binning->name,         text_equal(binning->name, binning->feature) ? NULL : binning->feature,
        (int)binning->measure, (int)binning->movement,
        edges.bytes,           numbers.bytes,
        binning->classes,      binning->is_series,
        binning->series};
    Tree *tree = options_write(region, column_table, &stored);
    text_free(&edges);
    text_free(&numbers);
    return tree;
}

/* Says how many there are, or -1 if the text holds something else or over `most`. */
static int read_numbers(const char *text, double *numbers, int most)
{
    int count = 0;
    while (text && *text) {
        const Slice word = {text, (int64_t)strcspn(text, " ")};
        if (count == most || !numeral_read_plain(word, '.', &numbers[count++]))
            return -1;
        text += word.length + (text[word.length] == ' ');
    }
    return count;
}

static bool read_bins(const StoredColumn *stored, Binning *binning, ColumnCounts *counts)
{
    double numbers[1 + MAX_DRIFT_BINS];
    const int edges = read_numbers(stored->edges, numbers, 2 + COUNT_OF(binning->edges));
    TRY(edges == 0 || edges > 2);
    TRY(stored->classes.count <= NAMED_CLASSES);
    binning->least = edges ? reading_as_float(numbers[0]) : -FLT_MAX;
    binning->most = edges ? reading_as_float(numbers[edges - 1]) : FLT_MAX;
    for (int i = 1; i < edges - 1; i++)
        binning->edges[binning->edge_count++] = reading_as_float(numbers[i]);
    const int count = read_numbers(stored->counts, numbers, COUNT_OF(numbers));
    TRY(count == 1 + binning_count(binning));
    for (int i = 0; i < count; i++) {
        TRY(numbers[i] >= 0 && numbers[i] < 0x1p53);
        *(i ? &counts->bins[i - 1] : &counts->gaps) = (int64_t)numbers[i];
    }
    return true;
}

static bool read_column(Region *region, const Tree *tree, ProfiledColumn *column, Error *error)
{
    StoredColumn stored = {0};
    TRY(options_read(region, column_table, tree, "a column", &stored, error));
    column->binning = (Binning){stored.name,
                                stored.feature ? stored.feature : stored.name,
                                (Measure)stored.measure,
                                (Movement)stored.movement,
                                .classes = stored.classes,
                                .is_series = stored.is_series,
                                .series = stored.series};
    return read_bins(&stored, &column->binning, &column->training) ||
           fail(error, STATUS_DATA, "the bins of '%.100s' are damaged", stored.name);
}

/* Subwords can spell any word, so none is new to them. */
static TextList known_texts(const Feature *feature)
{
    if (feature_encoder(feature) == &category_encoder)
        return category_classes(feature);
    const bool has_words = feature_encoder(feature) == &text_encoder && !feature->field.has_subwords;
    return has_words ? ((const TextLearned *)feature->learned)->tokens : (TextList){0};
}

static void bind_feature(Region *region, ProfiledColumn *column, const Feature *feature)
{
    if (((const ColumnOptions *)feature->choice.spec)->formula) {
        const TextList operands = choice_origins(region, &feature->choice);
        column->operand = operands.count - 1;
        while (column->operand > 0 && !text_equal(operands.items[column->operand], column->binning.name))
            column->operand--;
        return;
    }
    const TextList texts = known_texts(feature);
    for (int64_t i = 0; i < texts.count; i++)
        dictionary_add(&column->known, slice_of(texts.items[i]));
}

static void bind_member(DriftProfile *profile, int64_t member)
{
    const FeatureList features = profile->preprocessors.items[member]->plan.features;
    Dictionary names = {0};
    IntegerList places = {0};
    for (int64_t i = 0; i < features.count && !features.items[i]->is_target; i++)
        if (dictionary_add(&names, slice_of(features.items[i]->name)) == places.count)
            APPEND(&profile->region, places, i);
    for (int64_t i = 0; i < profile->columns.count; i++) {
        ProfiledColumn *column = &profile->columns.items[i];
        const int32_t found = dictionary_find(&names, slice_of(column->binning.feature));
        if (found < 0 || found >= places.count || column->binning.is_series)
            continue;
        column->member = member;
        column->feature = places.items[found];
        bind_feature(&profile->region, column, features.items[column->feature]);
    }
    dictionary_free(&names);
}

static void bind_series(ProfiledColumn *column, TextList keys)
{
    for (int64_t i = 0; i < keys.count; i++) {
        if (slice_equals_any_case(slice_of(keys.items[i]), column->binning.name)) {
            column->member = 0;
            column->series_place = i;
        }
    }
    for (int64_t i = 0; column->member == 0 && i < column->binning.series.count; i++)
        dictionary_add(&column->known, slice_of(column->binning.series.items[i]));
}

/* The profile was taken before fitting, which may have left some of its columns out of the model. */
static bool read_profile(DriftProfile *profile, const Tree *tree, Error *error)
{
    int64_t format = 0;
    if (!tree_integer(tree_get(tree, "format"), &format) || format != DRIFT_PROFILE_FORMAT)
        return fail(error, STATUS_DATA, "its format needs a newer trainer");
    const Tree *columns = tree_get(tree, "columns");
    for (int64_t i = 0; i < tree_count(columns); i++) {
        ProfiledColumn column = {.member = -1, .operand = -1};
        TRY(read_column(&profile->region, tree_item(columns, i), &column, error));
        if (column.binning.is_series)
            bind_series(&column, profile->preprocessors.items[0]->plan.window.series);
        APPEND(&profile->region, profile->columns, column);
    }
    for (int64_t i = 0; i < profile->preprocessors.count; i++)
        bind_member(profile, i);
    int64_t kept = 0;
    for (int64_t i = 0; i < profile->columns.count; i++)
        if (profile->columns.items[i].member >= 0)
            profile->columns.items[kept++] = profile->columns.items[i];
    profile->columns.count = kept;
    return kept > 0 || fail(error, STATUS_DATA, "it has none of the model's columns");
}

DriftProfile *drift_profile_read(const Tree *tree, PreprocessorList preprocessors, Error *error)
{
    if (!tree) {
        error_set(error, STATUS_DATA,
                  "this model has no profile of its training data: it was imported, or made by an older "
                  "trainer; train it again with 'trainer fit --restart'");
        return NULL;
    }
    DriftProfile *profile = allocate(sizeof *profile);
    for (int64_t i = 0; i < preprocessors.count; i++)
        APPEND(&profile->region, profile->preprocessors, preprocessors.items[i]);
    if (read_profile(profile, tree, error))
        return profile;
    error_set(error, STATUS_DATA, "the model file's profile cannot be used: %s", error->message);
    drift_profile_close(profile);
    return NULL;
}

void drift_profile_close(DriftProfile *profile)
{
    if (!profile)
        return;
    for (int64_t i = 0; i < profile->columns.count; i++)
        dictionary_free(&profile->columns.items[i].known);
    region_free(&profile->region);
    free(profile);
}
