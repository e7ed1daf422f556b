/* What the cells of a workbook's sheets refer to: its texts, its number formats and its epoch. */
#pragma once

#include "data/sources/source.h"
#include "data/sources/xlsx/serials.h"
#include "data/sources/xlsx/xml.h"

#define WORKBOOK_PART "xl/workbook.xml"

typedef struct {
    const char *name, *relation;
    const char *part; /* NULL for a sheet of charts or macros */
    bool is_hidden;
} Sheet;

/* The text of a cell, which may come in runs of different styles and with a guide to its reading. */
typedef struct {
    Buffer text;
    bool in_guide;
} RichText;

typedef struct {
    Region region;
    Storage *storage;
    Reporter *reporter;
    Unzip unzip;
    bool counts_from_1904, awaits_calculation;
    LIST(Sheet) sheets;
    LIST(SerialKind) styles;
    Cells *spans, *texts; /* the shared strings */
} Workbook;

/* Close it whatever the outcome. */
bool workbook_open(Workbook *workbook, const char *path, const SourceContext *context, Error *error);
void workbook_close(Workbook *workbook);

/* By name in any letter case; without one, the first that is shown. */
const Sheet *workbook_find_sheet(const Workbook *workbook, const char *name, Error *error);

void rich_text_add(RichText *rich, const XmlElement *element);
void rich_text_unescape(Buffer *out, const char *text); /* appends it, with _x000D_ and the like undone */

enum { SHEET_COLUMNS = 1 << 14 };

/* A sheet as comma-separated text. Start with the first two set. */
typedef struct {
    int file;
    DecimalMark decimal; /* to write numbers with */
    int64_t bytes;
    uint8_t
        marks[SHEET_COLUMNS]; /* by column, a bit for each DecimalMark that some cell needs to be a number */
} SheetText;

bool sheet_write_text(Workbook *workbook, const Sheet *sheet, SheetText *text, Error *error);
