/* Reading in a child process, for files whose damage can crash or hang the library that reads them. */
#pragma once

#include <sys/types.h>

#include "engine/base/error.h"

/* A zeroed one has no child. */
typedef struct {
    pid_t child;
    int socket;
} Isolated;

/* Calls `serve` in a child, whose changes and output are lost. No other thread may be inside the library. */
bool isolated_start(Isolated *isolated, void (*serve)(const Isolated *parent, void *context), void *context,
                    Error *error);
void isolated_stop(Isolated *isolated);

/* In the child, before each request: limits its processor time and memory in proportion to `bytes`. */
void isolated_allow(int64_t bytes);

/* In either process. They fail once the other is gone. */
bool isolated_send(const Isolated *isolated, const void *bytes, int64_t length);
bool isolated_receive(const Isolated *isolated, void *bytes, int64_t length);

/* Pass a request's success or error to the parent. If the child has died, `path` is reported as damaged. */
void isolated_send_outcome(const Isolated *parent, bool done, const Error *error);
bool isolated_receive_outcome(Isolated *isolated, const char *path, Error *error);
bool isolated_fail(Isolated *isolated, const char *path, Error *error);

/* Tries `read` out in a child that is allowed `bytes`, and fails as it does. */
bool isolated_read(bool (*read)(const void *request, Error *error), const void *request, const char *path,
                   int64_t bytes, Error *error);
