/*
 * One model's part of the hub's cache, as huggingface_hub lays it out:
 *
 *   models--OWNER--NAME/blobs/HASH              a file's content
 *                       snapshots/COMMIT/FILE   a link to its blob
 *                       refs/REVISION           the commit that a branch or tag last stood for
 *                       .no_exist/COMMIT/FILE   empty: that commit has no such file
 *   .locks/models--OWNER--NAME/HASH.lock        held while that blob is written
 *
 * Every name given to it must have passed the checks below, since any of them may come from the server.
 */
#pragma once

#include "engine/base/memory.h"
#include "engine/base/reporter.h"

enum { SHA1_DIGITS = 40, SHA256_DIGITS = 64 };

bool hub_is_hash(const char *text, size_t digits); /* a commit is a SHA-1 */
bool hub_is_model_name(const char *name);
bool hub_is_inner_path(const char *path); /* of a file or revision: it stays below where it starts */

/* The hub's variables. One that is empty counts as unset, and a path may start with ~. */
const char *hub_variable(const char *name);
bool hub_variable_is_on(const char *name);
const char *hub_home_path(Region *region, const char *variable, const char *name); /* or HF_HOME/name */

typedef struct {
    Region *region;
    const char *root, *folder, *locks;
} HubCache;

HubCache hub_cache_of(Region *region, const char *model);

const char *hub_cache_commit(const HubCache *cache, const char *revision);               /* or NULL */
const char *hub_cache_file(const HubCache *cache, const char *commit, const char *file); /* or NULL */
bool hub_cache_knows_absent(const HubCache *cache, const char *commit, const char *file);

/* These only save later questions, so a cache that cannot be written to does without them. */
void hub_cache_note_commit(const HubCache *cache, const char *revision, const char *commit);
void hub_cache_note_absent(const HubCache *cache, const char *commit, const char *file);

/* Waits for whoever else writes the blob, and gives its path. Closing `lock` lets go of it. */
const char *hub_cache_lock_blob(const HubCache *cache, const char *hash, Reporter *reporter, int *lock,
                                Error *error);
bool hub_cache_link(const HubCache *cache, const char *commit, const char *file, const char *hash,
                    Error *error);
