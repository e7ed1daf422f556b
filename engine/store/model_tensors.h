/*
 * A model as a safetensors file. A tensor is named LAYER/NAME, or for a later member members/N/LAYER/NAME,
 * and the metadata hold each member's description, so that `training.init` finds the preprocessing too.
 */
#pragma once

#include "engine/base/reporter.h"
#include "engine/store/model_file.h"
#include "engine/store/safetensors.h"

bool model_tensors_named(const char *path); /* whether it ends in .safetensors */

/* Writes atomically. `members` are those of `file`, which is an HDF5 one. */
bool model_tensors_write(const char *path, const ModelFile *file, StoredMembers members, Reporter *reporter,
                         Error *error);

/* For model_file.c. `entry` and `group` are the names that an HDF5 file has for those things. */
bool model_tensors_has_tree(const Safetensors *set, const char *entry);
Tree *model_tensors_read_tree(const ModelFile *file, const char *entry, Region *region, Error *error);
bool model_tensors_read_parameter(const ModelFile *file, const Parameter *parameter, void *out, bool *found,
                                  Error *error);
