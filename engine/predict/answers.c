/* Turns what the model computed into classes, sentences and numbers in the user's units. */
#include "engine/predict/answers.h"

#include <math.h>
#include <stdlib.h>
#include <strings.h>

#include "engine/losses/quantiles.h"
#include "engine/predict/mask_answers.h"

enum { FLOAT_DIGITS = 7, DOUBLE_DIGITS = 15 };

static Answer describe(const Objective *objective, bool windowed)
{
    const Field *target = objective->target;
    Answer answer = {objective, target->name};
    if ((target->kind != FIELD_NUMBERS && target->timeline) || field_is_mask(target)) {
        answer.has_text = true;
    } else if ((target->kind == FIELD_CLASS && target->classes.count > 0) || target->separator) {
        answer.has_text = true;
        answer.shape = SHAPE(target->classes.count);
        answer.names = target->classes;
    } else {
        answer.shape = objective_shape(objective);
        answer.names = target->columns;
        answer.steps =
            windowed && answer.shape.rank == 2 && target->columns.count ? answer.shape.sizes[0] : 0;
    }
    return answer;
}

static Answer quantile_of(Region *region, Answer median, int64_t level)
{
    const Label suffix = quantile_name(median.objective->levels.items[level - 1]);
    Answer answer = median;
    answer.level = level;
    answer.name = region_format(region, "%s.%s", median.name, suffix.text);
    answer.names = (TextList){0};
    for (int64_t i = 0; i < median.names.count; i++)
        APPEND(region, answer.names, region_format(region, "%s.%s", median.names.items[i], suffix.text));
    return answer;
}

static bool is_answered(const Answers *answers, const char *name)
{
    for (int64_t i = 0; i < answers->targets.count; i++) {
        const Answer *answer = &answers->targets.items[i];
        if ((!answer->has_text && texts_contain(answer->names, name)) || text_equal(answer->name, name))
            return true;
    }
    return false;
}

/* With no name, of any answer. */
static int64_t steps_of_column(const Answers *answers, const char *name)
{
    for (int64_t i = 0; i < answers->targets.count; i++) {
        const Answer *answer = &answers->targets.items[i];
        for (int64_t j = 0; answer->steps > 0 && j < answer->names.count; j++)
            if (!name || strcasecmp(answer->names.items[j], name) == 0)
                return answer->steps;
    }
    return 0;
}

/* A kept column that has an answer's name becomes NAME_actual. Users often keep the target, to compare. */
static void name_labels(Answers *answers)
{
    const TextList *labels = &answers->dataset->label_names;
    for (int64_t i = 0; i < labels->count; i++) {
        const char *name = labels->items[i];
        bool taken = is_answered(answers, name) || (answers->window_labels && text_equal(name, "step"));
        APPEND(answers->region, answers->label_names,
               taken ? region_format(answers->region, "%s_actual", name) : name);
        APPEND(answers->region, answers->label_steps,
               i < answers->window_labels
                   ? 0
                   : steps_of_column(answers, answers->dataset->looks_ahead ? NULL : name));
    }
}

bool answers_open(Answers *answers, Region *region, const Model *model, Dataset *dataset, Error *error)
{
    *answers = (Answers){region, dataset, .window_labels = dataset->first_step_label, .first_step = 1};
    int64_t horizon;
    if (tree_integer(tree_get(tree_get(dataset->settings, "window"), "horizon"), &horizon) && horizon == 0)
        answers->first_step = 0;
    for (int64_t i = 0; i < model->objectives.count; i++) {
        Answer own = describe(&model->objectives.items[i], dataset->windowed);
        own.index = i;
        for (int64_t level = 0; level <= own.objective->levels.count; level++) {
            Answer answer = level ? quantile_of(region, own, level) : own;
            answer.numbers = allocate_large(size_product(shape_count(answer.shape), sizeof(double)),
                                            "a prediction", error);
            TRY(answer.numbers);
            APPEND(region, answers->targets, answer);
        }
    }
    name_labels(answers);
    return true;
}

void answers_add_reasons(Answers *answers, TextList columns)
{
    answers->reasons = 1 + columns.count;
    for (int64_t i = -1; i < columns.count; i++) {
        const char *column = i < 0                                  ? "base"
                             : text_equal(columns.items[i], "base") ? "base_column"
                                                                    : columns.items[i];
        APPEND(answers->region, answers->targets,
               (Answer){answers->targets.items[0].objective, region_format(answers->region, "why.%s", column),
                        .shape = SHAPE(1), .numbers = allocate(sizeof(double))});
    }
}

void answers_set_reasons(Answers *answers, double base, const double *by_column)
{
    Answer *reasons = answers->targets.items + answers->targets.count - answers->reasons;
    for (int64_t i = 0; answers->annotation.usable && i < answers->reasons; i++) {
        reasons[i].numbers[0] = i ? by_column[i - 1] : base;
        reasons[i].number_count = 1;
    }
}

static void take_sentence(Answer *answer, Dataset *dataset, const Sentence *sentence)
{
    text_clear(&answer->sentence);
    dataset->decode(dataset, answer->objective->field, sentence->tokens, sentence->count, &answer->sentence);
    answer->text = sentence->broken ? NULL : text_string(&answer->sentence);
}

static void take_labels(Answer *answer, Dataset *dataset, const TargetOutcome *outcome, int64_t index)
{
    const int64_t width = objective_width(answer->objective), steps = outcome->lengths[index];
    const float *values = outcome->predictions + index * outcome->rows * width;
    int32_t *labels = allocate((size_t)steps * sizeof *labels);
    for (int64_t step = 0; step < steps; step++)
        labels[step] = (int32_t)objective_class(answer->objective, values + step * width);
    take_sentence(answer, dataset, &(Sentence){labels, steps, !all_finite(values, steps * width)});
    free(labels);
}

static void take_tags(Answer *answer, const TargetOutcome *outcome, int64_t index)
{
    const float *probabilities = outcome->predictions + index * answer->names.count;
    text_clear(&answer->sentence);
    answer->number_count = answer->names.count;
    for (int64_t i = 0; i < answer->names.count; i++) {
        answer->numbers[i] = probabilities[i];
        if (objective_flag(answer->objective, probabilities[i]))
            text_format(&answer->sentence, "%s%s",
                        answer->sentence.length ? answer->objective->target->separator : "",
                        answer->names.items[i]);
    }
    answer->text = text_string(&answer->sentence);
}

static void take_prediction(Answer *answer, const TargetOutcome *outcome, int64_t index)
{
    const Objective *objective = answer->objective;
    int64_t width = objective_width(objective);
    const float *values = outcome->predictions + index * outcome->rows * width;
    if (answer->has_text) {
        answer->text = answer->names.items[objective_class(objective, values)];
        answer->number_count = answer->names.count;
        for (int64_t i = 0; i < answer->number_count; i++)
            answer->numbers[i] = objective_probability(objective, values, i);
        return;
    }
    int64_t rows =
        outcome->lengths ? outcome->lengths[index] * outcome->rows / outcome->steps : outcome->rows;
    answer->number_count = min64(rows * width, shape_count(answer->shape));
    const int64_t stride = answer->level ? width * objective->levels.count : width;
    if (answer->level)
        values = outcome->quantiles + index * outcome->rows * stride + (answer->level - 1) * width;
    for (int64_t i = 0; i < answer->number_count; i++)
        answer->numbers[i] =
            target_to_user(objective->target, i % width, values[i / width * stride + i % width]);
}

/* For a class, the numbers are its probabilities. A broken sentence has no text. */
static bool are_finite(const Answers *answers)
{
    for (const Answer *answer = answers->targets.items;
         answer < answers->targets.items + answers->targets.count; answer++) {
        if (!answer->text)
            return false;
        for (int64_t i = 0; i < answer->number_count; i++)
            if (!isfinite(answer->numbers[i]))
                return false;
    }
    return true;
}

static void clear(Answers *answers)
{
    for (int64_t i = 0; i < answers->targets.count; i++) {
        answers->targets.items[i].text = "";
        answers->targets.items[i].number_count = 0;
    }
}

static void blank_closed_steps(Answer *answer, const bool *closed)
{
    for (int64_t i = 0; answer->steps > 0 && i < answer->number_count; i++)
        if (closed[i / (shape_count(answer->shape) / answer->steps)])
            answer->numbers[i] = NAN;
}

bool answers_take(Answers *answers, const Outcome *outcome, int64_t index, Error *error)
{
    TRY(answers->dataset->annotate(answers->dataset, SPLIT_TEST, outcome->examples[index],
                                   &answers->annotation, error));
    clear(answers);
    for (int64_t i = 0; answers->annotation.usable && i < answers->targets.count - answers->reasons; i++) {
        Answer *answer = &answers->targets.items[i];
        const TargetOutcome *target = &outcome->targets[answer->index];
        if (target->sentences)
            take_sentence(answer, answers->dataset, &target->sentences[index]);
        else if (answer->has_text && answer->objective->target->timeline)
            take_labels(answer, answers->dataset, target, index);
        else if (field_is_mask(answer->objective->target))
            TRY(mask_answer_take(answer, target, index, error));
        else if (answer->objective->target->separator)
            take_tags(answer, target, index);
        else
            take_prediction(answer, target, index);
    }
    if (!are_finite(answers)) {
        clear(answers);
        answers->annotation.usable = false;
        if (answers->non_finite++ == 0)
            answers->first_non_finite = outcome->examples[index];
    }
    for (int64_t i = 0; answers->annotation.closed && i < answers->targets.count; i++)
        blank_closed_steps(&answers->targets.items[i], answers->annotation.closed);
    return true;
}

const char *answers_label(const Answers *answers, int64_t label, int64_t step)
{
    const TextList labels = answers->annotation.labels;
    const int64_t index = step * answers->label_names.count + label;
    return labels.items[index < labels.count && labels.items[index] ? index : label];
}

void answers_close(Answers *answers)
{
    for (int64_t i = 0; i < answers->targets.count; i++) {
        free(answers->targets.items[i].numbers);
        free(answers->targets.items[i].pixels);
        text_free(&answers->targets.items[i].sentence);
    }
}

/* A float's digits, and more where unscaling added a large offset, as it does to a time or a coordinate. */
int answer_digits(const Answer *answer, int64_t element)
{
    const Field *target = answer->objective->target;
    if (target->scale.count == 0 || target->logarithmic)
        return FLOAT_DIGITS;
    double offset = fabs(answer->numbers[element] / target->scale.items[element % target->scale.count]);
    int digits = FLOAT_DIGITS;
    for (; offset >= 10 && digits < DOUBLE_DIGITS; digits++)
        offset /= 10;
    return digits;
}
