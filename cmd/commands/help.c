/* trainer help */
#include "cmd/cli/command.h"
#include "cmd/cli/output.h"
#include "cmd/help/documents.h"

typedef void (*DocumentWriter)(Region *region, Text *out);

static const Flag flags[] = {
    {"schema", NULL, "print the config's JSON Schema, with which an editor completes and checks keys"},
    {"markdown", NULL, "print the whole config reference"},
    {"man", NULL, "print the man page"},
    {"completion", "SHELL", "print the completion script for bash or zsh"},
    {0},
};

static DocumentWriter chosen_document(const Invocation *invocation)
{
    const char *shell = flag_value(invocation, "completion");
    return flag_given(invocation, "schema")     ? schema_write
           : flag_given(invocation, "markdown") ? reference_write
           : flag_given(invocation, "man")      ? manual_write
           : text_equal(shell, "bash")          ? bash_completion_write
           : text_equal(shell, "zsh")           ? zsh_completion_write
                                                : NULL;
}

static bool print_document(Region *region, DocumentWriter write, Error *error)
{
    Text document = {0};
    write(region, &document);
    bool printed = print_bytes(document.bytes, document.length, error);
    text_free(&document);
    return printed;
}

static bool run(Invocation *invocation, Error *error)
{
    Region *region = &invocation->region;
    DocumentWriter document = chosen_document(invocation);
    if (invocation->json)
        return fail(error, STATUS_USAGE, "help has no --json; for programs there is 'trainer help --schema'");
    if (document)
        return print_document(region, document, error);
    if (flag_given(invocation, "completion"))
        return fail(error, STATUS_USAGE, "--completion takes bash or zsh");
    if (invocation->operands.count > 0)
        return page_print_topic(region, invocation->operands.items[0], error);
    page_print_overview(region);
    return true;
}

const Command help_command = {
    .name = "help",
    .operands = "[TOPIC]",
    .max_operands = 1,
    .summary = "describe a command, a layer or any key of a config",
    .description =
        "TOPIC is a command, a section of the config, a layer, an encoder, a loss, a metric, an optimizer, "
        "a schedule or a key. With none, it lists the commands.",
    .example = "trainer help lstm\ntrainer help --schema > trainer.schema.json",
    .flags = flags,
    .run = run,
};
