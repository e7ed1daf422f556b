/* Decides where a model's file comes from: its folder, the cache, or the hub. */
#include "engine/store/hub.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/store/files.h"
#include "engine/store/hub_blob.h"
#include "engine/store/hub_cache.h"

typedef struct {
    Region *region;
    HubModel *model;
    const char *file, *revision;
    bool required;
    HubCache cache;
    HubClient *client;
    const char *path; /* the result; it stays NULL if the model has no such file */
} Fetch;

static const char *wanted_revision(const Fetch *fetch)
{
    return fetch->model->commit ? fetch->model->commit : fetch->revision;
}

/* A commit never changes, so what the cache says of one needs no asking. */
static bool cache_answers(Fetch *fetch, const char *commit)
{
    if (!commit)
        return false;
    fetch->path = hub_cache_file(&fetch->cache, commit, fetch->file);
    if (!fetch->path && !hub_cache_knows_absent(&fetch->cache, commit, fetch->file))
        return false;
    fetch->model->commit = commit;
    return true;
}

static const char *last_known_commit(const Fetch *fetch)
{
    return fetch->model->commit ? fetch->model->commit : hub_cache_commit(&fetch->cache, fetch->revision);
}

/* A copy of a whole model has no record of the files that the model lacks. */
static bool make_do_with_cache(Fetch *fetch, const char *reason, Error *error)
{
    const char *commit = last_known_commit(fetch);
    if (cache_answers(fetch, commit))
        return true;
    if (fetch->required || fetch->model->answered || !commit || !hub_cache_file(&fetch->cache, commit, ""))
        return fail(error, STATUS_RESOURCE,
                    "%s of %s is not in the cache %s, and %s; run once where the hub can be reached, or give "
                    "a folder with the model's files",
                    fetch->file, fetch->model->name, fetch->cache.root, reason);
    report_note(fetch->model->reporter, "taking it that %s has no %s: that is not in the cache, and %s",
                fetch->model->name, fetch->file, reason);
    return true;
}

/* With a copy at hand, one try is enough. */
static bool ask(const Fetch *fetch, bool has_copy, HubReply *reply, Error *error)
{
    for (int failures = 1;; failures++) {
        TRY(hub_client_request(fetch->client, wanted_revision(fetch), fetch->file, NULL, reply, error));
        if (!reply->may_pass || has_copy || failures == HUB_TRIES)
            return true;
        TRY(hub_client_back_off(fetch->client, reply, failures, error));
    }
}

/* Why a reply with the status OK cannot be trusted with naming files, or NULL. */
static const char *flaw_of(const Fetch *fetch, const HubReply *reply)
{
    if (!hub_is_hash(reply->commit.text, SHA1_DIGITS))
        return "its answer names no commit";
    if (fetch->model->commit && !text_equal(reply->commit.text, fetch->model->commit))
        return "its answer is about another commit";
    if (!hub_is_hash(reply->hash.text, SHA1_DIGITS) && !hub_is_hash(reply->hash.text, SHA256_DIGITS))
        return "its answer has no hash to check the file by";
    return reply->size < 0 ? "its answer has no size" : NULL;
}

static bool download(Fetch *fetch, HubBlob *blob, Error *error)
{
    int lock;
    blob->path = hub_cache_lock_blob(&fetch->cache, blob->hash, fetch->model->reporter, &lock, error);
    TRY(blob->path);
    const bool is_there = path_exists(blob->path) || hub_cache_file(&fetch->cache, blob->commit, blob->file);
    if (!is_there && blob->size >= MIB)
        report_note(fetch->model->reporter, "downloading %s of %s (%s) into %s", blob->file,
                    fetch->model->name, format_bytes(blob->size).text, fetch->cache.root);
    const bool done = (is_there || hub_blob_download(fetch->region, fetch->client, blob, error)) &&
                      hub_cache_link(&fetch->cache, blob->commit, blob->file, blob->hash, error);
    close(lock);
    return done;
}

static void settle_on(Fetch *fetch, const char *commit)
{
    if (!fetch->model->commit)
        hub_cache_note_commit(&fetch->cache, fetch->revision, commit);
    fetch->model->commit = commit;
    fetch->model->answered = true;
}

static bool take_file(Fetch *fetch, const HubReply *reply, Error *error)
{
    HubBlob blob = {region_text(fetch->region, reply->commit.text), fetch->file, reply->hash.text,
                    reply->size};
    if (!hub_cache_file(&fetch->cache, blob.commit, blob.file) && !download(fetch, &blob, error)) {
        if (error->status < STATUS_SIGNAL)
            error_prepend(error, "cannot download %s of %s: ", fetch->file, fetch->model->name);
        return false;
    }
    settle_on(fetch, blob.commit);
    fetch->path = hub_cache_file(&fetch->cache, blob.commit, blob.file);
    return true;
}

/* Mirrors may send a bare 404. Only the hub's own word for it is kept for good. */
static bool says_absent(Fetch *fetch, const HubReply *reply)
{
    if (reply->status != HTTP_NOT_FOUND)
        return false;
    if (!text_equal(reply->error_code.text, "EntryNotFound"))
        return !*reply->error_code.text && (fetch->model->commit || !fetch->required);
    if (hub_is_hash(reply->commit.text, SHA1_DIGITS) &&
        (!fetch->model->commit || text_equal(fetch->model->commit, reply->commit.text)))
        hub_cache_note_absent(&fetch->cache, reply->commit.text, fetch->file);
    return true;
}

static bool fail_refused(const Fetch *fetch, const HubReply *reply, Error *error)
{
    const char *name = fetch->model->name;
    const char *token = hub_client_has_token(fetch->client) ? "check that your token is valid and may read it"
                                                            : "set HF_TOKEN";
    if (text_equal(reply->error_code.text, "RevisionNotFound"))
        return fail(error, STATUS_DATA,
                    "%s has no revision '%s' on the hub; give a branch, a tag or a commit", name,
                    wanted_revision(fetch));
    if (text_equal(reply->error_code.text, "GatedRepo"))
        return fail(error, STATUS_DATA, "%s is gated: accept its terms on its page of the hub, and %s", name,
                    token);
    if (fetch->model->commit)
        return fail(error, STATUS_DATA, "the hub refuses %s of %s (%s); if the model is private, %s",
                    fetch->file, name, hub_reply_trouble(reply).text, token);
    return fail(error, STATUS_DATA,
                "'%s' is neither a folder nor a model that the hub shows (%s); check the name, and if the "
                "model is private, %s",
                name, hub_reply_trouble(reply).text, token);
}

static bool fetch_online(Fetch *fetch, Error *error)
{
    HubModel *model = fetch->model;
    const char *commit = last_known_commit(fetch);
    const bool has_copy = commit && (hub_cache_file(&fetch->cache, commit, fetch->file) ||
                                     hub_cache_knows_absent(&fetch->cache, commit, fetch->file));
    HubReply reply;
    TRY(ask(fetch, has_copy, &reply, error));
    const char *flaw = reply.status == HTTP_OK ? flaw_of(fetch, &reply) : NULL;
    if (reply.status == HTTP_OK && !flaw)
        return take_file(fetch, &reply, error);
    if (says_absent(fetch, &reply))
        return true;
    const bool is_refusal =
        reply.status == HTTP_UNAUTHORIZED || reply.status == HTTP_FORBIDDEN || reply.status == HTTP_NOT_FOUND;
    if (is_refusal && !has_copy)
        return fail_refused(fetch, &reply, error);
    const char *reason = region_format(fetch->region, "the hub cannot be used (%s)",
                                       flaw ? flaw : hub_reply_trouble(&reply).text);
    model->unreachable = true;
    if (has_copy)
        report_note(model->reporter, "%s, so %s comes from the cache", reason, model->name);
    return make_do_with_cache(fetch, reason, error);
}

static bool fetch_from_hub(Fetch *fetch, Error *error)
{
    HubModel *model = fetch->model;
    if (!hub_is_model_name(model->name))
        return fail(error, STATUS_DATA, "'%.300s' is neither a folder nor a name like OWNER/MODEL on the hub",
                    model->name);
    if (!hub_is_inner_path(fetch->revision))
        return fail(error, STATUS_USAGE, "the revision of %s must be a branch, a tag or a commit",
                    model->name);
    fetch->cache = hub_cache_of(fetch->region, model->name);
    if (!model->commit && hub_is_hash(fetch->revision, SHA1_DIGITS))
        model->commit = region_text(fetch->region, fetch->revision);
    if (cache_answers(fetch, model->commit))
        return true;
    if (hub_variable_is_on("HF_HUB_OFFLINE"))
        return make_do_with_cache(fetch, "HF_HUB_OFFLINE is set", error);
    if (model->unreachable)
        return make_do_with_cache(fetch, "the hub cannot be used", error);
    fetch->client = hub_client_open(fetch->region, model->name, model->reporter, error);
    const bool answered = fetch->client && fetch_online(fetch, error);
    hub_client_close(fetch->client);
    return answered;
}

static bool locate(Fetch *fetch, Error *error)
{
    const char *name = fetch->model->name;
    if (!hub_is_inner_path(fetch->file))
        return fail(error, STATUS_DATA, "%s names a file outside itself, which is not read", name);
    struct stat status;
    if (fetch->model->on_hub || stat(name, &status) != 0)
        return fetch_from_hub(fetch, error);
    if (!S_ISDIR(status.st_mode))
        return fail(error, STATUS_DATA, "%s is a file; give the folder that holds it and config.json", name);
    const char *path = path_in(fetch->region, name, fetch->file);
    fetch->path = path_exists(path) ? path : NULL;
    return true;
}

const char *hub_fetch(Region *region, HubModel *model, const char *file, bool required, Error *error)
{
    Fetch fetch = {region, model, file, model->revision ? model->revision : "main", required};
    if (!locate(&fetch, error))
        return NULL;
    error->status = STATUS_OK;
    if (!fetch.path && required)
        error_set(error, STATUS_DATA, "%s has no %s", model->name, file);
    return fetch.path;
}
