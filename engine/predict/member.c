/* Reads members from a model file, and divides memory among them. */
#include "engine/predict/member.h"

#include <stdlib.h>

int64_t views_count_examples(DatasetList views, Split split)
{
    if (split == SPLIT_TEST || !views_hold_folds(views) || (split == SPLIT_TRAIN && views.items[0]->windowed))
        return views.items[0]->examples[split];
    int64_t count = 0;
    for (int64_t i = 0; i < views.count; i++)
        count += views.items[i]->examples[SPLIT_VALIDATION];
    return count;
}

int64_t views_count_folds(DatasetList views)
{
    int64_t count = 0;
    for (int64_t i = 0; i < views.count; i++)
        count += views.items[i]->fold > 0;
    return count;
}

int member_fold(const DataRequest *request, int64_t index)
{
    return index > 0 && index <= request->refits ? NO_FOLD : 1 + (int)max64(0, index - request->refits);
}

bool members_read(Region *region, const ModelFile *file, MemberList *members, Error *error)
{
    *members = (MemberList){0};
    for (int64_t i = 0; i < file->members.count; i++) {
        const ModelFile *stored = model_file_member(file, i);
        APPEND(region, *members, (Member){model_file_build(stored, NULL, error)});
        Member *member = &members->items[i];
        TRY(member->model);
        if (!stored->notes.fitted)
            return fail(error, STATUS_DATA, "%s has no preprocessing, so it cannot read data", file->path);
        member->preprocessor = preprocessor_read(stored->notes.fitted, error);
        TRY(member->preprocessor);
    }
    return true;
}

bool members_read_weights(const ModelFile *file, MemberList members, Error *error)
{
    for (int64_t i = 0; i < members.count; i++) {
        Member *member = &members.items[i];
        member->weights = executor_allocate_weights(member->model, error);
        TRY(member->weights);
        TRY(model_file_read_weights(model_file_member(file, i), member->model, member->weights, error));
    }
    return true;
}

bool members_load(Region *region, const ModelFile *file, MemberList *members, Error *error)
{
    *members = (MemberList){0};
    for (int64_t i = 0; i < file->members.count; i++) {
        APPEND(region, *members, (Member){model_file_build(model_file_member(file, i), NULL, error)});
        TRY(members->items[i].model);
    }
    return members_read_weights(file, *members, error);
}

const char *member_column_name(Region *region, int64_t index, const char *column)
{
    return index ? region_format(region, "%" PRId64 ":%s", index + 1, column) : column;
}

void members_free(MemberList members)
{
    for (int64_t i = 0; i < members.count; i++) {
        free(members.items[i].weights);
        model_free(members.items[i].model);
        preprocessor_close(members.items[i].preprocessor);
    }
}

PreprocessorList members_preprocessors(Region *region, MemberList members)
{
    PreprocessorList preprocessors = {0};
    for (int64_t i = 0; i < members.count; i++)
        APPEND(region, preprocessors, members.items[i].preprocessor);
    return preprocessors;
}

ViewOptions member_view_options(const DataRequest *request, const Table *table, int64_t count)
{
    const int64_t left = max64(request->memory_bytes - table_memory_bytes(table), request->memory_bytes / 4);
    return (ViewOptions){divide_up(left, count), request->threads, request->reporter};
}

void member_copy_tuning(Model *model, const Model *tuned)
{
    for (int64_t i = 0; i < min64(model->objectives.count, tuned->objectives.count); i++) {
        Objective *own = &model->objectives.items[i];
        own->threshold = tuned->objectives.items[i].threshold;
        own->widening = (NumberList){0};
        for (int64_t level = 0; level < tuned->objectives.items[i].widening.count; level++)
            APPEND(&model->region, own->widening, tuned->objectives.items[i].widening.items[level]);
    }
}

MemoryLimits member_memory_limits(MemoryLimits whole, DatasetList views, int64_t index)
{
    int64_t view_bytes = 0;
    for (int64_t i = 0; i < views.count; i++)
        view_bytes += views.items[i]->memory_bytes;
    const int64_t left = max64(0, whole.host_bytes - whole.reserved_bytes - view_bytes);
    MemoryLimits own = whole;
    own.reserved_bytes += view_bytes - views.items[index]->memory_bytes + left - left / views.count;
    own.device_bytes /= views.count;
    return own;
}
