/* The rules of `expect`: reading them, and judging scores by them. */
#pragma once

#include "engine/metrics/scores.h"

typedef enum { RELATION_AT_LEAST, RELATION_AT_MOST, RELATION_ABOVE, RELATION_BELOW, RELATION_EQUAL } Relation;

typedef enum { REFERENCE_NONE, REFERENCE_PUBLISHED, REFERENCE_NAIVE } Reference;

/* `METRIC OP NUMBER`, `METRIC OP published` or `METRIC OP NUMBER * published`, and likewise with `naive`. */
typedef struct {
    const char *rule; /* as written */
    Place place;
    const char *metric;
    Relation relation;
    double number;
    Reference reference; /* whose value `number` multiplies */
} Gate;

typedef LIST(Gate) Gates;

/* Appends the rules of a list, or a lone rule. NULL has none. */
bool gates_read(Region *region, const Tree *rules, Gates *gates, Error *error);
bool gates_refer_to(Gates gates, Reference reference);

/* Fails with STATUS_USAGE and advice unless each rule's metric is among `known` and can reach its bound. */
bool gates_check(Gates gates, Scores known, Error *error);

typedef struct {
    const Gate *gate;
    double value, bound; /* the bound is NAN if it is the published model's and there is none */
    bool met;
} Verdict;

typedef LIST(Verdict) Verdicts;

/* With no `baseline`, the rules that name it hold. A NaN, or a metric that the baseline lacks, fails its
 * rule. */
Verdicts gates_judge(Region *region, Gates gates, Scores scores, const Scores *baseline, Scores naive);

/* Fails with STATUS_REJECTED, naming each rule that was not met with its value and bound. */
bool verdicts_pass(Verdicts verdicts, Error *error);

/* A list of {rule, value, bound, met}. */
Tree *verdicts_write(Region *region, Verdicts verdicts);
