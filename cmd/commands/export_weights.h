/* `trainer export -o FILE.safetensors` */
#pragma once

#include "cmd/cli/command.h"
#include "engine/store/model_tensors.h"

bool export_weights(Invocation *invocation, const ModelFile *file, Error *error);
