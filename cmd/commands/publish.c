/* trainer publish: promotes a run's model, or rolls back to it. */
#include "engine/jobs/publish.h"
#include "cmd/cli/command.h"
#include "cmd/cli/output.h"

static bool run(Invocation *invocation, Error *error)
{
    Region *region = &invocation->region;
    Publication publication;
    TRY(publish_run(region, &invocation->environment, invocation->operands.items[0], &publication, error));
    invocation->published = true;
    tree_set(region, invocation->result, "run", tree_new_text(region, publication.run));
    tree_set(region, invocation->result, "model", tree_new_text(region, publication.model));
    tree_set(region, invocation->result, "published", tree_new_flag(region, true));
    if (!invocation->json && !invocation->quiet)
        print_line(STYLE_PLAIN, "published the model of %s as %s", publication.run, publication.model);
    return true;
}

const Command publish_command = {
    .name = "publish",
    .operands = "RUN",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "publish a run's model, to promote it or to roll back",
    .description =
        "Verifies RUN/best.h5 and copies it atomically over the model.h5 beside RUN. The rules of `expect` "
        "are not checked again; a run that did not meet them is published with a warning.",
    .example = "trainer publish runs/sales/latest\n"
               "trainer publish runs/sales/0003",
    .run = run,
};
