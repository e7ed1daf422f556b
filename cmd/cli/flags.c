/* Parses flags and operands, and looks flags up. */
#include "cmd/cli/flags.h"

#include <string.h>

#include "engine/config/config.h"

static const struct {
    int group; /* 0 for every command */
    Flag flag;
} shared_flags[] = {
    {TAKES_CONFIG,
     {"set", "KEY=VALUE", "replace a value of the config, as in --set model.hidden.units=64",
      .repeats = true}},
    {TAKES_CONFIG, {"output", "DIR", "the folder for runs and the published model", .key = "output"}},
    {TAKES_CONFIG, {"seed", "N", "the seed of all random numbers", .key = "seed"}},
    {TAKES_DEVICE, {"device", "DEVICE", "where to compute: auto, cpu, cuda or cuda:N", .key = "device"}},
    {TAKES_DEVICE, {"threads", "N", "how many threads to use", .key = "threads"}},
    {0, {"json", NULL, "print one JSON object on stdout, however the command ends"}},
    {0, {"quiet", NULL, "no progress or notes; only results, warnings and errors", .letter = 'q'}},
    {0, {"strict", NULL, "treat warnings as errors"}},
    {0, {"help", NULL, "describe the command", .letter = 'h'}},
};

static const Flag version_flag = {"version", NULL, "print the version", .letter = 'V'};

static bool defines_flag(const Command *command, const char *name)
{
    for (const Flag *flag = command->flags; flag && flag->name; flag++)
        if (text_equal(flag->name, name))
            return true;
    return false;
}

static FlagList shared_flags_of(Region *region, const Command *command)
{
    FlagList flags = {0};
    for (int64_t i = 0; i < COUNT_OF(shared_flags); i++) {
        int group = shared_flags[i].group;
        if (!command ||
            ((command->takes & group) == group && !defines_flag(command, shared_flags[i].flag.name)))
            APPEND(region, flags, &shared_flags[i].flag);
    }
    return flags;
}

FlagList flags_of(Region *region, const Command *command)
{
    FlagList flags = {0}, shared = shared_flags_of(region, command);
    for (const Flag *flag = command ? command->flags : NULL; flag && flag->name; flag++)
        APPEND(region, flags, flag);
    for (int64_t i = 0; i < shared.count; i++)
        APPEND(region, flags, shared.items[i]);
    if (!command)
        APPEND(region, flags, &version_flag);
    return flags;
}

const char *flag_spelling(Region *region, const Flag *flag)
{
    return region_format(region, "%s--%s%s%s",
                         flag->letter ? region_format(region, "-%c, ", flag->letter) : "", flag->name,
                         flag->value ? " " : "", flag->value ? flag->value : "");
}

static const char *shortest_spelling(Region *region, const Flag *flag)
{
    return flag->letter ? region_format(region, "-%c %s", flag->letter, flag->value)
                        : flag_spelling(region, flag);
}

const char *command_usage(Region *region, const Command *command)
{
    const char *usage = region_format(region, "trainer %s", command->name);
    if (command->operands && *command->operands)
        usage = region_format(region, "%s %s", usage, command->operands);
    for (const Flag *flag = command->flags; flag && flag->name; flag++)
        if (flag->required)
            usage = region_format(region, "%s %s", usage, shortest_spelling(region, flag));
    return region_format(region, "%s [FLAGS]", usage);
}

const Command *command_find(const char *name)
{
    const Command *const *command = command_registry;
    while (*command && !text_equal((*command)->name, name))
        command++;
    return *command;
}

static bool take_command(Invocation *invocation, const char *name, Error *error)
{
    invocation->command = command_find(name);
    if (invocation->command)
        return true;
    Suggestion suggestion = {.wanted = name};
    for (const Command *const *command = command_registry; *command; command++)
        suggestion_offer(&suggestion, (*command)->name);
    if (text_equal(name, "train") || strstr(name, ".yaml") || strstr(name, ".yml"))
        suggestion.best = "fit";
    if (text_equal(name, "version"))
        suggestion.best = "--version";
    return fail(error, STATUS_USAGE, "unknown command '%.100s'%s", name,
                suggestion.best ? suggestion_phrase(&suggestion).text : "; 'trainer help' lists them");
}

/* For an unknown flag such as --batch-size: the dotted path of the config key of that name, or NULL. */
static const char *key_meant(Invocation *invocation, const char *spelling)
{
    if (!invocation->command || !(invocation->command->takes & TAKES_CONFIG))
        return NULL;
    Region *region = &invocation->region;
    char *key = region_text(region, spelling + strspn(spelling, "-"));
    for (char *dash; (dash = strchr(key, '-'));)
        *dash = '_';
    TextList paths = config_key_paths(region, command_options(region), key);
    return paths.count ? paths.items[0] : NULL;
}

/* `spelling` is "--name" or "-n". */
static const Flag *find_flag(Invocation *invocation, const char *spelling, Error *error)
{
    Region *region = &invocation->region;
    FlagList flags = flags_of(region, invocation->command);
    Suggestion suggestion = {.wanted = spelling};
    for (int64_t i = 0; i < flags.count; i++) {
        const char *long_form = region_format(region, "--%s", flags.items[i]->name);
        if (text_equal(spelling, long_form) || spelling[1] == flags.items[i]->letter)
            return flags.items[i];
        suggestion_offer(&suggestion, long_form);
    }
    const char *name = invocation->command ? invocation->command->name : "trainer";
    const char *key = key_meant(invocation, spelling);
    error_set(error, STATUS_USAGE, "%s has no flag '%.100s'", name, spelling);
    if (key)
        error_append(error, "; for a key of the config, write --set %s=VALUE", key);
    else if (suggestion.best)
        error_append(error, "%s", suggestion_phrase(&suggestion).text);
    else
        error_append(error, "; see 'trainer help%s%s'", invocation->command ? " " : "",
                     invocation->command ? name : "");
    return NULL;
}

/* Its name in help is in brackets. Without one, the flag is like a switch. */
static bool takes_optional_value(const Flag *flag)
{
    return flag->value && *flag->value == '[';
}

/* In `init --pretrained photos/`, the word after the flag is the operand. */
static void give_back_operand(Invocation *invocation)
{
    for (int64_t i = 0; invocation->command && i < invocation->flags.count; i++) {
        GivenFlag *given = &invocation->flags.items[i];
        if (takes_optional_value(given->flag) && *given->value &&
            invocation->operands.count < invocation->command->min_operands) {
            APPEND(&invocation->region, invocation->operands, given->value);
            given->value = "";
        }
    }
}

/* Reads --name, --name=VALUE, --name VALUE, -n VALUE or -nVALUE, and returns how many words that took. */
static int take_flag(Invocation *invocation, const char *word, const char *next, Error *error)
{
    bool is_long = word[1] == '-';
    int length = is_long ? (int)strcspn(word, "=") : 2;
    const char *spelling = region_format(&invocation->region, "%.*s", length, word);
    const Flag *flag = find_flag(invocation, spelling, error);
    if (!flag)
        return 0;
    const char *attached = word[length] ? word + length + is_long : NULL;
    const char *value = attached ? attached : next && strncmp(next, "--", 2) != 0 ? next : NULL;
    if (!flag->value && attached)
        return fail(error, STATUS_USAGE, "%s takes no value", spelling);
    if (takes_optional_value(flag) && !attached && (!value || *value == '-')) {
        APPEND(&invocation->region, invocation->flags, (GivenFlag){flag, ""});
        return 1;
    }
    if (flag->value && (!value || !*value))
        return fail(error, STATUS_USAGE, "%s needs a value: %s %s", spelling, spelling, flag->value);
    APPEND(&invocation->region, invocation->flags, (GivenFlag){flag, flag->value ? value : ""});
    return flag->value && !attached ? 2 : 1;
}

bool flags_parse(Invocation *invocation, int count, char **words, Error *error)
{
    bool only_operands = false;
    for (int i = 0, taken; i < count; i += taken) {
        const char *word = words[i];
        taken = 1;
        if (!only_operands && text_equal(word, "--"))
            only_operands = true;
        else if (!only_operands && word[0] == '-' && word[1])
            taken = take_flag(invocation, word, i + 1 < count ? words[i + 1] : NULL, error);
        else if (invocation->command)
            APPEND(&invocation->region, invocation->operands, word);
        else
            taken = take_command(invocation, word, error);
        if (!taken)
            return false;
    }
    give_back_operand(invocation);
    return true;
}

bool flags_check(Invocation *invocation, Error *error)
{
    const Command *command = invocation->command;
    const char *usage = command_usage(&invocation->region, command);
    if (command->example)
        usage = region_format(&invocation->region, "%s, as in: %.*s", usage,
                              (int)strcspn(command->example, "\n"), command->example);
    if (invocation->operands.count > command->max_operands)
        return fail(error, STATUS_USAGE, "'%.200s' is one argument too many; usage: %s",
                    invocation->operands.items[command->max_operands], usage);
    if (invocation->operands.count < command->min_operands)
        return fail(error, STATUS_USAGE, "%s needs %s; usage: %s", command->name, command->operands, usage);
    for (const Flag *flag = command->flags; flag && flag->name; flag++)
        if (flag->required && !flag_given(invocation, flag->name))
            return fail(error, STATUS_USAGE, "%s needs %s (%s)", command->name,
                        shortest_spelling(&invocation->region, flag), flag->help);
    return true;
}

const char *flag_value(const Invocation *invocation, const char *name)
{
    for (int64_t i = invocation->flags.count - 1; i >= 0; i--)
        if (text_equal(invocation->flags.items[i].flag->name, name))
            return invocation->flags.items[i].value;
    return NULL;
}

TextList flag_values(Invocation *invocation, const char *name)
{
    TextList values = {0};
    for (int64_t i = 0; i < invocation->flags.count; i++)
        if (text_equal(invocation->flags.items[i].flag->name, name))
            APPEND(&invocation->region, values, invocation->flags.items[i].value);
    return values;
}

TextList flag_names(Invocation *invocation, const char *name)
{
    TextList lists = flag_values(invocation, name), names = {0};
    for (int64_t i = 0; i < lists.count; i++) {
        char *rest = region_text(&invocation->region, lists.items[i]);
        for (const char *item; (item = strsep(&rest, ","));)
            if (item[strspn(item, " ")])
                APPEND(&invocation->region, names, item + strspn(item, " "));
    }
    return names;
}

Tree *flag_tree(Invocation *invocation, const char *name, const char *value)
{
    Tree *tree = tree_new_plain(&invocation->region, value);
    tree->place.file = region_format(&invocation->region, "--%s", name);
    return tree;
}

bool flag_read(Invocation *invocation, const char *name, const Option *option, void *spec, Error *error)
{
    if (!flag_given(invocation, name))
        return true;
    Region *region = &invocation->region;
    Tree *map = tree_new(region, TREE_MAP);
    tree_set(region, map, option->name, flag_tree(invocation, name, flag_value(invocation, name)));
    return options_read(region, (const Option[]){*option, {0}}, map, name, spec, error);
}
