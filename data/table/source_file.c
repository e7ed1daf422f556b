/* Keeps and looks up the columns of a source file. */
#include "data/table/source_file.h"

#include <strings.h>

enum { NAMES_SHOWN = 12 };

void source_file_add_column(SourceFile *file, Region *region, SourceColumn source_column)
{
    int32_t code = dictionary_add(&file->names, slice_of(source_column.name));
    if (code < file->columns.count)
        file->columns.items[code].refusal = "its name stands twice in the header";
    else
        APPEND(region, file->columns, source_column);
}

const SourceColumn *source_file_find(const SourceFile *file, const char *name)
{
    int32_t code = dictionary_find(&file->names, slice_of(name));
    if (code >= 0)
        return &file->columns.items[code];
    const SourceColumn *found = NULL;
    for (int64_t i = 0; i < file->columns.count; i++) {
        if (strcasecmp(file->columns.items[i].name, name) != 0)
            continue;
        if (found)
            return NULL;
        found = &file->columns.items[i];
    }
    return found;
}

bool source_file_fail_to_find(const SourceFile *file, const char *name, int status, Error *error)
{
    Suggestion suggestion = {.wanted = name};
    for (int64_t i = 0; i < file->columns.count; i++)
        suggestion_offer(&suggestion, file->columns.items[i].name);
    error_set(error, status, "%s has no column '%.100s'%s", file->name, name,
              suggestion_phrase(&suggestion).text);
    for (int64_t i = 0; !suggestion.best && i < min64(file->columns.count, NAMES_SHOWN); i++)
        error_append(error, "%s%s", i ? ", " : "; it has ",
                     slice_excerpt(slice_of(file->columns.items[i].name)).text);
    if (!suggestion.best && file->columns.count > NAMES_SHOWN)
        error_append(error, " and %" PRId64 " more", file->columns.count - NAMES_SHOWN);
    if (!suggestion.best && file->advice)
        error_append(error, "; %s", file->advice);
    return false;
}

void source_file_rest(SourceFile *file)
{
    if (file->rest)
        file->rest(file);
}

void source_file_close(SourceFile *file)
{
    source_file_rest(file);
    if (file->close)
        file->close(file);
    dictionary_free(&file->names);
    file->close = NULL;
}
