/* The man page, in roff. */
#include <string.h>

#include "cmd/cli/flags.h"
#include "cmd/help/documents.h"

/* Writes escaped text as one line. Each line break in it becomes the roff request `paragraph`. */
static void write_text(Text *out, const char *text, const char *paragraph)
{
    for (bool starts_line = true; *text; starts_line = *text++ == '\n') {
        if (starts_line && (*text == '.' || *text == '\''))
            text_append(out, "\\&");
        const char *special = *text == '\\'   ? "\\e"
                              : *text == '-'  ? "\\-"
                              : *text == '\'' ? "\\(aq"
                              : *text == '`'  ? ""
                                              : NULL;
        if (*text == '\n')
            text_format(out, "\n%s\n", paragraph);
        else if (special)
            text_append(out, special);
        else
            text_append_bytes(out, text, 1);
    }
    text_append(out, "\n");
}

static void write_item(Text *out, const char *term, const char *text)
{
    text_append(out, ".TP\n.B ");
    write_text(out, term, "");
    write_text(out, text, ".IP");
}

static void write_flag(Region *region, const Flag *flag, Text *out)
{
    write_item(out, flag_spelling(region, flag),
               region_format(region, "%s%s", help_sentence(region, flag->help),
                             flag->repeats ? " May be repeated." : ""));
}

static void write_command(Region *region, const Command *command, Text *out)
{
    text_append(out, ".SS ");
    write_text(out, command_usage(region, command), "");
    write_text(out, command->description, ".PP");
    for (const Flag *flag = command->flags; flag && flag->name; flag++)
        write_flag(region, flag, out);
    if (command->example) {
        text_append(out, ".PP\n.EX\n");
        write_text(out, command->example, ".");
        text_append(out, ".EE\n");
    }
}

static void write_config(Region *region, Text *out)
{
    text_append(out, ".SH CONFIG\n");
    write_text(
        out,
        "A config is a YAML file with the keys below. trainer help NAME describes any section, layer or key.",
        "");
    OptionList rows = options_listed(region, command_options(region));
    for (int64_t i = 0; i < rows.count; i++)
        write_item(out, rows.items[i]->name, help_sentence(region, rows.items[i]->help));
    for (const Guidance *guide = help_guides; guide->name; guide++) {
        text_format(out, ".SS %s\n", guide->name);
        write_text(out, guide->text, ".PP");
        for (const GuidanceRow *row = guide->rows; row->written; row++)
            write_item(out, row->written, help_sentence(region, row->meaning));
    }
}

void manual_write(Region *region, Text *out)
{
    text_append(out, ".TH TRAINER 1 \"\" \"trainer " TRAINER_VERSION "\" \"User Commands\"\n"
                     ".nh\n.ad l\n"
                     ".SH NAME\ntrainer \\- train neural networks as a YAML file describes\n"
                     ".SH SYNOPSIS\n.B trainer\n.I COMMAND\n.RI [ ARGUMENTS ]\n.RI [ FLAGS ]\n"
                     ".SH DESCRIPTION\n"
                     "trainer streams tables, databases, images and text into a model on the CPU or a GPU.\n"
                     "Results go to standard output; progress, warnings and errors go to standard error.\n"
                     ".SH COMMANDS\n");
    for (const Command *const *command = command_registry; *command; command++)
        write_command(region, *command, out);
    text_append(out, ".SH COMMON FLAGS\n");
    FlagList flags = flags_of(region, NULL);
    for (int64_t i = 0; i < flags.count; i++)
        write_flag(region, flags.items[i], out);
    write_config(region, out);
    text_append(out, ".SH EXIT STATUS\n");
    for (const ExitCode *code = exit_codes; code->meaning; code++)
        write_item(out, exit_code_text(region, code), help_sentence(region, code->meaning));
    text_append(out, ".SH ENVIRONMENT\n");
    write_item(out, "NO_COLOR", "If set and not empty, nothing is coloured.");
    write_item(out, "TMPDIR", "Where eval and predict put data that does not fit in memory.");
    write_item(out, "TRAINER_NO_AMX", "If set, the processor's AMX is not used.");
    write_item(out, "TRAINER_MODULES",
               "The folder of the GPU and MPI modules, if not the one they were installed in.");
}
