/* Measures each forecast column's window, and writes it and its neighbours in the model's units. */
#include "data/batches/window_writer.h"

#include "data/batches/fields.h"
#include "data/batches/window_inputs.h"
#include "data/batches/window_scale.h"

static const double MOST_WEIGHT = 4; /* a series that has hardly moved so far must not outweigh the others */

/* One forecast column in the current window. */
typedef struct {
    const double *cells; /* at the anchor */
    double *values;      /* [length]: as they are normalized, with the gaps filled once they are measured */
    WindowScale scale;
    float naive_error;
} Measured;

struct WindowWriter {
    Region region;
    const RowStore *store;
    const RowWindow *window;
    int64_t season;
    Measured *columns; /* by SeriesColumn */
    double *scratch;   /* [length] */
    int64_t *rows;     /* slots to encode */

    /* Of the current example */
    char *const *views;
    int64_t slot;
    int64_t earlier; /* the rows before the anchor that are of its series, and within reach */
};

WindowWriter *window_writer_new(const RowStore *store)
{
    const Plan *plan = store->plan;
    bool needed = false;
    for (int64_t g = 0; g < plan->groups.count; g++)
        needed |= group_needs_writer(&plan->groups.items[g]);
    if (!needed)
        return NULL;
    WindowWriter *writer = allocate(sizeof *writer);
    Region *region = &writer->region;
    *writer = (WindowWriter){.store = store, .window = &plan->window, .season = plan_forecast_season(plan)};
    writer->columns = NEW_ARRAY(region, Measured, store->series->columns.count);
    writer->scratch = NEW_ARRAY(region, double, plan->window.length);
    writer->rows = NEW_ARRAY(region, int64_t, plan->window.length + plan->window.horizon);
    const int64_t phases = plan->window.normalize == NORMALIZE_SEASONAL ? writer->season : 1;
    for (int64_t i = 0; plan->window.normalize && i < store->series->columns.count; i++) {
        writer->columns[i].values = NEW_ARRAY(region, double, plan->window.length);
        writer->columns[i].scale.profile =
            (SeasonalProfile){phases, .offsets = NEW_ARRAY(region, double, phases),
                              .counts = NEW_ARRAY(region, double, phases)};
    }
    return writer;
}

void window_writer_free(WindowWriter *writer)
{
    if (writer)
        region_free(&writer->region);
    free(writer);
}

static const void *cells_at(const WindowWriter *writer, FeaturePlace place)
{
    return writer->views[writer->store->first_column[place.group] + place.feature];
}

static double transformed(const RowWindow *window, double value)
{
    return window->square_root ? copysign(sqrt(fabs(value)), value) : value;
}

static void measure(WindowWriter *writer, Measured *column)
{
    const RowWindow *window = writer->window;
    const int64_t length = window->length, absent = max64(0, length - 1 - writer->earlier);
    double *values = column->values;
    for (int64_t i = 0; i < length; i++)
        values[i] = i < absent ? NAN : transformed(window, column->cells[i + 1 - length]);
    window_scale_measure(&column->scale, values, length, window->normalize == NORMALIZE_SEASONAL,
                         writer->scratch);
    window_fill_gaps(&column->scale, values, length);
}

/* The latest value at this step of a season; failing that, the latest of all; failing that, NAN. */
static double naive_forecast(const WindowWriter *writer, const double *cells, int64_t step)
{
    for (int64_t back = writer->season - 1 - step % writer->season; back <= writer->earlier;
         back += writer->season)
        if (isfinite(cells[-back]))
            return cells[-back];
    for (int64_t back = 0; back <= writer->earlier; back++)
        if (isfinite(cells[-back]))
            return cells[-back];
    return NAN;
}

/* So that the loss is in units of the series' naive error, and windows with little history count less. */
static float loss_weight(const WindowWriter *writer, const Measured *column)
{
    const WindowScale *scale = &column->scale;
    const double unit = scale->unit * (writer->window->square_root ? 2 * fabs(scale->mean) + scale->unit : 1);
    const double ratio = column->naive_error > 0 ? fmin(unit / column->naive_error, MOST_WEIGHT) : 1;
    return (float)(ratio * (double)scale->observed / (double)writer->window->length);
}

static float encoded(const Field *field, int64_t column, double value)
{
    value = field->logarithmic ? log1p(value) : value;
    return (float)(field->scale.count ? (value - field->shift.items[column]) / field->scale.items[column]
                                      : value);
}

static void write_target(const WindowWriter *writer, FeaturePlace place, const Measured *column,
                         const Destination *destination, int64_t index)
{
    const Plan *plan = writer->store->plan;
    const Field *field = &plan->groups.items[place.group].field;
    const int64_t horizon = plan->window.horizon, width = shape_last(field->shape);
    const bool normalized = field->normalized && column->cells,
               scored = column->cells && !plan->table->predicting;
    const float weight = normalized ? loss_weight(writer, column) : 1;
    for (int64_t step = 0, phase = 0; step < horizon; step++) {
        const int64_t at = (index * horizon + step) * width + place.feature;
        const double actual = scored ? column->cells[step + 1] : NAN;
        const double naive = scored ? naive_forecast(writer, column->cells, step) : NAN;
        ForecastValue value = {encoded(field, place.feature, actual),
                               isnan(naive) ? 0 : encoded(field, place.feature, naive), column->naive_error,
                               .unit = 1, .weight = isnan(actual) ? 0 : weight};
        float given = value.actual;
        if (normalized) {
            value.base = (float)profile_at(&column->scale.profile, phase);
            value.unit = (float)column->scale.unit;
            given = (float)((transformed(writer->window, actual) - value.base) / value.unit);
            phase = next_phase(phase, column->scale.profile.season);
        }
        if (destination->data)
            ((float *)destination->data)[at] = isnan(actual) ? 0 : given;
        if (destination->forecast)
            destination->forecast[at] = value;
    }
}

static void write_history(const WindowWriter *writer, const Group *group, const Measured *column, float *out)
{
    const WindowScale *scale = &column->scale;
    const SeasonalProfile *profile = &scale->profile;
    const int64_t length = writer->window->length, width = shape_last(group->field.shape),
                  season = profile->season;
    const double *values = column->values, per_deviation = 1 / scale->deviation, per_unit = 1 / scale->unit;
    const bool seasonal = writer->window->normalize == NORMALIZE_SEASONAL;
    for (int64_t i = 0, phase = first_phase(length, season); i < group->rows_before; i++, out += width) {
        out[CHANNEL_VALUE] = (float)((values[i] - scale->mean) * per_deviation);
        if (!seasonal)
            continue;
        out[CHANNEL_CHANGE] = i < season ? 0 : (float)((values[i] - values[i - season]) * per_unit);
        out[CHANNEL_RESIDUAL] = (float)((values[i] - profile_at(profile, phase)) * per_unit);
        phase = next_phase(phase, season);
    }
    const float level = (float)asinh(scale->mean * per_deviation),
                noise = (float)log(scale->unit * per_deviation);
    for (int64_t step = 0, phase = 0; step < group->rows_ahead; step++, out += width) {
        const double base = profile_at(profile, phase);
        out[OUTLOOK_BASE] = (float)((base - scale->mean) * per_deviation);
        if (!group->rows_before) {
            out[OUTLOOK_RESIDUAL] = (float)((values[length - season + phase] - base) * per_unit);
            out[OUTLOOK_LEVEL] = level;
            out[OUTLOOK_NOISE] = noise;
            out[OUTLOOK_OBSERVED] = (float)scale->observed / (float)length - 1;
        }
        phase = next_phase(phase, season);
    }
}

/* Rows before the series, and rows that the feature is not known at, stay zeros. */
static void write_feature(WindowWriter *writer, FeaturePlace place, float *out)
{
    const Group *group = &writer->store->plan->groups.items[place.group];
    const Feature *feature = feature_at(writer->store->plan, place);
    const int64_t absent = max64(0, group->rows_before - 1 - writer->earlier);
    const int64_t end = group->rows_before + (feature->timing == TIMING_PAST ? 0 : group->rows_ahead);
    for (int64_t i = absent; i < end; i++) {
        int64_t offset = i + 1 - group->rows_before;
        if (feature->timing == TIMING_LAGGED)
            offset = max64((offset - 1) % writer->season + 1 - writer->season, -writer->earlier);
        writer->rows[i] = writer->slot + (feature->timing == TIMING_STATIC ? 0 : offset);
    }
    const int64_t width = shape_last(group->field.shape);
    const Encoding encoding = {cells_at(writer, place), writer->rows + absent, end - absent,
                               out + absent * width, width};
    feature_encoder(feature)->encode(feature, &encoding);
}

static void write_input(WindowWriter *writer, int64_t g, bool usable, float *data, int64_t index)
{
    const Group *group = &writer->store->plan->groups.items[g];
    const int64_t rows = group->rows_before + group->rows_ahead, width = shape_last(group->field.shape);
    float *out = memset(data + index * rows * width, 0, (size_t)(rows * width) * sizeof *data);
    for (int64_t row = group->rows_before; group_flags_horizon(group) && row < rows; row++)
        out[(row + 1) * width - 1] = 1;
    for (int64_t i = 0; usable && i < group->features.count; i++) {
        const Feature *feature = group->features.items[i];
        if (feature->series)
            write_history(writer, group, &writer->columns[feature->series - 1], out);
        else
            write_feature(writer, (FeaturePlace){g, i}, out);
        out += shape_last(feature->field.shape);
    }
}

bool window_write_example(WindowWriter *writer, char *const *views, int64_t slot, int64_t anchor,
                          const Destination *fields, int64_t index, Error *error)
{
    const RowStore *store = writer->store;
    const Examples *examples = store->layout.examples;
    writer->views = views;
    writer->slot = slot;
    TRY(cells_read(examples->positions, anchor_row(anchor), 1, &writer->earlier, error));
    writer->earlier = min64(writer->earlier, examples->before);
    for (int64_t i = 0; i < store->series->columns.count; i++) {
        const SeriesColumn *series = &store->series->columns.items[i];
        Measured *column = &writer->columns[i];
        column->cells = anchor >= 0 && series->source.group >= 0
                            ? (const double *)cells_at(writer, series->source) + slot
                            : NULL;
        if (series->naive_errors)
            TRY(cells_read(series->naive_errors, anchor, 1, &column->naive_error, error));
        if (column->cells && writer->window->normalize)
            measure(writer, column);
        write_target(writer, series->target, column, &fields[series->target.group], index);
    }
    for (int64_t g = 0; g < store->plan->groups.count; g++)
        if (fields[g].data && group_is_composed(&store->plan->groups.items[g]))
            write_input(writer, g, anchor >= 0, fields[g].data, index);
    return true;
}
