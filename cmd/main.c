/* Wires the parts together, runs one command, and turns its end into a message, JSON and an exit code. */
#include <errno.h>
#include <fcntl.h>
#include <hdf5.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "backends/backends.h"
#include "backends/launcher.h"
#include "cmd/cli/flags.h"
#include "cmd/cli/output.h"
#include "cmd/cli/signals.h"
#include "cmd/cli/terminal.h"
#include "engine/config/json.h"

static Backend *open_backend(const Environment *self, const char *device, Precision precision, int threads,
                             Error *error)
{
    int local_rank = self->team ? self->team->local_rank : 0;
    return backend_open(&(BackendRequest){device, precision, threads, local_rank, self->reporter}, error);
}

static bool check_warnings(const Environment *self, Error *error)
{
    return terminal_check_warnings(terminal_of(self->reporter), error);
}

static void add_outcome(const Environment *self, Region *region, Tree *result, const Error *error)
{
    TextList warnings = terminal_of(self->reporter)->warnings;
    tree_set(region, result, "exit_code", tree_new_integer(region, error ? error->status : STATUS_OK));
    tree_set(region, result, "error",
             error ? tree_new_text(region, error->message) : tree_new(region, TREE_NULL));
    Tree *list = tree_set(region, result, "warnings", tree_new(region, TREE_LIST));
    for (int64_t i = 0; i < warnings.count; i++)
        tree_append(region, list, tree_new_text(region, warnings.items[i]));
}

/* If stdout or stderr were closed, the next file opened would get its number, and our messages with it. */
static void occupy_standard_descriptors(void)
{
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        if (fcntl(descriptor, F_GETFD) < 0)
            (void)!open("/dev/null", descriptor == STDIN_FILENO ? O_WRONLY : O_RDONLY);
}

/* Looks for --json before parsing, so that a bad command line is reported in JSON too. */
static bool asks_for_json(int count, char **words)
{
    for (int i = 0; i < count && !text_equal(words[i], "--"); i++)
        if (text_equal(words[i], "--json"))
            return true;
    return false;
}

static bool show_version(Invocation *invocation)
{
    tree_set(&invocation->region, invocation->result, "version",
             tree_new_text(&invocation->region, TRAINER_VERSION));
    if (!invocation->json)
        print_line(STYLE_PLAIN, "trainer %s", TRAINER_VERSION);
    return true;
}

/* `trainer fit --help` is `trainer help fit`. */
static bool show_help(Invocation *invocation, Error *error)
{
    invocation->operands = (TextList){0};
    if (invocation->command)
        APPEND(&invocation->region, invocation->operands, invocation->command->name);
    invocation->command = command_find("help");
    return invocation->command->run(invocation, error);
}

/* Only the first rank prints, and without colour: its stdout is a terminal even if the launcher's is not. */
static bool join_ranks(Terminal *terminal, Team **team, Error *error)
{
    TRY(team_join(team, error));
    if (*team)
        setenv("NO_COLOR", "1", 1);
    terminal->silent = !team_leads(*team);
    if (terminal->silent)
        (void)!freopen("/dev/null", "w", stdout);
    return true;
}

static bool run(Invocation *invocation, Terminal *terminal, Team *team, int count, char **words, Error *error)
{
    TRY(team_conclude(team, flags_parse(invocation, count, words, error), error));
    terminal->quiet = invocation->quiet = terminal->silent || flag_given(invocation, "quiet");
    terminal->strict = !terminal->silent && flag_given(invocation, "strict");
    if (flag_given(invocation, "version"))
        return show_version(invocation);
    if (flag_given(invocation, "help"))
        return show_help(invocation, error);
    if (!invocation->command)
        return fail(error, STATUS_USAGE,
                    "name a command, as in 'trainer init table.csv --target COL'; 'trainer help' lists them");
    TRY(team_conclude(team, flags_check(invocation, error), error));
    if (invocation->command->takes & TAKES_RANKS)
        invocation->environment.team = team;
    else if (!team_leads(team))
        return true;
    TRY(invocation->command->run(invocation, error));
    return invocation->published || terminal_check_warnings(terminal, error);
}

/* A failure after publishing is only a warning, and a wait that a signal ended exits with 128 + n. */
static void settle_failure(Invocation *invocation, Error *error)
{
    const int stop = signals_stop_request();
    if (invocation->published) {
        report_warning(invocation->environment.reporter, "the model is published, but: %s", error->message);
        error->status = STATUS_OK;
    } else if (stop && strstr(error->message, strerror(EINTR))) {
        error_set(error, STATUS_SIGNAL + stop, "stopped by SIG%s while waiting for a pipe",
                  sigabbrev_np(stop));
        tree_set(&invocation->region, invocation->result, "status",
                 tree_new_text(&invocation->region, "interrupted"));
    }
}

static void print_json(Invocation *invocation, const Error *error)
{
    if (error && tree_count(invocation->result) == 0)
        tree_set(&invocation->region, invocation->result, "status",
                 tree_new_text(&invocation->region, "failed"));
    add_outcome(&invocation->environment, &invocation->region, invocation->result, error);
    Text json = {0};
    json_write(invocation->result, JSON_INDENTED, &json);
    signals_owe_json(false);
    puts(json.bytes);
    text_free(&json);
}

int main(int argc, char **argv)
{
    occupy_standard_descriptors();
    signals_install();
    H5dont_atexit(); /* after a failed write, HDF5's own clean-up crashes */

    Terminal terminal;
    terminal_open(&terminal);
    Invocation invocation = {
        .environment = {&terminal.reporter, open_backend, check_warnings, add_outcome,
                        signals_forbid_sudden_exit},
        .json = asks_for_json(argc - 1, argv + 1),
    };
    invocation.result = tree_new(&invocation.region, TREE_MAP);
    signals_owe_json(invocation.json);

    Error error = {STATUS_BUG, "the command failed without saying why; please report this"}, unwritten;
    Team *team;
    if (join_ranks(&terminal, &team, &error) && run(&invocation, &terminal, team, argc - 1, argv + 1, &error))
        error.status = STATUS_OK;
    else
        settle_failure(&invocation, &error);
    terminal_clear_bar(&terminal);
    if (invocation.json)
        print_json(&invocation, error.status ? &error : NULL);
    if (!print_flush(&unwritten) && error.status == STATUS_OK) {
        error = unwritten;
        settle_failure(&invocation, &error);
    }
    /* A pipe that was closed on purpose, as by `| head`, needs no message on a terminal. */
    bool cut_short = error.status == STATUS_RESOURCE && terminal.interactive && print_reader_left();
    if (error.status != STATUS_OK && !cut_short)
        terminal_show_error(&terminal, &error);

    if (team) /* a launcher kills all ranks when one fails, so they wait until the first has printed */
        team->close(team);
    region_free(&invocation.region);
    terminal_close(&terminal);
    return error.status;
}
