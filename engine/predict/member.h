/* One trained model with all that it takes to use it. A model file holds one or more. */
#pragma once

#include "engine/model/model.h"

typedef struct {
    Model *model;  /* with its tuned thresholds */
    void *weights; /* from executor_allocate_weights */
} Member;
