/* Quotes, guards and buffers cells. libcsv's own writer quotes every cell, numbers too. */
#include "engine/predict/csv_writer.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { FLUSH_BYTES = 64 << 10, MOST_DIGITS = 15 };

static const double tens[] = {1,    1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,
                              1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19};

static void start_cell(CsvWriter *writer)
{
    if (writer->cells++ > 0)
        text_append_bytes(&writer->pending, &writer->delimiter, 1);
}

/* A signed number, however it is punctuated, is no formula. */
static bool looks_like_formula(const char *text)
{
    text += strspn(text, " ");
    if (!*text || !strchr("=+-@\t\r", *text) || !text[1])
        return false;
    if (*text != '+' && *text != '-')
        return true;
    const char *rest = text + 1 + strspn(text + 1, "0123456789.,");
    if (rest > text + 1 && (*rest == 'e' || *rest == 'E')) {
        rest += rest[1] == '+' || rest[1] == '-' ? 2 : 1;
        rest += strspn(rest, "0123456789");
    }
    return *rest != '\0';
}

void csv_put_text(CsvWriter *writer, const char *text)
{
    start_cell(writer);
    size_t length = strlen(text);
    bool guarded = !writer->verbatim && looks_like_formula(text);
    /* Readers trim unquoted cells, and spreadsheets in much of the world split at semicolons. */
    bool quoted =
        text[strcspn(text, ",;\t\"\r\n")] || (length > 0 && (*text == ' ' || text[length - 1] == ' '));
    writer->guarded += guarded;
    text_append(&writer->pending, quoted ? (guarded ? "\"'" : "\"") : guarded ? "'" : "");
    for (const char *quote; (quote = strchr(text, '"')); text = quote + 1) {
        text_append_bytes(&writer->pending, text, (size_t)(quote - text));
        text_append(&writer->pending, "\"\"");
    }
    text_append(&writer->pending, text);
    text_append(&writer->pending, quoted ? "\"" : "");
}

/* Appends digits / 10^decimals with no trailing zeros. */
static void append_decimal(Text *out, bool negative, uint64_t digits, int decimals)
{
    for (; decimals > 0 && digits % 10 == 0; decimals--)
        digits /= 10;
    char room[48], *start = room + sizeof room;
    for (int place = 0; digits > 0 || place <= decimals; place++, digits /= 10) {
        if (place == decimals && place > 0)
            *--start = '.';
        *--start = (char)('0' + digits % 10);
    }
    if (negative)
        *--start = '-';
    text_append_bytes(out, start, (size_t)(room + sizeof room - start));
}

void csv_put_integer(CsvWriter *writer, int64_t value)
{
    start_cell(writer);
    append_decimal(&writer->pending, value < 0, value < 0 ? -(uint64_t)value : (uint64_t)value, 0);
}

/* Such as 8.3e-05. It declines where its own rounding errors could change the last digit. */
static bool append_small(Text *out, double value, int digits)
{
    double scaled = fabs(value);
    int exponent = 1 - digits;
    for (; scaled < tens[digits - 1]; exponent++)
        scaled *= 10;
    const double rounded = rint(scaled);
    TRY(rounded < tens[digits] && 0.5 - fabs(scaled - rounded) > 1e-13 * scaled);
    append_decimal(out, value < 0, (uint64_t)rounded, digits - 1);
    text_append(out, exponent < 10 ? "e-0" : "e-");
    append_decimal(out, false, (uint64_t)exponent, 0);
    return true;
}

/* printf takes longer than most models' predictions, so it is used only for rare numbers. */
void number_append(Text *out, double value, int digits)
{
    assert(digits >= 1 && digits <= MOST_DIGITS);
    const double size = fabs(value);
    if (size >= 1e-4 && size < tens[digits] - 1) {
        int decimals = 0;
        while (size * tens[decimals] < tens[digits - 1])
            decimals++;
        append_decimal(out, value < 0, (uint64_t)llrint(size * tens[decimals]), decimals);
    } else if (!(size < 1e-4 && size >= FLT_MIN && append_small(out, value, digits))) {
        text_format(out, "%.*g", digits, value == 0 ? 0 : isnan(value) ? NAN : value);
    }
}

void csv_put_number(CsvWriter *writer, double value, int digits)
{
    start_cell(writer);
    number_append(&writer->pending, value, digits);
}

bool csv_end_row(CsvWriter *writer, Error *error)
{
    bool blank = writer->pending.length == writer->row_start; /* readers skip a blank line */
    text_append(&writer->pending, blank ? "\"\"\n" : "\n");
    writer->cells = 0;
    writer->row_start = writer->pending.length;
    return writer->pending.length < FLUSH_BYTES || csv_flush(writer, error);
}

bool csv_flush(CsvWriter *writer, Error *error)
{
    size_t length = writer->pending.length;
    bool written =
        length == 0 || writer->outlet.write(writer->outlet.context, writer->pending.bytes, length, error);
    text_clear(&writer->pending);
    writer->row_start = 0;
    return written;
}

void csv_report_guarded(const CsvWriter *writer, Reporter *reporter)
{
    if (writer->guarded)
        report_warning(reporter,
                       "text that a spreadsheet would run as a formula got a leading apostrophe (%s %s); "
                       "--verbatim leaves it as it is",
                       format_count(writer->guarded).text, writer->guarded == 1 ? "cell" : "cells");
}

void csv_name_element(Text *out, const char *name, Shape shape, int64_t element)
{
    text_append(out, name);
    int64_t count = shape_count(shape), stride = count;
    for (int axis = 0; count > 1 && axis < shape.rank; axis++) {
        stride /= shape.sizes[axis];
        text_format(out, ".%" PRId64, element / stride % shape.sizes[axis]);
    }
}
