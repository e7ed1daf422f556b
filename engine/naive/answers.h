/* The naive answer for each target: one that needs no model. Users know it as the trivial baseline. */
#pragma once

#include "engine/metrics/scorer.h"
#include "engine/model/model.h"

typedef enum { NAIVE_MAJORITY, NAIVE_MEAN, NAIVE_LAST_VALUE, NAIVE_COMMONEST_TEXT, NAIVE_FORECAST } NaiveKind;

typedef struct {
    NaiveKind kind;
    const Objective *objective;
    float *row;       /* the prediction, for the majority and the mean */
    float *surprises; /* by token: minus the log of its share in training */
    Sentence sentence;
    const Value *mask;      /* the objective's mask of steps, unless only the model can find it; or NULL */
    int input;              /* for the last value: the field whose window holds it, else -1 */
    int64_t *input_columns; /* and where each of the target's columns lies there */
} NaiveAnswer;

/* One for each objective, learnt from the training split. `batch_size` is the most to read at a time. */
NaiveAnswer *naive_answers_learn(Region *region, const Model *model, Dataset *dataset, int64_t batch_size,
                                 Error *error);

/* Whether any of those needs training rows. */
bool naive_answers_need_training(const Model *model, const Dataset *dataset);

/* Sets `wanted` for the fields that give its target, and the steps of it that count. */
void naive_want_target(const NaiveAnswer *naive, bool *wanted);

/* What the answer is called where this metric scores it: "mean". */
const char *naive_method(const NaiveAnswer *naive, const Metric *metric);
