/* Any bytes as the XML of a workbook with a column y. They stand for every part, each of which takes its own.
 */
#include <zip.h>

#include "data/parse/buffer.h"
#include "tests/fuzz/harness.h"

static const char RELATIONS[] = "<r><Relationship Id='a' Type='/worksheet' Target='part'/>"
                                "<Relationship Type='/styles' Target='part'/>"
                                "<Relationship Type='/sharedStrings' Target='/xl/part'/></r>";

static void add(zip_t *archive, const char *name, const void *bytes, size_t length)
{
    const zip_int64_t index = zip_file_add(archive, name, zip_source_buffer(archive, bytes, length, 0), 0);
    require(index >= 0 && zip_set_file_compression(archive, (zip_uint64_t)index, ZIP_CM_STORE, 0) == 0);
}

static void pack(const uint8_t *bytes, size_t length, Buffer *out)
{
    enum { ROOM_FOR_THE_REST = 4096 };
    zip_source_t *memory = zip_source_buffer_create(NULL, 0, 0, NULL);
    zip_source_keep(memory);
    zip_t *archive = zip_open_from_source(memory, ZIP_TRUNCATE, NULL);
    add(archive, "xl/workbook.xml", bytes, length);
    add(archive, "xl/part", bytes, length);
    add(archive, "xl/_rels/workbook.xml.rels", RELATIONS, strlen(RELATIONS));
    require(zip_close(archive) == 0 && zip_source_open(memory) == 0);
    const size_t room = 2 * length + ROOM_FOR_THE_REST;
    void *packed = buffer_resize(out, (int64_t)room);
    out->length = zip_source_read(memory, packed, room);
    zip_source_close(memory);
    zip_source_free(memory);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    Region region = {0};
    Buffer book = {0};
    pack(bytes, length, &book);
    harness_read_yaml(&region, region_format(&region, "{train: %s, target: y}",
                                             harness_file(&region, book.bytes, (size_t)book.length)));
    buffer_free(&book);
    region_free(&region);
    return 0;
}
