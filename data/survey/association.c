/* Tests whether a doubtful column says anything about the target, by Pearson's chi-squared statistic. */
#include <math.h>

#include "data/survey/parts.h"

enum { QUARTILES = 4, MOST_TOKENS_A_ROW = 64, DEVIATIONS = 4 };

/* A row of the class `outcome` has the token or quartile `clue`. */
typedef struct {
    int32_t clue, outcome;
} Pair;

/* The sampled rows in which the column has a value, and the target's class or quartile in each. */
typedef struct {
    Region region;
    IntegerList rows;
    int32_t *outcomes;
    LIST(Pair) pairs;
} Contingency;

static int compare_doubles(const void *left, const void *right)
{
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static int compare_pairs(const void *left, const void *right)
{
    const Pair *a = left, *b = right;
    return a->clue != b->clue ? a->clue - b->clue : a->outcome - b->outcome;
}

/* Numbers each row's class, or for amounts its quartile, from 0 and below the count of rows. */
static int32_t *classify(Region *region, const Profile *column, IntegerList rows)
{
    int32_t *classes = NEW_ARRAY(region, int32_t, rows.count);
    double *sorted = NEW_ARRAY(region, double, rows.count);
    for (int64_t i = 0; i < rows.count; i++)
        sorted[i] = profile_value(column, rows.items[i]);
    qsort(sorted, (size_t)rows.count, sizeof *sorted, compare_doubles);
    Dictionary seen = {0};
    for (int64_t i = 0; i < rows.count; i++) {
        double value = profile_value(column, rows.items[i]), quartile = 0;
        for (int k = 1; k < QUARTILES; k++)
            quartile += value > sorted[k * rows.count / QUARTILES];
        const double key = column->content == CONTENT_NUMBER ? quartile : value;
        classes[i] = dictionary_add(&seen, (Slice){(const char *)&key, sizeof key});
    }
    dictionary_free(&seen);
    return classes;
}

/* False, with nothing to free, if there are no rows to go by. */
static bool contingency_start(Contingency *table, const Survey *survey, const Profile *column)
{
    *table = (Contingency){0};
    if (survey->target->content > CONTENT_CATEGORY)
        return false;
    const IntegerList sampled = survey_sample_rows(&table->region, survey->target);
    for (int64_t i = 0; i < sampled.count; i++)
        if (!isnan(profile_value(column, sampled.items[i])))
            APPEND(&table->region, table->rows, sampled.items[i]);
    if (table->rows.count == 0) {
        region_free(&table->region);
        return false;
    }
    table->outcomes = classify(&table->region, survey->target, table->rows);
    return true;
}

/* Whether the pairs are far from what chance gives. It frees the table. */
static bool contingency_finish(Contingency *table)
{
    const int64_t rows = table->rows.count, count = table->pairs.count;
    const Pair *pairs = table->pairs.items;
    double *shares = NEW_ARRAY(&table->region, double, rows), classes = 0, statistic = 0, freedom = 0;
    for (int64_t i = 0; i < rows; i++) {
        classes += shares[table->outcomes[i]] == 0;
        shares[table->outcomes[i]] += 1 / (double)rows;
    }
    if (count > 1)
        qsort(table->pairs.items, (size_t)count, sizeof *pairs, compare_pairs);
    for (int64_t first = 0, end = 0; first < count; first = end) {
        double sum = 0;
        for (int64_t start = first; end < count && pairs[end].clue == pairs[first].clue; start = end) {
            while (end < count && compare_pairs(&pairs[end], &pairs[start]) == 0)
                end++;
            sum += pow((double)(end - start), 2) / shares[pairs[start].outcome];
        }
        const double seen = (double)(end - first);
        statistic += seen > 1 ? sum / seen - seen : 0;
        freedom += seen > 1 ? classes - 1 : 0;
    }
    region_free(&table->region);
    return freedom > 0 && statistic > freedom + DEVIATIONS * sqrt(2 * freedom);
}

bool amounts_tell_target(const Survey *survey, const Profile *column)
{
    Contingency table;
    if (!contingency_start(&table, survey, column))
        return false;
    const int32_t *quartiles = classify(&table.region, column, table.rows);
    for (int64_t i = 0; i < table.rows.count; i++)
        APPEND(&table.region, table.pairs, (Pair){quartiles[i], table.outcomes[i]});
    return contingency_finish(&table);
}

bool tokens_tell_target(const Survey *survey, const Profile *column, TokenRule rule)
{
    Contingency table;
    Tokenizer tokenizer;
    if (!contingency_start(&table, survey, column))
        return false;
    if (!tokenizer_open(&tokenizer, rule, true, NULL, &(Error){0}))
        return contingency_finish(&table);
    Dictionary tokens = {0};
    IntegerList last_seen = {0}; /* by token, since one counts once in a row */
    APPEND(&table.region, last_seen, -1);
    TextScan cells = text_scan_start(column->spelt);
    for (int64_t i = 0; i < table.rows.count; i++) {
        Slice token;
        tokenizer_start(&tokenizer, text_scan_at(&cells, table.rows.items[i]));
        for (int taken = 0; taken < MOST_TOKENS_A_ROW && tokenizer_next(&tokenizer, &token); taken++) {
            const int32_t code = dictionary_add(&tokens, token);
            while (last_seen.count <= code)
                APPEND(&table.region, last_seen, -1);
            if (last_seen.items[code] != i)
                APPEND(&table.region, table.pairs, (Pair){code, table.outcomes[i]});
            last_seen.items[code] = i;
        }
    }
    text_scan_finish(&cells);
    dictionary_free(&tokens);
    tokenizer_close(&tokenizer);
    return contingency_finish(&table);
}
