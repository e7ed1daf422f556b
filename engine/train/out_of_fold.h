/* What members that each hold out a fold get from all their held-out answers together. */
#pragma once

#include "engine/predict/predictor.h"
#include "engine/train/training.h"

/* Calibrates the members if `training` says so, and tunes their thresholds. The predictor has their views. */
bool out_of_fold_tune(Predictor *predictor, MemberList members, const Training *training, Error *error);
