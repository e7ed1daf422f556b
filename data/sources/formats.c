/* Asks libmagic what a file is, where it does not start as plain text does. */
#include "data/sources/formats.h"

#include <dlfcn.h>
#include <limits.h>
#include <magic.h>
#include <stdio.h>
#include <unistd.h>

#include "engine/base/on_demand.h"
#include "engine/base/text.h"

#define MAGIC_FUNCTIONS(X) X(magic_open) X(magic_load) X(magic_setflags) X(magic_buffer) X(magic_close)

typedef struct {
    MAGIC_FUNCTIONS(ON_DEMAND_POINTER)
} Magic;

static const char *const magic_names[] = {MAGIC_FUNCTIONS(ON_DEMAND_NAME) NULL};
static const OnDemand libmagic = {"libmagic.so.1", "libmagic1", magic_names};

int format_control_codes(Slice head)
{
    unsigned codes = 0;
    for (int64_t i = 0; i < min64(head.length, FORMAT_HEAD_BYTES); i++)
        if ((uint8_t)head.bytes[i] < '\t')
            codes |= 1U << head.bytes[i];
    return __builtin_popcount(codes);
}

static bool refuse(const char *name, Slice format, const char *type, Error *error)
{
    const bool needs_own_file =
        memmem(format.bytes, (size_t)format.length, "Parquet", strlen("Parquet")) || strstr(type, "sqlite");
    bool is_archive = strstr(type, "zip") || strstr(type, "compressed") || strstr(type, "/x-tar");
    return fail(error, STATUS_DATA, "%s is not a table in text, but %s; %s", name, slice_excerpt(format).text,
                strstr(type, "image/") ? "give the folder of images, or a table of their paths"
                : needs_own_file       ? "it is read only from a file of its own, neither packed nor piped"
                : is_archive           ? "unpack it"
                                       : "save its table as CSV, Parquet, .xlsx or HDF5");
}

/* `make dist` puts the database beside the library, under its name. */
static bool load_database(const Magic *with, magic_t cookie)
{
    Dl_info library = {""};
    char bundled[PATH_MAX];
    dladdr((void *)with->magic_open, &library);
    snprintf(bundled, sizeof bundled, "%s.mgc", library.dli_fname);
    return with->magic_load(cookie, access(bundled, R_OK) == 0 ? bundled : NULL) == 0;
}

static bool refuse_by_magic(const char *name, Slice head, Error *error)
{
    Magic with;
    TRY(on_demand_load(&libmagic, &with, name, error));
    magic_t cookie = with.magic_open(MAGIC_MIME);
    bool is_text = (cookie && load_database(&with, cookie)) ||
                   fail(error, STATUS_RESOURCE, "%s needs libmagic's database; install libmagic-mgc", name);
    const char *found = is_text ? with.magic_buffer(cookie, head.bytes, (size_t)head.length) : NULL;
    Label type = {""};
    snprintf(type.text, sizeof type.text, "%s", found ? found : "");
    bool is_binary = strstr(type.text, "=binary") && !strstr(type.text, "text/");
    if (is_binary || strstr(type.text, "ml;") || strstr(type.text, "/pdf")) {
        with.magic_setflags(cookie, MAGIC_NONE);
        found = with.magic_buffer(cookie, head.bytes, (size_t)head.length);
        is_text = !found || text_equal(found, "data") ||
                  refuse(name, (Slice){found, (int64_t)strcspn(found, ",")}, type.text, error);
    }
    with.magic_close(cookie);
    return is_text;
}

bool format_refuse_binary(const char *name, Slice head, Error *error)
{
    return format_control_codes(head) == 0 || refuse_by_magic(name, head, error);
}

bool format_refuse_document(const char *name, Slice head, Error *error)
{
    if (head.length > 0 && (*head.bytes == '<' || *head.bytes == '%')) {
        const char *end =
            memchr(head.bytes, '\n', (size_t)head.length); /* cells further down may hold markup */
        return refuse_by_magic(name, (Slice){head.bytes, end ? end + 1 - head.bytes : head.length}, error);
    }
    if (slice_take_prefix(&(Slice){head.bytes, head.length}, "version https://git-lfs"))
        return fail(error, STATUS_DATA, "%s is only a Git LFS pointer; fetch the data with git lfs pull",
                    name);
    return true;
}

bool format_refuse_unknown(const char *name, Error *error)
{
    static const struct {
        const char *ending, *format;
    } known[] = {{".feather", "Feather"},
                 {".arrow", "Apache Arrow"},
                 {".rds", "R data"},
                 {".rda", "R data"},
                 {".rdata", "R data"},
                 {".pkl", "a Python pickle"},
                 {".pickle", "a Python pickle"}};
    const char *dot = strrchr(name, '.');
    for (int64_t i = 0; dot && i < COUNT_OF(known); i++)
        if (slice_equals_any_case(slice_of(dot), known[i].ending))
            return refuse(name, slice_of(known[i].format), "", error);
    return fail(error, STATUS_DATA, "%s is neither text nor in a format that trainer reads", name);
}
