/* Reads members from a model file, and divides memory among them. */
#include "engine/predict/member.h"

#include <stdlib.h>

bool members_read(Region *region, const ModelFile *file, MemberList *members, Error *error)
{
    *members = (MemberList){0};
    APPEND(region, *members, (Member){model_file_build(file, NULL, error)});
    Member *member = &members->items[0];
    TRY(member->model);
    if (!file->notes.fitted)
        return fail(error, STATUS_DATA, "%s has no preprocessing, so it cannot read data", file->path);
    member->preprocessor = preprocessor_read(file->notes.fitted, error);
    return member->preprocessor != NULL;
}

bool members_read_weights(const ModelFile *file, MemberList members, Error *error)
{
    for (Member *member = members.items; member < members.items + members.count; member++) {
        member->weights = executor_allocate_weights(member->model, error);
        TRY(member->weights);
        TRY(model_file_read_weights(file, member->model, member->weights, error));
    }
    return true;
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
    for (int64_t i = 0; i < min64(model->objectives.count, tuned->objectives.count); i++)
        model->objectives.items[i].threshold = tuned->objectives.items[i].threshold;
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
