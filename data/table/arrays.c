/* Loads, surveys and fetches columns of arrays. */
#include "data/table/arrays.h"

#include <float.h>

#include "data/table/isolated_read.h"

enum { SURVEY_BYTES = 1 << 20, LARGE_CELL_BYTES = 64 << 10, MOST_OPEN_FILES = 32, LANES = 16 };

typedef struct {
    Column *column;
    int64_t *starts; /* the first row of each file, and the end of the last */
    bool surveyed;   /* all rows have had their first read */
} InPlace;

bool array_column_start(Column *column, Error *error)
{
    const SourceColumn *first = column->source_columns[0];
    column->type = first->type;
    column->shape = first->shape;
    for (int64_t file = 1; file < column->table->files.count; file++) {
        const SourceColumn *source_column = column->source_columns[file];
        bool same = shape_equal(source_column->shape, first->shape) ||
                    (source_column->shape.rank != first->shape.rank &&
                     shape_count(source_column->shape) == shape_count(first->shape));
        if (!same)
            return fail(error, STATUS_DATA, "%s: the cells of column '%s' have shape %s, but %s in %s",
                        source_column->origin, column->name, format_shape(source_column->shape).text,
                        format_shape(first->shape).text, first->origin);
        if (source_column->type != column->type)
            column->type = source_column->type == NUMBER_U8 ? column->type
                           : column->type == NUMBER_U8      ? source_column->type
                                                            : NUMBER_F64;
    }
    return true;
}

static int64_t file_of(const InPlace *place, int64_t row)
{
    int64_t low = 0, high = place->column->table->files.count - 1;
    while (low < high) {
        int64_t middle = (low + high) / 2;
        if (place->starts[middle + 1] <= row)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool fetch(void *source, int64_t first, int64_t count, void *out, Error *error)
{
    const InPlace *place = source;
    const Column *column = place->column;
    Table *table = column->table;
    bool read = true;
    pthread_mutex_lock(table->source_lock);
    for (int64_t index = file_of(place, first); read && count > 0; index++) {
        SourceFile *file = table->files.items[index];
        int64_t taken = min64(count, place->starts[index + 1] - first);
        const SourceColumn *source_column = column->source_columns[index];
        int64_t row = first - place->starts[index];
        if (taken > 0)
            read =
                place->surveyed
                    ? file->read_numbers(file, source_column, row, taken, column->type, out, error)
                    : isolated_read_numbers(table, file, source_column, row, taken, column->type, out, error);
        if (source_column->is_read_once
                ? first + taken == place->starts[index + 1]
                : table->files.count > MOST_OPEN_FILES || source_column->unpack_bytes > 0)
            source_file_rest(file);
        out = (char *)out + taken * column->cells->cell_bytes;
        first += taken;
        count -= taken;
    }
    pthread_mutex_unlock(table->source_lock);
    return read;
}

static void survey_bytes(Column *column, const uint8_t *values, int64_t count)
{
    uint8_t most[LANES] = {0};
    int64_t i = 0;
    for (; i + LANES <= count && column->most < UINT8_MAX; i += LANES)
        for (int lane = 0; lane < LANES; lane++)
            most[lane] = values[i + lane] > most[lane] ? values[i + lane] : most[lane];
    for (; i < count && column->most < UINT8_MAX; i++)
        most[0] = values[i] > most[0] ? values[i] : most[0];
    for (int lane = 0; lane < LANES; lane++)
        column->most = fmax(column->most, most[lane]);
    column->least = 0;
}

/* Once values are known not to be indices, only their being finite matters, which vectorises. */
static bool floats_finite(const float *values, int64_t count)
{
    float sums[LANES] = {0}, sum = 0;
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES)
        for (int lane = 0; lane < LANES; lane++)
            sums[lane] += values[i + lane] * 0;
    for (; i < count; i++)
        sum += values[i] * 0;
    for (int lane = 0; lane < LANES; lane++)
        sum += sums[lane];
    return sum == 0;
}

static void survey(Column *column, const void *values, int64_t count)
{
    if (column->type == NUMBER_U8) {
        survey_bytes(column, values, count);
        return;
    }
    if (column->type == NUMBER_F32 && column->fractional) {
        column->non_finite |= !floats_finite(values, count);
        return;
    }
    double least = column->least, most = column->most;
    bool fractional = false, non_finite = false;
    for (int64_t i = 0; i < count; i++) {
        double value = number_at(values, column->type, i);
        non_finite |= !(fabs(value) <= FLT_MAX);
        fractional |= fabs(value) < 0x1p52 && value != (double)(int64_t)value;
        least = value < least ? value : least;
        most = value > most ? value : most;
    }
    column->least = least;
    column->most = most;
    column->fractional |= fractional;
    column->non_finite |= non_finite;
}

/* Whole chunks where memory allows, since a chunk is unpacked whole however little of it is wanted. */
static int64_t rows_at_once(const Column *column)
{
    const Cells *cells = column->cells;
    return round_up(max64(SURVEY_BYTES / cells->cell_bytes, 1), max64(cells->chunk, 1));
}

/* A shuffled pass would unpack huge chunks again for each few rows, so they are unpacked once, to the spill
 * file. */
static bool needs_copy(const Column *column)
{
    const Table *table = column->table;
    for (int64_t file = 0; file < table->files.count; file++)
        if (column->source_columns[file]->is_read_once ||
            column->source_columns[file]->unpack_bytes > min64(table->memory_bytes / 16, 128 * MIB))
            return true;
    return false;
}

/*
 * Predicting takes each row once, and reading a large plain cell again is quicker than fresh memory for it.
 * A row of a large chunk is not plain even if no filter is named, as in a virtual dataset: it costs the
 * chunk.
 */
static bool stays_in_place(const Column *column)
{
    const Table *table = column->table;
    for (int64_t file = 0; file < table->files.count; file++)
        if (column->source_columns[file]->chunk > 0 || column->source_columns[file]->unpack_bytes > 0)
            return false;
    return table->predicting && !table->windowed && column->cells->cell_bytes >= LARGE_CELL_BYTES;
}

static bool read_through(InPlace *place, char *memory, bool keeps, Error *error)
{
    Column *column = place->column;
    const Table *table = column->table;
    int64_t cell_bytes = column->cells->cell_bytes, step = rows_at_once(column);
    const char *task = region_format(table->region, "reading %s", column->name);
    for (int64_t first = 0; first < table->rows; first += step) {
        int64_t count = min64(step, table->rows - first);
        char *values = keeps ? memory + first * cell_bytes : memory;
        if (!fetch(place, first, count, values, error))
            return false;
        if (column->cells->extents) {
            cells_write(column->cells, first, count, values);
            TRY(storage_check(&table->storage, error));
        }
        column_hash(column, values, count * cell_bytes);
        survey(column, values, count * shape_count(column->shape));
        if (!report_progress(table->reporter, task, first + count, table->rows, "rows", error))
            return false;
    }
    return true;
}

bool array_column_load(Column *column, const int64_t *file_rows, Error *error)
{
    Table *table = column->table;
    InPlace *place = NEW(table->region, InPlace);
    *place = (InPlace){column, NEW_ARRAY(table->region, int64_t, table->files.count + 1)};
    for (int64_t file = 0; file < table->files.count; file++)
        place->starts[file + 1] = place->starts[file] + file_rows[file];
    int64_t cell_bytes = size_product(shape_count(column->shape), number_bytes(column->type));
    Cells *cells = column->cells = cells_new(&table->storage, cell_bytes, 0);
    bool spills = needs_copy(column);
    cells->chunk =
        spills ? 0 : min64(column->source_columns[0]->chunk, table->working_bytes / 2 / cell_bytes);
    column->least = INFINITY;
    column->most = -INFINITY;
    bool fits = (spills || !stays_in_place(column)) &&
                storage_make_room(&table->storage, size_product(table->rows, cell_bytes));
    if (fits || spills)
        cells_reserve(cells, table->rows);
    cells->count = table->rows;
    if (fits)
        return storage_check(&table->storage, error) && read_through(place, cells->memory, true, error);
    cells->fetch = spills ? NULL : fetch;
    cells->source = place;
    int64_t bytes = size_product(min64(rows_at_once(column), table->rows), cell_bytes);
    char *scratch = allocate_large(bytes, "one row of the data", error);
    bool read = scratch && read_through(place, scratch, false, error);
    place->surveyed = true;
    free(scratch);
    return read;
}

void array_column_survey(Column *column)
{
    column->least = INFINITY;
    column->most = -INFINITY;
    Scan cells = {column->cells};
    for (int64_t row = 0; row < column->cells->count; row++)
        survey(column, scan_run(&cells, row, 1), shape_count(column->shape));
    scan_finish(&cells);
}

/* Leaves in `text` whatever is not a number. */
static void parse_values(Slice *text, Buffer *values)
{
    static const char separators[] = " \t\r\n,;[](){}";
    values->length = 0;
    while (text->length > 0) {
        Slice word = {text->bytes, 0};
        while (word.length < text->length && !strchr(separators, word.bytes[word.length]))
            word.length++;
        double value;
        if (word.length > 0 && !numeral_read_plain(word, '.', &value))
            return;
        if (word.length > 0)
            BUFFER_PUSH(values, double, value);
        *text = slice_from(*text, max64(word.length, 1));
    }
}

static int64_t count_first_values(const Column *text)
{
    TextScan cells = text_scan_start(text);
    Buffer values = {0};
    for (int64_t row = 0; values.length == 0 && row < text->table->rows; row++) {
        Slice cell = text_scan_at(&cells, row);
        parse_values(&cell, &values);
    }
    int64_t count = max64(BUFFER_COUNT(&values, double), 1);
    buffer_free(&values);
    text_scan_finish(&cells);
    return count;
}

static bool parse_row(const Column *text, Slice cell, int64_t row, Buffer *values, int64_t count,
                      Error *error)
{
    bool absent = missing_has_text(text->missing, cell, DECIMAL_POINT);
    parse_values(&cell, values);
    int64_t found = BUFFER_COUNT(values, double);
    if (!absent && cell.length == 0 && found == count)
        return true;
    double *gaps = buffer_resize(values, count * (int64_t)sizeof(double));
    for (int64_t i = 0; i < count; i++)
        gaps[i] = NAN;
    if (!absent && cell.length > 0)
        return table_reject(text->table, text, row, error,
                            "column '%s' is an array of numbers, but this row has '%s'", text->name,
                            slice_excerpt(cell).text);
    return absent || table_reject(text->table, text, row, error,
                                  "column '%s' is an array of %" PRId64 " numbers, but this row has %" PRId64,
                                  text->name, count, found);
}

Column *array_column_parse(const Column *text, int64_t count, bool known, Error *error)
{
    Table *table = text->table;
    count = known ? count : count_first_values(text);
    if (count > MAX_CELL_BYTES / 2) {
        error_set(error, STATUS_DATA, "column '%s' is text, which cannot hold arrays of %s numbers",
                  text->name, format_count(count).text);
        return NULL;
    }
    Column *column = region_copy(table->region, text, sizeof *text);
    column->form = FORM_ARRAY;
    column->shape = SHAPE(count);
    column->cells = cells_new(&table->storage, count * (int64_t)sizeof(double), 0);
    TextScan cells = text_scan_start(text);
    Buffer values = {0};
    bool going = true;
    for (int64_t row = 0; going && row < table->rows; row++) {
        going = parse_row(text, text_scan_at(&cells, row), row, &values, count, error);
        cells_append(column->cells, 1, values.bytes);
    }
    buffer_free(&values);
    text_scan_finish(&cells);
    array_column_survey(column);
    return going && storage_check(&table->storage, error) ? column : NULL;
}
