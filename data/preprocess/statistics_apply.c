/* Encodes rows by their classes' target statistics. */
#include <math.h>

#include "data/encoders/totals.h"
#include "data/preprocess/fitted.h"
#include "data/preprocess/statistics.h"
#include "engine/core/random.h"

enum { TENTHS = 10, MOST_OUTPUTS = 1 + MAX_TARGET_VALUES };

/* All training rows together. */
typedef struct {
    double rows, means[MAX_TARGET_VALUES];
} Prior;

/* Encodes one class, or one pair, of every row. */
typedef struct Statistic {
    Table *table;
    const TargetValues *targets; /* NULL if no row trains */
    const Prior *prior;
    Totals totals;
    double centres[MOST_OUTPUTS], spreads[MOST_OUTPUTS]; /* of the outputs over the training rows */
    Cells *entries;                                      /* int32_t: each row's in `totals`, or -1 */
    double *others; /* by entry and tenth: the totals of the training rows in the other tenths */
} Statistic;

/* The log count, then the smoothed means. A NULL `entry` has no rows. */
static void raw_outputs(const Statistic *s, const double *entry, double *outputs)
{
    const double count = entry ? entry[0] : 0;
    outputs[0] = log1p(count);
    for (int64_t i = 0; i < s->totals.values; i++)
        outputs[1 + i] = entry ? (entry[1 + i] - count * s->prior->means[i]) / (count + PRIOR_ROWS) : 0;
}

static Prior find_prior(const Totals *totals)
{
    Prior prior = {0};
    for (int32_t entry = 0; entry < totals->keys.count; entry++)
        prior.rows += *totals_entry(totals, entry);
    for (int32_t entry = 0; entry < totals->keys.count; entry++)
        for (int64_t i = 0; i < totals->values; i++)
            prior.means[i] += totals_entry(totals, entry)[1 + i] / prior.rows;
    return prior;
}

/*
 * The only row of a class sees no other, so its outputs are zeros, as are those of a pair that was not kept.
 * Where all classes are equally common, the counts differ only by chance, which must not be magnified.
 */
static void find_scales(Statistic *s)
{
    const double least_count_spread = 0.5;
    double outputs[MOST_OUTPUTS], squares[MOST_OUTPUTS] = {0};
    for (int32_t i = 0; i < s->totals.keys.count; i++) {
        const double *entry = totals_entry(&s->totals, i);
        const double share = entry[0] / s->prior->rows;
        raw_outputs(s, entry[0] > 1 ? entry : NULL, outputs);
        for (int64_t k = 0; k <= s->totals.values; k++) {
            s->centres[k] += share * outputs[k];
            squares[k] += share * outputs[k] * outputs[k];
        }
    }
    for (int64_t k = 0; k <= s->totals.values; k++) {
        const double variance = squares[k] - s->centres[k] * s->centres[k];
        s->spreads[k] = variance > 1e-12 ? sqrt(variance) : 1;
    }
    s->spreads[0] = fmax(s->spreads[0], least_count_spread);
}

static void scaled_outputs(const Statistic *s, const double *entry, float *cell)
{
    double outputs[MOST_OUTPUTS];
    raw_outputs(s, entry, outputs);
    for (int64_t k = 0; k <= s->totals.values; k++)
        cell[k] = (float)((outputs[k] - s->centres[k]) / s->spreads[k]);
}

static void find_entries(Statistic *s, KeyScan keys)
{
    Scan entries = {s->entries = cells_new(&s->table->storage, sizeof(int32_t), s->table->rows)};
    for (int64_t row = 0; row < s->table->rows; row++)
        SCAN_SET(&entries, int32_t, row, totals_find(&s->totals, key_scan_at(&keys, row)));
    key_scan_finish(&keys);
    scan_finish(&entries);
}

/* Where the row's totals are among `others`; NULL if it does not train. */
static double *others_of(const Statistic *s, int64_t row, int32_t entry)
{
    if (!s->targets || entry < 0 || row >= s->targets->cells->count || !row_trains(s->table, row))
        return NULL;
    const int64_t tenth = (int64_t)(random_mix(0x7e47, (uint64_t)row) % TENTHS);
    return s->others + ((int64_t)entry * TENTHS + tenth) * (1 + s->totals.values);
}

/* From this table's rows and not from the stored totals, which a model that trains on got from other rows. */
static bool total_other_tenths(Statistic *s, Error *error)
{
    const int64_t width = 1 + s->totals.values, count = max64(1, s->totals.keys.count) * TENTHS * width;
    s->others = allocate_large(count * (int64_t)sizeof *s->others, "target statistics", error);
    TRY(s->others);
    memset(s->others, 0, (size_t)count * sizeof *s->others);
    Scan entries = {s->entries}, targets = {s->targets->cells};
    for (int64_t row = 0; row < targets.cells->count; row++) {
        double *own = others_of(s, row, SCAN_GET(&entries, int32_t, row));
        if (own)
            totals_add_row(own, scan_run(&targets, row, 1), s->totals.values);
    }
    scan_finish(&entries);
    scan_finish(&targets);
    for (double *tenths = s->others; tenths < s->others + count; tenths += TENTHS * width)
        for (int64_t k = 0; k < width; k++) {
            double all = 0;
            for (int64_t tenth = 0; tenth < TENTHS; tenth++)
                all += tenths[tenth * width + k];
            for (int64_t tenth = 0; tenth < TENTHS; tenth++)
                tenths[tenth * width + k] = all - tenths[tenth * width + k];
        }
    return true;
}

static void write_outputs(const Statistic *s, Cells *cells, int64_t first)
{
    Scan entries = {s->entries}, out = {cells};
    for (int64_t row = 0; row < cells->count; row++) {
        const int32_t entry = SCAN_GET(&entries, int32_t, row);
        const double *others = others_of(s, row, entry);
        scaled_outputs(s,
                       others      ? others
                       : entry < 0 ? NULL
                                   : totals_entry(&s->totals, entry),
                       (float *)scan_edit(&out, row) + first);
    }
    scan_finish(&entries);
    scan_finish(&out);
}

/* Some rows with new classes are normal, at about the share of training rows that were alone in theirs. */
static void warn_if_mostly_unseen(const Feature *feature, const Statistic *s)
{
    enum { ENOUGH_ROWS = 20 };
    if (s->table->rows < ENOUGH_ROWS)
        return;
    int64_t lone = 0, unseen = 0;
    for (int32_t entry = 0; entry < s->totals.keys.count; entry++)
        lone += *totals_entry(&s->totals, entry) <= 1;
    Scan entries = {s->entries};
    for (int64_t row = 0; row < s->table->rows; row++)
        unseen += SCAN_GET(&entries, int32_t, row) < 0;
    scan_finish(&entries);
    const double share = (double)unseen / (double)s->table->rows, usual = (double)lone / s->prior->rows;
    if (share > (1 + usual) / 2)
        report_warning(s->table->reporter,
                       "column '%s' has a class that training did not see in %.0f%% of the rows, where about "
                       "%.0f%% were to be expected; the model does without it there, so check the source",
                       feature->name, 100 * share, 100 * usual);
}

static bool encode_statistic(Statistic *s, KeyScan keys, Cells *cells, int64_t first, Error *error)
{
    find_entries(s, keys);
    if (s->targets)
        TRY(total_other_tenths(s, error));
    write_outputs(s, cells, first);
    return true;
}

/* Of the first `count` inputs. */
static const Feature *find_partner(FeatureList inputs, int64_t count, const char *name)
{
    for (int64_t i = 0; i < count; i++)
        if (text_equal(inputs.items[i]->name, name))
            return inputs.items[i];
    return NULL;
}

/* `prior` is set by the first statistic, and serves the later ones. Free the totals, whatever comes of it. */
static bool read_statistic(const TargetStatistics *stored, int64_t index, Prior *prior, Statistic *s)
{
    *s = (Statistic){.prior = prior, .totals = {stored->targets.count}};
    TRY(totals_read(stored->totals.items[index], &s->totals));
    if (index == 0)
        *prior = find_prior(&s->totals);
    find_scales(s);
    return true;
}

void statistics_index(const Feature *stored)
{
    Region *region = stored->region;
    TargetStatistics *statistics = category_statistics(stored);
    Statistic *all = NEW_ARRAY(region, Statistic, statistics->totals.count);
    Prior *prior = NEW(region, Prior);
    bool sound = true;
    for (int64_t i = 0; sound && i < statistics->totals.count; i++) {
        Totals *totals = &all[i].totals;
        sound = read_statistic(statistics, i, prior, &all[i]);
        char *entries = region_copy(region, totals->entries.bytes, (size_t)totals->entries.length);
        free(totals->entries.bytes);
        totals->entries.bytes = entries;
        totals->keys = dictionary_move(region, &totals->keys);
    }
    statistics->indexed = sound ? all : NULL;
}

/* The feature's own statistic comes first, and then one for each partner. */
static bool encode_feature(FeatureList inputs, int64_t index, const TargetValues *targets, Error *error)
{
    Feature *feature = inputs.items[index];
    Table *table = feature->table;
    const TargetStatistics *stored = category_statistics(feature);
    Cells *cells =
        cells_new(&table->storage, shape_last(feature->field.shape) * (int64_t)sizeof(float), table->rows);
    Prior prior;
    for (int64_t i = 0; i < stored->totals.count; i++) {
        const Feature *partner = i ? find_partner(inputs, index, stored->partners.items[i - 1]) : NULL;
        Statistic s = stored->indexed ? stored->indexed[i] : (Statistic){0};
        const bool sound = (stored->indexed || read_statistic(stored, i, &prior, &s)) &&
                           (i == 0 || partner) && (!targets || targets->count == stored->targets.count);
        s.table = table;
        s.targets = targets;
        if (!sound)
            error_set(error, STATUS_DATA, "the target statistics of column '%s' are damaged", feature->name);
        const bool encoded =
            sound ? encode_statistic(&s, key_scan_start(feature->cells, partner ? partner->cells : NULL),
                                     cells, i * (1 + s.totals.values), error)
                  : fitted_fail(error);
        if (encoded && i == 0 && !targets)
            warn_if_mostly_unseen(feature, &s);
        if (!stored->indexed)
            totals_free(&s.totals);
        cells_release(s.entries);
        free(s.others);
        TRY(encoded);
    }
    feature->cells = cells;
    return true;
}

bool statistics_apply(Plan *plan, bool has_training_rows, Error *error)
{
    FeatureList inputs = {0}, targets = {0};
    for (int64_t i = 0; i < plan->features.count; i++) {
        Feature *feature = plan->features.items[i];
        if (category_statistics(feature))
            APPEND(plan->region, inputs, feature);
        else if (feature->is_target)
            APPEND(plan->region, targets, feature);
    }
    TargetValues values;
    if (has_training_rows && inputs.count > 0)
        TRY(target_values_measure(plan, targets, inputs.items[0], &values, error));
    /* Partners come earlier, so going backwards finds their cells still holding classes. */
    for (int64_t i = inputs.count - 1; i >= 0; i--)
        TRY(encode_feature(inputs, i, has_training_rows ? &values : NULL, error));
    return true;
}

static StatisticTable tabulate(Region *region, Statistic *s, const char *partner)
{
    const int32_t count = s->totals.keys.count;
    StatisticTable table = {partner, .width = 1 + s->totals.values};
    float *rows = NEW_ARRAY(region, float, (count + 1) * table.width);
    for (int32_t entry = 0; entry < count; entry++) {
        APPEND(region, table.keys, totals_key(&s->totals, entry));
        scaled_outputs(s, totals_entry(&s->totals, entry), rows + entry * table.width);
    }
    scaled_outputs(s, NULL, rows + count * table.width);
    table.rows = rows;
    return table;
}

bool statistics_tabulate(Region *region, const Feature *feature, StatisticTables *tables)
{
    const TargetStatistics *stored = category_statistics(feature);
    Prior prior;
    for (int64_t i = 0; i < stored->totals.count; i++) {
        Statistic s;
        const bool read = read_statistic(stored, i, &prior, &s);
        if (read)
            APPEND(region, *tables, tabulate(region, &s, i ? stored->partners.items[i - 1] : NULL));
        totals_free(&s.totals);
        TRY(read);
    }
    return true;
}
