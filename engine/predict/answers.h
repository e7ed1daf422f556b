/* A model's predictions in the user's terms, and what writes them. */
#pragma once

#include "engine/metrics/scorer.h"
#include "engine/model/model.h"
#include "engine/predict/csv_writer.h"

/* The answer for one target. The first fields hold for the whole table, the rest for the current example. */
typedef struct {
    const Objective *objective;
    const char *name;
    bool has_text;  /* a class or a sentence */
    Shape shape;    /* of its numbers, which for a class are probabilities; rank 0 if there are none */
    TextList names; /* along the last axis, or empty */
    int64_t steps;  /* above 0 if the first axis counts steps ahead */
    int64_t index;  /* of the objective */
    int64_t level;  /* of the quantile that it is, from 1; 0 for the target's own answer */

    const char *text;
    double *numbers;      /* NAN at a step that is closed */
    int64_t number_count; /* fewer than the shape's for a short sequence, and 0 for an unusable row */
    Text sentence;
    uint8_t *pixels; /* of a mask: the class of each */
    bool is_filed;   /* that goes to a file of its own, whose name the writer makes the text */
} Answer;

typedef struct {
    Region *region;
    Dataset *dataset;
    LIST(Answer) targets;
    int64_t reasons;         /* how many of those, at the end, explain the first instead */
    TextList label_names;    /* the dataset's, made to differ from the answers' own */
    IntegerList label_steps; /* by label: the steps that it has a value for; 0 if it has only one */
    int64_t window_labels;   /* how many of them come before a window's `step` */
    int64_t first_step;      /* of a window: 1, or 0 if its target is its own last row */

    Annotation annotation;
    int64_t non_finite, first_non_finite; /* examples whose answers were NaN or infinite, and so are blank */
} Answers;

bool answers_open(Answers *answers, Region *region, const Model *model, Dataset *dataset, Error *error);
bool answers_take(Answers *answers, const Outcome *outcome, int64_t index, Error *error);
void answers_close(Answers *answers);

/* Adds why.base and a why.COLUMN for each column, and sets them for the example that was taken last. */
void answers_add_reasons(Answers *answers, TextList columns);
void answers_set_reasons(Answers *answers, double base, const double *by_column);

/* A label of the current example. A kept target's is that of the row which is forecast at this step. */
const char *answers_label(const Answers *answers, int64_t label, int64_t step);

/* How many significant digits of an answer's number are worth writing. */
int answer_digits(const Answer *answer, int64_t element);

/* `write` is called for each example in order. It lives in the answers' region; always end with `close`. */
typedef struct AnswerWriter AnswerWriter;
struct AnswerWriter {
    bool (*write)(AnswerWriter *self, Error *error);
    bool (*finish)(AnswerWriter *self, Error *error);
    void (*close)(AnswerWriter *self);
};

AnswerWriter *answers_to_csv(const Answers *answers, CsvWriter csv, Reporter *reporter, Error *error);

/* Writes into `file`, which is to become `path`. */
AnswerWriter *answers_to_hdf5(const Answers *answers, const char *file, const char *path, Error *error);
