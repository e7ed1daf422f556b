/* Blank, short and misquoted rows, and headers and comments among the data. */
#include "data/sources/odd_rows.h"

#include "data/sources/text_file.h"

static Verdict note(Block *block, OddityKind kind, Verdict verdict)
{
    if (block->oddities[kind].count++ == 0)
        block->oddities[kind].first_line = block->taken_lines + 1;
    return verdict;
}

static Verdict fault(Block *block, FaultKind kind)
{
    BUFFER_PUSH(&block->faults, Fault,
                (Fault){kind, BUFFER_COUNT(&block->lines, int64_t), block->cutter.count});
    return VERDICT_EMPTY;
}

/* Each line of the row would be a whole row by itself. A few commas in a sentence may do that by chance. */
static bool swallows_rows(const Block *block, Slice text)
{
    enum { COMMAS_BEYOND_CHANCE = 6 };
    char delimiter = block->cutter.delimiter;
    int64_t each = block->dialect->columns.count - 1, lines = 0;
    while (text.length > 0) {
        Slice line = line_take(&text);
        if (line.length > 0 && slice_count(line, delimiter) != each)
            return false;
        lines += line.length > 0;
    }
    return each > 0 && lines > 1 && (delimiter != ',' || each * lines >= COMMAS_BEYOND_CHANCE);
}

/* A CR parts the line here, in a file whose lines end in LF. */
static bool is_lone_cr(const Block *block, const char *at)
{
    return block->dialect->ends_lines_in_lf && at > block->text.bytes &&
           at < block->text.bytes + block->text.length && at[-1] == '\r' && *at != '\r';
}

/* Programs that write tabs seldom quote, so there a quote that encloses no cell is text. */
static bool forgives_quotes(const Dialect *dialect, Slice text)
{
    return (dialect->delimiter == '\t' || dialect->delimiter == NO_DELIMITER) &&
           (dialect->version >= PREPROCESSING_V2 || slice_count(text, '"') % 2 == 0);
}

static Verdict judge_cells(Block *block, RowOutcome outcome, Slice text)
{
    RowCutter *cutter = &block->cutter;
    const Dialect *dialect = block->dialect;
    int64_t width = dialect->columns.count;
    if (outcome == ROW_MISQUOTED && !forgives_quotes(dialect, text))
        return fault(block, FAULT_MISQUOTED);
    for (int64_t i = 0; text.length > MAX_CELL_BYTES && i < cutter->count; i++)
        if (cutter->cells[i].length > MAX_CELL_BYTES)
            return fault(block, FAULT_OVERSIZED);
    if (cutter->count < width &&
        (is_lone_cr(block, text.bytes) || is_lone_cr(block, text.bytes + text.length)))
        return fault(block, FAULT_LONE_CR);
    if (cutter->count < dialect->fewest_cells)
        return fault(block, *text.bytes == '#' ? FAULT_COMMENT : FAULT_CELL_COUNT);
    if (cutter->count > width && cells_filled(cutter->cells + width, cutter->count - width) > 0)
        return fault(block, FAULT_CELL_COUNT);
    if (cutter->count < width)
        note(block, ODD_SHORT_ROW, VERDICT_READ);
    while (cutter->count < width)
        cutter->cells[cutter->count++] = block_empty_cell();
    if (width == 1 && is_lone_cr(block, text.bytes + text.length))
        return note(block, ODD_LONE_CR, VERDICT_READ);
    if (cutter->lines > 1 && swallows_rows(block, text))
        return note(block, ODD_SWALLOWED_ROWS, VERDICT_READ);
    return outcome == ROW_MISQUOTED ? note(block, ODD_STRAY_QUOTE, VERDICT_READ) : VERDICT_READ;
}

Verdict odd_row_judge(Block *block, RowOutcome outcome, Slice text)
{
    RowCutter *cutter = &block->cutter;
    const Dialect *dialect = block->dialect;
    int64_t width = dialect->columns.count;
    /* Each of several files that were joined may bring a byte-order mark. */
    if (dialect->version >= PREPROCESSING_V2 && cutter->lines == 1 && slice_take_prefix(&text, "\ufeff"))
        outcome = row_cut(cutter, &(Slice){text.bytes, text.length});
    if (outcome == ROW_COMMENT)
        return VERDICT_PASSED_OVER;
    if (outcome == ROW_UNFINISHED)
        return fault(block, FAULT_MISQUOTED);
    if (row_is_blank(cutter) && width == 1) /* a row whose value is missing */
        return VERDICT_EMPTY;
    if (row_is_blank(cutter))
        return block->keeps_empty_rows && cutter->count > 1 ? fault(block, FAULT_EMPTY) : VERDICT_PASSED_OVER;
    if (dialect->has_comments && *text.bytes == '#' && cutter->lines == 1 &&
        (cutter->count != width || (text.length > 1 && text.bytes[1] == ' ')))
        return note(block, ODD_COMMENT, VERDICT_PASSED_OVER);
    bool may_head = cutter->cells[0].length == 0 || headings_may_start(&dialect->headings, cutter->cells[0]);
    switch (may_head ? headings_match(&dialect->headings, cutter->cells, cutter->count) : HEADING_NONE) {
    case HEADING_REPEATED:
        return note(block, ODD_HEADING, VERDICT_PASSED_OVER);
    case HEADING_REORDERED:
        return fault(block, FAULT_REORDERED_HEADER);
    default:
        return judge_cells(block, outcome, text);
    }
}

bool odd_rows_reject(const Block *block, Table *table, int64_t first_row, const char *advice, Error *error)
{
    static const char *const reasons[] = {
        [FAULT_COMMENT] = "the row is too short; if it is a comment, set data.csv.comment to '#'",
        [FAULT_LONE_CR] = "a carriage return (CR) parts this line; remove it, or put its cell in quotes",
        [FAULT_MISQUOTED] =
            ("a quote here is not closed, or text follows it; inside quotes, write a quote twice, or if no "
             "cell is quoted set data.csv.literal_quotes to true"),
        [FAULT_OVERSIZED] = "a cell is beyond the limit of 1 MiB",
        [FAULT_EMPTY] = "the row is empty",
    };
    const Fault *faults = (const Fault *)block->faults.bytes;
    for (int64_t i = 0; i < BUFFER_COUNT(&block->faults, Fault); i++) {
        int64_t row = first_row + faults[i].row;
        if (faults[i].kind == FAULT_REORDERED_HEADER) { /* to skip it would leave the rows below misread */
            error_set(error, STATUS_DATA,
                      "the header stands here again, in another order; name the files in a list instead of "
                      "joining them");
            row_blame(table, NULL, row, error);
            return false;
        }
        if (faults[i].kind == FAULT_CELL_COUNT)
            TRY(table_reject(table, NULL, row, error, "%" PRId64 " cells expected, %" PRId64 " found%s%s",
                             block->dialect->columns.count, faults[i].cells,
                             table->skips_bad_rows || table->predicting ? "" : "; mend the row", advice));
        else
            TRY(table_reject(table, NULL, row, error, "%s", reasons[faults[i].kind]));
    }
    return true;
}

void odd_rows_report(const Oddity oddities[ODDITY_KINDS], const Dialect *dialect, const char *name,
                     Reporter *reporter)
{
    static const char *const remarks[ODDITY_KINDS] = {
        [ODD_HEADING] = "this line repeats the header, and is not read",
        [ODD_COMMENT] = "this line is taken for a comment, and not read",
        [ODD_SHORT_ROW] = "the row is short, and its last cells are taken to be empty",
        [ODD_STRAY_QUOTE] = "a quote here encloses no cell, and is read as text",
        [ODD_SWALLOWED_ROWS] = ("a quote here makes one cell of lines that look like rows; if they are, "
                                "remove it or set data.csv.literal_quotes to true"),
        [ODD_LONE_CR] = "a carriage return (CR) parts this line into two rows; if it is one, remove that",
    };
    for (int kind = 0; kind < ODDITY_KINDS; kind++) {
        Oddity oddity = oddities[kind];
        if (oddity.count == 0)
            continue;
        bool doubtful = kind == ODD_SWALLOWED_ROWS || kind == ODD_LONE_CR ||
                        (kind == ODD_SHORT_ROW && dialect->tail_has_values);
        (doubtful ? report_warning : report_note)(
            reporter, "%s:%" PRId64 ": %s%s%s%s", name, oddity.first_line, remarks[kind],
            oddity.count > 1 ? " (" : "", oddity.count > 1 ? format_count(oddity.count).text : "",
            oddity.count > 1 ? " such lines)" : "");
    }
}
