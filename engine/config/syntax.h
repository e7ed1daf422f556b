/* Turns libyaml's complaints into errors that say where the mistake is and how to mend it. */
#pragma once

#include <yaml.h>

#include "engine/base/tree.h"

/* `origin` with the mark's line and column, unless it has none itself. */
Place syntax_place(Place origin, yaml_mark_t mark);

/* `text` is all of the parser's input, and ends in a NUL. */
void syntax_explain(const yaml_parser_t *parser, const char *text, Place origin, Error *error);
