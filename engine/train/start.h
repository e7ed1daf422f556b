/* Brings every rank to the step that training starts from: the first, or a checkpoint's. */
#pragma once

#include "engine/train/train.h"

/* Opens loop->runner over member->weights, and then the loop. However it ends, close both. */
bool train_start(const TrainRequest *request, Member *member, Loop *loop, Error *error);
