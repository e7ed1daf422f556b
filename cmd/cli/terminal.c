/*
 * Shows notes, warnings, errors and progress. Each goes out in one write, so that processes can share a log.
 */
#include "cmd/cli/terminal.h"

#include <math.h>
#include <string.h>

#include "cmd/cli/output.h"
#include "cmd/cli/signals.h"
#include "engine/base/clock.h"

enum { MAX_WARNINGS = 200, WIDEST_BAR = 30, NARROWEST_BAR = 8 };

static const double REDRAW_SECONDS = 0.1, LOG_SECONDS = 30;
static const char ERASE_LINE[] = "\r\033[K";

void terminal_clear_bar(Terminal *terminal)
{
    if (terminal->bar_shown)
        fputs(ERASE_LINE, stderr);
    terminal->bar_shown = false;
}

static void show_line(Terminal *terminal, Style style, const char *heading, const char *message)
{
    if (terminal->silent)
        return;
    terminal_clear_bar(terminal);
    Text line = {0};
    screen_append(&line, stderr, style, heading);
    screen_escape(&line, message);
    text_append(&line, "\n");
    fputs(line.bytes, stderr);
    text_free(&line);
}

static void show_warning(Reporter *reporter, const char *message)
{
    Terminal *terminal = terminal_of(reporter);
    if (texts_contain(terminal->warnings, message) || terminal->warnings.count > MAX_WARNINGS)
        return;
    if (terminal->warnings.count == MAX_WARNINGS)
        message = "there are more warnings, which are not shown";
    APPEND(&terminal->region, terminal->warnings, region_text(&terminal->region, message));
    show_line(terminal, STYLE_WARNING, "warning: ", message);
}

static void show_note(Reporter *reporter, const char *message)
{
    if (!terminal_of(reporter)->quiet)
        show_line(terminal_of(reporter), STYLE_PLAIN, "", message);
}

static Label format_amount(int64_t amount, const char *unit)
{
    return text_equal(unit, "bytes") ? format_bytes(amount) : format_count(amount);
}

/* 120/400 steps  35 steps/s  8.0 s left */
static void describe_progress(Text *out, const struct Task *task, double now, int64_t done, int64_t total,
                              const char *unit)
{
    const char *name = text_equal(unit, "bytes") ? "" : unit, *space = *name ? " " : "";
    text_append(out, format_amount(done, unit).text);
    if (total > 0)
        text_format(out, "/%s", format_amount(total, unit).text);
    text_format(out, "%s%s", space, name);
    double rate = (double)(done - task->done_at_start) / (now - task->started);
    if (!(rate > 0 && rate < (double)HUGE_SIZE))
        return;
    if (rate < 10)
        text_format(out, "  %.2g %s/s", rate, unit);
    else
        text_format(out, "  %s%s%s/s", format_amount(llround(rate), unit).text, space, name);
    if (total > 0)
        text_format(out, "  %s left", format_seconds(fmax(1, (double)(total - done) / rate)).text);
}

static void append_bar(Text *line, int width, double share)
{
    Text parts[2] = {{0}};
    for (int i = 0; i < width; i++) {
        bool filled = i + 0.5 < share * width;
        text_append(&parts[!filled], filled ? "\u2501" : "\u2500");
    }
    screen_append(line, stderr, STYLE_NAME, text_string(&parts[0]));
    screen_append(line, stderr, STYLE_DIM, text_string(&parts[1]));
    text_append(line, "  ");
    text_free(&parts[0]);
    text_free(&parts[1]);
}

/* Wrapping is turned off meanwhile: a line that wrapped could not be drawn over. */
static void draw_bar(Terminal *terminal, const char *figures, double share)
{
    int room = screen_columns(stderr) - screen_width(terminal->task.name.text) - screen_width(figures) - 5;
    Text line = {0};
    text_format(&line, "%s\033[?7l", ERASE_LINE);
    screen_append(&line, stderr, STYLE_BOLD, terminal->task.name.text);
    text_append(&line, "  ");
    /* The width goes in whole steps, so that the bar holds still as the figures change. */
    if (share >= 0 && room >= NARROWEST_BAR)
        append_bar(&line, room >= WIDEST_BAR ? WIDEST_BAR : room / NARROWEST_BAR * NARROWEST_BAR, share);
    screen_escape(&line, figures);
    text_append(&line, "\033[?7h");
    fputs(line.bytes, stderr);
    text_free(&line);
    terminal->bar_shown = true;
}

static void show_progress(Reporter *reporter, const char *name, int64_t done, int64_t total, const char *unit)
{
    Terminal *terminal = terminal_of(reporter);
    struct Task *task = &terminal->task;
    if (terminal->quiet)
        return;
    if (done == total) {
        terminal_clear_bar(terminal);
        *task = (struct Task){0};
        return;
    }
    double now = clock_seconds();
    if (strncmp(task->name.text, name, sizeof task->name.text - 1) != 0 || done < task->done_at_start) {
        *task = (struct Task){.started = now, .done_at_start = done};
        snprintf(task->name.text, sizeof task->name.text, "%s", name);
    }
    if (now - fmax(task->started, terminal->last_shown) <
        (terminal->interactive ? REDRAW_SECONDS : LOG_SECONDS))
        return;
    terminal->last_shown = now;
    Text figures = {0};
    if (!terminal->interactive)
        text_format(&figures, "%s  ", name);
    describe_progress(&figures, task, now, done, total, unit);
    if (terminal->interactive)
        draw_bar(terminal, figures.bytes, total > 0 ? (double)done / (double)total : -1);
    else
        show_line(terminal, STYLE_PLAIN, "", figures.bytes);
    text_free(&figures);
}

static int stop_signal(Reporter *reporter)
{
    (void)reporter;
    return signals_stop_request();
}

static bool take_checkpoint_request(Reporter *reporter)
{
    (void)reporter;
    return signals_take_checkpoint_request();
}

void terminal_open(Terminal *terminal)
{
    *terminal = (Terminal){
        .reporter = {show_warning, show_note, show_progress, stop_signal, take_checkpoint_request},
        .interactive = screen_is_terminal(stderr),
    };
}

void terminal_close(Terminal *terminal)
{
    terminal_clear_bar(terminal);
    region_free(&terminal->region);
}

void terminal_show_error(Terminal *terminal, const Error *error)
{
    bool stopped = error->status > STATUS_SIGNAL;
    show_line(terminal, STYLE_BAD, stopped ? "" : "error: ", error->message);
}

bool terminal_check_warnings(const Terminal *terminal, Error *error)
{
    return !terminal->strict || terminal->warnings.count == 0 ||
           fail(error, STATUS_USAGE, "--strict makes this warning an error: %s", terminal->warnings.items[0]);
}
