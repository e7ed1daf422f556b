/* Counts later rows in the bins of a profile. */
#include "data/encoders/category.h"
#include "data/encoders/text.h"
#include "data/preprocess/drift.h"
#include "data/preprocess/timing.h"

static size_t tally_bytes(const DriftProfile *profile)
{
    return sizeof(DriftTally) + (size_t)profile->columns.count * sizeof(ColumnCounts);
}

DriftTally *drift_tally_open(const DriftProfile *profile)
{
    DriftTally *tally = allocate(tally_bytes(profile));
    tally->profile = profile;
    return tally;
}

void drift_tally_close(DriftTally *tally)
{
    free(tally);
}

void drift_tally_clear(DriftTally *tally)
{
    const DriftProfile *profile = tally->profile;
    memset(tally, 0, tally_bytes(profile));
    tally->profile = profile;
}

void drift_tally_merge(DriftTally *tally, const DriftTally *other)
{
    assert(tally->profile == other->profile);
    tally->rows += other->rows;
    tally->unusable += other->unusable;
    for (int64_t i = 0; i < tally->profile->columns.count; i++) {
        ColumnCounts *sum = &tally->columns[i];
        const ColumnCounts *more = &other->columns[i];
        sum->gaps += more->gaps;
        sum->unreadable += more->unreadable;
        sum->outside += more->outside;
        sum->unseen += more->unseen;
        sum->words += more->words;
        for (int bin = 0; bin < MAX_DRIFT_BINS; bin++)
            sum->bins[bin] += more->bins[bin];
    }
}

/* Walks over a table's rows, less those at the end of each series that only hold a place for its forecast. */
typedef struct {
    const Plan *plan;
    const Column *history; /* a target's past, or NULL */
    Scan marks;
    int64_t row, future, end; /* the last two are of the row's series */
} RowWalk;

static const Column *find_history(const Plan *plan)
{
    for (int64_t i = 0; plan->window.horizon > 0 && i < plan->features.count; i++)
        if (feature_is_history(plan, plan->features.items[i]))
            return plan->features.items[i]->column;
    return NULL;
}

static uint8_t marks_at(RowWalk *walk, int64_t row)
{
    return SCAN_GET(&walk->marks, uint8_t, row);
}

static void enter_series(RowWalk *walk)
{
    const int64_t rows = walk->plan->table->rows, horizon = walk->plan->window.horizon;
    walk->row = walk->end;
    walk->end = walk->plan->table->windowed ? walk->row + 1 : rows;
    while (walk->end < rows && !(marks_at(walk, walk->end) & ROW_STARTS_SERIES))
        walk->end++;
    walk->future = walk->end;
    while (walk->plan->table->windowed && walk->future > max64(walk->row, walk->end - horizon) &&
           ((marks_at(walk, walk->future - 1) & ROW_NO_TARGET) ||
            (walk->history && column_is_blank(walk->history, walk->future - 1))))
        walk->future--;
}

/* Moves to the next row. After the last it frees what it holds, and gives false. */
static bool walk_on(RowWalk *walk)
{
    for (walk->row++; walk->row >= walk->future; enter_series(walk)) {
        if (walk->end == walk->plan->table->rows) {
            scan_finish(&walk->marks);
            return false;
        }
    }
    return true;
}

static void count_classes(RowWalk walk, ProbeScan *scan, const ProfiledColumn *column, ColumnCounts *counts)
{
    const Dictionary *values = category_values(scan->probe.feature);
    int64_t *rows = allocate((size_t)values->count * sizeof *rows);
    while (walk_on(&walk)) {
        const double code = probe_scan_at(scan, walk.row);
        ++*(code < values->count ? &rows[(int32_t)code] : &counts->gaps);
    }
    for (int32_t code = 0; code < values->count; code++) {
        const Slice value = dictionary_text(values, code);
        const int32_t found = category_find_class(&column->known, scan->probe.column, value);
        Label room;
        const Slice name =
            probe_class_name(scan->probe, found < 0 ? value : dictionary_text(&column->known, found), &room);
        counts->bins[binning_place_class(&column->binning, name)] += rows[code];
        counts->unseen += found < 0 && !column->binning.movement ? rows[code] : 0;
    }
    free(rows);
}

static void count_words(const Feature *feature, const Dictionary *known, ColumnCounts *counts)
{
    const Dictionary *words = ((const TextState *)feature->state)->words;
    Scan codes = {feature->heap};
    for (int64_t i = 0; i < feature->heap->count; i++)
        counts->unseen += dictionary_find(known, dictionary_text(words, SCAN_GET(&codes, int32_t, i))) < 0;
    counts->words += feature->heap->count;
    scan_finish(&codes);
}

/* Loading has made gaps of the cells that are no numbers, but it has counted them. */
static void count_amounts(RowWalk walk, ProbeScan *scan, const Binning *binning, ColumnCounts *counts)
{
    const int64_t gaps_before = counts->gaps;
    while (walk_on(&walk))
        counts_add(counts, binning, probe_scan_at(scan, walk.row));
    const int64_t mistyped = min64(scan->probe.column->others, counts->gaps - gaps_before);
    counts->gaps -= mistyped;
    counts->unreadable += mistyped;
}

static bool count_probe(RowWalk walk, Probe probe, const ProfiledColumn *column, ColumnCounts *counts,
                        Error *error)
{
    const Feature *feature = probe.feature;
    if (probe_measure(probe) != column->binning.measure)
        return fail(error, STATUS_DATA, "the model file's profile does not fit the encoder of '%.100s'",
                    feature->name);
    ProbeScan scan = probe_scan_start(probe, column->binning.measure);
    if (scan.measure == MEASURE_CLASS)
        count_classes(walk, &scan, column, counts);
    else
        count_amounts(walk, &scan, &column->binning, counts);
    probe_scan_finish(&scan);
    if (scan.measure == MEASURE_LENGTH && column->known.count > 0)
        count_words(feature, &column->known, counts);
    return true;
}

static bool count_series(RowWalk walk, const ProfiledColumn *column, ColumnCounts *counts, Error *error)
{
    Column *cells = walk.plan->series.items[column->series_place];
    SeriesProbe series;
    const bool counted = series_probe_open(&series, cells, error) &&
                         count_probe(walk, (Probe){&series.feature, cells}, column, counts, error);
    series_probe_close(&series);
    return counted;
}

static bool count_column(RowWalk walk, const DriftProfile *profile, const ProfiledColumn *column,
                         ColumnCounts *counts, Error *error)
{
    if (column->binning.is_series)
        return count_series(walk, column, counts, error);
    const FeatureList *features =
        preprocessor_find_prepared(profile->preprocessors.items[column->member], walk.plan->table);
    assert(features);
    const Feature *feature = features->items[column->feature];
    const Column *cells = column->operand < 0 ? feature->column : feature->operands.items[column->operand];
    return count_probe(walk, (Probe){feature, cells}, column, counts, error);
}

bool drift_tally_add(DriftTally *tally, const Table *table, Error *error)
{
    const DriftProfile *profile = tally->profile;
    const PreparedTable *prepared = prepared_table_of(table);
    assert(table->predicting && !prepared->consumed);
    const RowWalk start = {&prepared->plan, find_history(&prepared->plan), {table->marks.cells}};
    for (RowWalk walk = start; walk_on(&walk); tally->rows++)
        tally->unusable += (marks_at(&walk, walk.row) & (ROW_BAD | ROW_INCOMPLETE)) != 0;
    for (int64_t i = 0; i < profile->columns.count; i++)
        TRY(count_column(start, profile, &profile->columns.items[i], &tally->columns[i], error));
    return storage_check(&table->storage, error);
}
