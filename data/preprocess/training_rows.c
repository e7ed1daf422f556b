/* Hashes rows by their cells as written, so that neither their place nor their encoding matters. */
#include "data/preprocess/training_rows.h"

#include <math.h>
#include <xxhash.h>

enum { SAMPLE_ROWS = 256, HASHED_COLUMNS = 32 };
enum { FEWEST_MATCHES = 3 };       /* one or two may be mere duplicates */
enum { MOST_REPEATS_PERCENT = 2 }; /* beyond it, a table has too few different rows to tell them apart */

typedef struct {
    const Column *column;
    TextScan scan; /* `spans` walks the cells of any form */
} ColumnReader;

typedef struct {
    ColumnReader readers[HASHED_COLUMNS];
    int count;
} RowHasher;

/* Of a wide table, evenly spaced columns that end with the last target. */
static void hasher_start(RowHasher *hasher, const Plan *plan)
{
    const int64_t spacing = max64(1, divide_up(plan->features.count, HASHED_COLUMNS));
    hasher->count = 0;
    for (int64_t i = plan->features.count - 1; i >= 0; i -= spacing) {
        const Column *column = plan->features.items[i]->column;
        if (column)
            hasher->readers[hasher->count++] = (ColumnReader){column, text_scan_start_in_place(column)};
    }
}

static void hasher_finish(RowHasher *hasher)
{
    for (int i = 0; i < hasher->count; i++)
        text_scan_finish(&hasher->readers[i].scan);
}

static Slice cell_bytes(ColumnReader *reader, int64_t row)
{
    if (reader->column->form == FORM_TEXT)
        return slice_trim_fully(text_scan_at(&reader->scan, row));
    return (Slice){scan_run(&reader->scan.spans, row, 1), reader->column->cells->cell_bytes};
}

/* 48 bits, which a JSON number holds exactly. */
static int64_t hash_row(RowHasher *hasher, int64_t row)
{
    uint64_t hash = 0;
    for (int i = 0; i < hasher->count; i++) {
        const Slice cell = cell_bytes(&hasher->readers[i], row);
        hash = XXH3_64bits_withSeed(cell.bytes, (size_t)cell.length, hash);
    }
    return (int64_t)(hash >> 16);
}

TrainingRows training_rows_sample(const Plan *plan)
{
    Table *table = plan->table;
    const int64_t rows = table->sources[SPLIT_TRAIN].rows, stretches = min64(rows, SAMPLE_ROWS);
    TrainingRows sample = {0};
    if (table->version < PREPROCESSING_V2) /* format 1 has no place for them */
        return sample;
    RowHasher hasher;
    hasher_start(&hasher, plan);
    for (int64_t stretch = 0; stretch < stretches; stretch++) {
        const int64_t end = (stretch + 1) * rows / stretches;
        int64_t row = stretch * rows / stretches;
        while (row < end && !row_trains(table, row))
            row++;
        if (row < end)
            APPEND(plan->region, sample.hashes, hash_row(&hasher, row));
    }
    sample.count = table_count_training_rows(table);
    hasher_finish(&hasher);
    return sample;
}

void training_rows_seek(const Plan *plan, double shares[SPLIT_COUNT])
{
    Table *table = plan->table;
    const IntegerList hashes = plan->training_rows.hashes;
    Dictionary sample = {0};
    for (int64_t i = 0; i < min64(hashes.count, SAMPLE_ROWS); i++)
        dictionary_add(&sample, (Slice){(const char *)&hashes.items[i], sizeof(int64_t)});

    bool found[SPLIT_COUNT][SAMPLE_ROWS] = {0};
    int64_t rows[SPLIT_COUNT] = {0};
    RowHasher hasher;
    hasher_start(&hasher, plan);
    for (int64_t row = 0; sample.count > 0 && row < table->rows; row++) {
        const int64_t hash = hash_row(&hasher, row);
        const int32_t entry = dictionary_find(&sample, (Slice){(const char *)&hash, sizeof hash});
        const Split split = row_split(table, row);
        if (split == SPLIT_NONE)
            continue;
        rows[split]++;
        if (entry >= 0)
            found[split][entry] = true;
    }
    hasher_finish(&hasher);

    /* A sampled row that still trains has not moved: its held-out twin is a duplicate. */
    const bool repetitive = 100 * (hashes.count - sample.count) > MOST_REPEATS_PERCENT * hashes.count;
    const bool can_tell = sample.count > 0 && (rows[SPLIT_TRAIN] > 0 || !repetitive);
    for (Split split = SPLIT_VALIDATION; split < SPLIT_COUNT; split++) {
        int64_t moved = 0;
        for (int32_t entry = 0; entry < sample.count; entry++)
            moved += found[split][entry] && !found[SPLIT_TRAIN][entry];
        const double estimate = (double)moved / (double)hashes.count * (double)plan->training_rows.count;
        shares[split] = !can_tell                ? NAN
                        : moved < FEWEST_MATCHES ? 0
                                                 : fmin(1, estimate / (double)rows[split]);
    }
    dictionary_free(&sample);
}
