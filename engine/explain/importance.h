/* What a model makes of the user's columns, over a sample of rows: which matter, and what they do. */
#pragma once

#include "engine/explain/explainer.h"

enum { MOST_EFFECTS = 6, MOST_LEVELS = 12, MOST_EFFECT_CLASSES = 6 };

typedef struct {
    const char *column;
    int64_t index; /* among the explainer's columns */
    double cost;   /* how much worse the metric gets when the column is shuffled */
} Importance;

/* The mean answer when every row is given one value of a column. */
typedef struct {
    ColumnValue value;
    double answers[MOST_EFFECT_CLASSES]; /* one, or a probability for each of the explanation's `classes` */
} EffectPoint;

typedef struct {
    const char *column;
    LIST(EffectPoint) points; /* amounts in rising order, or classes from the commonest on */
} Effect;

typedef struct {
    Split split;
    int64_t rows;
    Score score;                  /* with nothing shuffled */
    LIST(Importance) importances; /* the costliest first */
    LIST(Effect) effects;         /* of the first of those that hold amounts or plain classes */
    TextList classes;             /* the positive of two, or the first few; empty for a number */
} Explanation;

typedef struct {
    Split split;
    const char *metric; /* a score's plain name */
    int64_t rows;       /* the most to sample */
    int64_t shuffles; /* the most examples to score for each column; fewer rows are shuffled several times */
    int64_t effect_rows;
    Reporter *reporter;
} ExplanationRequest;

/* Where each member has a fold, a row of the validation split goes to the one that did not train on it. */
bool explanation_make(Region *region, Explainer *explainer, const ExplanationRequest *request,
                      Explanation *explanation, Error *error);

/* effects.c: once the rows are sampled and the importances known. */
bool explanation_add_effects(Region *region, Explainer *explainer, int64_t rows, Explanation *explanation,
                             Error *error);
