/* Prints results on stdout. */
#include "cmd/cli/output.h"

#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#include "engine/config/config.h"

enum { COLUMN_GAP = 2, WIDEST_PARAGRAPH = 100, NARROWEST_PARAGRAPH = 24, MAX_TABLE_COLUMNS = 16 };

static void print_text(Style style, const char *text)
{
    Text out = {0};
    screen_append(&out, stdout, style, text);
    fputs(text_string(&out), stdout);
    text_free(&out);
}

char *format_in(Region *region, const char *format, va_list arguments)
{
    va_list measured;
    va_copy(measured, arguments);
    size_t size = (size_t)vsnprintf(NULL, 0, format, measured) + 1;
    va_end(measured);
    char *text = region_allocate(region, size);
    vsnprintf(text, size, format, arguments);
    return text;
}

void print_part(Style style, const char *format, ...)
{
    Region region = {0};
    va_list arguments;
    va_start(arguments, format);
    print_text(style, format_in(&region, format, arguments));
    va_end(arguments);
    region_free(&region);
}

void print_line(Style style, const char *format, ...)
{
    Region region = {0};
    va_list arguments;
    va_start(arguments, format);
    print_text(style, format_in(&region, format, arguments));
    va_end(arguments);
    region_free(&region);
    putchar('\n');
}

void print_blank_line(void)
{
    putchar('\n');
}

/* Goes on from column `indent`, where the cursor is, and comes back to it after each break. */
static void print_words(Style style, int indent, const char *text, size_t length)
{
    int room = (int)max64(min64(screen_columns(stdout) - 1, WIDEST_PARAGRAPH) - indent, NARROWEST_PARAGRAPH);
    Text word = {0};
    int used = 0;
    for (const char *end = text + length; text < end; text += word.length + 1) {
        text_clear(&word);
        text_append_bytes(&word, text, (size_t)min64((int64_t)strcspn(text, " "), end - text));
        int width = screen_width(word.bytes);
        bool breaks = used > 0 && used + 1 + width > room;
        if (breaks)
            printf("\n%*s", indent, "");
        else if (used > 0)
            putchar(' ');
        print_text(style, word.bytes);
        used = width + (used > 0 && !breaks ? used + 1 : 0);
    }
    text_free(&word);
}

void print_wrapped(int indent, const char *text)
{
    for (;;) {
        size_t length = strcspn(text, "\n");
        printf("%*s", indent, "");
        print_words(STYLE_PLAIN, indent, text, length);
        putchar('\n');
        if (!text[length])
            return;
        putchar('\n');
        text += length + 1;
    }
}

static void print_lines_escaped(const char *bytes, size_t length)
{
    Text copy = {0};
    text_append_bytes(&copy, bytes, length);
    for (char *rest = copy.bytes; rest;) {
        print_text(STYLE_PLAIN, strsep(&rest, "\n"));
        if (rest)
            putchar('\n');
    }
    text_free(&copy);
}

bool print_bytes(const char *bytes, size_t length, Error *error)
{
    if (isatty(STDOUT_FILENO))
        print_lines_escaped(bytes, length);
    else
        fwrite(bytes, 1, length, stdout);
    return print_flush(error);
}

bool print_config(const Tree *config, Error *error)
{
    Text yaml = {0};
    config_write(config, &yaml);
    bool printed = print_bytes(text_string(&yaml), yaml.length, error);
    text_free(&yaml);
    return printed;
}

bool print_flush(Error *error)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return true;
    bool closed = errno == EPIPE || errno == EBADF;
    return fail(error, STATUS_RESOURCE, "cannot write to standard output: %s",
                closed ? "it is closed" : strerror(errno));
}

bool print_reader_left(void)
{
    struct pollfd pipe_end = {STDOUT_FILENO};
    return ferror(stdout) && poll(&pipe_end, 1, 0) == 1 && (pipe_end.revents & POLLERR);
}

void table_add(TextTable *table, Style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    APPEND(&table->region, table->cells, (TableCell){format_in(&table->region, format, arguments), style});
    va_end(arguments);
}

void table_add_headings(TextTable *table, const char *const *headings)
{
    for (size_t column = 0; table->layout[column]; column++)
        table_add(table, STYLE_DIM, "%s", headings[column]);
}

/* Padding waits until something follows it, so no line ends in spaces. */
static void print_row(const TextTable *table, const TableCell *cells, const int *widths)
{
    int start = table->indent, cursor = 0;
    for (int column = 0; table->layout[column]; start += widths[column++] + COLUMN_GAP) {
        const TableCell *cell = &cells[column];
        if (!*cell->text)
            continue;
        int width = screen_width(cell->text);
        int left = table->layout[column] == 'r' ? start + widths[column] - width : start;
        printf("%*s", left - cursor, "");
        if (table->layout[column] == 'w')
            print_words(cell->style, left, cell->text, strlen(cell->text));
        else
            print_text(cell->style, cell->text);
        cursor = left + width;
    }
    putchar('\n');
}

void table_print(TextTable *table)
{
    int64_t columns = (int64_t)strlen(table->layout);
    assert(columns > 0 && columns <= MAX_TABLE_COLUMNS && table->cells.count % columns == 0);
    int widths[MAX_TABLE_COLUMNS] = {0};
    for (int64_t i = 0; i < table->cells.count; i++)
        widths[i % columns] = (int)max64(widths[i % columns], screen_width(table->cells.items[i].text));
    for (int64_t i = 0; i < table->cells.count; i += columns)
        print_row(table, table->cells.items + i, widths);
    region_free(&table->region);
    *table = (TextTable){table->layout, table->indent};
}
