/* The way into data/: sources -> columns -> encoders -> splits and windows -> batches. */
#pragma once

#include "engine/core/dataset.h"

/* Finds every mistake in the `data` section that shows without opening a file. */
bool data_check(const Tree *settings, Error *error);

Dataset *data_open(const DataRequest *request, Error *error);
