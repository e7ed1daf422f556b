/* The inside of a Predictor, for the files of this folder. */
#pragma once

#include "engine/core/rows.h"
#include "engine/predict/answer_table.h"
#include "engine/predict/average.h"
#include "engine/predict/predictor.h"

/* A member at work on the current rows. */
typedef struct {
    Model *model; /* the member's own, or one that was built over its view */
    RunnerRequest request;
    MemoryPlan plan;
    int64_t planned_examples;
    Runner *runner; /* NULL until its first pass */
    Scores fold_scores;
} Seat;

/* What answer_rows keeps from one table to the next. */
typedef struct {
    RowTable rows;
    Region region;
    Answers answers;
    AnswerTable table;
    bool has_usual_answers; /* only those stay open */
} Desk;

void desk_close(Desk *desk);

struct Predictor {
    Region region;
    PredictorRequest request;
    PreprocessorList preprocessors;
    Seat *seats; /* by member */
    DatasetList views;
    bool owns_views;
    Table *table; /* if it opened one */
    Average average;
    Desk desk;
};
