/* Downloads a file of the hub into its blob, which appears only once its size and hash are right. */
#pragma once

#include "engine/store/hub_client.h"

typedef struct {
    const char *commit, *file;
    const char *hash; /* the SHA-256 of a large file, or Git's SHA-1 of a small one */
    int64_t size;
    const char *path; /* whose lock the caller holds */
} HubBlob;

/* Goes on from what PATH.incomplete holds, and leaves there what it got if it fails. */
bool hub_blob_download(Region *region, HubClient *client, const HubBlob *blob, Error *error);
