/* Takes out of a trained model what only training needs, and folds batch norm where that changes nothing. */
#pragma once

#include "engine/convert/int8/decision.h"
#include "engine/model/model.h"

/* Marks the layers to drop and to fold, except those in `spared`. The rest are LAYER_UNCHANGED so far. */
LayerDecisions streamline_plan(Region *region, const Model *model, TextList spared);

/* The layers that remain, under their old names and wired around the gaps. */
bool streamline_layers(Region *region, const Model *model, LayerDecisions decisions, ChoiceList *layers,
                       Error *error);

/*
 * Fills the weight block of `plain`, which was built from those layers, so that it predicts as `model` does.
 */
void streamline_weights(const Model *model, const void *weights, LayerDecisions decisions, const Model *plain,
                        void *plain_weights);
