/* The Reporter of the command line: notes, warnings and progress on stderr. */
#pragma once

#include "engine/base/options.h"
#include "engine/base/reporter.h"
#include "engine/base/text.h"

typedef struct {
    Reporter reporter;
    Region region;
    bool quiet;       /* only warnings and errors */
    bool silent;      /* on every rank but the first */
    bool strict;      /* warnings are errors */
    bool interactive; /* progress is a bar that redraws itself; otherwise a line now and then */
    TextList warnings;

    struct Task {
        Label name; /* empty when there is none */
        double started;
        int64_t done_at_start; /* a resumed epoch does not start from 0 */
    } task;
    double last_shown;
    bool bar_shown;
} Terminal;

void terminal_open(Terminal *terminal);
void terminal_close(Terminal *terminal);

/* The terminal behind a reporter that terminal_open made. */
static inline Terminal *terminal_of(Reporter *reporter)
{
    return (Terminal *)reporter;
}

/* Call between the jobs of one command, so that --strict fails a job only for its own warnings. */
static inline void terminal_forget_warnings(Terminal *terminal)
{
    terminal->warnings.count = 0;
}

void terminal_clear_bar(Terminal *terminal);
void terminal_show_error(Terminal *terminal, const Error *error);
bool terminal_check_warnings(const Terminal *terminal, Error *error);
