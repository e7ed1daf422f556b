/* The pages that `trainer help` prints. */
#include <string.h>

#include "cmd/cli/flags.h"
#include "cmd/cli/output.h"
#include "cmd/help/documents.h"

enum { INDENT = 2 };

static void print_heading(const char *heading)
{
    print_blank_line();
    print_line(STYLE_BOLD, "%s", heading);
}

static void add_row(TextTable *table, const char *name, const char *text)
{
    table_add(table, STYLE_NAME, "%s", name);
    table_add(table, STYLE_PLAIN, "%s", text);
}

static void print_exit_codes(Region *region)
{
    TextTable table = {"lw", INDENT};
    for (const ExitCode *code = exit_codes; code->meaning; code++)
        add_row(&table, exit_code_text(region, code), code->meaning);
    table_print(&table);
}

static void print_example(Region *region, const char *lines)
{
    for (char *rest = region_text(region, lines); rest;)
        print_line(STYLE_PLAIN, "%*s%s", INDENT, "", strsep(&rest, "\n"));
}

static const char *joined(Region *region, const char *list, const char *name)
{
    return list ? region_format(region, "%s, %s", list, name) : name;
}

static const char *family_names(Region *region)
{
    const char *names = NULL;
    Topics topics = topics_gather(region);
    for (int64_t i = 0; i < topics.count; i++)
        if (topics.items[i].kinds)
            names = joined(region, names, family_plural(region, topics.items[i].family));
    return names;
}

static const char *guide_names(Region *region)
{
    const char *names = NULL;
    for (const Guidance *guide = help_guides; guide->name; guide++)
        names = joined(region, names, guide->name);
    return names;
}

void page_print_overview(Region *region)
{
    print_line(STYLE_PLAIN, "trainer trains neural networks as a YAML file describes, on the CPU or a GPU.");
    print_heading("Usage: trainer COMMAND [ARGUMENTS] [FLAGS]");
    TextTable table = {"lw", INDENT};
    for (const Command *const *command = command_registry; *command; command++)
        add_row(&table, (*command)->name, (*command)->summary);
    table_print(&table);

    print_heading("More help: trainer help TOPIC");
    add_row(&table, "COMMAND", "its arguments and flags");
    add_row(&table, "config", "the keys of a config; also data, model and training");
    add_row(&table, "NAME",
            "any layer, other kind or key, as in 'trainer help lstm' or 'trainer help patience'");
    add_row(&table, "LIST", family_names(region));
    add_row(&table, "SYNTAX", guide_names(region));
    add_row(&table, "exit-codes", "what each one means");
    table_print(&table);

    print_heading("To begin");
    print_example(region, "trainer init table.csv --target COLUMN > model.yaml\ntrainer fit");
}

static void print_command(Region *region, const Command *command)
{
    print_line(STYLE_BOLD, "Usage: %s", command_usage(region, command));
    print_blank_line();
    print_wrapped(0, command->description);
    print_heading("Flags");
    FlagList flags = flags_of(region, command);
    TextTable table = {"lw", INDENT};
    for (int64_t i = 0; i < flags.count; i++) {
        const Flag *flag = flags.items[i];
        add_row(&table,
                region_format(region, "%s%s", flag->letter ? "" : "    ", flag_spelling(region, flag)),
                region_format(region, "%s%s", flag->help, flag->repeats ? "; may be repeated" : ""));
    }
    table_print(&table);
    if (!command->example)
        return;
    print_heading("Examples");
    print_example(region, command->example);
}

static void print_guide(const Guidance *guide)
{
    print_line(STYLE_BOLD, "%s", guide->name);
    print_wrapped(0, guide->text);
    print_blank_line();
    TextTable table = {"lw", INDENT};
    for (const GuidanceRow *row = guide->rows; row->written; row++)
        add_row(&table, row->written, row->meaning);
    table_print(&table);
}

static const char *describe_option(Region *region, const Option *option)
{
    const char *values = option_values(region, option);
    const char *state = option->required   ? "required"
                        : option->fallback ? region_format(region, "default %s", option->fallback)
                                           : "";
    if (option->options || option->kinds)
        values = region_format(region, "see 'trainer help %s'", option->name);
    if (!*values && !*state)
        return option->help;
    return region_format(region, "%s (%s%s%s)", option->help, values, *values && *state ? "; " : "", state);
}

static void print_topic(Region *region, const Topic *topic)
{
    print_part(STYLE_BOLD, "%s", topic_is_kind(topic) ? topic->name : topic->path);
    print_line(STYLE_DIM, "%s%s", topic_is_kind(topic) ? " " : "", topic_is_kind(topic) ? topic->family : "");
    print_wrapped(0, help_sentence(region, topic->help));
    TextTable table = {"lw", INDENT};
    OptionList rows = options_listed(region, topic->options);
    for (int64_t i = 0; i < rows.count; i++)
        add_row(&table, rows.items[i]->name, describe_option(region, rows.items[i]));
    for (const Kind *const *kind = topic->kinds; kind && *kind; kind++)
        add_row(&table, (*kind)->name, (*kind)->help);
    if (table.cells.count)
        print_blank_line();
    table_print(&table);
    const Option *first = topic->options;
    if (topic_is_kind(topic) && first && first->name && first->type != OPTION_INCLUDE) {
        print_blank_line();
        print_line(STYLE_DIM, "'%s: X' is short for '%s: {%s: X}'.", topic->name, topic->name, first->name);
    }
}

/* A key also answers to what its kinds are called: `model` to layer and layers. */
static bool is_called(Region *region, const Topic *topic, const char *name)
{
    bool by_family = topic->kinds && (strcasecmp(name, topic->family) == 0 ||
                                      strcasecmp(name, family_plural(region, topic->family)) == 0);
    return by_family || strcasecmp(topic->name, name) == 0 || text_equal(topic->path, name);
}

static bool takes_word(const Option *option, const char *word)
{
    for (const char *const *known = option->words; known && *known; known++)
        if (text_equal(*known, word))
            return true;
    return false;
}

/* Lists every place that has a key of this name or path, or one that takes it as a value. */
static bool print_keys(Region *region, Topics topics, const char *name, Suggestion *suggestion)
{
    TextTable table = {"lw"};
    for (int64_t i = 0; i < topics.count; i++) {
        const Topic *topic = &topics.items[i];
        OptionList rows = options_listed(region, topic->options);
        for (int64_t row = 0; row < rows.count; row++) {
            const Option *option = rows.items[row];
            const char *path = i == 0 ? option->name
                                      : region_format(region, "%s.%s",
                                                      topic->path ? topic->path : topic->name, option->name);
            if (text_equal(option->name, name) || text_equal(path, name) || takes_word(option, name))
                add_row(&table, path, describe_option(region, option));
            suggestion_offer(suggestion, option->name);
        }
    }
    bool found = table.cells.count > 0;
    table_print(&table);
    return found;
}

bool page_print_topic(Region *region, const char *name, Error *error)
{
    if (text_equal(name, "exit-codes")) {
        print_exit_codes(region);
        return true;
    }
    Suggestion suggestion = {.wanted = name};
    suggestion_offer(&suggestion, "exit-codes");
    for (const Guidance *guide = help_guides; guide->name; guide++) {
        suggestion_offer(&suggestion, guide->name);
        if (text_equal(guide->name, name)) {
            print_guide(guide);
            return true;
        }
    }
    for (const Command *const *command = command_registry; *command; command++)
        suggestion_offer(&suggestion, (*command)->name);
    bool found = command_find(name) != NULL;
    if (found)
        print_command(region, command_find(name));
    Topics topics = topics_gather(region);
    for (int64_t i = 0; i < topics.count; i++) {
        suggestion_offer(&suggestion, topics.items[i].name);
        if (!is_called(region, &topics.items[i], name))
            continue;
        if (found)
            print_blank_line();
        print_topic(region, &topics.items[i]);
        found = true;
    }
    return found || print_keys(region, topics, name, &suggestion) ||
           fail(error, STATUS_USAGE, "there is no help on '%.100s'%s", name,
                suggestion.best ? suggestion_phrase(&suggestion).text : "; 'trainer help' lists the topics");
}
