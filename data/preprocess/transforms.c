/* Finds the source columns of stored preprocessors, and has each encoder state its transform. */
#include "engine/core/transforms.h"

#include <math.h>

#include "data/encoders/datetime.h"
#include "data/parse/date_spellings.h"
#include "data/parse/formula.h"
#include "data/preprocess/fitted.h"
#include "data/preprocess/preprocessor.h"
#include "data/preprocess/statistics.h"

typedef struct {
    Region *region;
    Transforms *out;
    DataSettings settings;
    DecimalMark decimal; /* of the training data */
    Dictionary columns, features, obstacles;
    FeatureList readers; /* by entry of `features`: the first to have that name */
    IntegerList readings;
} Listing;

static TextList source_names(Region *region, const Feature *feature)
{
    TextList names = choice_origins(region, &feature->choice);
    if (names.count == 0)
        APPEND(region, names, feature->name);
    return names;
}

static bool reads_numbers(const Feature *feature)
{
    return ((const ColumnOptions *)feature->choice.spec)->formula ||
           feature_encoder(feature)->form == FORM_NUMBER ||
           date_form(datetime_style(&feature->choice).format) != DATES_SPELT;
}

static void list_columns(Listing *listing, const Feature *feature)
{
    const TextList names = source_names(listing->region, feature);
    for (int64_t i = 0; i < names.count; i++) {
        const int32_t column = dictionary_add(&listing->columns, slice_of(names.items[i]));
        if (column == listing->out->columns.count)
            APPEND(listing->region, listing->out->columns, (RawColumn){names.items[i], true});
        listing->out->columns.items[column].is_text &= !reads_numbers(feature);
    }
}

/* As a table chooses for a file of delimited text. */
static const Missing *missing_for(const Listing *listing, const Feature *reader, const char *column)
{
    const DataSettings *settings = &listing->settings;
    const Missing *missing = choice_missing(listing->region, &reader->choice);
    const bool derived = choice_origins(listing->region, &reader->choice).count > 0;
    for (int64_t i = 0; !missing && derived && i < settings->encoders.count; i++)
        if (text_equal(settings->encoders.items[i].name, column))
            missing = choice_missing(listing->region, &settings->encoders.items[i].choice);
    return missing ? missing : missing_new(listing->region, settings->csv.missing, true);
}

static RawCell cell_for(const Listing *listing, const Feature *reader, const char *column)
{
    const Missing *missing = missing_for(listing, reader, column);
    RawCell cell = {dictionary_find(&listing->columns, slice_of(column)), missing->words, missing->values};
    if (missing_has_text(missing, slice_of("inf"), DECIMAL_POINT))
        APPEND(listing->region, cell.gap_values, INFINITY);
    if (missing_has_text(missing, slice_of("-inf"), DECIMAL_POINT))
        APPEND(listing->region, cell.gap_values, -INFINITY);
    return cell;
}

static int64_t find_reading(Listing *listing, Feature *feature)
{
    const int32_t entry = dictionary_add(&listing->features, slice_of(feature->name));
    if (entry == listing->readers.count) {
        APPEND(listing->region, listing->readers, feature);
        APPEND(listing->region, listing->readings, listing->out->readings++);
        return listing->readings.items[entry];
    }
    return feature_prepares_alike(listing->readers.items[entry], feature) ? listing->readings.items[entry]
                                                                          : listing->out->readings++;
}

static const char *take_formula(Region *region, const char *text, ColumnTransform *transform)
{
    Formula formula = {0};
    formula_parse(region, text, &formula, &(Error){0});
    transform->formula = formula.steps;
    for (int64_t i = 0; i < formula.operands.count; i++)
        if (formula.operands.items[i].series_max)
            return "uses series_max, which needs other rows";
    return NULL;
}

/* Gives the obstacle, or NULL. The encoder sees a copy of the feature with a column that has no cells. */
static const char *transform_feature(Listing *listing, const Feature *stored, ColumnTransform *transform)
{
    Region *region = listing->region;
    const Encoder *encoder = feature_encoder(stored);
    if (!encoder->transform)
        return region_format(region, "has the type %s, which is not one value of a table",
                             encoder->kind.name);
    const TextList names = source_names(region, stored);
    for (int64_t i = 0; i < names.count; i++)
        APPEND(region, transform->cells, cell_for(listing, stored, names.items[i]));
    const char *formula = ((const ColumnOptions *)stored->choice.spec)->formula;
    const char *obstacle = formula ? take_formula(region, formula, transform) : NULL;
    const int32_t column = dictionary_find(&listing->columns, slice_of(names.items[0]));
    const bool is_text = listing->out->columns.items[column].is_text;
    Feature feature = *stored;
    feature.region = region;
    feature.missing = missing_for(listing, stored, formula ? stored->name : names.items[0]);
    feature.column = &(Column){.form = is_text ? FORM_TEXT : FORM_NUMBER, .decimal = listing->decimal};
    return obstacle ? obstacle : encoder->transform(&feature, transform);
}

static bool has_partners(ColumnTransforms earlier, StatisticTables tables)
{
    for (int64_t i = 1; i < tables.count; i++) {
        bool found = false;
        for (int64_t k = 0; k < earlier.count; k++)
            found |= earlier.items[k].kind == TRANSFORM_CLASSES &&
                     text_equal(earlier.items[k].name, tables.items[i].partner);
        TRY(found);
    }
    return true;
}

static bool add_transform(Listing *listing, Feature *feature, int input, ColumnTransforms *member,
                          Error *error)
{
    Region *region = listing->region;
    ColumnTransform transform = {feature->name, input, shape_count(feature->field.shape),
                                 .reading = find_reading(listing, feature)};
    const char *obstacle = transform_feature(listing, feature, &transform);
    if (obstacle &&
        dictionary_add(&listing->obstacles, slice_of(feature->name)) == listing->out->obstacles.count)
        APPEND(region, listing->out->obstacles, (ColumnObstacle){feature->name, obstacle});
    if (category_statistics(feature) &&
        !(statistics_tabulate(region, feature, &transform.classes.statistics) &&
          has_partners(*member, transform.classes.statistics))) {
        error_set(error, STATUS_DATA, "the target statistics of column '%s' are damaged", feature->name);
        return fitted_fail(error);
    }
    APPEND(region, *member, transform);
    return true;
}

static bool list_transforms(Listing *listing, PreprocessorList preprocessors, Error *error)
{
    const Tree *fitted = preprocessors.items[0]->fitted;
    if (!data_settings_read(listing->region, fitted_settings(fitted), &listing->settings, error))
        return fitted_fail(error);
    listing->decimal = fitted_decimal(fitted) == DECIMAL_COMMA ? DECIMAL_COMMA : DECIMAL_POINT;
    listing->out->windowed = preprocessors.items[0]->plan.window.length > 0;
    for (int64_t m = 0; m < preprocessors.count; m++) {
        const FeatureList features = preprocessors.items[m]->plan.features;
        for (int64_t i = 0; i < features.count && !features.items[i]->is_target; i++)
            list_columns(listing, features.items[i]);
    }
    for (int64_t m = 0; m < preprocessors.count; m++) {
        const GroupList groups = preprocessors.items[m]->plan.groups;
        ColumnTransforms member = {0};
        for (int g = 0; g < groups.count && !groups.items[g].is_target; g++)
            for (int64_t i = 0; i < groups.items[g].features.count; i++)
                TRY(add_transform(listing, groups.items[g].features.items[i], g, &member, error));
        APPEND(listing->region, listing->out->members, member);
    }
    return true;
}

bool preprocessors_transform(Region *region, PreprocessorList preprocessors, Transforms *transforms,
                             Error *error)
{
    *transforms = (Transforms){0};
    Listing listing = {region, transforms};
    const bool listed = list_transforms(&listing, preprocessors, error);
    dictionary_free(&listing.columns);
    dictionary_free(&listing.features);
    dictionary_free(&listing.obstacles);
    return listed;
}
