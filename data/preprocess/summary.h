/* What a dataset says of itself once its plan has been carried out. */
#pragma once

#include "data/preprocess/plan.h"

/* Column name -> {role, type, width, detail}. */
Tree *plan_describe(const Plan *plan);

/* Of the cells that are in use, so neither paths, times nor the way a file was saved count. */
uint64_t plan_fingerprint(const Plan *plan);
