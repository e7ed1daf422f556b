/* The YAML reader under config.h. */
#pragma once

#include "engine/base/tree.h"

/* `text` has a NUL after its `length` bytes. Every place is `origin`, with its own line unless that is 0. */
Tree *config_parse_yaml(Region *region, const char *text, size_t length, Place origin, Error *error);
