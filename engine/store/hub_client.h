/* Asks the hub for a file over HTTP, through libcurl. Its token goes to the hub's own address alone. */
#pragma once

#include "engine/base/memory.h"
#include "engine/base/reporter.h"
#include "engine/base/text.h"

enum {
    HTTP_OK = 200,
    HTTP_PARTIAL = 206,
    HTTP_UNAUTHORIZED = 401,
    HTTP_FORBIDDEN = 403,
    HTTP_NOT_FOUND = 404,
    HTTP_TIMEOUT = 408,
    HTTP_TOO_MANY = 429,
    HTTP_SERVER_ERROR = 500,
};

enum { HUB_TRIES = 5 };

typedef struct HubClient HubClient;

/* What the last server of a chain of redirects said. None of it has been checked. */
typedef struct {
    long status;      /* 0 if there was no whole answer */
    Label failure;    /* why, in that case */
    bool may_pass;    /* asking again may help */
    double wait;      /* the seconds to wait before that, or -1 if the server does not say */
    Label error_code; /* such as EntryNotFound */
    Label commit, hash;
    int64_t size; /* -1 if unknown */
} HubReply;

/* A file that is being filled, up to `size`. */
typedef struct {
    const char *path, *task;
    int descriptor; /* open for appending */
    int64_t length, size;
} HubDownload;

HubClient *hub_client_open(Region *region, const char *model, Reporter *reporter, Error *error);
void hub_client_close(HubClient *client); /* accepts NULL */
bool hub_client_has_token(const HubClient *client);

/*
 * Asks for the rest of `download`, or only about the file if that is NULL. It fails for troubles on this
 * side, such as a signal or a full disk; those of the network and the server are in the reply.
 */
bool hub_client_request(HubClient *client, const char *revision, const char *file, HubDownload *download,
                        HubReply *reply, Error *error);

/* Waits before another try, the longer the more `failures` there were. */
bool hub_client_back_off(const HubClient *client, const HubReply *reply, int failures, Error *error);

Label hub_reply_trouble(const HubReply *reply); /* its failure, or "HTTP status 503" */
