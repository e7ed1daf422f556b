/* Reads the command line by the tables of command.h. */
#pragma once

#include "cmd/cli/command.h"

typedef LIST(const Flag *) FlagList;

/* A command's own flags, then the shared ones that it takes and does not redefine. NULL takes them all. */
FlagList flags_of(Region *region, const Command *command);

/* "-o, --out FILE" */
const char *flag_spelling(Region *region, const Flag *flag);

/* "trainer predict MODEL SOURCE [FLAGS]" */
const char *command_usage(Region *region, const Command *command);

/* Sets the command, operands and flags. The command stays NULL if none was named. */
bool flags_parse(Invocation *invocation, int count, char **words, Error *error);

/* Fails unless the command has the operands and the flags that it needs. */
bool flags_check(Invocation *invocation, Error *error);
