/* Finds the fewest columns that tell apart the rows of one time. */
#include <strings.h>

#include "data/parse/date.h"
#include "data/parse/period.h"
#include "data/survey/timeline.h"
#include "engine/core/random.h"

enum { SAMPLED_ROWS = 100000, MOST_KEYS = 4, MOST_COMBINED = 12, MONTHS = 12 };

/* A clock that is put back in autumn repeats an hour, so a few repeats do not count. */
static const double MOST_REPEATS = 0.01;

/* Seasons and weekdays come round again and again, as the names of series in a panel do. */
static bool names_seasons(const Profile *column)
{
    static const char *const words[] = {"winter",  "spring",    "summer",   "autumn", "fall",     "monday",
                                        "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"};
    if (column->content != CONTENT_CATEGORY || !column->spelt || column->distinct > MONTHS)
        return false;
    const int64_t rows = min64(column->present, SAMPLED_ROWS);
    TextScan cells = text_scan_start(column->spelt);
    int64_t seasons = 0, month_like = 0;
    for (int64_t row = 0; row < rows; row++) {
        const Slice cell = slice_trim_fully(text_scan_at(&cells, row));
        bool named = date_month_named(cell);
        for (int i = 0; cell.length >= 3 && i < COUNT_OF(words); i++)
            named |= strncasecmp(words[i], cell.bytes, (size_t)cell.length) == 0;
        seasons += named;
        month_like += date_month_named((Slice){cell.bytes, min64(cell.length, 3)}) > 0;
    }
    text_scan_finish(&cells);
    /* In Europe's other languages, at least a third of the months start as they do in English. */
    return seasons == rows || (column->distinct == MONTHS && 3 * month_like >= rows);
}

bool may_name_series(const Survey *survey, const Profile *column)
{
    bool names = column->content == CONTENT_CATEGORY || column->content == CONTENT_SENTENCE ||
                 (column->content == CONTENT_NUMBER && column->whole);
    return names && column != survey->target && !column->left_out && column->present == survey->rows &&
           column->distinct > 1 && !name_suggests_time(column->name) && !time_unit_named(column->name) &&
           !names_seasons(column);
}

static bool is_named(const Profile *column)
{
    return column->content != CONTENT_NUMBER || name_suggests_classes(column->name) || column->coded;
}

static uint64_t hash_row(Profile *const *columns, int64_t count, int64_t row)
{
    uint64_t hash = 0;
    for (int64_t i = 0; i < count; i++) {
        const double value = profile_value(columns[i], row) + 0.0; /* -0 is 0 */
        uint64_t bits;
        memcpy(&bits, &value, sizeof bits);
        hash = random_mix(hash, bits);
    }
    return hash;
}

typedef struct {
    int64_t row;
    uint64_t time; /* a hash */
} Sampled;

typedef struct {
    const Survey *survey;
    LIST(Sampled) sample;
    int64_t times; /* that are distinct, in the whole table */
    int64_t fewest_rows;
    ProfileList candidates;
    Profile *keys[MOST_KEYS], *best[MOST_KEYS];
    int64_t best_count; /* of series, or 0 */
} Search;

/* Rows are sampled by their time, which keeps those of one time together. */
static void sample_rows(Region *region, Search *search, ProfileList order)
{
    const int64_t rows = search->survey->rows;
    const uint64_t one_in = (uint64_t)divide_up(rows, SAMPLED_ROWS);
    Dictionary times = {0};
    for (int64_t row = 0; row < rows && search->sample.count < 2 * (int64_t)SAMPLED_ROWS; row++) {
        const uint64_t time = hash_row(order.items, order.count, row);
        if (row > 0 && time % one_in != search->sample.items[0].time % one_in)
            continue;
        APPEND(region, search->sample, (Sampled){row, time});
        dictionary_add(&times, (Slice){(const char *)&time, sizeof time});
    }
    search->times = order.count == 1 ? order.items[0]->distinct : times.count * (int64_t)one_in;
    dictionary_free(&times);
}

/* How many series the first `count` keys make; 0 if one of them has two rows at one time. */
static int64_t count_series(const Search *search, int count)
{
    const int64_t allowed = (int64_t)(MOST_REPEATS * (double)search->sample.count);
    Dictionary pairs = {0}, names = {0};
    int64_t seen = 0;
    for (; seen < search->sample.count && seen - pairs.count <= allowed; seen++) {
        const Sampled *at = &search->sample.items[seen];
        const uint64_t pair[] = {hash_row(search->keys, count, at->row), at->time};
        dictionary_add(&pairs, (Slice){(const char *)pair, sizeof pair});
        dictionary_add(&names, (Slice){(const char *)pair, sizeof *pair});
    }
    const int64_t series = count == 1 ? search->keys[0]->distinct : names.count;
    const bool apart = seen - pairs.count <= allowed;
    dictionary_free(&pairs);
    dictionary_free(&names);
    return apart ? series : 0;
}

/* Measurements may also tell the rows of one time apart, but make many series that each have few of the
 * times. */
static void weigh_keys(Search *search, int count)
{
    const int64_t rows = search->survey->rows;
    double combinations = 1;
    bool named = true;
    for (int i = 0; i < count; i++) {
        combinations *= (double)search->keys[i]->distinct;
        named &= is_named(search->keys[i]) || search->keys[i]->runs == search->keys[i]->distinct;
    }
    const int64_t series =
        2 * combinations * (double)search->times >= (double)rows ? count_series(search, count) : 0;
    if (series == 0 || series * search->fewest_rows >= rows ||
        (search->best_count && series >= search->best_count) ||
        !(named || (count == 1 ? 2 : 1.25) * (double)rows >= (double)series * (double)search->times))
        return;
    memcpy(search->best, search->keys, sizeof search->keys);
    search->best_count = series;
}

static void try_combinations(Search *search, int chosen, int count, int64_t first)
{
    if (chosen == count) {
        weigh_keys(search, count);
        return;
    }
    for (int64_t i = first; i < search->candidates.count && (count == 1 || i < MOST_COMBINED); i++) {
        search->keys[chosen] = search->candidates.items[i];
        try_combinations(search, chosen + 1, count, i + 1);
    }
}

/* Names come before plain numbers, and otherwise columns keep the source's order. */
static void list_candidates(Region *region, Search *search, ProfileList order)
{
    const Survey *survey = search->survey;
    for (int named = 1; named >= 0; named--) {
        for (int64_t i = 0; i < survey->columns.count; i++) {
            Profile *column = &survey->columns.items[i];
            bool usable = is_named(column) == named &&
                          column->distinct * search->fewest_rows < survey->rows &&
                          may_name_series(survey, column);
            for (int64_t k = 0; k < order.count; k++)
                usable &= column != order.items[k];
            if (usable)
                APPEND(region, search->candidates, column);
        }
    }
}

bool survey_try_order(Region *region, Survey *survey, ProfileList order, int64_t fewest_rows)
{
    Region scratch = {0};
    Search search = {survey, .fewest_rows = fewest_rows};
    sample_rows(&scratch, &search, order);
    list_candidates(&scratch, &search, order);
    int count = 0;
    if (search.times > fewest_rows)
        search.best_count = count_series(&search, 0);
    while (search.times > fewest_rows && !search.best_count && count < MOST_KEYS)
        try_combinations(&search, 0, ++count, 0);
    region_free(&scratch);
    if (!search.best_count)
        return false;
    survey->order = order;
    survey->series_count = search.best_count;
    for (int i = 0; i < count; i++)
        APPEND(region, survey->series, search.best[i]);
    return true;
}
