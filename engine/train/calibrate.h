/*
 * Calibrates probabilities on the validation rows: the logits get one factor, and a shift for each class.
 * Both go into the last layer's weights, so nothing that uses the model needs to know.
 */
#pragma once

#include "engine/predict/predictor.h"
#include "engine/train/loop.h"

/* Fails with STATUS_USAGE at `place` unless the model and its data allow it. */
bool calibration_check(const Model *model, const Dataset *dataset, Place place, Error *error);

/* Changes the weights in the loop's runner. With a team, all ranks call it. */
bool calibrate_probabilities(const Loop *loop, Error *error);

/* Each member is calibrated on the other members' folds, so that its own still gives honest scores. */
bool calibrate_members(Predictor *predictor, MemberList members, Error *error);
