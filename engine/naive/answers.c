/* Finds each target's naive answer: the majority class, the mean, the last value or the commonest text. */
#include "engine/naive/answers.h"

#include <string.h>

#include "engine/core/random.h"
#include "engine/naive/reader.h"
#include "engine/nodes/host_mask.h"

enum {
    MOST_EXAMPLES = 1 << 16, /* of a larger training split, a sample of this many is read */
    SAMPLING_BYTES = 4 << 20,
    BALLOTS = 4096,
};

/* Boyer and Moore's majority vote among one bucket's sentences: it finds a common one in fixed memory. */
typedef struct {
    uint64_t hash;
    int64_t lead;
} Ballot;

/* What the training targets add up to. */
typedef struct {
    int64_t width;
    double *sums; /* by column or token; NULL if the answer needs no pass over the data */
    double count;
    Ballot *ballots;
    int64_t best_lead;
    int32_t *best_tokens;
} Totals;

/* Columns tend to come in the same order, so the search starts at `first` and wraps round. */
static int64_t find_column(const Field *field, const char *name, int64_t first)
{
    for (int64_t i = first; i < first + field->columns.count; i++)
        if (text_equal(field->columns.items[i % field->columns.count], name))
            return i % field->columns.count;
    return -1;
}

/* A column is encoded alike as an input and as a target, unless an activation leaves the target unscaled. */
static bool is_encoded_as_input(const Model *model, const Field *target)
{
    Region region = {0};
    TargetHints hints =
        model_target_hints(&region, model->graph.choices, &model->model_spec.objective_options);
    TargetHint hint = {0};
    for (int64_t i = 0; i < hints.count; i++)
        if (text_equal(hints.items[i].name, target->name) || (!hints.items[i].name && !hint.name))
            hint = hints.items[i];
    region_free(&region);
    return target->scale.count > 0 || !(hint.has_activation || hint.wants_classes);
}

static bool holds_target(const Field *input, NaiveAnswer *naive)
{
    const TextList columns = naive->objective->target->columns;
    bool holds = input->type == TYPE_F32 && input->shape.rank == 2 && columns.count > 0;
    for (int64_t i = 0; holds && i < columns.count; i++) {
        naive->input_columns[i] = find_column(input, columns.items[i], i ? naive->input_columns[i - 1] : 0);
        holds = naive->input_columns[i] >= 0;
    }
    return holds;
}

static int find_last_values(Region *region, const Model *model, NaiveAnswer *naive)
{
    const Field *target = naive->objective->target;
    if (!is_encoded_as_input(model, target))
        return -1;
    naive->input_columns = NEW_ARRAY(region, int64_t, target->columns.count);
    for (int i = 0; i < model->schema->input_count; i++)
        if (holds_target(&model->schema->fields.items[i], naive))
            return i;
    return -1;
}

static void choose_kind(Region *region, const Model *model, const Dataset *dataset, NaiveAnswer *naive)
{
    const Objective *objective = naive->objective;
    const bool forecasts =
        dataset->windowed && objective->target->kind == FIELD_NUMBERS && !objective->target->forecast;
    naive->input = forecasts ? find_last_values(region, model, naive) : -1;
    naive->kind = objective->target->kind == FIELD_TOKENS ? NAIVE_COMMONEST_TEXT
                  : objective->target->forecast           ? NAIVE_FORECAST
                  : naive->input >= 0                     ? NAIVE_LAST_VALUE
                  : objective_classifies(objective)       ? NAIVE_MAJORITY
                                                          : NAIVE_MEAN;
}

static bool is_learned(const NaiveAnswer *naive)
{
    return naive->kind != NAIVE_LAST_VALUE && naive->kind != NAIVE_FORECAST;
}

bool naive_answers_need_training(const Model *model, const Dataset *dataset)
{
    Region scratch = {0};
    bool any = false;
    for (int64_t i = 0; i < model->objectives.count; i++) {
        NaiveAnswer naive = {.objective = &model->objectives.items[i]};
        choose_kind(&scratch, model, dataset, &naive);
        any |= is_learned(&naive);
    }
    region_free(&scratch);
    return any;
}

static const Value *mask_on_host(const Objective *objective)
{
    bool fields[MAX_FIELDS];
    return objective->step_mask && host_mask_find_fields(objective->step_mask, fields) ? objective->step_mask
                                                                                       : NULL;
}

void naive_want_target(const NaiveAnswer *naive, bool *wanted)
{
    wanted[naive->objective->field] = true;
    if (naive->mask)
        host_mask_find_fields(naive->mask, wanted);
}

static void learn_classes(Region *region, const Dataset *dataset, NaiveAnswer *naive)
{
    const Objective *objective = naive->objective;
    const int64_t width = objective_width(objective);
    const int64_t classes = objective->target->classes.count,
                  *counts = dataset->class_counts[objective->field];
    int64_t total = 0;
    for (int64_t i = 0; i < classes; i++)
        total += counts[i];
    naive->row = NEW_ARRAY(region, float, width);
    for (int64_t i = 0; i < width; i++)
        naive->row[i] = (float)((double)counts[classes - width + i] / (double)total);
}

static Totals start_totals(Region *scratch, Region *region, NaiveAnswer *naive)
{
    const Field *target = naive->objective->target;
    Totals totals = {target->kind == FIELD_TOKENS ? target->classes.count : shape_last(target->shape)};
    totals.sums = NEW_ARRAY(scratch, double, totals.width);
    if (target->kind == FIELD_TOKENS) {
        totals.ballots = NEW_ARRAY(scratch, Ballot, BALLOTS);
        naive->sentence.tokens = totals.best_tokens = NEW_ARRAY(region, int32_t, shape_count(target->shape));
    }
    return totals;
}

static void count_numbers(Totals *totals, const NaiveAnswer *naive, const NaiveReader *reader,
                          int64_t example, int64_t count)
{
    const Field *target = naive->objective->target;
    const float *values = reader->fields[naive->objective->field].data;
    const double weight = reader->batch.weights ? reader->batch.weights[example] : 1;
    const int64_t first = example * shape_count(target->shape) / totals->width;
    for (int64_t step = first; step < first + count / totals->width; step++) {
        if (naive->mask && !host_mask_keeps(naive->mask, reader->fields, step))
            continue;
        const float *row = values + step * totals->width;
        for (int64_t i = 0; i < totals->width; i++)
            totals->sums[i] += weight * (target->logarithmic ? target_to_user(target, i, row[i]) : row[i]);
        totals->count += weight;
    }
}

static void count_sentence(Totals *totals, NaiveAnswer *naive, const int32_t *tokens, int64_t count)
{
    uint64_t hash = 0;
    for (int64_t i = 0; i < count; i++) {
        totals->sums[tokens[i]]++;
        hash = random_mix(hash, (uint64_t)tokens[i]);
    }
    totals->count += (double)count;
    Ballot *ballot = &totals->ballots[hash % BALLOTS];
    ballot->hash = ballot->lead == 0 ? hash : ballot->hash;
    ballot->lead += ballot->hash == hash ? 1 : -1;
    if (ballot->lead <= totals->best_lead)
        return;
    totals->best_lead = ballot->lead;
    naive->sentence.count = count - 1;
    memcpy(totals->best_tokens, tokens, (size_t)count * sizeof *tokens);
}

static void count_batch(Totals *totals, NaiveAnswer *naive, const Schema *schema, const NaiveReader *reader)
{
    const int field = naive->objective->field;
    const Field *target = naive->objective->target;
    const void *data = reader->fields[field].data;
    for (int64_t e = 0, size = shape_count(target->shape); totals->sums && e < reader->batch.rows; e++) {
        int64_t count = naive_reader_real_values(reader, schema, field, e);
        if (target->kind == FIELD_TOKENS)
            count_sentence(totals, naive, (const int32_t *)data + e * size, count);
        else
            count_numbers(totals, naive, reader, e, count);
    }
}

static void answer_from_totals(Region *region, const Totals *totals, NaiveAnswer *naive)
{
    const Field *target = naive->objective->target;
    float *figures = NEW_ARRAY(region, float, totals->width);
    for (int64_t i = 0; i < totals->width; i++) {
        double figure = totals->sums[i] / totals->count;
        if (target->kind == FIELD_TOKENS) /* one more of each, so that no token is impossible */
            figure = -log((totals->sums[i] + 1) / (totals->count + (double)totals->width));
        else if (target->logarithmic)
            figure = (log1p(figure) - target->shift.items[i]) / target->scale.items[i];
        figures[i] = (float)figure;
    }
    *(target->kind == FIELD_TOKENS ? &naive->surprises : &naive->row) = figures;
}

static bool add_up_targets(Totals *all_totals, NaiveAnswer *naive_answers, int64_t count, Dataset *dataset,
                           int64_t batch_size, Error *error)
{
    const Pass pass = {SPLIT_TRAIN, batch_size, dataset->examples[SPLIT_TRAIN] > MOST_EXAMPLES,
                       .shuffle_bytes = min64(dataset->shuffle_bytes, SAMPLING_BYTES)};
    bool wanted[MAX_FIELDS] = {0}, any = false;
    for (int64_t i = 0; i < count; i++) {
        if (all_totals[i].sums)
            naive_want_target(&naive_answers[i], wanted);
        any |= all_totals[i].sums != NULL;
    }
    if (!any)
        return true;
    NaiveReader reader;
    bool good = naive_reader_open(&reader, dataset, pass, wanted, error);
    for (int64_t done = 0; good && done < min64(dataset->examples[SPLIT_TRAIN], MOST_EXAMPLES);
         done += reader.capacity) {
        good = naive_reader_next(&reader, error);
        for (int64_t i = 0; good && i < count; i++)
            count_batch(&all_totals[i], &naive_answers[i], &dataset->schema, &reader);
    }
    naive_reader_close(&reader);
    return good;
}

NaiveAnswer *naive_answers_learn(Region *region, const Model *model, Dataset *dataset, int64_t batch_size,
                                 Error *error)
{
    const int64_t count = model->objectives.count;
    Region scratch = {0};
    NaiveAnswer *naive_answers = NEW_ARRAY(region, NaiveAnswer, count);
    Totals all_totals[MAX_FIELDS] = {0};
    for (int64_t i = 0; i < count; i++) {
        naive_answers[i].objective = &model->objectives.items[i];
        naive_answers[i].mask = mask_on_host(naive_answers[i].objective);
        choose_kind(region, model, dataset, &naive_answers[i]);
        if (naive_answers[i].objective->target->kind == FIELD_CLASS)
            learn_classes(region, dataset, &naive_answers[i]);
        else if (is_learned(&naive_answers[i]))
            all_totals[i] = start_totals(&scratch, region, &naive_answers[i]);
    }
    bool counted = add_up_targets(all_totals, naive_answers, count, dataset, batch_size, error);
    for (int64_t i = 0; counted && i < count; i++)
        if (all_totals[i].sums)
            answer_from_totals(region, &all_totals[i], &naive_answers[i]);
    region_free(&scratch);
    return counted ? naive_answers : NULL;
}

const char *naive_method(const NaiveAnswer *naive, const Metric *metric)
{
    static const char *const names[] = {"majority class", "mean", "last value", "commonest text"};
    if (naive->kind == NAIVE_FORECAST)
        return naive->objective->target->season > 1 ? "last season" : names[NAIVE_LAST_VALUE];
    return naive->kind == NAIVE_COMMONEST_TEXT && !metric->decodes ? "token frequencies" : names[naive->kind];
}
