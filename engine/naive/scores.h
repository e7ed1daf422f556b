/* The trivial baseline: what the run's own metrics make of answers that take no model. */
#pragma once

#include "engine/metrics/scores.h"

/* A score beside the model's of the same name. */
typedef struct {
    const char *name;
    double value;
    const char *method; /* "majority class", "mean", "last value" and so on */
    bool beaten;        /* by the model */
} TrivialScore;

typedef LIST(TrivialScore) TrivialScores;

typedef struct {
    const Model *model;
    Dataset *dataset;
    int64_t batch_size; /* the most examples to read at a time */
    Reporter *reporter;
    bool splits[SPLIT_COUNT]; /* to score */
    Scores rivals;            /* the model's scores */
} TrivialRequest;

/* Every metric but the losses. It runs nothing on a backend and involves no other rank. */
bool trivial_score(Region *region, const TrivialRequest *request, TrivialScores *scores, Error *error);

const TrivialScore *trivial_find(TrivialScores scores, const char *name);

/* A mapping of each name to {method, value, beaten}. */
Tree *trivial_write(Region *region, TrivialScores scores);
