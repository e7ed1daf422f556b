/* Finds the model in a folder, or says why it has none. */
#include "engine/record/folder_model.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "engine/record/output_folder.h"

const char *model_in_folder(Region *region, const char *folder, Error *error)
{
    static const char *const names[] = {PUBLISHED_FILE, BEST_FILE};
    int length = (int)strlen(folder);
    while (length > 1 && folder[length - 1] == '/')
        length--;
    for (int64_t i = 0; i < COUNT_OF(names); i++) {
        const char *path = region_format(region, "%.*s/%s", length, folder, names[i]);
        if (access(path, F_OK) == 0 || (errno != ENOENT && errno != ENOTDIR))
            return path;
    }
    const char *unpublished = region_format(region, "%.*s/latest/best.h5", length, folder);
    if (access(unpublished, F_OK) == 0)
        error_set(error, STATUS_DATA, "no model is published in %s; the latest run's model is %s", folder,
                  unpublished);
    else if (access(region_format(region, "%.*s/events.jsonl", length, folder), F_OK) == 0)
        error_set(error, STATUS_DATA,
                  "the run %s has no model: it is still training, was cut short or diverged", folder);
    else
        error_set(error, STATUS_DATA, "there is no model.h5 in %s; train one with 'trainer fit'", folder);
    return NULL;
}
