/*
 * Widens a forecast's quantiles until they cover what they claim on held-out rows, or narrows them. The
 * lowest and the highest level share one factor, and so on inwards: a factor each would chase the bias that
 * one stretch of time happens to have.
 */
#pragma once

#include "engine/predict/predictor.h"
#include "engine/train/loop.h"

/* With a team, all ranks call it. It does nothing without validation rows. */
bool widen_quantiles(const Loop *loop, Model *model, Error *error);

/* In a backtest each member goes by the other folds, so that its own still gives an honest coverage. */
bool widen_members(Predictor *predictor, MemberList members, Error *error);
