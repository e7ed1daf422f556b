/* array: an n-dimensional cell, as it is stored. */
#include <float.h>
#include <math.h>

#include "data/encoders/one_hot.h"
#include "data/encoders/scaling.h"
#include "data/table/arrays.h"

enum { SCALE_NONE, SCALE_STANDARD, SCALE_MINMAX };
static const char *const scale_words[] = {"none", "standard", "minmax", NULL};

typedef struct {
    ColumnOptions common;
    IntegerList shape;
    ScalingOptions scaling;
    int scale;
    const char *lengths;
} Array;

static const Option options[] = {
    OPTION(Array, shape, INTEGERS, "reshapes each cell, as in [28, 28, 1]", .min = 1, .max = MAX_SIDE),
    NAMED_OPTION("divide", Array, scaling.divide, NUMBERS,
                 "divides every value, or each channel by its own number", ANY_SIGN),
    NAMED_OPTION("subtract", Array, scaling.subtract, NUMBERS, "is taken off after dividing", ANY_SIGN),
    OPTION(Array, scale, WORD, "scales each channel by statistics of the training rows", .words = scale_words,
           .fallback = "none"),
    OPTION(Array, lengths, TEXT, "the column that says how many steps along the first axis are real"),
    INCLUDE_OPTIONS(Array, common, column_options),
    {0},
};

/* All of it may be absent where the options give a shape. */
typedef struct {
    IntegerList shape;
    ScalingOptions scaling;
    bool bytes;
    int64_t index_count;
    /* Of an imported model: */
    bool imported;
    bool takes_indices;   /* a class's index can stand for the last axis */
    const char *timeline; /* the first axis is as long as the data has it */
} Learned;

static const Option learned_options[] = {
    OPTION(Learned, shape, INTEGERS, "", .min = 1, .max = MAX_SIDE),
    NAMED_OPTION("divide", Learned, scaling.divide, NUMBERS, "", POSITIVE),
    NAMED_OPTION("subtract", Learned, scaling.subtract, NUMBERS, "", ANY_SIGN),
    OPTION(Learned, bytes, FLAG, ""),
    OPTION(Learned, index_count, INTEGER, "", .max = MAX_INDEXED),
    OPTION(Learned, imported, FLAG, ""),
    OPTION(Learned, takes_indices, FLAG, ""),
    OPTION(Learned, timeline, TEXT, ""),
    {0},
};

typedef struct {
    Scaling scaling;
    Shape shape; /* of this data, whose sequences may be padded to another length */
} State;

static bool check(const Choice *choice, Error *error)
{
    const Array *array = choice->spec;
    if (array->shape.count >= MAX_RANK)
        return fail_at(error, option_place(choice->written, "shape"),
                       "with the batch's, 'shape' has more axes than the limit of 8");
    if (array->scale != SCALE_NONE && array->scaling.divide.count + array->scaling.subtract.count > 0)
        return fail_at(error, option_place(choice->written, "scale"),
                       "give 'scale', or 'divide' and 'subtract', not both");
    return scaling_check(choice, &array->scaling, error);
}

static Shape shape_from(IntegerList sizes)
{
    Shape shape = {0};
    for (; shape.rank < min64(sizes.count, MAX_RANK); shape.rank++)
        shape.sizes[shape.rank] = sizes.items[shape.rank];
    return shape;
}

static Shape wanted_shape(const Feature *feature)
{
    IntegerList learned = ((const Learned *)feature->learned)->shape;
    return shape_from(learned.count ? learned : ((const Array *)feature->choice.spec)->shape);
}

/* Text can hold an array too, as numbers with spaces or commas between them. */
static void request(Feature *feature, const char *column)
{
    const Array *array = feature->choice.spec;
    Table *table = feature->table;
    const SourceColumn *source_column = source_file_find(table->files.items[0], column);
    bool spelt = source_column && !source_column->has_numbers &&
                 (source_column->looks_textual || shape_count(wanted_shape(feature)) > 1);
    feature->column = table_request(table, column, spelt ? FORM_TEXT : FORM_ARRAY, feature->missing);
    if (array->lengths)
        feature->companion = table_request(table, array->lengths, FORM_NUMBER, feature->missing);
}

static Shape without_ones(Shape shape)
{
    Shape rest = {0};
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape.sizes[axis] != 1)
            rest.sizes[rest.rank++] = shape.sizes[axis];
    return rest;
}

/* A model never takes [3, 8, 8] for [8, 8, 3], though the counts agree, unless `shape` says so. */
static bool settle_shape(Feature *feature, Error *error)
{
    const Array *array = feature->choice.spec;
    Shape found = feature->column->shape.rank ? feature->column->shape : SHAPE(1),
          wanted = wanted_shape(feature);
    if (wanted.rank == 0)
        wanted = found;
    if (array->lengths && found.rank == wanted.rank && !array->shape.count)
        wanted.sizes[0] = found.sizes[0];
    if (((const Learned *)feature->learned)->timeline)
        wanted.sizes[0] = max64(1, shape_count(found) / (shape_count(wanted) / wanted.sizes[0]));
    ((State *)feature->state)->shape = wanted;
    bool reshapes = without_ones(found).rank <= 1 || shape_equal(without_ones(found), without_ones(wanted)) ||
                    (array->shape.count > 0 &&
                     (!feature->restored || ((const Learned *)feature->learned)->shape.count > 0));
    if (reshapes && shape_count(found) == shape_count(wanted))
        return true;
    if (!feature->restored)
        return feature_fail(feature, "shape", error, "has cells of shape %s, which do not reshape to %s",
                            format_shape(found).text, format_shape(wanted).text);
    return fail(error, STATUS_DATA, "%s: column '%s' has cells of shape %s, but the model takes %s",
                feature->column->source_columns ? feature->column->source_columns[0]->origin : "the data",
                feature->name, format_shape(found).text, format_shape(wanted).text);
}

static bool read_lengths(Feature *feature, Error *error)
{
    Table *table = feature->table;
    int64_t steps = ((State *)feature->state)->shape.sizes[0];
    if (steps > MAX_STEPS)
        return fail(error, STATUS_DATA, "column '%s' has %s steps, beyond the limit of 16,384", feature->name,
                    format_count(steps).text);
    Scan values = {feature->companion ? feature->companion->cells : NULL},
         out = {feature->lengths = cells_new(&table->storage, sizeof(int32_t), table->rows)};
    bool going = true;
    for (int64_t row = 0; going && row < table->rows; row++) {
        double length = feature->companion ? SCAN_GET(&values, double, row) : (double)steps;
        bool valid = length >= 1 && length <= (double)steps && length == floor(length);
        SCAN_SET(&out, int32_t, row, valid ? (int32_t)length : 1);
        if (!valid)
            going = table_reject(table, feature->companion, row, error,
                                 "column '%s' must be a length from 1 to %" PRId64 ", but is %s",
                                 feature->companion->name, steps,
                                 isnan(length) ? "missing" : format_double(length).text);
    }
    scan_finish(&values);
    scan_finish(&out);
    return going;
}

/* The values of a row that are not padding. */
static int64_t real_values(const Feature *feature, Scan *lengths, int64_t row)
{
    Shape shape = ((const State *)feature->state)->shape;
    return feature->lengths ? shape_count(shape) / shape.sizes[0] * SCAN_GET(lengths, int32_t, row)
                            : shape_count(shape);
}

static bool is_marker(const Feature *feature, double value)
{
    return feature->column->type == NUMBER_F32 ? missing_has_float(feature->missing, (float)value)
                                               : missing_has_value(feature->missing, value);
}

typedef enum { GAP_NONE, GAP_MISSING, GAP_INFINITE } Gap;

static Gap find_gap(const Feature *feature, Scan *cells, Scan *lengths, int64_t row, bool has_markers)
{
    const void *cell = scan_run(cells, row, 1);
    for (int64_t at = 0, count = real_values(feature, lengths, row); at < count; at++) {
        double value = number_at(cell, feature->column->type, at);
        if (!(fabs(value) <= FLT_MAX) || (has_markers && is_marker(feature, value)))
            return fabs(value) > FLT_MAX ? GAP_INFINITE : GAP_MISSING;
    }
    return GAP_NONE;
}

static bool mark_gaps(Feature *feature, Error *error)
{
    Table *table = feature->table;
    const Column *column = feature->column;
    bool has_markers =
        ((const Array *)feature->choice.spec)->common.missing && feature->missing->values.count > 0;
    Scan cells = {column->cells}, lengths = {feature->lengths};
    bool going = true;
    for (int64_t row = 0; going && (column->non_finite || has_markers) && row < table->rows; row++) {
        Gap gap = find_gap(feature, &cells, &lengths, row, has_markers);
        if (gap == GAP_MISSING && feature->is_target)
            feature_lacks(feature, row);
        else if (gap)
            going = table_reject(table, column, row, error,
                                 "column '%s' has %s value, which an array cannot hold; mend it",
                                 feature->name, gap == GAP_INFINITE ? "an infinite" : "a missing");
        if (going)
            continue;
        int64_t bad = 1;
        while (++row < table->rows)
            bad += find_gap(feature, &cells, &lengths, row, has_markers) != GAP_NONE;
        error_append(error, "%s", table_advise_skipping(table, bad, table->rows));
    }
    scan_finish(&cells);
    scan_finish(&lengths);
    return going;
}

static bool prepare(Feature *feature, Error *error)
{
    const Learned *learned = feature->learned;
    const Shape wanted = wanted_shape(feature);
    const bool known = wanted.rank > 0 && !learned->takes_indices && !learned->timeline;
    if (feature->column->form == FORM_TEXT)
        feature->column = array_column_parse(feature->column, shape_count(wanted), known, error);
    else if (feature->column->form == FORM_NUMBER)
        array_column_survey(feature->column);
    if (feature->column && learned->takes_indices &&
        holds_indices(feature->column->shape, wanted, learned->timeline != NULL))
        feature->column = expand_indices(feature, shape_last(wanted), error);
    if (!feature->column)
        return false;
    feature->cells = feature->column->cells;
    ((State *)feature->state)->scaling.type = feature->column->type;
    return settle_shape(feature, error) &&
           (!(feature->companion || learned->timeline) || read_lengths(feature, error)) &&
           mark_gaps(feature, error);
}

typedef struct {
    double count, mean, squares, least, most;
} Channel;

static void measure_channels(const Feature *feature, Channel *channels, int64_t width)
{
    Table *table = feature->table;
    Scan cells = {feature->cells}, lengths = {feature->lengths};
    for (int64_t row = 0; row < table->sources[SPLIT_TRAIN].rows; row++) {
        const void *cell = scan_run(&cells, row, 1);
        int64_t count = row_trains(table, row) ? real_values(feature, &lengths, row) : 0;
        for (int64_t i = 0; i < count; i++) {
            Channel *channel = &channels[i % width];
            double value = number_at(cell, feature->column->type, i), step = value - channel->mean;
            if (isnan(value))
                continue;
            channel->least = channel->count == 0 || value < channel->least ? value : channel->least;
            channel->most = channel->count == 0 || value > channel->most ? value : channel->most;
            channel->mean += step / ++channel->count;
            channel->squares += step * (value - channel->mean);
        }
    }
    scan_finish(&cells);
    scan_finish(&lengths);
}

static bool fit_scale(Feature *feature, Shape shape, Error *error)
{
    ScalingOptions *scaling = &((Learned *)feature->learned)->scaling;
    bool standard = ((const Array *)feature->choice.spec)->scale == SCALE_STANDARD;
    int64_t width = feature->lengths && shape.rank == 1 ? 1 : shape_last(shape);
    if (width > MAX_ONE_HOT)
        return feature_fail(feature, "scale", error,
                            "has more than 65,536 channels to scale; use 'divide' and 'subtract'");
    Channel *channels = allocate((size_t)width * sizeof *channels);
    measure_channels(feature, channels, width);
    for (const Channel *channel = channels; channel < channels + width; channel++) {
        double spread = standard ? sqrt(channel->squares / channel->count) : channel->most - channel->least;
        spread = spread > FLT_MIN ? spread : 1;
        APPEND(feature->region, scaling->divide, spread);
        APPEND(feature->region, scaling->subtract, (standard ? channel->mean : channel->least) / spread);
    }
    free(channels);
    return true;
}

/* Of all the rows, so that no index in a later split is out of range. */
static int64_t index_count_of(const Column *column)
{
    bool indices =
        !column->fractional && column->least >= 0 && column->most >= 0 && column->most < MAX_INDEXED;
    return indices ? (int64_t)column->most + 1 : 0;
}

static bool fit(Feature *feature, Error *error)
{
    Learned *learned = feature->learned;
    Shape shape = ((const State *)feature->state)->shape;
    for (int axis = 0; axis < shape.rank; axis++)
        APPEND(feature->region, learned->shape, shape.sizes[axis]);
    learned->bytes = feature->column->type == NUMBER_U8;
    learned->index_count = index_count_of(feature->column);
    return ((const Array *)feature->choice.spec)->scale == SCALE_NONE || fit_scale(feature, shape, error);
}

static bool describe(Feature *feature, Error *error)
{
    const Array *array = feature->choice.spec;
    const Learned *learned = feature->learned;
    Scaling *scaling = feature->state;
    feature->field = (Field){.shape = wanted_shape(feature),
                             .timeline = array->lengths ? array->lengths : learned->timeline,
                             .threshold = learned->imported ? 0.5 : 0,
                             .imported = learned->imported};
    if (feature->field.shape.rank == 0 || feature->field.shape.rank == MAX_RANK)
        return feature_fail(feature, NULL, error, "has no shape, or too many axes");
    if (array->lengths && feature->field.shape.rank == 1 &&
        max64(array->scaling.divide.count,
              max64(array->scaling.subtract.count,
                    max64(learned->scaling.divide.count, learned->scaling.subtract.count))) > 1)
        return feature_fail(feature, NULL, error, "has steps of one value, so it is scaled by one number");
    if (!scaling_describe(feature, array->scale == SCALE_NONE ? &array->scaling : &learned->scaling,
                          learned->bytes, scaling, error))
        return false;
    feature->field.index_count = scaling->channels || feature->is_target ? 0 : learned->index_count;
    feature->detail = region_format(feature->region, "shape %s%s", format_shape(feature->field.shape).text,
                                    scaling->channels ? ", scaled" : "");
    return true;
}

/* A model that was trained on bytes also takes other types, which are then scaled here. */
static bool apply(Feature *feature, Error *error)
{
    (void)error;
    const State *state = feature->state;
    Field *field = &feature->field;
    field->shape = state->shape;
    if (field->type == TYPE_U8 && state->scaling.type != NUMBER_U8) {
        field->type = TYPE_F32;
        field->scaling = (ChannelScale){0};
    }
    const bool wide = state->scaling.type == NUMBER_F64 || state->scaling.type == NUMBER_I32;
    feature->rounded = feature->is_target && feature->alone && wide && field->kind == FIELD_NUMBERS &&
                       !field->timeline && !state->scaling.channels;
    feature->verbatim = feature->alone && (field->type == TYPE_U8 ||
                                           (state->scaling.type == NUMBER_F32 && !state->scaling.channels));
    return true;
}

static bool read_steps(const Feature *feature, const void *cell, int64_t steps, void *out, Error *error)
{
    (void)error;
    Shape shape = feature->field.shape;
    scaling_convert(feature, feature->state, cell, shape_count(shape) / shape.sizes[0] * steps, out);
    return true;
}

const Encoder array_encoder = {
    {"array", "an n-dimensional cell, not scaled unless asked", options, sizeof(Array)},
    FORM_ARRAY,
    learned_options,
    sizeof(Learned),
    sizeof(State),
    .prepared_by = (const char *const[]){"shape", "takes_indices", "timeline", NULL},
    .measures = true,
    .check = check,
    .request = request,
    .prepare = prepare,
    .fit = fit,
    .describe = describe,
    .apply = apply,
    .encode = scaling_encode,
    .read_steps = read_steps,
};
