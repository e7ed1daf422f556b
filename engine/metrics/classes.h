/* The answers in a sample of an objective that classifies. */
#pragma once

#include "engine/metrics/metric.h"

typedef struct {
    int64_t given, truth;
} ClassAnswer;

bool objective_has_flags(const Objective *objective); /* each output is then an answer of its own */

int64_t sample_answer_count(const Sample *sample);
ClassAnswer sample_answer(const Sample *sample, int64_t index);
