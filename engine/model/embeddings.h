/* Which inputs the embedding layers read, so that their index columns can be kept apart. */
#pragma once

#include "engine/layers/wiring.h"

/* Known before any data is read. */
EmbeddingHints embedding_hints(Region *region, ChoiceList layers);

void embeddings_warn_of_shared_rows(ChoiceList layers, const Schema *schema, Reporter *reporter);
