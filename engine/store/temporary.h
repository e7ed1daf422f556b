/* The hidden files that writers fill before a rename, and the removal of those that killed writers left. */
#pragma once

/*
 * Creates .NAME.PID-N.HOST.trainer.tmp beside `path`, locked for as long as the descriptor is open. Returns
 * that descriptor and a name to free, or -1 with errno set.
 */
int temporary_create(const char *path, char **name);

/* In any folder: removes those of writers that are gone, and nothing that trainer did not make. */
void temporaries_sweep(const char *folder);

/* In a folder that is trainer's own: also those named .NAME.PID-N.tmp, as version 0.1 names them. */
void temporaries_sweep_own_folder(const char *folder);
