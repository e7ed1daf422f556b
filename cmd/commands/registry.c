/* Every command, in the order of the help page. A new one is a file in this folder and a line here. */
#include "cmd/cli/command.h"

/* clang-format off */
#define COMMANDS(X) \
    X(init) \
    X(fit) \
    X(tune) \
    X(runs) \
    X(check) \
    X(preview) \
    X(eval) \
    X(predict) \
    X(serve) \
    X(explain) \
    X(drift) \
    X(inspect) \
    X(publish) \
    X(quantize) \
    X(import) \
    X(export) \
    X(bench) \
    X(devices) \
    X(help)
/* clang-format on */

#define DECLARE(name) extern const Command name##_command;
#define ENTRY(name) &name##_command,

COMMANDS(DECLARE)

const Command *const command_registry[] = {COMMANDS(ENTRY) NULL};
