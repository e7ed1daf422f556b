/* The answers in a sample of an objective that classifies. */
#pragma once

#include "engine/metrics/metric.h"

typedef struct {
    int64_t given, truth;
} ClassAnswer;

int64_t sample_answer_count(const Sample *sample);
ClassAnswer sample_answer(const Sample *sample, int64_t index);
