/*
 * Most requests bring a few sound rows of a flat table. Each is then one example, and is read once, so
 * listing, ordering and packing them would only take longer than the model does.
 */
#pragma once

#include "data/batches/view.h"

/* Of a view's plan, once its encoders are applied and its fields assembled. */
bool plain_rows_suit(const Plan *plan);

/* The dataset then serves only for predicting, in the order of the rows. */
void plain_rows_finish_view(View *view);
