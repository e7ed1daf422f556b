/* Copies each column in one pass, so that a table on disk needs no more memory for it. */
#include "data/preprocess/added_rows.h"

#include "data/preprocess/timetable.h"
#include "data/preprocess/timing.h"

enum { WAITING_BYTES = 256 << 10 };

typedef struct {
    int64_t from; /* the old row; for a blank one, that before it */
    Moment time;  /* of a blank one */
    bool blank;
} NewRow;

void new_rows_start(NewRows *rows, Plan *plan)
{
    *rows = (NewRows){plan};
}

static void flush(NewRows *rows)
{
    cells_append(rows->list, BUFFER_COUNT(&rows->waiting, NewRow), rows->waiting.bytes);
    rows->waiting.length = 0;
}

static void push(NewRows *rows, NewRow row)
{
    BUFFER_PUSH(&rows->waiting, NewRow, row);
    if (rows->waiting.length >= WAITING_BYTES)
        flush(rows);
}

static void start_list(NewRows *rows)
{
    if (rows->list)
        return;
    rows->list = cells_new(&rows->plan->table->storage, sizeof(NewRow), 0);
    for (int64_t row = 0; row < rows->count; row++)
        push(rows, (NewRow){row});
}

void new_rows_keep(NewRows *rows, int64_t row, uint8_t marks)
{
    *(uint8_t *)scan_edit(&rows->plan->table->marks, row) = marks;
    if (row != rows->count)
        start_list(rows);
    if (rows->list)
        push(rows, (NewRow){row});
    rows->count++;
}

void new_rows_add_blank(NewRows *rows, int64_t before, Moment time)
{
    start_list(rows);
    push(rows, (NewRow){before, time, true});
    rows->count++;
}

/* Writes a blank row's cell, which holds that of the row before. */
typedef void Blanker(void *context, const NewRow *row, void *cell);

static Cells *rebuilt(const NewRows *rows, Cells *cells, Blanker *blanker, void *context)
{
    Scan list = {rows->list}, in = {cells};
    Scan out = {cells_new_unset(&rows->plan->table->storage, cells->cell_bytes, rows->count)};
    for (int64_t i = 0; i < rows->count; i++) {
        const NewRow *row = scan_run(&list, i, 1);
        void *cell = memcpy(scan_edit(&out, i), scan_run(&in, row->from, 1), (size_t)cells->cell_bytes);
        if (row->blank && blanker)
            blanker(context, row, cell);
    }
    scan_finish(&list);
    scan_finish(&in);
    scan_finish(&out);
    cells_release(cells);
    return out.cells;
}

static void blank_marks(void *context __attribute__((unused)), const NewRow *row __attribute__((unused)),
                        void *cell)
{
    *(uint8_t *)cell = ROW_NO_TARGET;
}

static void blank_time(void *context __attribute__((unused)), const NewRow *row, void *cell)
{
    *(Moment *)cell = row->time;
}

typedef struct {
    const Column *column;
    const Timetable *timetable;
    int64_t order_index; /* its place in order_by, or -1 */
} ColumnBlanking;

static void blank_cell(void *context, const NewRow *row, void *cell)
{
    const ColumnBlanking *blanking = context;
    const Column *column = blanking->column;
    const Label text = blanking->order_index < 0
                           ? (Label){0}
                           : timetable_spell(blanking->timetable, blanking->order_index, row->time);
    const int64_t length = (int64_t)strlen(text.text);
    memset(cell, 0, (size_t)column->cells->cell_bytes);
    if (column->form == FORM_NUMBER)
        *(double *)cell = length ? strtod(text.text, NULL) : NAN;
    if (column->form != FORM_TEXT || length == 0)
        return;
    *(Span *)cell = span_new(column->heap->count, length);
    cells_append(column->heap, length, text.text);
}

static bool lasts_through_series(const Plan *plan, const Column *column)
{
    bool lasts = names_include(plan_arrangement(plan)->series, column->name) || column == plan->split_key ||
                 column == plan->weight;
    for (int64_t i = 0; !lasts && i < plan->features.count; i++)
        lasts = plan->features.items[i]->column == column &&
                names_include(plan->window.constant, plan->features.items[i]->name);
    return lasts;
}

static int64_t place_in_order(const Plan *plan, const Column *column)
{
    for (int64_t i = 0; plan->timetable && i < plan->order.count; i++)
        if (slice_equals_any_case(slice_of(plan->order.items[i]->name), column->name))
            return i;
    return -1;
}

static void rebuild_table(const NewRows *rows)
{
    const Plan *plan = rows->plan;
    Table *table = plan->table;
    scan_finish(&table->marks);
    table->marks.cells = rebuilt(rows, table->marks.cells, blank_marks, NULL);
    table->places = rebuilt(rows, table->places, NULL, NULL);
    if (plan->timetable)
        plan->timetable->moments = rebuilt(rows, plan->timetable->moments, blank_time, NULL);
    for (int64_t i = 0; i < table->columns.count; i++) {
        Column *column = table->columns.items[i];
        ColumnBlanking blanking = {column, plan->timetable, place_in_order(plan, column)};
        column->fits_floats = false;
        column->cells =
            rebuilt(rows, column->cells, lasts_through_series(plan, column) ? NULL : blank_cell, &blanking);
    }
    table->rows = rows->count;
    for (int split = 0; split < SPLIT_COUNT; split++) {
        table->sources[split].first_row = split ? rows->source_ends[split - 1] : 0;
        table->sources[split].rows = rows->source_ends[split] - table->sources[split].first_row;
    }
}

void new_rows_finish(NewRows *rows, bool apply)
{
    const Plan *plan = rows->plan;
    if (apply && rows->count != plan->table->rows)
        start_list(rows);
    if (apply && rows->list) {
        flush(rows);
        rebuild_table(rows);
    }
    cells_release(rows->list);
    buffer_free(&rows->waiting);

    /* The datetime encoder then sees the whole time, and need not read the added rows' text. */
    const bool dated = plan->timetable && plan->timetable->step.unit != STEP_NUMBER;
    for (int64_t i = 0; dated && i < plan->table->columns.count; i++)
        if (place_in_order(plan, plan->table->columns.items[i]) == 0)
            plan->table->columns.items[i]->moments = plan->timetable->moments;
}
