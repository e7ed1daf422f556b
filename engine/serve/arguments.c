/* Sorts a URL's arguments by name, and reads them. */
#include "engine/serve/arguments.h"

#include <strings.h>

#include "engine/base/text.h"

static const char *const names[ALL_ARGUMENTS] = {"keep", "last", "format", "verbatim"};

void arguments_add(Arguments *arguments, Argument end, const char *name, const char *value)
{
    Argument which = 0;
    while (which < end && strcasecmp(names[which], name) != 0)
        which++;
    if (which < end && !arguments->values[which])
        arguments->values[which] = value ? value : "";
    else if (which < end && !arguments->repeated)
        arguments->repeated = names[which];
    else if (which == end && *name && !arguments->unknown) /* a stray & leaves one with no name */
        arguments->unknown = name;
}

bool arguments_check_known(const Arguments *arguments, Argument end, Error *error)
{
    if (!arguments->unknown)
        return true;
    error_set(error, STATUS_USAGE, "this path has no argument '%.100s'; it takes", arguments->unknown);
    for (Argument which = 0; which < end; which++)
        error_append(error, "%s %s", which == 0 ? "" : which + 1 < end ? "," : " and", names[which]);
    return false;
}

bool arguments_read_flag(const Arguments *arguments, Argument which, bool *flag, Error *error)
{
    const char *value = arguments->values[which];
    if (!value)
        return true;
    *flag = !*value || strcasecmp(value, "true") == 0 || text_equal(value, "1");
    return *flag || strcasecmp(value, "false") == 0 || text_equal(value, "0") ||
           fail(error, STATUS_USAGE, "?%s must be true or false", names[which]);
}
