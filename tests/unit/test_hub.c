/* Fetching from a mock of the hub on loopback, which hands large files over to a store at another port. */
#include <fcntl.h>
#include <microhttpd.h>
#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "engine/store/files.h"
#include "engine/store/hub.h"
#include "tests/support/tables.h"

#define COMMIT "1111111111111111111111111111111111111111"
#define LATER "2222222222222222222222222222222222222222"
#define CACHED "home/hub/models--me--net"
#define CONFIG "{\"a\": 1}"
#define CONFIG_HASH "4a036f56bb619924ec4189bd84ed716c766971ae" /* by git hash-object */
#define WEIGHTS_HASH "aca9e593cc629cbaa94cd5a07dc029424aad93e5129e5d11f8dcd2f139c16cc0" /* by sha256sum */

enum { WEIGHTS_BYTES = 100000 };

/* How the mock behaves; a test sets it between requests. */
static struct {
    const char *commit, *hash, *store, *rate_limit;
    const char *refusal; /* an X-Error-Code, sent with `status` */
    unsigned status;
    int failures;   /* requests that are still to get `status`; all if negative */
    size_t most;    /* the bytes after which the store hangs up */
    size_t surplus; /* that it adds */
    bool corrupts, ignores_ranges, is_mirror;
} mock;

static struct {
    atomic_int requests, hub_tokens, store_tokens, store_requests, first_byte;
} seen;

static struct MHD_Daemon *hub, *store;
static char weights[2 * WEIGHTS_BYTES], store_url[64];
static Region region;
static Text said;
static int64_t progress, stop_at;
static Error error;

static void add(struct MHD_Response *response, const char *name, const char *value)
{
    if (value)
        MHD_add_response_header(response, name, value);
}

static enum MHD_Result send_response(struct MHD_Connection *connection, unsigned status,
                                     struct MHD_Response *response)
{
    const enum MHD_Result queued = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return queued;
}

static const char *header(struct MHD_Connection *connection, const char *name)
{
    return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

static ssize_t read_weights(void *context, uint64_t at, char *out, size_t room)
{
    (void)context;
    if (at >= mock.most)
        return MHD_CONTENT_READER_END_WITH_ERROR;
    const size_t count = (size_t)min64((int64_t)room, (int64_t)(mock.most - at));
    memcpy(out, weights + seen.first_byte + at + mock.corrupts, count);
    return (ssize_t)count;
}

static enum MHD_Result answer_as_store(struct MHD_Connection *connection)
{
    const char *range = mock.ignores_ranges ? NULL : header(connection, "Range");
    const int first = range ? (int)strtol(range + strlen("bytes="), NULL, 10) : 0;
    seen.first_byte = first;
    seen.store_requests++;
    seen.store_tokens += header(connection, "Authorization") != NULL;
    struct MHD_Response *response = MHD_create_response_from_callback(WEIGHTS_BYTES - first + mock.surplus,
                                                                      4096, read_weights, NULL, NULL);
    char content_range[64];
    snprintf(content_range, sizeof content_range, "bytes %d-%d/%d", first, WEIGHTS_BYTES - 1, WEIGHTS_BYTES);
    add(response, "Content-Range", range ? content_range : NULL);
    return send_response(connection, range ? MHD_HTTP_PARTIAL_CONTENT : MHD_HTTP_OK, response);
}

/* As on the real hub, a small file is one redirect away too, at the same address. */
static unsigned describe_file(const char *url, struct MHD_Response *response)
{
    const char *name = strrchr(url, '/') + 1;
    if (text_equal(url, "/api/small"))
        return MHD_HTTP_OK;
    if (text_equal(name, "model.safetensors")) {
        add(response, "X-Linked-Etag", mock.hash);
        add(response, "X-Linked-Size", "100000");
        add(response, "Location", mock.store);
    } else if (text_equal(name, "config.json")) {
        add(response, mock.is_mirror ? "ETag" : "X-Linked-Etag", "W/\"" CONFIG_HASH "\"");
        add(response, "Location", mock.is_mirror ? NULL : "/api/small");
    } else {
        add(response, "X-Error-Code", mock.is_mirror ? NULL : "EntryNotFound");
        return MHD_HTTP_NOT_FOUND;
    }
    return MHD_get_response_header(response, "Location") ? MHD_HTTP_FOUND : MHD_HTTP_OK;
}

/* NOLINTBEGIN(readability-non-const-parameter): the signature is libmicrohttpd's */
static enum MHD_Result answer(void *is_store, struct MHD_Connection *connection, const char *url,
                              const char *method, const char *version, const char *body, size_t *body_bytes,
                              void **context)
{
    (void)method, (void)version, (void)body, (void)body_bytes, (void)context;
    if (is_store)
        return answer_as_store(connection);
    seen.requests++;
    seen.hub_tokens += text_equal(header(connection, "Authorization"), "Bearer secret");
    struct MHD_Response *response =
        MHD_create_response_from_buffer(strlen(CONFIG), CONFIG, MHD_RESPMEM_PERSISTENT);
    if (mock.failures != 0) {
        mock.failures--;
        add(response, "X-Error-Code", mock.refusal);
        add(response, "Retry-After", "0");
        add(response, "RateLimit", mock.rate_limit);
        return send_response(connection, mock.status, response);
    }
    add(response, "X-Repo-Commit", mock.commit);
    return send_response(connection, describe_file(url, response), response);
}
/* NOLINTEND(readability-non-const-parameter) */

static struct MHD_Daemon *start(void *is_store, char url[64])
{
    const struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct MHD_Daemon *daemon =
        MHD_start_daemon(MHD_USE_INTERNAL_POLLING_THREAD | MHD_USE_ITC, 0, NULL, NULL, answer, is_store,
                         MHD_OPTION_SOCK_ADDR, &address, MHD_OPTION_END);
    assert_non_null(daemon);
    snprintf(url, 64, "http://127.0.0.1:%d/", MHD_get_daemon_info(daemon, MHD_DAEMON_INFO_BIND_PORT)->port);
    return daemon;
}

static int enter(void **state)
{
    char url[64];
    hub = start(NULL, url);
    store = start(&store, store_url);
    const char *const variables[] = {
        "HF_HUB_CACHE",  "HUGGINGFACE_HUB_CACHE",         "XDG_CACHE_HOME",     "HF_HUB_OFFLINE", "HF_TOKEN",
        "HF_TOKEN_PATH", "HF_HUB_DISABLE_IMPLICIT_TOKEN", "HF_HUB_ETAG_TIMEOUT"};
    for (int64_t i = 0; i < COUNT_OF(variables); i++)
        unsetenv(variables[i]);
    setenv("no_proxy", "*", true);
    setenv("HF_ENDPOINT", url, true);
    setenv("HF_HOME", "home", true);
    mock = (__typeof__(mock)){COMMIT, "\"" WEIGHTS_HASH "\"", store_url, .most = sizeof weights};
    memset(&seen, 0, sizeof seen);
    progress = stop_at = 0;
    for (size_t i = 0; i < sizeof weights; i++)
        weights[i] = (char)('0' + i % 10);
    return tables_enter(state);
}

static int leave(void **state)
{
    MHD_stop_daemon(hub);
    MHD_stop_daemon(store);
    region_free(&region);
    text_free(&said);
    return tables_leave(state);
}

static void hear(Reporter *self, const char *message)
{
    (void)self;
    text_format(&said, "%s\n", message);
}

static void watch(Reporter *self, const char *task, int64_t done, int64_t total, const char *unit)
{
    (void)self, (void)task, (void)total, (void)unit;
    progress = max64(progress, done);
}

static int stop_signal(Reporter *self)
{
    (void)self;
    const bool is_asked_to_wait = strstr(text_string(&said), "trying the hub again");
    return (stop_at && progress >= stop_at) || (mock.rate_limit && is_asked_to_wait) ? SIGINT : 0;
}

static Reporter reporter = {hear, hear, watch, stop_signal};

static const char *fetch_of(const char *name, const char *revision, const char *file)
{
    return hub_fetch(&region, &(HubModel){name, revision, &reporter}, file, true, &error);
}

static const char *fetch(const char *file)
{
    return fetch_of("me/net", NULL, file);
}

static const char *content_of(const char *path)
{
    Text text = {0};
    assert_ok(path && file_read_if_present(path, &text, &error), error);
    const char *content = spell("%s", text_string(&text));
    text_free(&text);
    return content;
}

static const char *target_of(const char *link)
{
    char target[200] = {0};
    assert_true(readlink(link, target, sizeof target - 1) > 0);
    return spell("%s", target);
}

#define assert_weights(path) \
    assert_true(text_equal(content_of(path), repeated("0123456789", WEIGHTS_BYTES / 10)))
#define assert_absent(model, file)                                   \
    do {                                                             \
        assert_null(hub_fetch(&region, model, file, false, &error)); \
        assert_int_equal(error.status, STATUS_OK);                   \
    } while (0)

TEST(files_land_where_python_looks_for_them)
{
    HubModel model = {"me/net", .reporter = &reporter};
    const char *path = hub_fetch(&region, &model, "config.json", true, &error);
    assert_string_equal(content_of(path), CONFIG);
    assert_string_equal(path, CACHED "/snapshots/" COMMIT "/config.json");
    assert_string_equal(target_of(path), "../../blobs/" CONFIG_HASH);
    assert_string_equal(model.commit, COMMIT);
    assert_string_equal(content_of(CACHED "/refs/main"), COMMIT);

    path = hub_fetch(&region, &model, "a b/model.safetensors", true, &error);
    assert_weights(path);
    assert_string_equal(target_of(path), "../../../blobs/" WEIGHTS_HASH);
    assert_int_equal(progress, WEIGHTS_BYTES);

    assert_absent(&model, "vocab.txt");
    assert_true(path_exists(CACHED "/.no_exist/" COMMIT "/vocab.txt"));
    assert_fails(fetch("vocab.txt"), error, STATUS_DATA, "me/net has no vocab.txt");
}

TEST(a_mirror_may_answer_plainly_but_its_404_is_not_kept)
{
    mock.is_mirror = true;
    HubModel model = {"me/net"};
    assert_string_equal(content_of(hub_fetch(&region, &model, "config.json", true, &error)), CONFIG);
    assert_absent(&model, "vocab.txt");
    assert_false(path_exists(CACHED "/.no_exist"));
}

TEST(a_branch_is_asked_about_once_and_a_commit_never)
{
    assert_weights(fetch("model.safetensors"));
    assert_null(fetch("vocab.txt"));
    seen.requests = 0;
    assert_weights(fetch_of("me/net", COMMIT, "model.safetensors"));
    assert_absent((&(HubModel){"me/net", COMMIT}), "vocab.txt");
    assert_int_equal(seen.requests, 0);

    mock.commit = LATER;
    assert_string_equal(fetch("model.safetensors"), CACHED "/snapshots/" LATER "/model.safetensors");
    assert_string_equal(content_of(CACHED "/refs/main"), LATER);
    assert_int_equal(seen.requests, 1);
    assert_int_equal(seen.store_requests, 1);
    assert_non_null(fetch_of("me/net", "refs/pr/3", "config.json"));
    assert_string_equal(content_of(CACHED "/refs/refs/pr/3"), LATER);
    assert_fails(fetch_of("me/net", COMMIT, "config.json"), error, STATUS_RESOURCE, "about another commit");
}

TEST(the_cache_serves_offline_and_when_the_hub_is_down_or_refuses)
{
    assert_non_null(fetch("config.json"));
    mock.failures = -1;
    for (const unsigned *status = (unsigned[]){503, 429, 401, 0}; *status; status++) {
        HubModel model = {"me/net", .reporter = &reporter};
        mock.status = *status;
        seen.requests = 0;
        assert_string_equal(content_of(hub_fetch(&region, &model, "config.json", true, &error)), CONFIG);
        assert_absent(&model, "vocab.txt");
        assert_string_equal(model.commit, COMMIT);
        assert_int_equal(seen.requests, 1);
    }
    assert_contains(said.bytes, "(HTTP status 503), so me/net comes from the cache");
    assert_contains(said.bytes, "taking it that me/net has no vocab.txt");

    setenv("HF_HUB_OFFLINE", "True", true);
    assert_string_equal(content_of(fetch("config.json")), CONFIG);
    assert_fails(fetch("model.safetensors"), error, STATUS_RESOURCE, "HF_HUB_OFFLINE is set");
    assert_fails(hub_fetch(&region, &(HubModel){"me/other"}, "vocab.txt", false, &error), error,
                 STATUS_RESOURCE, "is not in the cache home/hub");
    assert_int_equal(seen.requests, 1);
}

TEST(the_cache_serves_when_the_hub_says_nothing)
{
    assert_non_null(fetch("config.json"));
    setenv("HF_HUB_ETAG_TIMEOUT", "1", true);
    const int listener = MHD_quiesce_daemon(hub); /* it still listens, but accepts nobody */
    assert_string_equal(content_of(fetch("config.json")), CONFIG);
    assert_contains(said.bytes, "comes from the cache");
    close(listener);
}

TEST(a_hub_that_fails_midway_does_not_make_a_file_absent)
{
    HubModel model = {"me/net"};
    assert_non_null(hub_fetch(&region, &model, "config.json", true, &error));
    mock.status = 500;
    mock.failures = -1;
    assert_fails(hub_fetch(&region, &model, "vocab.txt", false, &error), error, STATUS_RESOURCE,
                 "HTTP status 500");
}

TEST(the_variables_move_the_cache)
{
    const char *const cases[][3] = {{"HOME", "user", "user/.cache/huggingface/hub/"},
                                    {"XDG_CACHE_HOME", "xdg", "xdg/huggingface/hub/"},
                                    {"HF_HOME", "~/hf", "user/hf/hub/"},
                                    {"HF_HUB_CACHE", "direct/", "direct/"}};
    setenv("HF_HOME", "", true);
    for (int64_t i = 0; i < COUNT_OF(cases); i++) {
        setenv(cases[i][0], cases[i][1], true);
        assert_string_equal(fetch_of("net", NULL, "config.json"),
                            spell("%smodels--net/snapshots/" COMMIT "/config.json", cases[i][2]));
    }
}

TEST(the_token_goes_to_the_hub_alone)
{
    put("home/token", "secret\r\n");
    assert_weights(fetch("model.safetensors"));
    put("home/token", "stale");
    setenv("HF_TOKEN", "secret", true);
    assert_non_null(fetch("config.json"));
    assert_int_equal(seen.hub_tokens, seen.requests);
    assert_int_equal(seen.store_requests, 1);
    assert_int_equal(seen.store_tokens, 0);

    setenv("HF_TOKEN", "secret\r\nX-More: 1", true);
    assert_fails(fetch("config.json"), error, STATUS_USAGE, "HF_TOKEN must hold a token and nothing else");
    setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1", true);
    assert_non_null(fetch("config.json"));
    assert_true(seen.hub_tokens < seen.requests);
}

TEST(a_busy_hub_is_asked_again_and_a_cut_download_goes_on)
{
    mock.status = 429;
    mock.failures = 4;
    mock.most = 60000;
    assert_weights(fetch("model.safetensors"));
    assert_int_equal(seen.store_requests, 2);
    assert_int_equal(seen.first_byte, 60000);
}

TEST(a_rate_limit_is_waited_out_unless_a_signal_comes)
{
    mock.status = 429;
    mock.failures = 1;
    mock.rate_limit = "\"resolvers\";r=0;t=55";
    assert_fails(fetch("config.json"), error, STATUS_SIGNAL + SIGINT, "stopped");
    assert_contains(said.bytes, "trying the hub again in 56 s (HTTP status 429)");
    assert_int_equal(seen.requests, 1);
}

TEST(a_later_run_goes_on_from_where_a_signal_stopped)
{
    mock.most = 60000;
    stop_at = 60000;
    assert_fails(fetch("model.safetensors"), error, STATUS_SIGNAL + SIGINT, "stopped");
    assert_false(path_exists(CACHED "/blobs/" WEIGHTS_HASH));
    stop_at = 0;
    assert_weights(fetch("model.safetensors"));
    assert_int_equal(seen.first_byte, 60000);
}

TEST(a_leftover_part_does_no_harm)
{
    const char *parts[] = {"damaged", repeated("x", WEIGHTS_BYTES + 1), "0123"};
    for (int64_t i = 0; i < COUNT_OF(parts); i++) {
        mock.ignores_ranges = i == 2;
        put(CACHED "/blobs/" WEIGHTS_HASH ".incomplete", parts[i]);
        assert_weights(fetch("model.safetensors"));
        assert_int_equal(unlink(CACHED "/blobs/" WEIGHTS_HASH), 0);
    }
    assert_int_equal(seen.store_requests, 4);
}

TEST(a_wrong_hash_or_size_leaves_nothing)
{
    mock.corrupts = true;
    assert_fails(fetch("model.safetensors"), error, STATUS_DATA, "does not have the hash");
    assert_int_equal(rmdir(CACHED "/blobs"), 0);
    mock.corrupts = false;
    mock.surplus = 1;
    assert_fails(fetch("model.safetensors"), error, STATUS_DATA, "sent more than");
    assert_false(path_exists(CACHED "/blobs/" WEIGHTS_HASH));
    assert_false(path_exists(CACHED "/refs/main"));
}

static void *finish_download(void *lock)
{
    while (seen.requests == 0)
        usleep(1000);
    usleep(50000);
    FILE *blob = fopen(CACHED "/blobs/" WEIGHTS_HASH, "wb");
    if (blob) {
        fwrite(weights, 1, WEIGHTS_BYTES, blob);
        fclose(blob);
    }
    close(*(int *)lock);
    return NULL;
}

TEST(another_programs_download_is_waited_for)
{
    const char *path = "home/hub/.locks/models--me--net/" WEIGHTS_HASH ".lock";
    put(path, "");
    put(CACHED "/blobs/other", "");
    int lock = open(path, O_RDWR);
    assert_int_equal(flock(lock, LOCK_EX), 0);
    pthread_t other;
    assert_int_equal(pthread_create(&other, NULL, finish_download, &lock), 0);
    path = fetch("model.safetensors");
    pthread_join(other, NULL);
    assert_weights(path);
    assert_int_equal(seen.store_requests, 0);
}

TEST(nothing_names_a_path_outside_the_cache)
{
    mock.commit = "../../../out";
    assert_fails(fetch("config.json"), error, STATUS_RESOURCE, "names no commit");
    assert_fails(fetch("vocab.txt"), error, STATUS_DATA, "has no vocab.txt");
    mock.commit = COMMIT;
    mock.hash = "\"../../../out\"";
    assert_fails(fetch("model.safetensors"), error, STATUS_RESOURCE, "no hash");
    for (const char *const *file =
             (const char *[]){"../out", "/out", "a/../../out", "a//b", "a\nb", "", NULL};
         *file; file++) {
        assert_fails(fetch(*file), error, STATUS_DATA, "outside itself");
        assert_fails(fetch_of("me/net", *file, "config.json"), error, STATUS_USAGE, "must be a branch");
    }
    for (const char *const *name =
             (const char *[]){"../net", "./net", "/net", "a/b/c", "a--b", "me/net?x", "", NULL};
         *name; name++)
        assert_fails(fetch_of(*name, NULL, "config.json"), error, STATUS_DATA, "neither a folder nor a name");
    assert_false(path_exists("home"));
    assert_false(path_exists("out"));

    mock.hash = WEIGHTS_HASH;
    put("local", repeated("0123456789", WEIGHTS_BYTES / 10));
    char folder[200];
    mock.store = spell("file://%s/local", getcwd(folder, sizeof folder));
    assert_fails(fetch("model.safetensors"), error, STATUS_RESOURCE, "not https");
}

TEST(refusals_say_what_to_do)
{
    const struct {
        unsigned status;
        const char *code, *message;
    } cases[] = {{401, NULL, "check the name, and if the model is private, set HF_TOKEN"},
                 {404, "RepoNotFound", "neither a folder nor a model"},
                 {404, NULL, "neither a folder nor a model"},
                 {403, "GatedRepo", "accept its terms"},
                 {404, "RevisionNotFound", "has no revision 'main'"}};
    for (int64_t i = 0; i < COUNT_OF(cases); i++) {
        mock.failures = 1;
        mock.status = cases[i].status;
        mock.refusal = cases[i].code;
        assert_fails(fetch("config.json"), error, STATUS_DATA, cases[i].message);
    }
}

TEST(a_folder_comes_before_the_hub)
{
    put("me/net/config.json", "{}");
    HubModel model = {"me/net"};
    assert_string_equal(hub_fetch(&region, &model, "config.json", true, &error), "me/net/config.json");
    assert_null(model.commit);
    assert_absent(&model, "vocab.txt");
    assert_fails(fetch("vocab.txt"), error, STATUS_DATA, "me/net has no vocab.txt");
    assert_fails(fetch_of("me/net/config.json", NULL, "config.json"), error, STATUS_DATA, "is a file");
    assert_int_equal(seen.requests, 0);
}

#define HUB_TEST(name) cmocka_unit_test_setup_teardown(name, enter, leave)

int main(void)
{
    const struct CMUnitTest tests[] = {
        HUB_TEST(files_land_where_python_looks_for_them),
        HUB_TEST(a_mirror_may_answer_plainly_but_its_404_is_not_kept),
        HUB_TEST(a_branch_is_asked_about_once_and_a_commit_never),
        HUB_TEST(the_cache_serves_offline_and_when_the_hub_is_down_or_refuses),
        HUB_TEST(the_cache_serves_when_the_hub_says_nothing),
        HUB_TEST(a_hub_that_fails_midway_does_not_make_a_file_absent),
        HUB_TEST(the_variables_move_the_cache),
        HUB_TEST(the_token_goes_to_the_hub_alone),
        HUB_TEST(a_busy_hub_is_asked_again_and_a_cut_download_goes_on),
        HUB_TEST(a_rate_limit_is_waited_out_unless_a_signal_comes),
        HUB_TEST(a_later_run_goes_on_from_where_a_signal_stopped),
        HUB_TEST(a_leftover_part_does_no_harm),
        HUB_TEST(a_wrong_hash_or_size_leaves_nothing),
        HUB_TEST(another_programs_download_is_waited_for),
        HUB_TEST(nothing_names_a_path_outside_the_cache),
        HUB_TEST(refusals_say_what_to_do),
        HUB_TEST(a_folder_comes_before_the_hub),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
