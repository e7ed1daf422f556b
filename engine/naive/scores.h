/* Scores the naive answers by the run's own metrics, to show how much the model adds. */
#pragma once

#include "engine/metrics/scores.h"
#include "engine/predict/member.h"

/* A score beside the model's of the same name. */
typedef struct {
    const char *name;
    double value;
    const char *method; /* "majority class", "mean", "last value" and so on */
    bool beaten;        /* by the model */
} NaiveScore;

typedef LIST(NaiveScore) NaiveScores;

typedef struct {
    const Model *model;
    DatasetList views;  /* the first one's training rows give the answers, for every fold */
    int64_t batch_size; /* the most examples to read at a time */
    Reporter *reporter;
    bool splits[SPLIT_COUNT]; /* to score */
    Scores rivals;            /* the model's scores */
} NaiveRequest;

/* Every metric but the losses. It runs nothing on a backend and involves no other rank. */
bool naive_score(Region *region, const NaiveRequest *request, NaiveScores *scores, Error *error);

const NaiveScore *naive_find(NaiveScores scores, const char *name);

Scores naive_values(Region *region, NaiveScores scores); /* for gates_judge */

/* A mapping of each name to {method, value, beaten}. */
Tree *naive_write(Region *region, NaiveScores scores);
