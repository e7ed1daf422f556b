/* Reads what launchers put in the environment, and joins the other ranks through the MPI module. */
#include "backends/launcher.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "backends/mpi/mpi_module.h"
#include "engine/base/text.h"
#include "engine/core/module.h"

enum { UNTOLD = -1 }; /* a launcher started us, but has not said how many ranks there are */

/*
 * The shell of `srun --pty` is task 0 of a step whose other tasks run no trainer. The tasks of an srun typed
 * there inherit its variables, but not its terminal, and can join only through a PMI server.
 */
static bool in_interactive_slurm_shell(void)
{
    if (!getenv("SLURM_PTY_PORT") || !text_equal(getenv("SLURM_PROCID"), "0") ||
        getenv("OMPI_COMM_WORLD_SIZE"))
        return false;
    const int terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (terminal >= 0)
        close(terminal);
    return terminal >= 0 || (!getenv("PMIX_RANK") && !getenv("PMI_SIZE"));
}

/* SLURM_NTASKS is no sign of a launcher: a batch script has it too. */
static long launched_ranks(void)
{
    static const char *const variables[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"};
    if (in_interactive_slurm_shell())
        return 1;
    for (int i = 0; i < COUNT_OF(variables); i++) {
        const char *value = getenv(variables[i]);
        if (value)
            return max64(1, strtol(value, NULL, 10));
    }
    return getenv("PMIX_RANK") ? UNTOLD : 1;
}

bool team_join(Team **team, Error *error)
{
    const long ranks = launched_ranks();
    *team = NULL;
    if (ranks == 1)
        return true;
    const MpiModule *mpi = module_load("mpi", true, error);
    if (!mpi) {
        error_prepend(error, "started as one of several ranks, but there is no MPI module: ");
        error_append(error, "; install libopenmpi-dev and build again, or start one process");
        return false;
    }
    Team *joined = mpi->join(error);
    if (!joined)
        return false;
    const int size = joined->size;
    if (size > 1 && (size == ranks || ranks == UNTOLD)) {
        *team = joined;
        return true;
    }
    joined->close(joined);
    return ranks == UNTOLD || fail(error, STATUS_RESOURCE,
                                   "the launcher started %ld ranks, but MPI finds %d; use Open MPI's mpirun, "
                                   "or srun with --mpi=pmix",
                                   ranks, size);
}
