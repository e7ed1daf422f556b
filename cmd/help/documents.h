/* The documents that are made from the tables of commands and options, so that none can fall behind. */
#pragma once

#include "cmd/help/topics.h"
#include "engine/base/text.h"

/* On stdout. A topic is a command, a section, a kind or a key; every one of that name is shown. */
void page_print_overview(Region *region);
bool page_print_topic(Region *region, const char *name, Error *error);

void reference_write(Region *region, Text *out); /* docs/config.md */
void schema_write(Region *region, Text *out);    /* JSON Schema */
void manual_write(Region *region, Text *out);    /* the man page */
void bash_completion_write(Region *region, Text *out);
void zsh_completion_write(Region *region, Text *out);
