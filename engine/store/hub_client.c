/* One request to the hub at a time. It follows redirects itself, to decide at each who gets the token. */
#include "engine/store/hub_client.h"

#define CURL_DISABLE_TYPECHECK /* its macros would call the functions by name */
#include <ctype.h>
#include <curl/curl.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "engine/base/clock.h"
#include "engine/base/on_demand.h"
#include "engine/store/atomic_file.h"
#include "engine/store/files.h"
#include "engine/store/hub_cache.h"

enum { MOST_REDIRECTS = 10, USUAL_TIMEOUT = 10, LONGEST_TIMEOUT = 3600, LONGEST_WAIT = 300 };

/* clang-format off */
#define CURL_FUNCTIONS(X) \
    X(curl_easy_init) X(curl_easy_setopt) X(curl_easy_perform) X(curl_easy_getinfo) X(curl_easy_cleanup) \
    X(curl_easy_strerror) X(curl_easy_escape) X(curl_free)
/* clang-format on */

typedef struct {
    CURL_FUNCTIONS(ON_DEMAND_POINTER)
} Curl;

static const char *const curl_names[] = {CURL_FUNCTIONS(ON_DEMAND_NAME) NULL};
static const OnDemand libcurl = {"libcurl.so.4", "libcurl4", curl_names};

struct HubClient {
    Curl with;
    CURL *handle;
    Region *region;
    Reporter *reporter;
    const char *model, *token;
    const char *endpoint, *origin; /* both end in a slash */
    char failure[CURL_ERROR_SIZE];
};

/* One request and its response. */
typedef struct {
    HubClient *client;
    HubDownload *download;
    HubReply *reply;
    Label etag; /* of this response, where `hash` is that of what it redirects to */
    int64_t content_length, skipped;
    int64_t limit_ends_in; /* seconds, from RateLimit: "resolvers";r=0;t=55 */
    bool has_body, failed;
    Error *error;
} Exchange;

#define SET(client, option, value) (client)->with.curl_easy_setopt((client)->handle, CURLOPT_##option, value)

static bool starts_with(const char *text, const char *prefix)
{
    return strncasecmp(text, prefix, strlen(prefix)) == 0;
}

static bool read_endpoint(HubClient *client, Error *error)
{
    const char *given = hub_variable("HF_ENDPOINT");
    client->endpoint = path_in(client->region, given ? given : "https://huggingface.co", "");
    if (!starts_with(client->endpoint, "https://") && !starts_with(client->endpoint, "http://"))
        return fail(error, STATUS_USAGE, "HF_ENDPOINT must start with https:// or http://");
    const char *host = strchr(client->endpoint, '/') + 2;
    const int length = (int)(host + strcspn(host, "/") - client->endpoint);
    client->origin = region_format(client->region, "%.*s/", length, client->endpoint);
    return true;
}

static bool read_token(HubClient *client, Error *error)
{
    if (hub_variable_is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN"))
        return true;
    const char *given = hub_variable("HF_TOKEN"),
               *path = hub_home_path(client->region, "HF_TOKEN_PATH", "token");
    Text stored = {0};
    if (!given) /* in a shared HF_HOME it may be another user's, and public models need none */
        file_read_if_present(path, &stored, &(Error){0});
    char *token = region_text(client->region, given ? given : text_string(&stored));
    text_free(&stored);
    token += strspn(token, " \t\r\n");
    char *end = token;
    while (isgraph((unsigned char)*end))
        end++;
    if (end[strspn(end, " \t\r\n")])
        return fail(error, STATUS_USAGE, "%s must hold a token and nothing else", given ? "HF_TOKEN" : path);
    *end = '\0';
    client->token = *token ? token : NULL;
    return true;
}

/* The value of the header line, if it has this name. */
static bool header_is(const char *line, size_t length, const char *name, Label *value)
{
    size_t first = strlen(name) + 1;
    if (length < first || !starts_with(line, name) || line[first - 1] != ':')
        return false;
    while (first < length && isspace((unsigned char)line[first]))
        first++;
    while (length > first && isspace((unsigned char)line[length - 1]))
        length--;
    snprintf(value->text, sizeof value->text, "%.*s", (int)(length - first), line + first);
    return true;
}

static int64_t count_of(Label value)
{
    char *end;
    const int64_t count = strtoll(value.text, &end, 10);
    return end > value.text && !*end && count >= 0 && count < HUGE_SIZE ? count : -1;
}

static Label unquoted(Label etag)
{
    Label hash;
    const char *first = etag.text + strspn(etag.text, "W/\"");
    snprintf(hash.text, sizeof hash.text, "%.*s", (int)strcspn(first, "\""), first);
    return hash;
}

static size_t take_header(char *line, size_t unit, size_t length, void *context)
{
    Exchange *exchange = context;
    HubReply *reply = exchange->reply;
    Label value;
    if (header_is(line, length, "X-Repo-Commit", &value))
        reply->commit = value;
    else if (header_is(line, length, "X-Error-Code", &value))
        reply->error_code = value;
    else if (header_is(line, length, "X-Linked-Etag", &value))
        reply->hash = unquoted(value);
    else if (header_is(line, length, "X-Linked-Size", &value))
        reply->size = count_of(value);
    else if (header_is(line, length, "ETag", &value))
        exchange->etag = unquoted(value);
    else if (header_is(line, length, "Content-Length", &value))
        exchange->content_length = count_of(value);
    else if (header_is(line, length, "Retry-After", &value))
        reply->wait = (double)count_of(value);
    else if (header_is(line, length, "RateLimit", &value) && strstr(value.text, "t="))
        exchange->limit_ends_in = strtoll(strstr(value.text, "t=") + 2, NULL, 10);
    return unit * length;
}

static bool append_body(Exchange *exchange, long status, const char *bytes, size_t count)
{
    HubDownload *download = exchange->download;
    if (!exchange->has_body && status == HTTP_OK) { /* the whole file, whatever range was asked for */
        download->length = 0;
        if (ftruncate(download->descriptor, 0) != 0)
            return file_fail_to_write(exchange->error, download->path, errno);
    }
    exchange->has_body = true;
    if ((int64_t)count > download->size - download->length)
        return fail(exchange->error, STATUS_DATA, "the hub sent more than the %s that it announced",
                    format_bytes(download->size).text);
    if (!file_write_fully(download->descriptor, bytes, count))
        return file_fail_to_write(exchange->error, download->path, errno);
    download->length += (int64_t)count;
    return true;
}

/* The bodies of redirects and errors are skipped, and a long one ends its transfer. */
static size_t take_body(char *bytes, size_t unit, size_t count, void *context)
{
    Exchange *exchange = context;
    long status = 0;
    exchange->client->with.curl_easy_getinfo(exchange->client->handle, CURLINFO_RESPONSE_CODE, &status);
    if (!exchange->download || (status != HTTP_OK && status != HTTP_PARTIAL))
        return (exchange->skipped += (int64_t)count) < MIB ? unit * count : 0;
    exchange->failed = !append_body(exchange, status, bytes, unit * count);
    return exchange->failed ? 0 : unit * count;
}

static int show_progress(void *context, curl_off_t expected, curl_off_t received, curl_off_t to_send,
                         curl_off_t sent)
{
    (void)expected, (void)received, (void)to_send, (void)sent;
    Exchange *exchange = context;
    const HubDownload *download = exchange->download ? exchange->download : &(HubDownload){.task = ""};
    exchange->failed =
        exchange->failed || !report_progress(exchange->client->reporter, download->task, download->length,
                                             download->size, "bytes", exchange->error);
    return exchange->failed;
}

static long timeout_of(const char *variable)
{
    const long seconds = hub_variable(variable) ? strtol(hub_variable(variable), NULL, 10) : 0;
    return seconds > 0 ? min64(seconds, LONGEST_TIMEOUT) : USUAL_TIMEOUT;
}

/* Python's clients obey these, and libcurl does not read them by itself. */
static void trust_certificates(HubClient *client)
{
    static const char *const variables[] = {"CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"};
    for (int64_t i = 0; i < COUNT_OF(variables); i++)
        if (hub_variable(variables[i]))
            SET(client, CAINFO, hub_variable(variables[i]));
}

HubClient *hub_client_open(Region *region, const char *model, Reporter *reporter, Error *error)
{
    HubClient *client = NEW(region, HubClient);
    *client = (HubClient){.region = region, .reporter = reporter, .model = model};
    if (!read_endpoint(client, error) || !read_token(client, error) ||
        !on_demand_load(&libcurl, &client->with, model, error))
        return NULL;
    client->handle = client->with.curl_easy_init();
    if (!client->handle) {
        error_set(error, STATUS_RESOURCE, "cannot download %s: libcurl does not start", model);
        return NULL;
    }
    SET(client, USERAGENT, "trainer/" TRAINER_VERSION);
    SET(client, ACCEPT_ENCODING, "identity"); /* or the size and the ETag may be those of a compressed form */
    SET(client, ERRORBUFFER, client->failure);
    SET(client, SUPPRESS_CONNECT_HEADERS, 1L);
    SET(client, HEADERFUNCTION, take_header);
    SET(client, WRITEFUNCTION, take_body);
    SET(client, XFERINFOFUNCTION, show_progress);
    SET(client, LOW_SPEED_LIMIT, 1L);
    trust_certificates(client);
    return client;
}

void hub_client_close(HubClient *client)
{
    if (client)
        client->with.curl_easy_cleanup(client->handle);
}

bool hub_client_has_token(const HubClient *client)
{
    return client->token;
}

static CURLcode perform(Exchange *exchange, const char *url)
{
    HubClient *client = exchange->client;
    const HubDownload *download = exchange->download;
    const char *token = starts_with(url, client->origin) ? client->token : NULL;
    const bool resumes = download && download->length > 0;
    const long timeout = timeout_of(download ? "HF_HUB_DOWNLOAD_TIMEOUT" : "HF_HUB_ETAG_TIMEOUT");
    SET(client, URL, url);
    SET(client, HTTPAUTH, token ? CURLAUTH_BEARER : CURLAUTH_BASIC);
    SET(client, XOAUTH2_BEARER, token);
    SET(client, NOBODY, (long)!download);
    SET(client, RANGE, resumes ? region_format(client->region, "%" PRId64 "-", download->length) : NULL);
    SET(client, CONNECTTIMEOUT, timeout);
    SET(client, LOW_SPEED_TIME, timeout);
    SET(client, HEADERDATA, exchange);
    SET(client, WRITEDATA, exchange);
    SET(client, XFERINFODATA, exchange);
    SET(client, NOPROGRESS, 0L);
    const CURLcode outcome = client->with.curl_easy_perform(client->handle);
    SET(client, NOPROGRESS, 1L); /* the exchange is about to go */
    return outcome;
}

static void give_up(HubReply *reply, const char *failure, bool may_pass)
{
    reply->status = 0;
    reply->may_pass = may_pass;
    snprintf(reply->failure.text, sizeof reply->failure.text, "%s", failure);
}

static void judge(Exchange *exchange, CURLcode outcome)
{
    const HubClient *client = exchange->client;
    HubReply *reply = exchange->reply;
    client->with.curl_easy_getinfo(client->handle, CURLINFO_RESPONSE_CODE, &reply->status);
    reply->may_pass =
        reply->status >= HTTP_SERVER_ERROR || reply->status == HTTP_TOO_MANY || reply->status == HTTP_TIMEOUT;
    if (outcome != CURLE_OK && outcome != CURLE_WRITE_ERROR)
        give_up(reply, *client->failure ? client->failure : client->with.curl_easy_strerror(outcome),
                outcome != CURLE_PEER_FAILED_VERIFICATION && outcome != CURLE_SSL_CACERT_BADFILE &&
                    outcome != CURLE_URL_MALFORMAT);
    if (reply->status == HTTP_TOO_MANY && exchange->limit_ends_in > 0)
        reply->wait = (double)exchange->limit_ends_in + 1;
    if (reply->status == HTTP_OK && !*reply->hash.text)
        reply->hash = exchange->etag;
    if (reply->status == HTTP_OK && reply->size < 0)
        reply->size = exchange->content_length;
}

static const char *escaped(const HubClient *client, const char *text, size_t length)
{
    char *made = client->with.curl_easy_escape(client->handle, text, (int)length);
    const char *copy = region_text(client->region, made ? made : "");
    client->with.curl_free(made);
    return copy;
}

static const char *url_of(const HubClient *client, const char *revision, const char *file)
{
    const char *url = region_format(client->region, "%s%s/resolve/%s", client->endpoint, client->model,
                                    escaped(client, revision, strlen(revision)));
    for (size_t length; *file; file += length + (file[length] == '/')) {
        length = strcspn(file, "/");
        url = path_in(client->region, url, escaped(client, file, length));
    }
    return url;
}

/* Never to another protocol, nor from https to http. */
static bool may_follow(const HubClient *client, const char *url)
{
    return starts_with(url, "https://") ||
           (starts_with(url, "http://") && starts_with(client->origin, "http://"));
}

bool hub_client_request(HubClient *client, const char *revision, const char *file, HubDownload *download,
                        HubReply *reply, Error *error)
{
    *reply = (HubReply){.wait = -1, .size = -1};
    const char *url = url_of(client, revision, file);
    for (int redirects = 0; redirects <= MOST_REDIRECTS && may_follow(client, url); redirects++) {
        Exchange exchange = {client, download, reply, .content_length = -1, .error = error};
        judge(&exchange, perform(&exchange, url));
        TRY(!exchange.failed);
        const char *next = NULL;
        client->with.curl_easy_getinfo(client->handle, CURLINFO_REDIRECT_URL, &next);
        if (!next || reply->status == 0)
            return true;
        /* The redirect to a large file says all about it, and its address may be signed for GET alone. */
        if (!download && *reply->commit.text && *reply->hash.text && reply->size >= 0) {
            reply->status = HTTP_OK;
            return true;
        }
        url = region_text(client->region, next);
    }
    give_up(reply, "it redirects in a circle, or to an address that is not https", false);
    return true;
}

bool hub_client_back_off(const HubClient *client, const HubReply *reply, int failures, Error *error)
{
    const double seconds = reply->wait >= 0 ? fmin(reply->wait, LONGEST_WAIT) : ldexp(0.25, failures);
    if (seconds >= 2)
        report_note(client->reporter, "trying the hub again in %.0f s (%s)", seconds,
                    hub_reply_trouble(reply).text);
    for (const double end = clock_seconds() + seconds; clock_seconds() < end; usleep(50000))
        TRY(report_progress(client->reporter, "waiting", 0, 0, "bytes", error));
    return true;
}

Label hub_reply_trouble(const HubReply *reply)
{
    Label trouble = reply->failure;
    if (reply->status)
        snprintf(trouble.text, sizeof trouble.text, "HTTP status %ld", reply->status);
    return trouble;
}
