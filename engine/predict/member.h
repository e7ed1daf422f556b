/* One trained model with all that it takes to use it. A model file holds one or more. */
#pragma once

#include "engine/run/runner.h"
#include "engine/store/model_file.h"

/* Once it is trained or read, nothing changes it, so any number of threads may share it. */
typedef struct {
    Model *model;               /* with its tuned thresholds */
    void *weights;              /* from executor_allocate_weights */
    Preprocessor *preprocessor; /* NULL if whoever uses the member brings its dataset */
} Member;

typedef LIST(Member) MemberList;
typedef LIST(Dataset *) DatasetList; /* a view for each member, all of one table */

/* Whether each view holds out a fold of its own, or none. */
static inline bool views_hold_folds(DatasetList views)
{
    return views.count > 1 && (views.items[0]->fold > 0 || views.items[1]->fold == NO_FOLD);
}

int64_t views_count_folds(DatasetList views);

/* Of a request with folds. The first member has the first fold, the refits follow, and then the other folds.
 */
int member_fold(const DataRequest *request, int64_t index);

/* How many examples a split has; out of fold, those of all folds. */
int64_t views_count_examples(DatasetList views, Split split);

/*
 * Reads a file's members in two steps, so that a model which does not fit in memory can be refused before its
 * weights are read. However they end, free the members, and before the file closes.
 */
bool members_read(Region *region, const ModelFile *file, MemberList *members, Error *error);
bool members_read_weights(const ModelFile *file, MemberList members, Error *error);
void members_free(MemberList members); /* after the tables that they view */

/* Where the members' encodings stand side by side, a later one's columns have its number: "2:age". */
const char *member_column_name(Region *region, int64_t index, const char *column);

/* For commands that only read a file: all its members with their weights, and no preprocessors. */
bool members_load(Region *region, const ModelFile *file, MemberList *members, Error *error);

/* For DataRequest.preprocessors. */
PreprocessorList members_preprocessors(Region *region, MemberList members);

/* For each of `count` views: an equal part of the request's memory, besides what the table holds of it. */
ViewOptions member_view_options(const DataRequest *request, const Table *table, int64_t count);

/* Gives a model of the same targets what was chosen for this one on held-out predictions. */
void member_copy_tuning(Model *model, const Model *tuned);

/* One view's equal part of what `whole` leaves beside all the views, as limits for its runner. */
MemoryLimits member_memory_limits(MemoryLimits whole, DatasetList views, int64_t index);
