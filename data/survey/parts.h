/* The steps of a survey, in order. */
#pragma once

#include "data/parse/tokens.h"
#include "data/survey/survey.h"

enum { LONG_SENTENCE = 8 }; /* words. Shorter text is more often a name or a remark */

Profile *survey_find_column(const Survey *survey, const char *name); /* or NULL */

/* codes.c: how a column's numbers are written, and whether they name things. */
typedef struct {
    bool coded; /* as in a Profile */
    bool mixed; /* whole numbers, and fewer cells that are none */
} Spelling;

Spelling column_spelling(const Column *text);
bool profile_looks_coded(const Profile *column);

/* worded_numbers.c */
bool may_mean_nothing(Slice word);               /* "<0.5" and "3+" mean something */
bool gap_words_are_few(const Dictionary *words); /* many are rather classes, or damage */

/* NULL unless the text is numbers and gaps. `are_numbers` settles a doubt; `words` gets those for gaps. */
Column *column_read_worded_numbers(const Column *text, bool are_numbers, Dictionary *words);

/* markers.c: finds words and stock numbers that stand for a gap, and adds them to those `given`. */
void survey_find_markers(Region *region, Survey *survey, TargetType type, TextList given);

/* profile.c: fills in what the column's own cells tell. */
void profile_measure(Profile *profile, Column *column);
void profile_make_category(Profile *profile); /* and counts its classes as training will */

/* images.c and videos.c: each makes it a column of those, if its cells name some that can be read. */
void profile_look_for_images(Profile *profile, Column *column);
void profile_look_for_videos(Profile *profile, Column *column);

/* association.c: whether a column's size, or the tokens in it, go with the target beyond chance. */
bool amounts_tell_target(const Survey *survey, const Profile *column);
bool tokens_tell_target(const Survey *survey, const Profile *column, TokenRule rule);

/* targets.c: may make the target a mask or tags. */
void survey_recognise_target(Region *region, Survey *survey);

/* roles.c */
bool survey_settle_target(Survey *survey, TargetType type, Error *error);
void survey_judge_inputs(Region *region, Survey *survey);

/* keys.c: for a table of single values, sets `is_table` and marks its keys. It may take identifiers back. */
void survey_find_keys(Survey *survey);

/* quantities.c */
void survey_warn_of_quantities(Region *region, Survey *survey);

/* interactions.c */
void survey_find_interactions(Survey *survey, double reference); /* see target_as_amount */

/* timeline.c: finds the columns that order the rows and tell series apart. */
void survey_find_timeline(Region *region, Survey *survey, const RowWindow *window);
void survey_warn_of_day_numbers(Region *region, Survey *survey);

/* counters.c: whether it is a count that starts again with each unit. */
bool profile_is_age(const Survey *survey, const Profile *column);

/* giveaways.c */
void survey_find_giveaways(Region *region, Survey *survey);
IntegerList survey_sample_rows(Region *region, const Profile *target); /* that have a target */

/* names.c: what a column's name suggests, going by its last word. */
bool name_suggests_identifier(const char *name);
bool name_suggests_numbering(const char *name); /* "account number", which is less sure */
bool name_suggests_classes(const char *name);
bool name_suggests_series(
    const char *name); /* a sensor, a store or another thing that has a series of its own */
bool name_suggests_unit(const char *name); /* those, and any class or numbering */
bool name_suggests_date(const char *name);
bool name_suggests_cycle(const char *name); /* the hour, weekday and so on */
bool name_suggests_time(const char *name);  /* those too */

/* Nearly every row has a value of its own. */
static inline bool profile_is_varied(const Profile *profile)
{
    return profile->present >= 10 && 2 * profile->distinct > profile->present;
}

static inline double profile_value(const Profile *profile, int64_t row)
{
    double value;
    cells_get(profile->values, row, 1, &value);
    return value;
}
