/* Keeps the table's columns, and accounts for the rows that cannot be used. */
#include "data/table/table.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "engine/base/workers.h"

enum { BAD_ROWS_NAMED = 5, MOST_BAD_PERCENT = 5 };

static void set_memory(Table *table, int64_t bytes, const char *cache)
{
    table->memory_bytes = bytes > 0 ? bytes : HUGE_SIZE;
    table->working_bytes = min64(table->memory_bytes / 4, 128 * MIB);
    storage_start(&table->storage, table->region, cache, table->memory_bytes - table->working_bytes);
}

void table_start(Table *table, Region *region, const DataRequest *request)
{
    *table = (Table){.region = region,
                     .reporter = request->reporter,
                     .threads = (int)max64(request->threads, 1),
                     .version = request->version ? request->version : PREPROCESSING_LATEST,
                     .predicting = request->purpose == DATA_PREDICT,
                     .source_lock = NEW(region, pthread_mutex_t)};
    pthread_mutex_init(table->source_lock, NULL);
    set_memory(table, request->memory_bytes, request->cache);
    /* Data gets at most half of the process's memory, and the model's half is unused while data loads. */
    table->storage.ceiling = 2 * table->memory_bytes;
    table->places = cells_new(&table->storage, sizeof(int64_t), 0);
    table->marks.cells = cells_new(&table->storage, sizeof(uint8_t), 0);
}

void table_start_overlay(Table *overlay, const Table *base, Region *region, const ViewOptions *options)
{
    const ViewOptions usual = {max64(base->memory_bytes - table_memory_bytes(base), base->working_bytes),
                               base->threads, base->reporter};
    options = options ? options : &usual;
    *overlay = (Table){.base = base,
                       .region = region,
                       .reporter = options->reporter,
                       .threads = (int)max64(options->threads, 1),
                       .version = base->version,
                       .predicting = base->predicting,
                       .skips_bad_rows = base->skips_bad_rows,
                       .windowed = base->windowed,
                       .given = base->given,
                       .files = base->files,
                       .source_lock = base->source_lock,
                       .rows = base->rows,
                       .places = base->places,
                       .marks = {base->marks.cells},
                       .bad_rows = base->bad_rows,
                       .first_bad_row = base->first_bad_row};
    memcpy(overlay->sources, base->sources, sizeof base->sources);
    set_memory(overlay, options->memory_bytes, base->storage.folder);
    overlay->storage.base = &base->storage;
    overlay->storage.overhead = base->storage.overhead;
    overlay->storage.ceiling = base->storage.ceiling;
    overlay->storage.never_spills = base->storage.never_spills;
}

void table_drop_cells(Table *table)
{
    table->marks.edited = false; /* nobody will read them */
    scan_finish(&table->marks);
    for (int64_t i = 0; i < table->dictionaries.count; i++)
        dictionary_free(table->dictionaries.items[i]);
    storage_close(&table->storage);
}

void table_finish(Table *table)
{
    for (int64_t i = 0; !table->base && i < table->files.count; i++)
        source_file_close(table->files.items[i]);
    table_drop_cells(table);
    dictionary_free(&table->column_names);
    if (!table->base)
        pthread_mutex_destroy(table->source_lock);
}

void table_own_marks(Table *table)
{
    scan_finish(&table->marks);
    table->marks.cells = cells_to_edit(&table->storage, table->marks.cells);
}

int64_t table_train_rows(const Table *table)
{
    return table->sources[SPLIT_TRAIN].rows;
}

int64_t table_count_training_rows(Table *table)
{
    const uint8_t unfit = (uint8_t)marks_against_training(table);
    int64_t trained = 0;
    for (int64_t first = 0, rows = table_train_rows(table); first < rows; first += RUN_ROWS) {
        const int64_t count = min64(RUN_ROWS, rows - first);
        const uint8_t *marks = scan_run(&table->marks, first, count);
        uint16_t in_run = 0;
#pragma omp simd reduction(+ : in_run)
        for (int64_t i = 0; i < count; i++)
            in_run += !(marks[i] & unfit);
        trained += in_run;
    }
    return trained;
}

int64_t table_dictionary_bytes(const Table *table)
{
    int64_t bytes = 0;
    for (int64_t i = 0; i < table->dictionaries.count; i++)
        bytes += dictionary_bytes(table->dictionaries.items[i]);
    return bytes;
}

int64_t table_memory_bytes(const Table *table)
{
    return table->storage.held + table_dictionary_bytes(table) + storage_overhead(&table->storage);
}

bool table_verify_files(const Table *table, Error *error)
{
    bool unchanged = true;
    pthread_mutex_lock(table->source_lock);
    for (int64_t i = 0; unchanged && i < table->files.count; i++) {
        SourceFile *file = table->files.items[i];
        unchanged = !file->verify || file->verify(file, error);
    }
    pthread_mutex_unlock(table->source_lock);
    return unchanged;
}

Column *table_request(Table *table, const char *name, Form form, const Missing *missing)
{
    int32_t code = dictionary_add(&table->column_names, slice_of(name));
    if (code == table->by_name.count)
        APPEND(table->region, table->by_name, NULL);
    for (Column *known = table->by_name.items[code]; known; known = known->sibling)
        if (known->form == form && known->missing == missing)
            return known;
    Column *column = NEW(table->region, Column);
    *column =
        (Column){table, name, form, form == FORM_INFERRED, missing, .sibling = table->by_name.items[code]};
    APPEND(table->region, table->columns, column);
    return table->by_name.items[code] = column;
}

const SourceRange *table_main_source(const Table *table)
{
    return &table->sources[table->sources[SPLIT_TRAIN].file_count ? SPLIT_TRAIN : SPLIT_TEST];
}

typedef struct {
    int64_t first, count;
    RunTask *task;
    void *context;
} Runs;

static void do_run(void *context, int64_t index)
{
    const Runs *runs = context;
    runs->task(runs->context, runs->first + index * RUN_ROWS,
               min64(RUN_ROWS, runs->count - index * RUN_ROWS));
}

void table_for_runs(Table *table, int64_t first, int64_t count, RunTask *task, void *context)
{
    enum { ROWS_WORTH_A_THREAD = 8 * RUN_ROWS };
    scan_finish(&table->marks);
    int threads = table->storage.overflowed ? 1 : (int)min64(table->threads, 1 + count / ROWS_WORTH_A_THREAD);
    workers_run(threads, divide_up(count, RUN_ROWS), do_run, &(Runs){first, count, task, context});
}

Column *table_add_numbers(Table *table, const char *name)
{
    Column *column = NEW(table->region, Column);
    *column = (Column){table, name, FORM_NUMBER, .missing = NEW(table->region, Missing), .type = NUMBER_F64};
    column->cells = cells_new(&table->storage, sizeof(double), table->rows);
    return column;
}

Column *table_spell_numbers(Table *table, const Column *numbers)
{
    Column *column = table_add_numbers(table, numbers->name);
    column->form = FORM_TEXT;
    column->heap = cells_new(&table->storage, 1, 0);
    Scan in = {numbers->cells}, out = {column->cells};
    for (int64_t row = 0; row < table->rows; row++) {
        double value = SCAN_GET(&in, double, row);
        if (isnan(value))
            continue;
        Label label = numeral_spell(value, false);
        Slice text = slice_of(label.text);
        SCAN_SET(&out, Span, row, span_new(column->heap->count, text.length));
        cells_append(column->heap, text.length, text.bytes);
    }
    scan_finish(&in);
    scan_finish(&out);
    return column;
}

Dictionary *table_dictionary(Table *table)
{
    Dictionary *dictionary = NEW(table->region, Dictionary);
    APPEND(table->region, table->dictionaries, dictionary);
    return dictionary;
}

bool table_check_dictionary(const Table *table, const Dictionary *dictionary, const char *column,
                            Error *error)
{
    int64_t room = max64(table->working_bytes, table->storage.limit - table->storage.held);
    if (dictionary_bytes(dictionary) <= max64(room, MIB) && dictionary->count < INT32_MAX / 2)
        return true;
    return fail(error, STATUS_RESOURCE,
                "column '%s' has more distinct values than fit in memory (over %s); leave it out, or raise "
                "memory_limit",
                column, format_count(dictionary->count - 1).text);
}

static int64_t row_place(const Table *table, int64_t row)
{
    int64_t place;
    cells_get(table->places, row, 1, &place);
    return place;
}

const SourceColumn *row_source_column(const Table *table, const Column *column, int64_t row)
{
    int64_t file = row_place(table, row) >> PLACE_LINE_BITS;
    return column && column->source_columns ? column->source_columns[file]
                                            : table->files.items[file]->columns.items;
}

void row_blame(const Table *table, const Column *column, int64_t row, Error *error)
{
    const SourceColumn *source_column = row_source_column(table, column, row);
    int64_t line = row_place(table, row) & (((int64_t)1 << PLACE_LINE_BITS) - 1);
    error_prepend(error, "%s%s%" PRId64 ": ", source_column->origin,
                  source_column->numbered_by_line ? ":" : ": row ", line);
}

bool table_reject(Table *table, const Column *column, int64_t row, Error *error, const char *format, ...)
{
    if (row_marks(table, row) & ROW_BAD)
        return true;
    row_mark(table, row, ROW_BAD);
    if (!table_rows_stand_alone(table) && table->bad_rows++ >= BAD_ROWS_NAMED)
        return true;
    Error reason = {.status = STATUS_DATA};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason.message, sizeof reason.message, format, arguments);
    va_end(arguments);
    if (table_rows_stand_alone(table)) {
        rows_fault(table->given, row, "%s", reason.message);
        return true;
    }
    row_blame(table, column, row, &reason);
    if (!table->predicting && !table->skips_bad_rows) {
        *error = reason;
        return false;
    }
    if (table->bad_rows == 1)
        table->first_bad_row = region_text(table->region, reason.message);
    report_warning(table->rereading ? NULL : table->reporter, "%s (%s)", reason.message,
                   table->predicting ? "it gets no prediction" : "skipped");
    return true;
}

const char *table_advise_skipping(const Table *table, int64_t bad, int64_t rows)
{
    bool would_work = !table->skips_bad_rows && !table->predicting && bad * 100 <= rows * MOST_BAD_PERCENT;
    return would_work ? ", or set data.bad_rows to skip" : "";
}

bool table_report_bad_rows(const Table *table, Error *error)
{
    if (!table->predicting && table->bad_rows * 100 > table->rows * MOST_BAD_PERCENT)
        return fail(error, STATUS_DATA,
                    "%s of %s rows are bad, and bad_rows skips at most %d%%; the first: %s",
                    format_count(table->bad_rows).text, format_count(table->rows).text, MOST_BAD_PERCENT,
                    table->first_bad_row);
    if (table->bad_rows > BAD_ROWS_NAMED)
        report_warning(table->reporter, "%s bad rows in all %s", format_count(table->bad_rows).text,
                       table->predicting ? "get no prediction" : "were skipped");
    return true;
}

static const char *advise_on_number(const Column *column, const BadCell *bad_cell)
{
    Slice text = slice_of(bad_cell->text);
    double value;
    slice_take_prefix(&text, "\ufeff");
    if (slice_equals_any_case(text, column->name))
        return "if files were joined with their headers, name them in a list instead";
    if (numeral_read(text, DECIMAL_EITHER, &value) != NUMERAL_NONE)
        return "its decimal mark is not the one in use, which data.csv.decimal sets";
    if (bad_cell->row > 0 || column->table->predicting)
        return "if that means no value, add it to data.csv.missing";
    return "if that means no value, add it to data.csv.missing; if the row holds units, remove it";
}

static bool reject_flaw(Table *table, const Column *column, const BadCell *bad_cell, Error *error)
{
    const char *name = column->name, *text = bad_cell->text;
    int64_t row = bad_cell->row;
    switch (bad_cell->flaw) {
    case FLAW_AMBIGUOUS:
        return table_reject(table, column, row, error,
                            "column '%s' has '%s', whose mark may be decimal or may separate thousands; set "
                            "data.csv.decimal to '.' or ','",
                            name, text);
    case FLAW_NOT_TEXT:
        return table_reject(table, column, row, error,
                            "column '%s' has '%s', which is not valid UTF-8; mend the cell, or %s", name,
                            text,
                            table->given ? "convert the text, as with iconv"
                                         : "give the file's true encoding in data.csv.encoding");
    case FLAW_ZERO_BYTE:
        return table_reject(table, column, row, error,
                            "column '%s' has '%s', which holds a zero byte; mend the cell%s", name, text,
                            table_advise_skipping(table, column->bad_cells->count, table->rows));
    case FLAW_TOO_LONG:
        return table_reject(table, column, row, error, "column '%s' has a cell beyond the limit of 1 MiB",
                            name);
    default:
        return table_reject(table, column, row, error, "column '%s' is a number, but this row has '%s'; %s",
                            name, text, advise_on_number(column, bad_cell));
    }
}

bool table_reject_flaws(Table *table, const Column *column, Error *error)
{
    Scan bad_cells = {column->bad_cells};
    bool accepted = true;
    for (int64_t i = 0; accepted && i < column->bad_cells->count; i++)
        accepted = reject_flaw(table, column, scan_run(&bad_cells, i, 1), error);
    scan_finish(&bad_cells);
    cells_release(column->bad_cells);
    return accepted;
}

bool column_is_blank(const Column *column, int64_t row)
{
    double value = 0;
    if (column->form == FORM_NUMBER)
        cells_get(column->cells, row, 1, &value);
    if (column->form != FORM_TEXT)
        return isnan(value);
    TextScan cells = text_scan_start(column);
    bool blank = missing_has_text(column->missing, text_scan_at(&cells, row), column->decimal);
    text_scan_finish(&cells);
    return blank;
}
