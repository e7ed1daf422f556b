/* Encoders: each turns one column into numbers. A new one is a file here and a line in encoder.c. */
#pragma once

#include "data/table/table.h"

enum { MAX_ONE_HOT = 65536, MAX_INDEXED = 1 << 20 };

/* The options of every encoder, with which each one's own struct starts. */
typedef struct {
    const char *from, *formula;
    const Tree *missing;
} ColumnOptions;

extern const Option column_options[];

/* What an input's training rows were like, to judge new data by. See profile.h. */
typedef struct {
    int64_t rows, gaps; /* that were looked at, and that had no value; 0 rows in a file of format 1 */
    /* Of numbers, and else NAN. */
    double least, most, mean, deviation;
    bool logarithmic; /* those four are of log1p(value) */
} ColumnProfile;

extern const Option column_profile_options[];

/* When an input of a forecast is known. */
typedef enum {
    TIMING_PAST,   /* up to the origin */
    TIMING_KNOWN,  /* for the horizon too */
    TIMING_CLOCK,  /* likewise, since it comes of order_by */
    TIMING_STATIC, /* the origin's value holds throughout */
    TIMING_LAGGED, /* a known column again, at the same step of the last season */
} Timing;

typedef struct ColumnTransform ColumnTransform;
typedef struct Feature Feature;
typedef LIST(Feature *) FeatureList;

/*
 * A column in one role, on its way through its encoder. A target that is also an input is two features. The
 * table, each preprocessor and each view have a Feature of their own for it: see the steps of an Encoder.
 */
struct Feature {
    const char *name;
    Region *region; /* its owner's */
    Table *table;   /* NULL in a finished preprocessor */
    bool is_target;
    bool named;               /* by the config, so it is never left out */
    bool alone;               /* in its input or target */
    const FeatureList *peers; /* all of its owner's, which go through each step in order: inputs first */
    TargetHint hint;
    Timing timing; /* in a view's groups: see window_inputs.h */
    int series;    /* there too, for the past of a normalized target: its SeriesColumn, from 1; else 0 */
    Choice choice; /* has no kind until one is inferred */

    Column *column;    /* NULL for a target when predicting */
    Column *companion; /* a second column that the encoder asked for */
    const Missing *missing;
    LIST(Column *) operands; /* of a formula */

    void *learned; /* what travels in the model file */
    bool restored; /* from one */
    void *state;
    const void *lookup; /* what the encoder's `index` made, if it has run */
    ColumnProfile profile;

    /* What the encoder makes of it */
    const char *left_out; /* why, if a default input is of no use */
    Field field;          /* as if it stood alone */
    const char *detail;
    Cells *cells;     /* what `encode` and `read_steps` are given; a class target's are int32_t classes */
    bool verbatim;    /* the cells are the encoding, in the field's type */
    bool rounded;     /* a target whose cells hold the user's values, in more digits than encoding keeps */
    Cells *lengths;   /* int32_t, with a timeline */
    Cells *heap;      /* what the cells point into */
    Cells *files;     /* those that its cells name: see watch.h */
    Cells *origins;   /* of a column of images: see image_loader.h */
    uint64_t content; /* a hash of the files that it read besides its column */
};

/* Cell rows[i] goes to out + i * lead * stride, where the feature's shape is [lead..., width]. */
typedef struct {
    const void *cells;
    const int64_t *rows;
    int64_t count;
    float *out;
    int64_t stride; /* the width of the whole input */
} Encoding;

/*
 * The table runs `request` and `prepare`, once. A preprocessor copies that feature to run `fit` and
 * `describe`, or reads `learned` from a model file and runs `describe` with no table. A view copies the
 * table's feature, takes the preprocessor's `learned`, and runs `describe` and `apply`. Copies are shallow:
 * what `prepare` made is shared among threads, so later steps must not write to it. All steps but `prepare`
 * and `describe` may be NULL.
 */
typedef struct {
    Kind kind;
    Form form;
    const Option *learned;
    size_t learned_size, state_size;
    /* The keys of `learned` that `request` and `prepare` read. Preprocessors that agree in them share cells.
     */
    const char *const *prepared_by;
    bool measures;    /* its values are amounts, unless `describe` lists some in the field's not_amounts */
    bool has_classes; /* from `prepare` on, its cells are int32_t from -1 up, alike for rows of one class */

    bool (*check)(const Choice *choice, Error *error);
    /* Removes from its written options the defaults that would mean something else if they were stated. */
    void (*omit_defaults)(const Choice *choice, Tree *options);
    /* Asks for `column` and `companion`, where `form` does not say it all. */
    void (*request)(Feature *feature, const char *column);
    /* Makes `cells` from every row, and marks the rows that lack a value or are bad. */
    bool (*prepare)(Feature *feature, Error *error);
    bool (*fit)(Feature *feature, Error *error);
    /* Fills in `field` and `detail` from the options and `learned` alone, which it must not trust. */
    bool (*describe)(Feature *feature, Error *error);
    /* Brings `cells` into their final form; to change them, it calls cells_to_edit first. */
    bool (*apply)(Feature *feature, Error *error);
    /* Of a stored input: fills in its part of engine/core/transforms.h, or says why it cannot. */
    const char *(*transform)(const Feature *feature, ColumnTransform *transform);

    /*
     * For a stored feature that views many small tables. `index` runs once, and sets `lookup` to what `apply`
     * would otherwise build from `learned` each time. `recall` then stands in for `describe`, whose `field`
     * and `detail` are copied: it takes what else that would set.
     */
    void (*index)(Feature *stored);
    void (*recall)(Feature *feature, const Feature *stored);

    /* These run on any thread. */
    void (*encode)(const Feature *feature, const Encoding *encoding);
    ColumnValue (*value)(const void *feature, const float *encoded); /* of an input, for explanations */
    bool (*read_steps)(const Feature *feature, const void *cell, int64_t steps, void *out, Error *error);
    void (*decode)(const Feature *feature, const int32_t *tokens, int64_t count, Text *out);
    bool (*reference)(const Feature *feature, int64_t row, Text *out, Error *error);
} Encoder;

/* The encoders that `data.columns` can name. */
extern const Kind *const encoder_kinds[];
extern const Encoder number_encoder, category_encoder, bins_encoder, datetime_encoder, array_encoder,
    text_encoder, image_encoder, frames_encoder, mask_encoder, tags_encoder;

static inline const Encoder *feature_encoder(const Feature *feature)
{
    return (const Encoder *)feature->choice.kind;
}

/* Reads `number`, `{type: number, scale: none}` or `{number: {scale: none}}`, and writes the second form. */
bool encoder_read(Region *region, const Tree *tree, Choice *choice, Error *error);
Tree *encoder_write(Region *region, const Choice *choice);

void feature_choose(Feature *feature, Choice choice);
void feature_choose_by_name(Feature *feature, const char *name); /* with its default options */

/* Gives the feature a `learned` of its own, with the content of this one. */
void feature_copy_learned(Feature *feature, const void *learned);

/* Two kinds of `recall`: for an encoder whose `describe` sets nothing else, and one where it sets the state.
 */
static inline void feature_recall_nothing(Feature *feature, const Feature *stored)
{
    (void)feature, (void)stored;
}

static inline void feature_recall_state(Feature *feature, const Feature *stored)
{
    memcpy(feature->state, stored->state, feature_encoder(feature)->state_size);
}

/* Whether two stored features need the same cells from a table. */
bool feature_prepares_alike(const Feature *a, const Feature *b);

/* Targets have no cells when predicting. */
static inline bool feature_is_read(const Feature *feature)
{
    return !feature->left_out && !(feature->is_target && feature->table->predicting);
}

/* Names the next element along the field's last axis after the feature. */
void feature_name_element(Feature *feature, const char *link, const char *name);

/* A row with no value: it is no example if this is a target. */
void feature_lacks(const Feature *feature, int64_t row);

/* Leaves a default input out, or fails for any other: "column 'x' " + `reason`. */
bool feature_give_up(Feature *feature, const char *reason, Error *error);

/* An error about how the column was set up. */
bool feature_fail(const Feature *feature, const char *option, Error *error, const char *format, ...)
    PRINTF_LIKE(4);

/* For cells that are int32_t: a one at that place, and none for a negative one. */
void encode_one_hot(const Feature *feature, const Encoding *encoding);

/* For an encoder's `index`: each name under its place. */
static inline const Dictionary *names_index(Region *region, TextList names)
{
    Dictionary known = {0}, *kept = NEW(region, Dictionary);
    for (int64_t i = 0; i < names.count; i++)
        dictionary_add(&known, slice_of(names.items[i]));
    *kept = dictionary_move(region, &known);
    return kept;
}

/* "a, b, c and 7 more" */
const char *names_summary(Region *region, TextList names);
