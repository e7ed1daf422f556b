/* Everything that a config can say, gathered from the option tables for the documents that describe it. */
#pragma once

#include "engine/base/options.h"

typedef LIST(const Option *) OptionList;

/* A section of the config, a key that takes a kind, or one kind. */
typedef struct {
    const char *name;
    const char *path;   /* of a section or key: training.optimizer */
    const char *family; /* of a kind, or of a key's kinds: layer, optimizer */
    const char *help;
    const Option *options;
    const Kind *const *kinds; /* of a key */
} Topic;

typedef LIST(Topic) Topics;

/* The whole config comes first, and each topic before those within it. */
Topics topics_gather(Region *region);

static inline bool topic_is_kind(const Topic *topic)
{
    return topic->path == NULL;
}

const char *kinds_family(Topics topics, const Kind *const *kinds);
const char *family_plural(Region *region, const char *family);

/* The rows of a table, with those that it includes. */
OptionList options_listed(Region *region, const Option *options);

/* What a key takes, such as "integer >= 1 or auto"; "" where its help says it better. */
const char *option_values(Region *region, const Option *option);

/* Starts with a capital and ends with a full stop. */
const char *help_sentence(Region *region, const char *phrase);

typedef struct {
    const char *written, *meaning;
} GuidanceRow;

/* A page of its own, with examples. */
typedef struct {
    const char *name, *text;
    const GuidanceRow *rows; /* ends with {0} */
} Guidance;

extern const Guidance help_guides[]; /* ends with {0} */

typedef struct {
    int status;
    const char *meaning;
} ExitCode;

extern const ExitCode exit_codes[]; /* ends with no meaning */
const char *exit_code_text(Region *region, const ExitCode *code);
