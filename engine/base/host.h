/* What this process may use of its machine, by its affinity, its limits and its cgroups. */
#pragma once

#include "engine/base/base.h"

/* `root` is "", or for tests a folder that holds a made-up proc/ and sys/. */
int host_threads(const char *root, int allowed_processors);
int64_t host_free_memory(const char *root);

int host_allowed_processors(void);
int64_t host_peak_memory(void); /* the most that the process has had resident */
