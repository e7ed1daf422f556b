/* Reads the parts of a workbook that are not sheets. */
#include "data/sources/xlsx/workbook.h"

#include <strings.h>
#include <utf8proc.h>

#include "data/sources/files.h"
#include "data/table/column_chunk.h"

enum { MOST_SHEETS = 4096, MOST_STYLES = 1 << 20, FORMATS = 1 << 16, PENDING_BYTES = 256 << 10 };

typedef struct {
    Workbook *workbook;
    const char *styles_part, *strings_part;
    uint8_t *formats; /* by number: a SerialKind plus one, for those that the workbook defines */
    bool in_formats, in_cell_styles;
    RichText strings; /* holds the pending ones */
    Buffer spans;
    int64_t string_start;
} Reading;

void rich_text_unescape(Buffer *out, const char *text)
{
    enum { ESCAPE_BYTES = 7 };
    for (const char *mark; (mark = strstr(text, "_x"));) {
        const bool is_escape = strspn(mark + 2, "0123456789abcdefABCDEF") == 4 && mark[6] == '_';
        const int32_t character = is_escape ? (int32_t)strtol(mark + 2, NULL, 16) : 0;
        const bool is_text = character >= '\t' && utf8proc_codepoint_valid(character);
        uint8_t bytes[4];
        buffer_append(out, text, mark - text + (is_text ? 0 : 1));
        buffer_append(out, bytes, is_text ? utf8proc_encode_char(character, bytes) : 0);
        text = mark + (is_text ? ESCAPE_BYTES : 1);
    }
    buffer_append(out, text, (int64_t)strlen(text));
}

void rich_text_add(RichText *rich, const XmlElement *element)
{
    if (text_equal(element->name, "rPh"))
        rich->in_guide = element->attributes != NULL;
    else if (xml_ends(element, "t") && !rich->in_guide && rich->text.length <= 2 * (int64_t)MAX_CELL_BYTES)
        rich_text_unescape(&rich->text, element->text);
}

static bool fail_as_crowded(const Workbook *workbook, const char *limit, Error *error)
{
    return fail(error, STATUS_DATA, "%s is beyond the limit of %s; save its table as CSV",
                workbook->unzip.name, limit);
}

static bool visit_workbook(void *context, const XmlElement *element, Error *error)
{
    Workbook *workbook = ((Reading *)context)->workbook;
    Region *region = &workbook->region;
    if (xml_starts(element, "workbookPr"))
        workbook->counts_from_1904 |= xml_flag(element, "date1904");
    if (xml_starts(element, "calcPr"))
        workbook->awaits_calculation = xml_flag(element, "fullCalcOnLoad");
    if (xml_starts(element, "sheet"))
        APPEND(region, workbook->sheets,
               (Sheet){region_format(region, "%.200s", xml_attribute(element, "name")),
                       region_format(region, "%.200s", xml_attribute(element, "id")),
                       .is_hidden = strcasestr(xml_attribute(element, "state"), "hidden") != NULL});
    return workbook->sheets.count <= MOST_SHEETS || fail_as_crowded(workbook, "4,096 sheets", error);
}

static void keep_part(Region *region, const char *target, const char **part)
{
    if (!*part)
        *part = region_format(region, "%s%.1000s", *target == '/' ? "" : "xl/", target + (*target == '/'));
}

static bool visit_relations(void *context, const XmlElement *element, Error *error)
{
    (void)error;
    Reading *reading = context;
    Workbook *workbook = reading->workbook;
    if (!xml_starts(element, "Relationship"))
        return true;
    const char *type = xml_attribute(element, "Type"), *target = xml_attribute(element, "Target");
    if (path_has_ending(type, "/styles"))
        keep_part(&workbook->region, target, &reading->styles_part);
    if (path_has_ending(type, "/sharedStrings"))
        keep_part(&workbook->region, target, &reading->strings_part);
    for (int64_t i = 0; i < workbook->sheets.count && path_has_ending(type, "/worksheet"); i++)
        if (text_equal(workbook->sheets.items[i].relation, xml_attribute(element, "Id")))
            keep_part(&workbook->region, target, &workbook->sheets.items[i].part);
    return true;
}

static bool visit_styles(void *context, const XmlElement *element, Error *error)
{
    Reading *reading = context;
    Workbook *workbook = reading->workbook;
    if (text_equal(element->name, "numFmts"))
        reading->in_formats = element->attributes != NULL;
    if (text_equal(element->name, "cellXfs"))
        reading->in_cell_styles = element->attributes != NULL;
    const int64_t format = element->attributes ? xml_count(xml_attribute(element, "numFmtId")) : -1;
    const bool is_listed = format >= 0 && format < FORMATS;
    if (reading->in_formats && is_listed)
        reading->formats[format] = (uint8_t)(1 + serial_kind_of_code(xml_attribute(element, "formatCode")));
    if (reading->in_cell_styles && xml_starts(element, "xf"))
        APPEND(&workbook->region, workbook->styles,
               is_listed && reading->formats[format] ? (SerialKind)(reading->formats[format] - 1)
                                                     : serial_kind_of_builtin(format));
    return workbook->styles.count <= MOST_STYLES || fail_as_crowded(workbook, "1,048,576 styles", error);
}

static void store_strings(Reading *reading)
{
    Workbook *workbook = reading->workbook;
    cells_append(workbook->spans, BUFFER_COUNT(&reading->spans, Span), reading->spans.bytes);
    cells_append(workbook->texts, reading->strings.text.length, reading->strings.text.bytes);
    reading->spans.length = reading->strings.text.length = reading->string_start = 0;
}

static bool visit_strings(void *context, const XmlElement *element, Error *error)
{
    Reading *reading = context;
    rich_text_add(&reading->strings, element);
    if (!xml_ends(element, "si"))
        return true;
    const int64_t start = reading->string_start, end = reading->strings.text.length;
    BUFFER_PUSH(&reading->spans, Span,
                span_new(reading->workbook->texts->count + start, min64(end - start, MAX_CELL_BYTES + 1)));
    reading->string_start = end;
    if (end + reading->spans.length >= PENDING_BYTES)
        store_strings(reading);
    return storage_check(reading->workbook->storage, error);
}

static bool read_part(Reading *reading, const char *part, XmlVisitor *visit, Error *error)
{
    return !part ||
           xml_walk(&reading->workbook->unzip, part, visit, reading, reading->workbook->reporter, error);
}

bool workbook_open(Workbook *workbook, const char *path, const SourceContext *context, Error *error)
{
    *workbook = (Workbook){.reporter = context->reporter};
    /* A storage of its own, so that many texts do not leave the table's spilling for good. */
    workbook->storage = NEW(&workbook->region, Storage);
    storage_start(workbook->storage, &workbook->region, context->storage->folder,
                  context->storage->limit / 2);
    workbook->spans = cells_new(workbook->storage, sizeof(Span), 0);
    workbook->texts = cells_new(workbook->storage, 1, 0);
    Reading reading = {workbook, .formats = NEW_ARRAY(&workbook->region, uint8_t, FORMATS)};
    const bool read = unzip_open(&workbook->unzip, path, error) &&
                      read_part(&reading, WORKBOOK_PART, visit_workbook, error) &&
                      read_part(&reading, "xl/_rels/workbook.xml.rels", visit_relations, error) &&
                      read_part(&reading, reading.styles_part, visit_styles, error) &&
                      read_part(&reading, reading.strings_part, visit_strings, error);
    store_strings(&reading);
    buffer_free(&reading.strings.text);
    buffer_free(&reading.spans);
    return read && storage_check(workbook->storage, error);
}

void workbook_close(Workbook *workbook)
{
    unzip_close(&workbook->unzip);
    storage_close(workbook->storage);
    region_free(&workbook->region);
}

const Sheet *workbook_find_sheet(const Workbook *workbook, const char *name, Error *error)
{
    Region scratch = {0};
    TextList names = {0};
    const Sheet *found = NULL;
    for (int64_t i = 0; !found && i < workbook->sheets.count; i++) {
        const Sheet *sheet = &workbook->sheets.items[i];
        if (sheet->part && (name ? strcasecmp(sheet->name, name) == 0 : !sheet->is_hidden))
            found = sheet;
        else if (sheet->part)
            APPEND(&scratch, names, sheet->name);
    }
    if (!found)
        location_fail_to_choose(workbook->unzip.name, "sheet", name, names, error);
    region_free(&scratch);
    return found;
}
