/*
 * Option tables: one row describes one config key, and drives its parsing, default, errors, help page and
 * schema. A table fills a plain struct whose fields have the keys' names, and ends with {0}.
 */
#pragma once

#include "engine/base/tree.h"

typedef struct Option Option;

/* One of several alternatives (a layer, a loss, an encoder). Richer descriptors start with a Kind. */
typedef struct {
    const char *name;
    const char *help;
    const Option *options; /* may be NULL; `kind: value` sets the first row */
    size_t size;           /* of the struct that the options fill */
} Kind;

/* A Kind that the user picked, with its options read. `kind` is NULL when none was given. */
typedef struct {
    const Kind *kind;
    void *spec;
    const Tree *written; /* the options as a mapping, for option_place */
    Place place;
} Choice;

typedef LIST(int64_t) IntegerList;
typedef LIST(double) NumberList;
typedef LIST(const char *) TextList;
typedef LIST(Choice) ChoiceList;

/* After each type: its field, and what the field holds when the key is absent and has no fallback. */
typedef enum {
    OPTION_FLAG,     /* bool; false */
    OPTION_INTEGER,  /* int64_t; 0 */
    OPTION_NUMBER,   /* double; NAN */
    OPTION_TEXT,     /* const char *; NULL */
    OPTION_PATH,     /* const char *, usable from the working directory; NULL */
    OPTION_WORD,     /* int or enum, an index into `words`; -1 */
    OPTION_BYTES,    /* int64_t, from 512MiB or 4GB; 0 */
    OPTION_DURATION, /* double seconds, from 90s, 10min, 2h or 1d; 0 */
    OPTION_INTEGERS, /* IntegerList; a lone value is a list of one, as for all lists; empty */
    OPTION_NUMBERS,  /* NumberList */
    OPTION_TEXTS,    /* TextList */
    OPTION_KIND,     /* Choice of one of `kinds` */
    OPTION_KINDS,    /* ChoiceList */
    OPTION_SECTION,  /* a struct that `options` fills from a nested mapping; its defaults */
    OPTION_INCLUDE,  /* a struct that `options` fills from keys of this same mapping */
    OPTION_TREE,     /* const Tree *, left for its owner to read; NULL. `options` or `kinds` document it */
} OptionType;

enum { AUTO = -1 }; /* what `auto` reads as, where an OPTION_INTEGER allows it */

struct Option {
    const char *name;
    OptionType type;
    size_t offset;
    const char *help;
    const char *fallback; /* the default, spelt as in a config */
    bool required;
    bool allows_auto;
    /*
     * Every option added after format 1 sets this. A run resumes only while its written options stay the
     * same, so a new one must leave no trace at its default, and that default can never change.
     */
    bool omit_when_default;
    /* Numbers are at least `min` (so 0 unless said), and at most `max` unless that is 0. */
    double min, max;
    bool above_min, below_max; /* the bound itself is excluded */
    const char *const *words;  /* ends with NULL */
    const Kind *const *kinds;  /* ends with NULL */
    const char *item;          /* OPTION_KINDS: what one of them is called, such as "layer" */
    const Option *options;
};

/* OPTION(Dense, units, INTEGER, "width of the output", .required = true, .min = 1) */
#define OPTION(Struct, field, TYPE, ...) NAMED_OPTION(#field, Struct, field, TYPE, __VA_ARGS__)
#define NAMED_OPTION(key, Struct, field, TYPE, ...)                                                  \
    {                                                                                                \
        .name = (key), .type = OPTION_##TYPE, .offset = offsetof(Struct, field), .help = __VA_ARGS__ \
    }
#define INCLUDE_OPTIONS(Struct, field, table) OPTION(Struct, field, INCLUDE, "", .options = (table))
#define SHARE_OPTIONS(table)                                         \
    {                                                                \
        .name = "shared", .type = OPTION_INCLUDE, .options = (table) \
    } /* of the same struct */

#define ANY_SIGN .min = -1e308 /* NOLINT: an initializer takes no parentheses */
#define POSITIVE .above_min = true
#define FRACTION .max = 1, .below_max = true /* from 0 up to, but not, 1 */

/* Fills the zeroed `spec` from a mapping (or nothing). `what` names the mapping in errors. */
bool options_read(Region *region, const Option *options, const Tree *map, const char *what, void *spec,
                  Error *error);

/* Reads `kind`, `kind: {options}` or `kind: first_option`. `what` is "layer", "loss" or the like. */
bool choice_read(Region *region, const Kind *const *kinds, const Tree *tree, const char *what, Choice *choice,
                 Error *error);

/* The same, for a kind named by the scalar `name` whose options stand apart. */
bool choice_read_parts(Region *region, const Kind *const *kinds, const Tree *name, const Tree *options,
                       const char *what, Choice *choice, Error *error);

/* The inverse of reading, with absolute paths. Defaults are written too, unless `omit_when_default`. */
Tree *options_write(Region *region, const Option *options, const void *spec);
Tree *choice_write(Region *region, const Choice *choice);

const Kind *kind_find(const Kind *const *kinds, const char *name);
const Option *option_find(const Option *options, const char *name); /* looks through includes */

/* Where `key` was written in `map`, or else where the map was: the place for an error about that option. */
Place option_place(const Tree *map, const char *key);

/* "512MiB" and "10min", for values that are not a whole option. */
bool bytes_parse(const char *text, int64_t *bytes);
bool duration_parse(const char *text, double *seconds);

bool texts_equal(TextList a, TextList b);
bool texts_contain(TextList texts, const char *text);
