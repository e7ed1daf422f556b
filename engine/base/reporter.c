/* Formats messages for a Reporter. */
#include "engine/base/reporter.h"

#include <stdarg.h>
#include <stdio.h>

enum { MESSAGE_BYTES = 2048 };

void report_warning(Reporter *reporter, const char *format, ...)
{
    char message[MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    if (reporter)
        reporter->warning(reporter, message);
}

void report_note(Reporter *reporter, const char *format, ...)
{
    char message[MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    if (reporter)
        reporter->note(reporter, message);
}

bool report_progress(Reporter *reporter, const char *task, int64_t done, int64_t total, const char *unit,
                     Error *error)
{
    if (!reporter)
        return true;
    reporter->progress(reporter, task, done, total, unit);
    int number = reporter->stop_signal(reporter);
    return number == 0 || fail(error, STATUS_SIGNAL + number, "stopped by signal %d", number);
}
