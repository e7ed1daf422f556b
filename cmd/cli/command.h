/* Commands and their flags. These tables drive parsing, help, the man page and shell completion. */
#pragma once

#include "engine/setup/environment.h"
#include "engine/setup/settings.h"

/* A table of flags ends with {0}. */
typedef struct {
    const char *name;  /* without its dashes */
    const char *value; /* its name in help, or NULL for a switch. FILE, MODEL, SOURCE and DIR are paths */
    const char *help;
    char letter; /* a short form, or 0 */
    bool repeats;
    bool required;
    const char *key; /* the config key, as a dotted path, that the flag is a shorthand for; or NULL */
} Flag;

typedef struct {
    const Flag *flag;
    const char *value; /* "" for a switch */
} GivenFlag;

/* Files that no output may replace. */
typedef struct {
    const Tree *source;
    const char *role;
} ProtectedSource;

typedef struct Command Command;

/* One run of one command. Its region lasts until the process ends. */
typedef struct {
    Region region;
    const Command *command;
    TextList operands;
    LIST(GivenFlag) flags;                   /* in the order given */
    LIST(ProtectedSource) protected_sources; /* see cmd/cli/destination.h */
    Environment environment;
    bool published; /* then it exits with 0, and what fails afterwards is a warning */
    bool json;      /* then the command writes nothing to stdout itself */
    bool quiet;     /* the reporter drops notes and progress by itself */
    /* The mapping that --json prints however the command ends, with `error` and `warnings` added. */
    Tree *result;
} Invocation;

/* Which of the shared flags a command takes. All take --json, --quiet, --strict and --help. */
enum {
    TAKES_CONFIG = 1, /* --set, --output, --seed */
    TAKES_DEVICE = 2, /* --device, --threads */
    TAKES_RANKS = 4,  /* under a launcher it runs on every rank, and not just on the first */
};

struct Command {
    const char *name;
    const char *operands; /* for help: "MODEL SOURCE", "[CONFIG...]" */
    int min_operands, max_operands;
    const char *summary;     /* a short phrase, in lower case */
    const char *description; /* paragraphs, which help wraps */
    const char *example;     /* command lines, one a line */
    const Flag *flags;       /* may be NULL */
    int takes;
    bool (*run)(Invocation *invocation, Error *error); /* the exit code is error->status */
};

enum { ANY_COUNT = INT32_MAX }; /* for max_operands */

/* The registry, in cmd/commands/registry.c; ends with NULL. */
extern const Command *const command_registry[];

const Command *command_find(const char *name);

/* The last value of a flag ("" for a switch), or NULL if it was not given; and all its values. */
const char *flag_value(const Invocation *invocation, const char *name);
TextList flag_values(Invocation *invocation, const char *name);
TextList flag_names(Invocation *invocation, const char *name); /* those, cut at their commas */

static inline bool flag_given(const Invocation *invocation, const char *name)
{
    return flag_value(invocation, name) != NULL;
}

/* A value as an unquoted scalar, whose errors name the flag. */
Tree *flag_tree(Invocation *invocation, const char *name, const char *value);

/* Reads a flag that was given into a field of `spec`, as the option row says; one that was not is skipped. */
bool flag_read(Invocation *invocation, const char *name, const Option *option, void *spec, Error *error);

/* A SOURCE as typed: YAML if it starts like a list or a mapping and no such file exists, else a path. */
const Tree *command_source(Invocation *invocation, const char *text, const char *flag, Error *error);

/* settings_options with the keys of the `data` section, which the engine does not know, filled in. */
const Option *command_options(Region *region);

/* Merges the config files, which may be none, and applies --set and its shorthands. */
Tree *command_config(Invocation *invocation, TextList paths, Error *error);

/* The configs named, or model.yaml if there are none. */
TextList command_config_paths(Invocation *invocation, TextList named);

/* Reads a merged config, and checks all of it that can be checked without opening data. */
bool command_read_config(Invocation *invocation, const Tree *config, TextList paths, Settings *settings,
                         Error *error);

/* Those three in one; the config must have `data` and `model`. */
bool command_settings(Invocation *invocation, TextList paths, Settings *settings, Error *error);

/*
 * The model file that a MODEL stands for: itself, or the model.h5 of an output directory or of a config; NULL
 * means model.yaml. `settings` gets that config, or else the defaults, with the flags applied.
 */
const char *command_model_path(Invocation *invocation, const char *model, Settings *settings, Error *error);

/* The same for a second model, which --output and --set do not concern. */
const char *command_other_model_path(Invocation *invocation, const char *model, Error *error);

/* The output folder that an OUTPUT stands for: itself, or that of a config; NULL means model.yaml. */
const char *command_output_path(Invocation *invocation, const char *operand, Error *error);
