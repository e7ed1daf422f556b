/*
 * A member that stopped where its own fold scored best would flatter that fold's score: on noise, by enough
 * to look like a signal. So once all members have trained, each takes the validation that was best on the
 * other folds, and unless it holds those weights already, trains again up to there.
 */
#pragma once

#include "engine/train/train.h"

bool cross_stopping_applies(const Training *training, const Dataset *dataset);

/* The validation, from 1, at which a member must stop. It is 0 if that is the one which it has delivered. */
int64_t cross_stopping_choose(const Training *training, const TrainResult *results, int64_t count,
                              int64_t index);

/* As train_once, for a member that has been through it. The result keeps how the first round ended. */
bool cross_stopping_train(TrainRequest request, int64_t validation, Dataset *dataset, Recorder *recorder,
                          Member *member, TrainResult *result, Error *error);
