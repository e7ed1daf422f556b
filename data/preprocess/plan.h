/* The plan: which columns become which inputs and targets, and which others arrange and label the rows. */
#pragma once

#include "data/preprocess/settings.h"

/* One input or target: features side by side. */
typedef struct {
    const char *name;
    bool is_target;
    FeatureList features;
    Field field;           /* of one row; a window adds an axis */
    bool has_stored_field; /* see fields_assemble_stored */
    Cells *packed;         /* each row's whole encoding, if that is held */
    /* Of an input that window_inputs.c has composed: its rows up to the origin, and those after. Else 0. */
    int64_t rows_before, rows_ahead;
} Group;

typedef LIST(Group) GroupList;

typedef struct {
    const char *name, *reason;
} LeftOut;

/* See training_rows.h. */
typedef struct {
    int64_t count;
    IntegerList hashes; /* of a sample */
} TrainingRows;

typedef LIST(Column *) ColumnList;

/* Those that it reads: a formula's operands, or else its own. */
static inline ColumnList feature_columns(Feature *feature)
{
    return feature->operands.count ? (ColumnList){feature->operands.items, feature->operands.count}
                                   : (ColumnList){&feature->column, 1};
}

typedef struct Timetable Timetable;

/* The table, each preprocessor and each view have a plan. Only the table's and the views' have cells. */
typedef struct {
    Region *region;
    Table *table;
    const DataSettings *settings;
    GroupList groups; /* inputs first */
    FeatureList features;
    LIST(LeftOut) left_out;
    TrainingRows training_rows;
    RowWindow window; /* the model's, which may not be the settings' */

    const Missing *usual_missing;
    Dictionary setting_names; /* as the source spells them */
    LIST(const ColumnSetting *) setting_list;

    ColumnList series, order;
    int date_orders[MAX_WINDOW_KEYS]; /* that each column of `order` showed in training, or -1 */
    Timetable *timetable;             /* under window.every; else NULL */
    Cells *backtest;    /* uint8_t, with a window and folds: each row's fold, from 1 for the latest; or 0 */
    Column *split_key;  /* or NULL; it also serves {group: COLUMN} */
    Column *weight;     /* or NULL, as always when predicting */
    Cells *weights;     /* float: see weights.h */
    ColumnList origins; /* `order` as it was written, when predicting */
    ColumnList kept;
} Plan;

/* The names in the settings that a source's header should hold. */
TextList settings_named_columns(Region *region, const DataSettings *settings);

/* These two are for the table's plan, once the sources are open. */
void plan_start(Plan *plan);
void plan_free(Plan *plan);

/* From the settings, where there is no fitted tree to say. */
bool plan_choose_roles(Plan *plan, TargetHints hints, Error *error);

/* Starts a plan for a fit or a view: that of the table, without its groups and features. */
Plan plan_derive(const Plan *prepared, Region *region, Table *table);

Group *plan_add_group(Plan *plan, const char *name, bool is_target);

/* Both add to the last group. A copy shares the cells of `prepared`, and has its own `state` and `learned`.
 */
Feature *plan_add_feature(Plan *plan, const char *name);
Feature *plan_add_copy(Plan *plan, const Feature *prepared, const void *learned);

/* Adds a column of the source or of `columns`, with the encoder that the settings give it. */
bool plan_require_column(const Plan *plan, const char *name, Place place, Error *error);
Feature *plan_add_column(Plan *plan, const char *name);

/* Where several names mean one column of the source, the source's own. */
const char *plan_source_name(const Plan *plan, const char *name);
const ColumnSetting *plan_setting(const Plan *plan, const char *name);

/* Whether a target has this name, or if `or_origin` is computed from a column of this name. */
bool plan_is_target(const Plan *plan, const char *name, bool or_origin);

/* "year, month" */
const char *columns_named(Region *region, ColumnList columns);

/* The source columns that an encoder reads in place of the one it is named after; none if it reads that. */
TextList choice_origins(Region *region, const Choice *choice);

/* An encoder's own list of gaps, or NULL. `choice` may be NULL. */
const Missing *choice_missing(Region *region, const Choice *choice);

/* What the table does with its features, in order. */
void plan_request_columns(Plan *plan, const DataRequest *request);
bool plan_infer_encoders(Plan *plan, Error *error);
bool plan_prepare_features(Plan *plan, Error *error);

/* The window whose series and order arrange the rows. */
const RowWindow *plan_arrangement(const Plan *plan);
