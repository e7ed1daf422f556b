/* The encoders that pretrained backbones supply for their inputs. */
#pragma once

#include "data/preprocess/plan.h"

/* After the roles are chosen. What `data.columns` states wins, and an array stays as it is. */
bool plan_supply_encoders(Plan *plan, EncoderHints hints, Error *error);

/* Takes the defaults out of the `columns` of a written section, where they would override a backbone's. */
Tree *settings_forget_column_defaults(const DataSettings *settings, Tree *written);

/* Leaves only the name of a supplied vocabulary's file, so that a model is the same wherever that was cached.
 */
Tree *fitted_forget_supplied_folders(Tree *fitted, EncoderHints hints);
