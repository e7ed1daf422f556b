/* A starter config, written from a survey of the data. */
#pragma once

#include "cmd/init/page.h"
#include "data/survey/survey.h"

/* One input of the model: an image, array or sentence column, or all the columns of single values. */
typedef struct {
    const Profile *column; /* NULL for the latter */
    TextList names;
    Shape shape; /* as an image or array is encoded */
} Branch;

/* The backbone for each kind of column: a folder, or a name on the hub. */
typedef struct {
    const char *images, *videos, *texts;
    bool is_wide; /* that for texts, which then takes smaller steps */
} PretrainedChoice;

typedef struct {
    Page page;
    const Survey *survey;
    const Tree *given;                  /* the `data` section that the command line stands for */
    int64_t window_length;              /* of --window, or 0 */
    bool quick;                         /* --quick asks for the small model */
    const PretrainedChoice *pretrained; /* NULL without --pretrained */
    LIST(Branch) branches;
    bool names_inputs; /* the config has `input` */
} Starter;

/* data_section.c; it also lists the branches. With several, they are called input_1, input_2 and so on. */
void starter_write_data(Starter *starter);
/* A max_length that leaves room for sentences well above the mean, since a longer target is dropped. */
int64_t starter_text_length(const Profile *column, bool translates);

/* window_section.c */
void starter_write_window(Starter *starter);
void starter_write_window_keys(Starter *starter, int64_t length, int64_t horizon); /* up to `series` */

/* The cycles that a date column goes through often enough to learn them. NULL if there are none. */
const char *calendar_parts(const Survey *survey, const Profile *column);

/* The name of the input that `order_by`'s dates give; NULL if they give none. */
const char *calendar_input(Region *region, const Survey *survey);

/* model_section.c */
void starter_write_model(Starter *starter);
void starter_write_training(Starter *starter);

/* forecast_recipe.c: for a survey that `forecasts`. */
typedef struct {
    int64_t horizon, season, length, validation, steps;
    bool seasonal; /* the series are long enough to show their season */
} ForecastRecipe;

ForecastRecipe forecast_recipe(const Starter *starter);
const char *forecast_calendar_parts(Region *region, const Cadence *cadence); /* NULL if none is of use */
void forecast_write_window(Starter *starter);
void forecast_write_model(Starter *starter);
void forecast_write_training(Starter *starter);

/* video_recipe.c: the options of `frames` that choose them. */
const char *video_frame_options(Region *region, const Survey *survey, const Profile *column);

/* pretrained_recipe.c. `names` are those of --pretrained, and may be empty strings. */
bool pretrained_could_help(const Survey *survey);
bool pretrained_choose(Region *region, const Survey *survey, TextList names, Reporter *reporter,
                       PretrainedChoice *choice, Error *error);
bool pretrained_is_tuned(const Starter *starter);                       /* whether a backbone is trained on */
const char *pretrained_options(Starter *starter, const Branch *branch); /* of its layer */
void pretrained_write_training(Starter *starter); /* the keys after `metrics`, if one is tuned */

/* mask_recipe.c: for a target of masks. */
Shape mask_recipe_image_shape(const Profile *images); /* with sides that the model can halve */
void mask_recipe_write_model(Starter *starter);
void mask_recipe_write_training(Starter *starter);

/* translation_recipe.c */
bool starter_translates(const Starter *starter); /* from one column of sentences to another */
bool translation_takes_transformer(const Starter *starter);
/* ", max_length: N" for a decoder, or "" if its default will do. */
const char *translation_search_length(Region *region, const Profile *target);
void translation_write_model(Starter *starter);
void translation_write_training(Starter *starter); /* the keys after `metrics` */

/* table_recipe.c: for a survey that `is_table`. */
#define RECIPE_NUMBER_OPTIONS "scale: robust, fill: median, flag_gaps: true"
const char *recipe_key_encoder(Page *page, const Survey *survey, const Profile *column);
const char *recipe_date_encoder(Region *region, const Survey *survey, const Profile *column);

typedef struct {
    int folds, batch_size, bins, units;
    const char *activation;
    double learning_rate, weight_decay, dropout;
    int embedding_units; /* 0 where there are no numbers to embed */
    double embedding_rate_factor;
    double scale_rate_factor, sparsity, column_dropout; /* of column_scale */
    int64_t epochs, warmup_steps;
} Recipe;

Recipe recipe_for(const Survey *survey);
void recipe_write_training(Starter *starter); /* the keys after `metrics` */
