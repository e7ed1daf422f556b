/* A first look at a source that has no config yet: what each column holds, and which are fit to be inputs. */
#pragma once

#include "data/preprocess/clips.h"
#include "data/survey/cadence.h"

typedef enum {
    CONTENT_NUMBER,
    CONTENT_CATEGORY,
    CONTENT_DATE,
    CONTENT_SENTENCE,
    CONTENT_IMAGE,
    CONTENT_VIDEO,
    CONTENT_ARRAY,
    CONTENT_MASK, /* these two are only for the target */
    CONTENT_TAGS,
} Content;

enum { UNSPACED_WORD_CHARACTERS = 2 }; /* taken for a word, where no spaces show them */

typedef struct {
    const char *name;
    Content content;
    const char *encoder;  /* one to name, where inference would choose another; or NULL */
    const char *left_out; /* why it is no input, in words that follow its name; or NULL */
    bool last_resort;     /* it is taken back if no other input is left */
    bool names_things;    /* it is left out for its many values, which may still tell the target */
    bool is_key;          /* its values are worth target statistics, besides its size if it has one */
    bool interacts;       /* it is a key for what it tells together with another */
    bool only_arranges;   /* it orders the rows or names their series, and is no input */
    bool arranges_too;    /* it orders them, and is an input as well */
    const char *caution;  /* why it may give the target away, whether or not it is left out */

    const Missing *missing; /* a list of its own, in place of data.csv's; or NULL */
    TextList markers;       /* the gaps that only this list has */
    const char *na_class;   /* a usual gap that this list lacks, as it is a class; or NULL */

    int64_t present, distinct; /* of its values; past 65,536, `distinct` may be too high */
    int64_t runs;              /* stretches of equal values */
    int64_t rises, steps_of_one;
    double least, most; /* of numbers, of dates in seconds, or of 16-bit pixels */
    bool whole, has_clock;
    unsigned weekdays; /* a bit for each that its dates fall on */
    bool coded;        /* it is written with leading zeros, or with more digits than a double holds */
    int64_t strays;    /* cells among its numbers that are neither those nor gaps */
    double mean_words;
    bool unspaced; /* its script, as Chinese does, puts no spaces between words */

    Shape shape;    /* of an array; of the first image or frame, without channels */
    double seconds; /* of the longest video that was looked at */
    bool bytes;     /* an array is stored as such */
    bool one_hot;
    bool unreadable; /* it names images, and `left_out` says why they cannot be read */

    /* While the survey lasts */
    Column *column; /* NULL if it is not read */
    Column *spelt;  /* the same as text; of numbers, only where their spelling may matter */
    Cells *values;  /* a double a row: a number, seconds, a code for text, or NAN */
} Profile;

typedef LIST(Profile *) ProfileList;

typedef struct {
    LIST(Profile) columns; /* in the source's order */
    Profile *target;
    ProfileList order, series; /* for a window */
    int64_t series_count;
    TextList warnings;
    int64_t rows;
    TextList markers; /* spellings of "no value" that data.csv.missing lacks */
    bool windowed;
    bool forecasts;  /* for `init --horizon`: only the target, and known and static columns, are inputs */
    Cadence cadence; /* of those, once survey_take_cadence has run */
    bool is_table;   /* keys were sought, since the columns are single values or short text, in enough rows */
    const Profile *clips; /* an input of images that seem to be frames of clips, or NULL */
    GroupBy clips_by;
} Survey;

typedef enum { TARGET_GUESSED = -1, TARGET_NUMBER, TARGET_CATEGORY } TargetType;

/*
 * The request's settings give `train`, one `target`, and perhaps `window`, `csv` and `bad_rows`. A window
 * that normalizes asks for a forecast, and its keys are believed.
 */
bool survey_take(Region *region, const DataRequest *request, TargetType type, bool seeks_keys, Survey *survey,
                 Error *error);

/* The request's settings are those of a config for the survey's series, still without `every`. */
bool survey_take_cadence(const DataRequest *request, Survey *survey, Error *error);

/* Under a window the target's past is an input, and most columns that arrange the rows are not. */
static inline bool survey_is_input(const Survey *survey, const Profile *column)
{
    return column == survey->target ? survey->windowed : !column->left_out && !column->only_arranges;
}

enum { MOST_ONE_HOT = 32, FEWEST_PAIRED_ROWS = 2000 };

/* Whether a key's statistics are an input beside the column itself, and not in its place. */
static inline bool profile_has_second_input(const Profile *column)
{
    return column->is_key && (column->content == CONTENT_NUMBER || column->distinct <= MOST_ONE_HOT);
}

int64_t survey_count_inputs(const Survey *survey);

/* If training's error is that some input is of no use, and it is not the only one, leaves that out. */
bool survey_leave_out_blamed(Region *region, Survey *survey, const Error *error);
