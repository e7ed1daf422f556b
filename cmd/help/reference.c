/* The config reference, in Markdown. */
#include <ctype.h>
#include <string.h>

#include "cmd/help/documents.h"

static const char introduction[] = "# Config reference\n"
                                   "\n"
                                   "Every key of a config. `make docs` writes this page from the tables that "
                                   "the program reads configs with, and\n"
                                   "`trainer help NAME` prints any part of it. "
                                   "[Commands](commands.md#configs) explains the syntax, variables,\n"
                                   "merging and `--set`.\n"
                                   "\n"
                                   "A thing that has a kind is written `kind`, `kind: {options}`, or `kind: "
                                   "value` to set just its first option.\n"
                                   "A *size* is written like `512MiB` or `4GB`, and a *time* like `90s`, "
                                   "`10min` or `2h`. Where a list is asked for,\n"
                                   "a lone value is a list of one.\n";

/* Outside code spans, what Markdown would take for markup is escaped. */
static void append_prose(Text *out, const char *text)
{
    for (bool in_code = false; *text; text++) {
        in_code ^= *text == '`';
        if (*text == '|' || (!in_code && strchr("*<", *text)))
            text_append(out, "\\");
        text_append_bytes(out, text, 1);
    }
}

static void append_link(Text *out, const char *label, const char *heading)
{
    text_format(out, "[`%s`](#", label);
    for (; *heading; heading++)
        if (*heading != '.')
            text_append_bytes(out, *heading == ' ' ? "-" : heading, 1);
    text_append(out, ")");
}

/* The rows that the first kind of a family includes from a shared table, and whose keys every kind has. */
static OptionList common_options(Region *region, const Kind *const *kinds)
{
    OptionList common = {0};
    for (const Option *option = kinds[0]->options; option && option->name; option++) {
        OptionList rows = options_listed(region, option->type == OPTION_INCLUDE ? option->options : NULL);
        for (int64_t i = 0; i < rows.count; i++) {
            const Kind *const *kind = kinds;
            while (*kind && option_find((*kind)->options, rows.items[i]->name))
                kind++;
            if (!*kind)
                APPEND(region, common, rows.items[i]);
        }
    }
    return common;
}

static bool read_alike(Region *region, const Option *a, const Option *b)
{
    return text_equal(a->name, b->name) && a->required == b->required &&
           text_equal(a->fallback, b->fallback) &&
           text_equal(option_values(region, a), option_values(region, b));
}

/* A kind repeats a common key only where it reads it differently, as the layers that require `from` do. */
static OptionList own_options(Region *region, const Option *options, OptionList common)
{
    OptionList all = options_listed(region, options), own = {0};
    for (int64_t i = 0; i < all.count; i++) {
        bool shared = false;
        for (int64_t j = 0; j < common.count; j++)
            shared = shared || read_alike(region, common.items[j], all.items[i]);
        if (!shared)
            APPEND(region, own, all.items[i]);
    }
    return own;
}

/* `prefix` is the path of the section that the rows belong to, or NULL for a kind's. */
static void write_options(Region *region, OptionList rows, const char *prefix, Text *out)
{
    text_append(out, "\n| Key | Takes | Default | Meaning |\n|---|---|---|---|\n");
    for (int64_t i = 0; i < rows.count; i++) {
        const Option *option = rows.items[i];
        text_append(out, "| ");
        if (prefix && (option->options || option->kinds))
            append_link(out, option->name, region_format(region, "%s%s", prefix, option->name));
        else
            text_format(out, "`%s`", option->name);
        text_format(out, " | %s | ", option_values(region, option));
        if (option->fallback)
            append_prose(out, region_format(region, "`%s`", option->fallback));
        text_append(out, option->required ? "required | " : " | ");
        append_prose(out, option->help);
        text_append(out, " |\n");
    }
}

static void write_heading(Region *region, int level, const char *title, const char *help, Text *out)
{
    text_format(out, "\n%.*s %s\n\n", level, "####", title);
    append_prose(out, help_sentence(region, help));
    text_append(out, "\n");
}

static void write_kinds(Region *region, const Topic *topic, int level, Text *out)
{
    OptionList common = common_options(region, topic->kinds);
    text_format(out, "\n| %c%s | Meaning |\n|---|---|\n", toupper(*topic->family), topic->family + 1);
    for (const Kind *const *kind = topic->kinds; *kind; kind++) {
        text_append(out, "| ");
        if (own_options(region, (*kind)->options, common).count)
            append_link(out, (*kind)->name, region_format(region, "%s %s", (*kind)->name, topic->family));
        else
            text_format(out, "`%s`", (*kind)->name);
        text_append(out, " | ");
        append_prose(out, (*kind)->help);
        text_append(out, " |\n");
    }
    if (common.count) {
        text_format(out, "\nEvery %s takes:\n", topic->family);
        write_options(region, common, NULL, out);
    }
    for (const Kind *const *kind = topic->kinds; *kind; kind++) {
        OptionList own = own_options(region, (*kind)->options, common);
        if (own.count == 0)
            continue;
        write_heading(region, level + 1, region_format(region, "%s %s", (*kind)->name, topic->family),
                      (*kind)->help, out);
        write_options(region, own, NULL, out);
    }
}

void reference_write(Region *region, Text *out)
{
    Topics topics = topics_gather(region);
    text_append(out, introduction);
    write_options(region, options_listed(region, topics.items[0].options), "", out);
    for (int64_t i = 1; i < topics.count; i++) {
        const Topic *topic = &topics.items[i];
        if (topic_is_kind(topic))
            continue;
        int level = strchr(topic->path, '.') ? 3 : 2;
        write_heading(region, level, topic->path, topic->help, out);
        if (topic->options)
            write_options(region, options_listed(region, topic->options),
                          region_format(region, "%s.", topic->path), out);
        if (topic->kinds)
            write_kinds(region, topic, level, out);
    }
}
