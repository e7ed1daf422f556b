/* Completion scripts for bash and zsh. */
#include <string.h>

#include "cmd/cli/flags.h"
#include "cmd/help/documents.h"

/* What completes a flag's value: "" for nothing, NULL for a path, else the words. */
static const char *value_words(const Flag *flag)
{
    static const char *const table[][2] = {
        {"FILE", NULL},
        {"MODEL", NULL},
        {"SOURCE", NULL},
        {"DIR", NULL},
        {"DEVICE", "auto cpu cuda"},
        {"SPLIT", "train validation test"},
        {"SHELL", "bash zsh"},
    };
    for (int64_t i = 0; i < COUNT_OF(table); i++)
        if (text_equal(flag->value, table[i][0]))
            return table[i][1];
    return "";
}

static void write_command_names(Text *out)
{
    for (const Command *const *command = command_registry; *command; command++)
        text_format(out, "%s ", (*command)->name);
}

static void write_topic_names(Region *region, Text *out)
{
    write_command_names(out);
    Topics topics = topics_gather(region);
    for (int64_t i = 0; i < topics.count; i++) {
        const Topic *topic = &topics.items[i];
        const char *plural = topic->kinds ? family_plural(region, topic->family) : topic->name;
        text_format(out, "%s ", topic->name);
        if (!text_equal(plural, topic->name))
            text_format(out, "%s ", plural);
    }
    for (const Guidance *guide = help_guides; guide->name; guide++)
        text_format(out, "%s ", guide->name);
    text_append(out, "exit-codes");
}

static void write_bash_case(Region *region, const Command *command, Text *out)
{
    FlagList flags = flags_of(region, command);
    text_format(out, "    %s)\n        flags='", command->name);
    for (int64_t i = 0; i < flags.count; i++)
        text_format(out, "%s--%s", i ? " " : "", flags.items[i]->name);
    text_append(out, "'\n        case $previous in\n");
    for (int64_t i = 0; i < flags.count; i++) {
        const Flag *flag = flags.items[i];
        if (flag->value && value_words(flag))
            text_format(out, "        --%s) words='%s' ;;\n", flag->name, value_words(flag));
    }
    if (text_equal(command->name, "help")) {
        text_append(out, "        *) words='");
        write_topic_names(region, out);
        text_append(out, "' ;;\n");
    }
    text_append(out, "        esac\n        ;;\n");
}

void bash_completion_write(Region *region, Text *out)
{
    text_append(out, "# bash completion for trainer; written by `trainer help --completion bash`\n"
                     "_trainer() {\n"
                     "    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}\n"
                     "    local flags='--help --version' words=PATHS\n"
                     "    ((COMP_CWORD > 1)) || words='");
    write_command_names(out);
    text_append(out, "'\n    ((COMP_CWORD == 1)) || case ${COMP_WORDS[1]} in\n");
    for (const Command *const *command = command_registry; *command; command++)
        write_bash_case(region, *command, out);
    text_append(out, "    esac\n"
                     "    [[ $current != -* ]] || words=$flags\n"
                     "    if [[ $words == PATHS ]]; then\n"
                     "        compopt -o default 2>/dev/null\n"
                     "        COMPREPLY=()\n"
                     "    else\n"
                     "        mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$current\")\n"
                     "    fi\n"
                     "}\n"
                     "complete -F _trainer trainer\n");
}

/* For the inside of single quotes, in a specification where colons and brackets separate the parts. */
static void write_zsh_text(Text *out, const char *text)
{
    for (; *text; text++) {
        if (strchr("[]:\\`$", *text))
            text_append(out, "\\");
        if (*text == '\'')
            text_append(out, "'\\''");
        else
            text_append_bytes(out, text, 1);
    }
}

static void write_zsh_flag(const Flag *flag, const char *spelling, Text *out)
{
    text_format(out, " \\\n            '%s%s[", flag->repeats ? "*" : "", spelling);
    write_zsh_text(out, flag->help);
    text_append(out, "]");
    if (flag->value) {
        const char *words = value_words(flag);
        text_append(out, ":");
        write_zsh_text(out, flag->value);
        if (words && *words)
            text_format(out, ":(%s)", words);
        else
            text_append(out, words ? ": " : ":_files");
    }
    text_append(out, "'");
}

static void write_zsh_case(Region *region, const Command *command, Text *out)
{
    text_format(out, "    %s)\n        _arguments -S", command->name);
    FlagList flags = flags_of(region, command);
    for (int64_t i = 0; i < flags.count; i++) {
        const Flag *flag = flags.items[i];
        write_zsh_flag(flag, region_format(region, "--%s", flag->name), out);
        if (flag->letter)
            write_zsh_flag(flag, region_format(region, "-%c", flag->letter), out);
    }
    if (text_equal(command->name, "help")) {
        text_append(out, " \\\n            ':topic:(");
        write_topic_names(region, out);
        text_append(out, ")'");
    } else if (command->max_operands > 0) {
        text_append(out, " \\\n            '*:file:_files'");
    }
    text_append(out, "\n        ;;\n");
}

void zsh_completion_write(Region *region, Text *out)
{
    text_append(out, "#compdef trainer\n"
                     "# written by `trainer help --completion zsh`\n"
                     "if ((CURRENT == 2)); then\n"
                     "    local -a names=(\n");
    for (const Command *const *command = command_registry; *command; command++) {
        text_format(out, "        '%s:", (*command)->name);
        write_zsh_text(out, (*command)->summary);
        text_append(out, "'\n");
    }
    text_append(out, "    )\n    _describe command names\n    return\nfi\n"
                     "shift words\n((CURRENT--))\ncase $words[1] in\n");
    for (const Command *const *command = command_registry; *command; command++)
        write_zsh_case(region, *command, out);
    text_append(out, "esac\n");
}
