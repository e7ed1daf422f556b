/* Turns signals into requests that a job answers when it can. */
#pragma once

#include <stdbool.h>

/*
 * SIGTERM, SIGINT and SIGHUP ask to stop, and a second one ends the process at once. SIGUSR1 asks for a
 * checkpoint. A closed pipe or a file-size limit makes the write fail instead of killing the process.
 *
 * From a second after the request to stop, a call that waits fails with EINTR, which no other signal causes.
 * So code that opens, reads or writes a pipe must not try again on EINTR, but fail with strerror's words.
 */
void signals_install(void);

/* While --json has yet to print its object, a second signal prints a short one before it exits. */
void signals_owe_json(bool owed);

/* Whether a second signal may end the process. Forbid it while the exit code must tell what was done. */
void signals_forbid_sudden_exit(void);
void signals_allow_sudden_exit(void);

int signals_stop_request(void); /* the signal's number, or 0 */
bool signals_take_checkpoint_request(void);
