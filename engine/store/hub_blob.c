/* Resumes, retries and verifies one download. */
#include "engine/store/hub_blob.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/evp.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "engine/base/on_demand.h"
#include "engine/store/atomic_file.h"
#include "engine/store/hub_cache.h"

#define CRYPTO_FUNCTIONS(X) \
    X(EVP_MD_CTX_new)       \
    X(EVP_MD_CTX_free) X(EVP_sha1) X(EVP_sha256) X(EVP_DigestInit) X(EVP_DigestUpdate) X(EVP_DigestFinal)

typedef struct {
    CRYPTO_FUNCTIONS(ON_DEMAND_POINTER)
} Crypto;

static const char *const crypto_names[] = {CRYPTO_FUNCTIONS(ON_DEMAND_NAME) NULL};
static const OnDemand libcrypto = {"libcrypto.so.3", "libssl3", crypto_names};

/* Git hashes a header before the content. */
static bool has_hash(const Crypto *with, int descriptor, const HubBlob *blob)
{
    const bool is_git = strlen(blob->hash) == SHA1_DIGITS;
    char chunk[64 << 10];
    const int header = is_git ? snprintf(chunk, sizeof chunk, "blob %" PRId64, blob->size) + 1 : 0;
    EVP_MD_CTX *context = with->EVP_MD_CTX_new();
    bool going = context && with->EVP_DigestInit(context, is_git ? with->EVP_sha1() : with->EVP_sha256()) &&
                 with->EVP_DigestUpdate(context, chunk, (size_t)header);
    for (ssize_t done = 0, count; going && (count = pread(descriptor, chunk, sizeof chunk, done)) > 0;
         done += count)
        going = with->EVP_DigestUpdate(context, chunk, (size_t)count);
    unsigned char digest[EVP_MAX_MD_SIZE];
    unsigned length = 0;
    going = going && with->EVP_DigestFinal(context, digest, &length);
    with->EVP_MD_CTX_free(context);
    for (size_t i = 0; going && i < length; i++)
        snprintf(chunk + 2 * i, 3, "%02x", digest[i]);
    return going && text_equal(chunk, blob->hash);
}

static bool check_room(const HubDownload *download, Error *error)
{
    struct statvfs disk;
    if (fstatvfs(download->descriptor, &disk) != 0 || disk.f_blocks == 0)
        return true;
    const int64_t room = size_product((int64_t)disk.f_bavail, (int64_t)disk.f_frsize);
    return room >= download->size - download->length ||
           fail(error, STATUS_RESOURCE,
                "it takes %s, and the hub's cache has room for %s; HF_HOME moves that",
                format_bytes(download->size).text, format_bytes(room).text);
}

/* A try that gets further than any before it does not count as a failure. */
static bool receive(HubClient *client, const HubBlob *blob, HubDownload *download, Error *error)
{
    int64_t furthest = download->length;
    for (int failures = 0; download->length < download->size;) {
        HubReply reply;
        TRY(hub_client_request(client, blob->commit, blob->file, download, &reply, error));
        if (download->length == download->size)
            break;
        if (reply.status == HTTP_OK || reply.status == HTTP_PARTIAL)
            reply = (HubReply){.failure = {"the file ends early"}, .may_pass = true, .wait = reply.wait};
        failures = download->length > furthest ? 0 : failures + 1;
        furthest = max64(furthest, download->length);
        if (!reply.may_pass || failures == HUB_TRIES)
            return fail(error, STATUS_RESOURCE, "it stopped at %s of %s (%s); run again to go on from there",
                        format_bytes(download->length).text, format_bytes(download->size).text,
                        hub_reply_trouble(&reply).text);
        TRY(hub_client_back_off(client, &reply, failures, error));
    }
    return true;
}

/* The part that an earlier run left may be what is damaged, so a wrong hash earns one fresh start. */
static bool receive_verified(HubClient *client, const HubBlob *blob, HubDownload *download, Error *error)
{
    Crypto with;
    TRY(on_demand_load(&libcrypto, &with, "checking it", error));
    TRY(check_room(download, error));
    for (int starts = 0; starts < 2; starts++) {
        TRY(receive(client, blob, download, error));
        if (has_hash(&with, download->descriptor, blob))
            return true;
        download->length = 0;
        if (ftruncate(download->descriptor, 0) != 0)
            return file_fail_to_write(error, download->path, errno);
    }
    return fail(error, STATUS_DATA,
                "what came does not have the hash that the hub announced; check HF_ENDPOINT and any proxy");
}

bool hub_blob_download(Region *region, HubClient *client, const HubBlob *blob, Error *error)
{
    HubDownload download = {region_format(region, "%s.incomplete", blob->path),
                            region_format(region, "downloading %s", blob->file), .size = blob->size};
    download.descriptor = open(download.path, O_RDWR | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (download.descriptor < 0)
        return file_fail_to_write(error, download.path, errno);
    download.length = lseek(download.descriptor, 0, SEEK_END);
    bool done = receive_verified(client, blob, &download, error);
    if (done && (fsync(download.descriptor) != 0 || rename(download.path, blob->path) != 0))
        done = file_fail_to_write(error, blob->path, errno);
    if (!done && download.length == 0)
        unlink(download.path);
    close(download.descriptor);
    return done;
}
