/* The `data` section of a config, read and checked. */
#pragma once

#include "data/encoders/encoder.h"
#include "data/preprocess/clips.h"
#include "data/preprocess/window.h"
#include "data/sources/source.h"

typedef enum { SPLIT_RANDOM, SPLIT_STRATIFIED, SPLIT_GROUPED, SPLIT_ORDERED } SplitRule;

/* One input or target as it was written. */
typedef struct {
    const char *name;
    LIST(const Tree *) columns;
} Role;

typedef LIST(Role) RoleList;

typedef struct {
    const char *name;
    Choice choice;
    Place place;
} ColumnSetting;

typedef struct {
    /* As written */
    const Tree *splits[SPLIT_COUNT];
    const Tree *database;
    Choice split;
    int64_t split_seed;
    const char *split_key, *weight;
    int64_t rows;
    const Tree *input, *target, *ignore, *columns, *inferred, *written_window;
    CsvOptions csv;
    int bad_rows;
    int64_t shuffle_buffer;

    /* As understood */
    const Tree *sources[SPLIT_COUNT]; /* NULL for a split that is absent or a share of `train` */
    double shares[SPLIT_COUNT];       /* a fraction below 1, else a count; 0 for none */
    SplitRule rule;
    const char *group;       /* a key, and so no input */
    const char *group_paths; /* in its place, a column of images, which stays one */
    GroupBy group_by;
    RoleList inputs, targets;
    Role ignored;
    LIST(ColumnSetting) encoders;
    ChoiceList inferred_encoders;
    RowWindow window;
    bool skips_bad_rows;
} DataSettings;

/* The keys of the `data` section. */
extern const Option data_options[];

/* Without a tree: the defaults, with no sources and no roles. */
bool data_settings_read(Region *region, const Tree *tree, DataSettings *settings, Error *error);
Tree *data_settings_write(Region *region, const DataSettings *settings);

/* What depends on the order of the rows of that split's source. */
RowOrder data_settings_row_order(const DataSettings *settings, const DataRequest *request, Split split);
