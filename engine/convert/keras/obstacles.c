/* Collects all that keeps a model from being imported, so that one error can list it. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "engine/convert/keras/translation.h"

void call_refuse(const Call *call, const char *format, ...)
{
    KerasModel *model = call->model;
    char message[sizeof model->error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    const char *subject =
        region_format(model->region, "%s '%.200s'", call->depth ? "layer" : "model", call->origin.name);
    const char *reason = region_format(model->region, "(%.100s) %s", entry_class(call->entry), message);
    for (int64_t i = 0; i < model->obstacles.count; i++) {
        Obstacle *earlier = &model->obstacles.items[i];
        if (!text_equal(earlier->reason, reason))
            continue;
        earlier->others += !text_equal(earlier->latest, subject);
        earlier->latest = subject;
        return;
    }
    APPEND(model->region, model->obstacles, (Obstacle){subject, reason, .latest = subject});
}

static const char *describe(Region *region, const Obstacle *obstacle)
{
    if (obstacle->others == 0)
        return region_format(region, "%s %s", obstacle->subject, obstacle->reason);
    return region_format(region, "%s %s (likewise %" PRId64 " more)", obstacle->subject, obstacle->reason,
                         obstacle->others);
}

bool keras_check_obstacles(const KerasModel *model)
{
    enum { CLOSING_BYTES = 32 }; /* room to say how many did not fit */
    Error *error = model->error;
    const int64_t count = model->obstacles.count;
    if (count == 0)
        return true;
    if (count == 1)
        return fail(error, STATUS_DATA, "%s: %s", model->file->path,
                    describe(model->region, model->obstacles.items));
    error_set(error, STATUS_DATA, "%s has %" PRId64 " obstacles:", model->file->path, count);
    for (int64_t i = 0; i < count; i++) {
        const char *text = describe(model->region, &model->obstacles.items[i]);
        if (strlen(error->message) + strlen(text) + CLOSING_BYTES > sizeof error->message) {
            error_append(error, " and %" PRId64 " more", count - i);
            break;
        }
        error_append(error, " [%" PRId64 "] %s", i + 1, text);
    }
    return false;
}
