/* Counts answers and scores by class, and picks the numbers to plot. */
#include "engine/report/report_data.h"

#include <string.h>

#include "engine/core/random.h"
#include "engine/metrics/classes.h"

enum { FORECAST_STEPS = 200, BINS_A_DOUBLING = 32 };

static void *new_sums(Region *region, ReportData *data, int64_t count, size_t item_bytes)
{
    NumberList sums = {region_allocate(region, (size_t)count * item_bytes),
                       count * (int64_t)(item_bytes / sizeof(double))};
    APPEND(region, data->sums, sums);
    return sums.items;
}

static const char *class_name(Region *region, const Objective *objective, int64_t index)
{
    const Field *target = objective->target;
    if (target->kind == FIELD_CLASS)
        return target->classes.items[index];
    return objective_has_flags(objective) ? (index ? "yes" : "no") : region_format(region, "%" PRId64, index);
}

/* Marks the `kept` commonest classes with 1; without counts, the first ones. */
static void mark_commonest(int *marks, int64_t classes, int64_t kept, const int64_t *counts)
{
    while (kept-- > 0) {
        int64_t best = -1;
        for (int64_t i = 0; i < classes; i++)
            if (!marks[i] && (best < 0 || (counts && counts[i] > counts[best])))
                best = i;
        marks[best] = 1;
    }
}

static void open_classes(Region *region, ReportData *data, TargetReportData *target, const int64_t *counts)
{
    const Objective *objective = target->objective;
    const int64_t classes = objective_is_binary(objective) ? 2 : objective_width(objective);
    const int64_t kept = classes <= MOST_CLASSES ? classes : MOST_CLASSES - 1;
    target->own_places = kept;
    target->places = NEW_ARRAY(region, int, classes);
    mark_commonest(target->places, classes, kept, counts);
    for (int64_t i = 0; i < classes; i++) {
        if (target->places[i])
            APPEND(region, target->names, class_name(region, objective, i));
        target->places[i] = target->places[i] ? (int)target->names.count - 1 : MOST_CLASSES - 1;
    }
    if (kept < classes)
        APPEND(region, target->names, region_format(region, "%s others", format_count(classes - kept).text));
    target->confusion = new_sums(region, data, target->names.count * target->names.count, sizeof(double));
    target->curve_count = classes == 2 ? 1 : classes <= MOST_CURVES ? (int)classes : 0;
    target->curves = new_sums(region, data, target->curve_count, sizeof(ScoreCounts));
}

static bool open_series(Region *region, ReportData *data, TargetReportData *target, Dataset *dataset,
                        Error *error)
{
    target->series = NEW(region, ForecastData);
    *target->series = (ForecastData){target->objective, dataset, data->split};
    TRY(forecast_data_open(region, target->series, error));
    APPEND(region, data->sums, target->series->sums);
    return true;
}

static void open_numbers(Region *region, ReportData *data, TargetReportData *target, bool windowed)
{
    const Field *field = target->objective->target;
    target->panel_count = (int)max64(1, min64(field->columns.count, MOST_PANELS));
    const int64_t points = (int64_t)target->panel_count * PANEL_POINTS;
    target->scatter = new_sums(region, data, points, sizeof(Pair));
    if (!windowed || field->shape.rank > 2 || (field->columns.count == 0 && shape_last(field->shape) > 1))
        return;
    target->horizon = field->shape.rank == 2 ? field->shape.sizes[0] : 1;
    target->steps = min64(target->horizon, PANEL_POINTS);
    target->windows =
        min64(divide_up(data->examples, target->horizon), max64(1, FORECAST_STEPS / target->steps));
    target->forecast = new_sums(region, data, points, sizeof(Pair));
}

ReportData *report_data_new(Region *region, const Model *model, Dataset *dataset, Split split, Error *error)
{
    ReportData *data = NEW(region, ReportData);
    *data = (ReportData){split, dataset, dataset->examples[split]};
    for (int64_t i = 0; i < model->objectives.count; i++) {
        const Objective *objective = &model->objectives.items[i];
        TargetReportData target = {objective};
        if (objective_classifies(objective))
            open_classes(region, data, &target, dataset->class_counts[objective->field]);
        else if (objective->target->kind == FIELD_NUMBERS)
            open_numbers(region, data, &target, dataset->windowed && !objective->target->season);
        if (objective->target->season && !open_series(region, data, &target, dataset, error))
            return NULL;
        target.pictures = picture_data_new(region, objective, dataset, split);
        if (target.pictures)
            APPEND(region, data->sums, target.pictures->masks);
        APPEND(region, data->targets, target);
    }
    return data;
}

static const uint32_t bin_width = (1 << 23) / BINS_A_DOUBLING;

/* Bins by the log of the odds. A float's exponent and leading bits are close enough to its logarithm. */
static int64_t bin_of(float probability)
{
    if (!(probability > 0 && probability < 1))
        return probability >= 1 ? SCORE_BINS - 1 : 0;
    int64_t from_even =
        (int64_t)(float_bits(probability / (1 - probability)) / bin_width) - float_bits(1) / bin_width;
    return max64(0, min64(SCORE_BINS / 2 + from_even, SCORE_BINS - 1));
}

double score_bin_probability(int bin)
{
    const double odds =
        float_from_bits(float_bits(1) + (uint32_t)(bin - SCORE_BINS / 2) * bin_width + bin_width / 2);
    return odds / (1 + odds);
}

static void add_classes(TargetReportData *target, const Sample *sample)
{
    const int64_t width = objective_has_flags(sample->objective) ? 1 : sample->width;
    for (int64_t i = 0, count = sample_answer_count(sample); i < count; i++) {
        const ClassAnswer answer = sample_answer(sample, i);
        if (answer.truth == NO_CLASS)
            continue;
        const float *scores = sample->predictions + (i + 1) * width - target->curve_count;
        target
            ->confusion[target->places[answer.truth] * target->names.count + target->places[answer.given]]++;
        for (int curve = 0; curve < target->curve_count; curve++)
            target->curves[curve][answer.truth == (target->curve_count == 1 ? 1 : curve)]
                          [bin_of(scores[curve])]++;
    }
}

static Pair pair_at(const Sample *sample, int64_t row, int64_t column)
{
    const Field *field = sample->objective->target;
    const int64_t at = row * sample->width + column;
    const float actual = sample->forecast ? sample->forecast[at].actual : sample->numbers[at];
    return (Pair){1, target_to_user(field, column, actual),
                  target_to_user(field, column, sample->predictions[at])};
}

/* Takes a random example from each equal stretch of the split: a fixed stride could lock onto a season. */
static void add_to_scatter(TargetReportData *target, const Sample *sample, int64_t example, int64_t examples)
{
    const int64_t stretch = divide_up(examples, PANEL_POINTS), place = example / stretch;
    const uint64_t chance = random_mix(0, (uint64_t)place);
    if (place >= PANEL_POINTS) /* a fold that is larger than the first */
        return;
    if (sample->rows == 0 || example % stretch != (int64_t)(chance % (uint64_t)stretch))
        return;
    const int64_t at = (int64_t)(random_mix(chance, 0) % (uint64_t)(sample->rows * sample->width));
    const bool named = sample->objective->target->columns.count > 0;
    for (int64_t panel = 0; panel < target->panel_count; panel++)
        target->scatter[panel * PANEL_POINTS + place] =
            pair_at(sample, at / sample->width, named ? panel : at % sample->width);
}

static void add_to_forecast(TargetReportData *target, const Sample *sample, int64_t examples_after)
{
    const int64_t window = target->windows - 1 - examples_after / target->horizon;
    if (window < 0 || examples_after % target->horizon != 0)
        return;
    for (int64_t panel = 0; panel < target->panel_count; panel++)
        for (int64_t step = 0; step < target->steps; step++)
            target->forecast[panel * PANEL_POINTS + window * target->steps + step] =
                pair_at(sample, step, panel);
}

static Sample sample_of(const Objective *objective, const TargetOutcome *outcome, int64_t index)
{
    const int64_t width = objective_width(objective), first = index * outcome->rows;
    Sample sample = {objective,
                     outcome->lengths ? outcome->lengths[index] * outcome->rows / outcome->steps
                                      : outcome->rows,
                     width, .predictions = outcome->predictions + first * width};
    if (objective->target->kind == FIELD_CLASS)
        sample.classes = (const int32_t *)outcome->targets + first;
    else
        sample.numbers = (const float *)outcome->targets + first * width;
    sample.forecast = outcome->forecast ? outcome->forecast + first * width : NULL;
    return sample;
}

bool report_data_add(void *context, const Outcome *outcome, Error *error __attribute__((unused)))
{
    const ReportData *data = context;
    for (int64_t i = 0; i < data->targets.count; i++) {
        TargetReportData *target = &data->targets.items[i];
        if (target->series)
            forecast_data_add(target->series, outcome, &outcome->targets[i]);
        if (target->pictures)
            picture_data_add(target->pictures, outcome, &outcome->targets[i]);
        for (int64_t e = 0; (target->confusion || target->scatter) && e < outcome->count; e++) {
            const Sample sample = sample_of(target->objective, &outcome->targets[i], e);
            if (!sample.numbers || target->confusion) {
                add_classes(target, &sample);
                continue;
            }
            add_to_scatter(target, &sample, outcome->examples[e], data->examples);
            if (target->forecast && outcome->dataset == data->dataset)
                add_to_forecast(target, &sample, data->examples - 1 - outcome->examples[e]);
        }
    }
    return true;
}

typedef struct {
    NumberList sums;
    bool leads;
} Pooling;

static bool add_block(void *context, int rank, const void *block, int64_t bytes,
                      Error *error __attribute__((unused)))
{
    const Pooling *pool = context;
    for (int64_t i = 0; pool->leads && rank > 0 && i < min64(pool->sums.count, bytes / 8); i++) {
        double sum;
        memcpy(&sum, (const char *)block + i * 8, sizeof sum);
        pool->sums.items[i] += sum;
    }
    return true;
}

bool report_data_pool(ReportData *data, Team *team, Error *error)
{
    for (int64_t i = 0; team && i < data->sums.count; i++) {
        Pooling pool = {data->sums.items[i], team_leads(team)};
        if (pool.sums.count > 0 &&
            !team_gather(team, pool.sums.items, pool.sums.count * 8, add_block, &pool, error))
            return false;
    }
    for (int64_t i = 0; team && i < data->targets.count; i++)
        if (data->targets.items[i].pictures)
            TRY(picture_data_pool_mistakes(data->targets.items[i].pictures, team, error));
    return true;
}
