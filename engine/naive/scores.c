/* Scores the naive answers as if a model had made them. */
#include "engine/naive/scores.h"

#include <stdlib.h>
#include <string.h>

#include "engine/naive/answers.h"
#include "engine/naive/reader.h"
#include "engine/nodes/host_mask.h"

typedef struct {
    Region *region;
    const NaiveRequest *request;
    const NaiveAnswer *naive_answers;
    NaiveScores *scores;
    Dataset *dataset; /* that is being scored */
} Scoring;

static int64_t rows_of(const Objective *objective)
{
    const Field *target = objective->target;
    if (objective_is_ctc(objective))
        return 1;
    return shape_count(target->shape) / (target->kind == FIELD_NUMBERS ? shape_last(target->shape) : 1);
}

static int64_t width_of(const Objective *objective)
{
    return objective->target->kind == FIELD_TOKENS ? 0 : objective_width(objective);
}

static void repeat_last_values(const NaiveAnswer *naive, const Schema *schema, const NaiveReader *reader,
                               float *out)
{
    const Shape window = schema->fields.items[naive->input].shape;
    const int64_t size = shape_count(window), rows = rows_of(naive->objective),
                  width = width_of(naive->objective);
    const float *last = (const float *)reader->fields[naive->input].data + size - shape_last(window);
    for (int64_t e = 0; e < reader->batch.rows; e++)
        for (int64_t row = 0; row < rows; row++)
            for (int64_t column = 0; column < width; column++)
                *out++ = last[e * size + naive->input_columns[column]];
}

/* Room for the answers to one batch, with those filled in that never change. */
typedef struct {
    float *losses; /* owns the next two */
    float *kept, *predictions;
    Sentence *sentences;
} Answers;

static bool open_answers(Answers *answers, const NaiveAnswer *naive, int64_t examples, Error *error)
{
    const int64_t rows = examples * rows_of(naive->objective), width = width_of(naive->objective);
    float *losses =
        allocate_large(rows * (3 + width) * (int64_t)sizeof(float), "the trivial baseline", error);
    if (!losses)
        return false;
    memset(losses, 0, (size_t)rows * 2 * sizeof(float));
    *answers = (Answers){losses, losses + 2 * rows, losses + 3 * rows};
    for (int64_t row = 0; naive->row && row < rows; row++)
        memcpy(answers->predictions + row * width, naive->row, (size_t)width * sizeof(float));
    if (naive->kind == NAIVE_COMMONEST_TEXT)
        answers->sentences = allocate((size_t)examples * sizeof(Sentence));
    for (int64_t e = 0; answers->sentences && e < examples; e++)
        answers->sentences[e] = naive->sentence;
    return true;
}

static TargetOutcome answer_batch(const Answers *answers, const NaiveAnswer *naive, const Schema *schema,
                                  const NaiveReader *reader)
{
    const Objective *objective = naive->objective;
    const void *targets = reader->fields[objective->field].data;
    const bool has_steps = objective->target->timeline && !objective_is_ctc(objective);
    if (naive->kind == NAIVE_LAST_VALUE)
        repeat_last_values(naive, schema, reader, answers->predictions);
    for (int64_t e = 0; objective->moves.crops && e < reader->batch.rows; e++)
        mask_moves_clear_unseen(&objective->moves, objective->target,
                                (int32_t *)targets + e * rows_of(objective));
    const ForecastValue *forecast = reader->fields[objective->field].forecast;
    for (int64_t at = 0; forecast && at < reader->batch.rows * shape_count(objective->target->shape); at++) {
        answers->predictions[at] = forecast[at].naive;
        ((float *)targets)[at] = forecast[at].actual;
    }
    for (int64_t row = 0; naive->surprises && has_steps && row < reader->batch.rows * rows_of(objective);
         row++)
        answers->losses[2 * row + 1] = naive->surprises[((const int32_t *)targets)[row]];
    for (int64_t row = 0; naive->mask && row < reader->batch.rows * rows_of(objective); row++)
        answers->kept[row] = host_mask_keeps(naive->mask, reader->fields, row);
    return (TargetOutcome){
        .rows = rows_of(objective),
        .steps = has_steps ? objective->target->shape.sizes[0] : 1,
        .lengths = has_steps ? reader->batch.lengths[objective->field] : NULL,
        .losses = answers->losses,
        .predictions = answers->sentences ? NULL : answers->predictions,
        .targets = targets,
        .sentences = answers->sentences,
        .forecast = forecast,
        .kept = naive->mask ? answers->kept : NULL,
    };
}

static bool score_batches(const Scoring *scoring, Split split, NaiveReader *reader, const Answers *answers,
                          Scorer *scorer, Error *error)
{
    const NaiveRequest *request = scoring->request;
    const int64_t total = scoring->dataset->examples[split];
    Outcome outcome = {0};
    for (int64_t done = 0; done < total; done += reader->capacity) {
        TRY(naive_reader_next(reader, error));
        outcome.count = reader->batch.rows;
        outcome.examples = reader->batch.examples;
        outcome.weights = reader->batch.weights;
        for (int64_t i = 0; i < request->model->objectives.count; i++)
            outcome.targets[i] =
                answer_batch(&answers[i], &scoring->naive_answers[i], request->model->schema, reader);
        TRY(scorer_add(scorer, &outcome, error));
        TRY(report_progress(request->reporter, "baseline", done + outcome.count, total, "examples", error));
    }
    return true;
}

static bool score_naive_answers(const Scoring *scoring, Split split, Scorer *scorer, Error *error)
{
    const NaiveRequest *request = scoring->request;
    const int64_t count = request->model->objectives.count;
    bool wanted[MAX_FIELDS] = {0};
    for (const NaiveAnswer *naive = scoring->naive_answers; naive < scoring->naive_answers + count; naive++) {
        naive_want_target(naive, wanted);
        if (naive->kind == NAIVE_LAST_VALUE)
            wanted[naive->input] = true;
    }
    NaiveReader reader;
    Answers answers[MAX_FIELDS] = {0};
    bool good =
        naive_reader_open(&reader, scoring->dataset, (Pass){split, request->batch_size}, wanted, error);
    for (int64_t i = 0; good && i < count; i++)
        good = open_answers(&answers[i], &scoring->naive_answers[i], reader.capacity, error);
    good = good && score_batches(scoring, split, &reader, answers, scorer, error);
    for (int64_t i = 0; i < count; i++) {
        free(answers[i].losses);
        free(answers[i].sentences);
    }
    naive_reader_close(&reader);
    return good;
}

/* The margin keeps a model that gives the naive answers from beating them by a rounding error. */
static bool beats(double value, double naive, const Metric *metric)
{
    return (metric->higher_is_better ? value - naive : naive - value) > 1e-9 * fabs(naive);
}

static void keep_scores(const Scoring *scoring, const NaiveAnswer *naive, Split split, Scores scores)
{
    const Objective *objective = naive->objective;
    if (objective->step_mask && !naive->mask) /* they are over other steps than the model's */
        return;
    const char *target = scoring->request->model->objectives.count > 1
                             ? region_format(scoring->region, "%s_", objective->target->name)
                             : "";
    for (int64_t i = 0; i < objective->metrics.count; i++) {
        const Metric *metric = metric_of(&objective->metrics.items[i]);
        const char *name =
            region_format(scoring->region, "%s%s%s", split_prefix(split), target, metric->kind.name);
        const Score *own = scores_find(scores, name), *rival = scores_find(scoring->request->rivals, name);
        if (own && rival && !isnan(own->value) &&
            !text_equal(metric->kind.name, "coverage")) /* a point covers nothing */
            APPEND(scoring->region, *scoring->scores,
                   (NaiveScore){name, own->value, naive_method(naive, metric),
                                beats(rival->value, own->value, metric)});
    }
}

/* A threshold that was set for the model's probabilities has no bearing on which class is the majority. */
static ObjectiveList with_even_thresholds(Region *region, ObjectiveList objectives)
{
    objectives.items = region_copy(region, objectives.items, (size_t)objectives.count * sizeof(Objective));
    for (int64_t i = 0; i < objectives.count; i++)
        objectives.items[i].threshold = 0.5;
    return objectives;
}

static bool score_split(const Scoring *scoring, ObjectiveList objectives, Split split, Error *error)
{
    const DatasetList views = scoring->request->views;
    Scorer *scorer = scorer_new(objectives, NULL, split, false);
    bool scored = true;
    for (int64_t i = 0; scored && i < (split == SPLIT_VALIDATION ? views.count : 1); i++) {
        Scoring part = *scoring;
        part.dataset = views.items[i];
        Scorer *own = scorer_new_like(scorer, part.dataset);
        scored = score_naive_answers(&part, split, own, error) && scorer_absorb(scorer, own, error);
        scorer_free(own);
    }
    Scores scores = {0};
    scores_add(scoring->region, &scores, scorer, split);
    for (int64_t i = 0; scored && i < objectives.count; i++)
        keep_scores(scoring, &scoring->naive_answers[i], split, scores);
    scorer_free(scorer);
    return scored;
}

bool naive_score(Region *region, const NaiveRequest *request, NaiveScores *scores, Error *error)
{
    Region scratch = {0};
    const ObjectiveList objectives = with_even_thresholds(&scratch, request->model->objectives);
    const Scoring scoring = {
        region, request,
        naive_answers_learn(&scratch, request->model, request->views.items[0], request->batch_size, error),
        scores};
    bool good = scoring.naive_answers != NULL;
    for (Split split = 0; good && split < SPLIT_COUNT; split++)
        good = !request->splits[split] || score_split(&scoring, objectives, split, error);
    region_free(&scratch);
    return good;
}

const NaiveScore *naive_find(NaiveScores scores, const char *name)
{
    for (int64_t i = 0; i < scores.count; i++)
        if (text_equal(scores.items[i].name, name))
            return &scores.items[i];
    return NULL;
}

Scores naive_values(Region *region, NaiveScores scores)
{
    Scores values = {0};
    for (int64_t i = 0; i < scores.count; i++)
        APPEND(region, values, (Score){scores.items[i].name, scores.items[i].value});
    return values;
}

Tree *naive_write(Region *region, NaiveScores scores)
{
    Tree *tree = tree_new(region, TREE_MAP);
    for (const NaiveScore *score = scores.items; score && score < scores.items + scores.count; score++) {
        Tree *entry = tree_set(region, tree, score->name, tree_new(region, TREE_MAP));
        tree_set(region, entry, "method", tree_new_text(region, score->method));
        tree_set(region, entry, "value", tree_new_number(region, score->value));
        tree_set(region, entry, "beaten", tree_new_flag(region, score->beaten));
    }
    return tree;
}
