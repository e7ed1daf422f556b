/* Feeds a member of the archive to Expat. */
#include "data/sources/xlsx/xml.h"

#include <expat.h>

#include "data/table/column_chunk.h"
#include "engine/base/on_demand.h"

enum { STEP_BYTES = 64 << 10, DEEPEST = 256, LONGEST_TAG = 4 << 20 };

/* clang-format off */
#define EXPAT_FUNCTIONS(X) \
    X(XML_ParserCreate) X(XML_SetUserData) X(XML_SetElementHandler) X(XML_SetCharacterDataHandler) \
    X(XML_SetStartDoctypeDeclHandler) X(XML_Parse) X(XML_StopParser) X(XML_GetErrorCode) X(XML_ErrorString) \
    X(XML_ParserFree)
/* clang-format on */

typedef struct {
    EXPAT_FUNCTIONS(ON_DEMAND_POINTER)
} Expat;

static const char *const expat_names[] = {EXPAT_FUNCTIONS(ON_DEMAND_NAME) NULL};
static const OnDemand libexpat = {"libexpat.so.1", "libexpat1", expat_names};

typedef struct {
    Expat with;
    XML_Parser parser;
    XmlVisitor *visit;
    void *context;
    Buffer text;
    int64_t depth, bytes_since_tag;
    bool stopped;
    const char *damage;
    Error failure; /* the visitor's */
} Walk;

static const char *local_name(const char *name)
{
    const char *colon = strrchr(name, ':');
    return colon ? colon + 1 : name;
}

static void stop(Walk *walk, const char *damage)
{
    walk->stopped = true;
    walk->damage = damage;
    walk->with.XML_StopParser(walk->parser, XML_FALSE);
}

static void pass_on(Walk *walk, const char *name, const char **attributes)
{
    buffer_append(&walk->text, "", 1);
    const XmlElement element = {local_name(name), attributes, walk->text.bytes};
    walk->text.length = walk->bytes_since_tag = 0;
    walk->depth += attributes ? 1 : -1;
    if (walk->depth > DEEPEST)
        stop(walk, "elements within too many others");
    else if (!walk->stopped && !walk->visit(walk->context, &element, &walk->failure))
        stop(walk, NULL);
}

static void on_start(void *walk, const char *name, const char **attributes)
{
    pass_on(walk, name, attributes);
}

static void on_end(void *walk, const char *name)
{
    pass_on(walk, name, NULL);
}

static void on_text(void *walk, const char *text, int length)
{
    buffer_append(&((Walk *)walk)->text, text, length);
}

/* No workbook has one, and its entities could make a small part endless. */
static void on_doctype(void *walk, const char *name, const char *system, const char *public, int has_subset)
{
    (void)name, (void)system, (void)public, (void)has_subset;
    stop(walk, "a document type declaration");
}

static bool feed(Walk *walk, Unzip *unzip, Buffer *bytes, Reporter *reporter, Error *error)
{
    do {
        bytes->length = 0;
        TRY(unzip_read(unzip, STEP_BYTES, bytes, error));
        TRY(report_progress(reporter, "reading the workbook", unzip->offset, unzip->member_bytes, "bytes",
                            error));
        if ((walk->bytes_since_tag += bytes->length) > LONGEST_TAG)
            walk->damage = "a cell or tag of over 4 MiB";
        else if (!walk->with.XML_Parse(walk->parser, bytes->bytes, (int)bytes->length, bytes->length == 0) &&
                 !walk->stopped)
            walk->damage = walk->with.XML_ErrorString(walk->with.XML_GetErrorCode(walk->parser));
    } while (bytes->length > 0 && !walk->stopped && !walk->damage);
    return true;
}

bool xml_walk(Unzip *unzip, const char *part, XmlVisitor *visit, void *context, Reporter *reporter,
              Error *error)
{
    Walk walk = {.visit = visit, .context = context};
    TRY(on_demand_load(&libexpat, &walk.with, unzip->name, error));
    TRY(unzip_start(unzip, part, error));
    if (!(walk.parser = walk.with.XML_ParserCreate(NULL)))
        return fail(error, STATUS_RESOURCE, "not enough memory to read %s", unzip->name);
    walk.with.XML_SetUserData(walk.parser, &walk);
    walk.with.XML_SetElementHandler(walk.parser, on_start, on_end);
    walk.with.XML_SetCharacterDataHandler(walk.parser, on_text);
    walk.with.XML_SetStartDoctypeDeclHandler(walk.parser, on_doctype);
    Buffer bytes = {0};
    const bool fed = feed(&walk, unzip, &bytes, reporter, error);
    walk.with.XML_ParserFree(walk.parser);
    buffer_free(&bytes);
    buffer_free(&walk.text);
    if (fed && walk.damage)
        return fail(error, STATUS_DATA,
                    "%s is damaged (%s, in %s); open it in a spreadsheet and save it again", unzip->name,
                    walk.damage, slice_excerpt(slice_of(part)).text);
    if (walk.failure.status)
        *error = walk.failure;
    return fed && !walk.failure.status;
}

bool xml_starts(const XmlElement *element, const char *name)
{
    return element->attributes && strcmp(element->name, name) == 0;
}

bool xml_ends(const XmlElement *element, const char *name)
{
    return !element->attributes && strcmp(element->name, name) == 0;
}

const char *xml_attribute(const XmlElement *element, const char *name)
{
    for (const char **attribute = element->attributes; *attribute; attribute += 2)
        if (strcmp(local_name(attribute[0]), name) == 0)
            return attribute[1];
    return "";
}

bool xml_flag(const XmlElement *element, const char *name)
{
    const char *value = xml_attribute(element, name);
    return text_equal(value, "1") || text_equal(value, "true");
}

int64_t xml_count(const char *text)
{
    char *end;
    const int64_t count = strtoll(text, &end, 10);
    return end > text && !*end && count >= 0 ? count : -1;
}
