/* What the text of a config's scalar stands for. */
#pragma once

#include "engine/base/text.h"
#include "engine/base/tree.h"

/* Whether YAML reads this, written without quotes, as nothing. */
bool scalar_is_null(const char *text);

/* Whether, written without quotes, it is anything but text, even to a reader of YAML 1.1. */
bool scalar_needs_quotes(const char *text);

/* Replaces ${NAME}, ${NAME:-default} and $$. What a variable holds is never expanded in its turn. */
const char *scalar_expand(Region *region, const char *text, Place place, Error *error);

/* Whether all of the text is one ${...}. */
bool scalar_is_variable(const char *text);

/* Appends text that expands to `text`. */
void scalar_escape(const char *text, Text *out);
