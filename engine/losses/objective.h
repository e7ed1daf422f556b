/* What is asked of each output: its target, its loss and the metrics that score it. */
#pragma once

#include "engine/graph/graph.h"
#include "engine/model/objective_options.h"

typedef struct {
    int field;
    const Field *target;
    const Value *output;   /* what the loss reads: logits, under cross-entropy */
    ActivationKind finish; /* what turns `output` into a prediction */
    ActivationKind
        delivered; /* in its place where nothing is scored: linear for an imported model's logits */
    ActivationKind predicted; /* softmax or sigmoid if predictions are probabilities; else linear */
    Choice loss;
    LossRule rule;
    double weight;
    const float *class_weights; /* one a class, or NULL */
    ChoiceList metrics;
    double threshold; /* two classes: starts as the field's; tuning, a model file or a flag may replace it */
} Objective;

/* Fills in an objective for the layer output `output`, or says why it cannot be trained towards the field. */
bool objective_init(Region *region, const ObjectiveOptions *objective_options, const Schema *schema,
                    int field, int timeline, const Layer *layer, const int64_t *class_counts,
                    Objective *objective, Error *error);

/* A target's value in the user's units. */
double target_to_user(const Field *target, int64_t column, double encoded);

/*
 * The probability of a class, and the class to answer, from one row of predictions for a FIELD_CLASS target.
 */
float objective_probability(const Objective *objective, const float *row, int64_t class_index);
int64_t objective_class(const Objective *objective, const float *row);
