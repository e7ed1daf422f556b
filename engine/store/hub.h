/* The files of a pretrained model, from a folder or from the Hugging Face hub by way of the hub's own cache.
 */
#pragma once

#include "engine/base/memory.h"
#include "engine/base/reporter.h"

/* Fill in the first part and zero the rest. */
typedef struct {
    const char *name;     /* a folder that opens from the working directory, or else OWNER/NAME on the hub */
    const char *revision; /* a branch, tag or commit of the hub; NULL for main */
    Reporter *reporter;   /* for progress and warnings; may be NULL */
    bool on_hub;          /* the name is no path, whatever the working directory holds */

    /* Set by the first file that is found, so that all come from one commit. It stays NULL for a folder. */
    const char *commit;
    bool answered;    /* the hub has, so a later silence is not taken for a file's absence */
    bool unreachable; /* the hub did not answer, so it is not asked again */
} HubModel;

/*
 * The local path of `file`, which is downloaded unless it is cached. NULL with an error, or with the status
 * STATUS_OK if the model has no such file and it is not `required`. The path and the commit live in `region`.
 */
const char *hub_fetch(Region *region, HubModel *model, const char *file, bool required, Error *error);
