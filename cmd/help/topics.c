/* Walks the option tables, and puts their rows into words. */
#include "cmd/help/topics.h"

#include <ctype.h>
#include <string.h>

#include "cmd/cli/command.h"

const ExitCode exit_codes[] = {
    {STATUS_OK, "done, and every `expect` was met"},
    {STATUS_BUG, "a bug in trainer"},
    {STATUS_USAGE, "a mistake in the command line or the config, or a warning under --strict"},
    {STATUS_DATA, "data or a model file is bad, missing or changing"},
    {STATUS_REJECTED, "an `expect` was not met"},
    {STATUS_DIVERGED, "training diverged"},
    {STATUS_RESOURCE, "memory, disk space or the device is lacking, or output cannot be written"},
    {STATUS_LOCKED, "another run holds the output folder"},
    {STATUS_SIGNAL, "stopped by signal n; fit resumes when run again"},
    {0},
};

const char *exit_code_text(Region *region, const ExitCode *code)
{
    return region_format(region, "%d%s", code->status, code->status == STATUS_SIGNAL ? "+n" : "");
}

static void list_options(Region *region, const Option *options, OptionList *list)
{
    for (const Option *option = options; option && option->name; option++) {
        if (option->type == OPTION_INCLUDE)
            list_options(region, option->options, list);
        else
            APPEND(region, *list, option);
    }
}

OptionList options_listed(Region *region, const Option *options)
{
    OptionList list = {0};
    list_options(region, options, &list);
    return list;
}

const char *kinds_family(Topics topics, const Kind *const *kinds)
{
    for (int64_t i = 0; i < topics.count; i++)
        if (topics.items[i].kinds == kinds)
            return topics.items[i].family;
    return NULL;
}

const char *family_plural(Region *region, const char *family)
{
    return region_format(region, "%s%s", family, family[strlen(family) - 1] == 's' ? "es" : "s");
}

static const char *family_of(const char *key)
{
    static const char *const families[][2] = {
        {"model", "layer"}, {"columns", "encoder"}, {"metrics", "metric"}};
    for (int64_t i = 0; i < COUNT_OF(families); i++)
        if (text_equal(key, families[i][0]))
            return families[i][1];
    return key;
}

static void gather(Region *region, const Option *options, const char *prefix, Topics *topics)
{
    OptionList rows = options_listed(region, options);
    for (int64_t i = 0; i < rows.count; i++) {
        const Option *option = rows.items[i];
        const char *path = region_format(region, "%s%s", prefix, option->name);
        const char *family = option->kinds ? family_of(option->name) : NULL;
        if (!option->options && !option->kinds)
            continue;
        APPEND(region, *topics,
               (Topic){option->name, path, family, option->help, option->options, option->kinds});
        for (const Kind *const *kind = option->kinds; kind && *kind; kind++)
            APPEND(region, *topics, (Topic){(*kind)->name, NULL, family, (*kind)->help, (*kind)->options});
        gather(region, option->options, region_format(region, "%s.", path), topics);
    }
}

Topics topics_gather(Region *region)
{
    Topics topics = {0};
    const Option *options = command_options(region);
    APPEND(region, topics, (Topic){"config", "config", NULL, "the top level of a config file", options});
    gather(region, options, "", &topics);
    return topics;
}

/* Leaves out a bound that only guards against overflow. */
static const char *with_range(Region *region, const char *type, const Option *option)
{
    bool has_low = option->min > -1e300, has_high = option->max != 0 && option->max < 1e9;
    const char *range = "";
    if (has_low && has_high)
        range = region_format(region, " in %s%s, %s%s", option->above_min ? "(" : "[",
                              format_double(option->min).text, format_double(option->max).text,
                              option->below_max ? ")" : "]");
    else if (has_low)
        range =
            region_format(region, " %s %s", option->above_min ? ">" : ">=", format_double(option->min).text);
    return region_format(region, "%s%s%s", type, range, option->allows_auto ? " or auto" : "");
}

static const char *listed_words(Region *region, const char *const *words)
{
    const char *text = words[0];
    for (words++; *words; words++)
        text = region_format(region, "%s%s%s", text, words[1] ? ", " : " or ", *words);
    return text;
}

const char *option_values(Region *region, const Option *option)
{
    static const char *const names[OPTION_TREE + 1] = {
        [OPTION_FLAG] = "true or false", [OPTION_INTEGER] = "integer",   [OPTION_NUMBER] = "number",
        [OPTION_TEXT] = "text",          [OPTION_PATH] = "path",         [OPTION_BYTES] = "size",
        [OPTION_DURATION] = "time",      [OPTION_INTEGERS] = "integers", [OPTION_NUMBERS] = "numbers",
        [OPTION_TEXTS] = "list of text",
    };
    OptionType type = option->type;
    if (type == OPTION_WORD)
        return listed_words(region, option->words);
    if (type == OPTION_INTEGER || type == OPTION_NUMBER || type == OPTION_INTEGERS || type == OPTION_NUMBERS)
        return with_range(region, names[type], option);
    return names[type] ? names[type] : "";
}

const char *help_sentence(Region *region, const char *phrase)
{
    size_t length = strlen(phrase);
    char *sentence =
        region_format(region, "%s%s", phrase, length == 0 || phrase[length - 1] == '.' ? "" : ".");
    sentence[0] = (char)toupper((unsigned char)sentence[0]);
    return sentence;
}
