/* Notices new data that is unlike the training data: another unit, or a column that has gone empty. */
#pragma once

#include "data/encoders/encoder.h"
#include "data/encoders/moments.h"

/* For an encoder that has measured all training rows anyway. */
void column_profile_set_range(Feature *feature, Moments moments, bool logarithmic);

/* Completes an input's profile from a sample of the training rows. */
void column_profile_measure(Feature *feature);

/* Warns where the table departs from an input's stored profile. */
void column_profile_compare(const Feature *feature);
