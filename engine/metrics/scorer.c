/* Feeds the real rows of each outcome to the losses and metrics, and names their values. */
#include "engine/metrics/scorer.h"

#include <stdlib.h>
#include <string.h>

/* All sums lie in one array: the penalty's pair, then for each objective its loss's pair and its metrics'
 * sums. */
enum { TOTAL, COUNT, PAIR };

enum { EXACT_AT_ONCE = 8192 }; /* values */

typedef struct {
    const Objective *objective;
    double *loss;
    double **sums; /* by metric */
    bool ranks;
    Ranking ranking;
    double *rescale;
    double *exact; /* room for the targets as written, where those are scored */
} Sheet;

struct Scorer {
    Region region;
    Dataset *dataset;
    Split split;
    bool training;
    double *sums;
    int64_t sum_count;
    LIST(Sheet) sheets; /* by objective */
    Text sentence, reference;
};

static int64_t sums_of(const Objective *objective, int64_t index)
{
    const Metric *metric = metric_of(&objective->metrics.items[index]);
    return metric->sums + metric->sums_per_column * shape_last(objective->output->shape);
}

static bool needs_ranking(const Objective *objective)
{
    bool ranks = objective->target->tunes_threshold;
    for (int64_t i = 0; i < objective->metrics.count; i++)
        ranks |= metric_of(&objective->metrics.items[i])->ranks;
    return ranks;
}

int64_t scorer_memory_bytes(ObjectiveList objectives, int64_t examples)
{
    int64_t bytes = 0;
    for (const Objective *o = objectives.items; o < objectives.items + objectives.count; o++)
        if (needs_ranking(o))
            bytes += size_product(examples, RANKING_BYTES * shape_count(o->target->shape));
    return bytes;
}

Scorer *scorer_new(ObjectiveList objectives, Dataset *dataset, Split split, bool training)
{
    Scorer *scorer = allocate(sizeof *scorer);
    *scorer = (Scorer){.dataset = dataset, .split = split, .training = training, .sum_count = PAIR};
    const Objective *end = objectives.items + objectives.count;
    for (const Objective *objective = objectives.items; objective < end; objective++) {
        scorer->sum_count += PAIR;
        for (int64_t i = 0; i < objective->metrics.count; i++)
            scorer->sum_count += sums_of(objective, i);
    }
    scorer->sums = NEW_ARRAY(&scorer->region, double, scorer->sum_count);
    double *next = scorer->sums + PAIR;
    for (const Objective *objective = objectives.items; objective < end; objective++) {
        Sheet sheet = {objective, next, NEW_ARRAY(&scorer->region, double *, objective->metrics.count),
                       needs_ranking(objective)};
        if (!training && dataset && dataset->has_exact_values[objective->field])
            sheet.exact = NEW_ARRAY(&scorer->region, double,
                                    max64(EXACT_AT_ONCE, shape_count(objective->target->shape)));
        next += PAIR;
        for (int64_t i = 0; i < objective->metrics.count; next += sums_of(objective, i++))
            sheet.sums[i] = next;
        APPEND(&scorer->region, scorer->sheets, sheet);
    }
    return scorer;
}

void scorer_free(Scorer *scorer)
{
    if (!scorer)
        return;
    for (int64_t i = 0; i < scorer->sheets.count; i++)
        free(scorer->sheets.items[i].ranking.keys);
    text_free(&scorer->sentence);
    text_free(&scorer->reference);
    region_free(&scorer->region);
    free(scorer);
}

void scorer_reset(Scorer *scorer)
{
    memset(scorer->sums, 0, (size_t)scorer->sum_count * sizeof *scorer->sums);
    for (int64_t i = 0; i < scorer->sheets.count; i++)
        scorer->sheets.items[i].ranking.count = 0;
}

static double scale_of(const Field *field, int64_t column)
{
    return column < field->scale.count ? field->scale.items[column] : 1;
}

void scorer_use_scales(Scorer *scorer, const Schema *schema)
{
    for (Sheet *sheet = scorer->sheets.items; sheet < scorer->sheets.items + scorer->sheets.count; sheet++) {
        const Field *own = sheet->objective->target;
        for (int64_t i = schema->input_count; i < schema->fields.count; i++) {
            const Field *other = &schema->fields.items[i];
            if (!text_equal(own->name, other->name) || own->kind != FIELD_NUMBERS ||
                (!own->scale.count && !other->scale.count))
                continue;
            /* No factor leads from a logarithmic scale to a linear one, and NaN fails any gate. */
            sheet->rescale = NEW_ARRAY(&scorer->region, double, shape_last(own->shape));
            for (int64_t column = 0; column < shape_last(own->shape); column++)
                sheet->rescale[column] = own->logarithmic == other->logarithmic
                                             ? scale_of(own, column) / scale_of(other, column)
                                             : NAN;
        }
    }
}

static bool reports(const Scorer *scorer, const Choice *metric)
{
    return !(scorer->training && metric_of(metric)->decodes);
}

bool scorer_needs_sentences(const Scorer *scorer)
{
    for (const Sheet *sheet = scorer->sheets.items; sheet < scorer->sheets.items + scorer->sheets.count;
         sheet++)
        for (int64_t i = 0; !scorer->training && i < sheet->objective->metrics.count; i++)
            if (metric_of(&sheet->objective->metrics.items[i])->decodes)
                return true;
    return false;
}

/* The op's losses are in the model's own scale, so a loss on the error is worked out anew for another one. */
static double total_loss(const Sample *sample)
{
    const LossRule rule = sample->objective->rule;
    double total = 0;
    if (!sample->rescale || loss_type(&sample->objective->loss)->link != ACTIVATION_LINEAR) {
        for (int64_t row = 0; row < sample->rows; row++)
            total += sample->losses[2 * row];
        return total;
    }
    assert(sample->predictions && sample->numbers); /* only a target of numbers is rescaled */
    for (int64_t at = 0; at < sample->rows * sample->width; at++) {
        double miss = (sample->predictions[at] - sample->numbers[at]) * sample->rescale[at % sample->width];
        total += loss_value(rule, (float)miss, 0);
    }
    return total / (double)sample->width;
}

static void add_to_metrics(const Sheet *sheet, const Sample *sample, bool decoded)
{
    for (int64_t i = 0; i < sheet->objective->metrics.count; i++) {
        const Choice *choice = &sheet->objective->metrics.items[i];
        if (metric_of(choice)->add && metric_of(choice)->decodes == decoded)
            metric_of(choice)->add(choice->spec, sample, sheet->sums[i]);
    }
}

static bool add_rows(Sheet *sheet, const TargetOutcome *outcome, int64_t first, int64_t rows, Error *error)
{
    const Objective *objective = sheet->objective;
    const int64_t width = shape_last(objective->output->shape);
    Sample sample = {objective,
                     rows,
                     width,
                     outcome->losses + 2 * first,
                     .exact = sheet->exact,
                     .rescale = sheet->rescale};
    if (outcome->predictions)
        sample.predictions = outcome->predictions + first * width;
    if (objective->target->kind == FIELD_NUMBERS)
        sample.numbers = (const float *)outcome->targets + first * width;
    else
        sample.classes = (const int32_t *)outcome->targets + first;
    sheet->loss[TOTAL] += total_loss(&sample);
    sheet->loss[COUNT] += (double)rows;
    add_to_metrics(sheet, &sample, false);
    return !sheet->ranks || ranking_add(&sheet->ranking, &sample, error);
}

static bool add_exact_rows(const Scorer *scorer, Sheet *sheet, const Outcome *outcome,
                           const TargetOutcome *target, Error *error)
{
    Dataset *dataset = scorer->dataset;
    const int64_t at_once = max64(1, EXACT_AT_ONCE / shape_count(sheet->objective->target->shape));
    for (int64_t first = 0; first < outcome->count; first += at_once) {
        const int64_t count = min64(at_once, outcome->count - first);
        TRY(dataset->exact_values(dataset, scorer->split, sheet->objective->field, outcome->examples + first,
                                  count, sheet->exact, error));
        TRY(add_rows(sheet, target, first * target->rows, count * target->rows, error));
    }
    return true;
}

static bool add_sentence(Scorer *scorer, const Sheet *sheet, Sentence sentence, int64_t example, Error *error)
{
    Dataset *dataset = scorer->dataset;
    text_clear(&scorer->sentence);
    text_clear(&scorer->reference);
    dataset->decode(dataset, sheet->objective->field, sentence.tokens, sentence.count, &scorer->sentence);
    if (!dataset->reference(dataset, scorer->split, sheet->objective->field, example, &scorer->reference,
                            error))
        return false;
    Sample sample = {.sentence = text_string(&scorer->sentence),
                     .reference = text_string(&scorer->reference)};
    add_to_metrics(sheet, &sample, true);
    return true;
}

bool scorer_add(Scorer *scorer, const Outcome *outcome, Error *error)
{
    scorer->sums[TOTAL] += outcome->penalty * (double)outcome->count;
    scorer->sums[COUNT] += (double)outcome->count;
    for (int64_t i = 0; i < scorer->sheets.count; i++) {
        Sheet *sheet = &scorer->sheets.items[i];
        const TargetOutcome *target = &outcome->targets[i];
        if (sheet->exact)
            TRY(add_exact_rows(scorer, sheet, outcome, target, error));
        else if (!target->lengths)
            TRY(add_rows(sheet, target, 0, outcome->count * target->rows, error));
        for (int64_t e = 0; target->lengths && e < outcome->count; e++)
            if (!add_rows(sheet, target, e * target->rows, target->lengths[e] * target->rows / target->steps,
                          error))
                return false;
        for (int64_t e = 0; target->sentences && e < outcome->count; e++)
            if (!add_sentence(scorer, sheet, target->sentences[e], outcome->examples[e], error))
                return false;
    }
    return true;
}

Scores scorer_scores(Region *region, Scorer *scorer)
{
    Scores scores = {0};
    APPEND(region, scores, (Score){"loss", scorer->sums[TOTAL] / scorer->sums[COUNT]});
    for (Sheet *sheet = scorer->sheets.items; sheet < scorer->sheets.items + scorer->sheets.count; sheet++) {
        const Objective *objective = sheet->objective;
        const char *prefix =
            scorer->sheets.count > 1 ? region_format(region, "%s_", objective->target->name) : "";
        const double loss = sheet->loss[TOTAL] / sheet->loss[COUNT];
        scores.items[0].value += objective->weight * loss;
        if (*prefix)
            APPEND(region, scores, (Score){region_format(region, "%sloss", prefix), loss});
        ranking_sort(&sheet->ranking);
        for (int64_t i = 0; i < objective->metrics.count; i++) {
            const Metric *metric = metric_of(&objective->metrics.items[i]);
            if (reports(scorer, &objective->metrics.items[i]))
                APPEND(region, scores,
                       (Score){region_format(region, "%s%s", prefix, metric->kind.name),
                               metric->value(&(Tally){objective, sheet->sums[i], &sheet->ranking}),
                               metric->higher_is_better});
        }
    }
    return scores;
}

const Score *scores_find(Scores scores, const char *name)
{
    for (int64_t i = 0; i < scores.count; i++)
        if (text_equal(scores.items[i].name, name))
            return &scores.items[i];
    return NULL;
}

double scorer_best_threshold(Scorer *scorer, int objective)
{
    ranking_sort(&scorer->sheets.items[objective].ranking);
    return ranking_best_threshold(&scorer->sheets.items[objective].ranking);
}

/* An exported block is 8-byte words: the sums, then for each objective its ranking's length and keys. */
enum { WORD = 8 };

void *scorer_export(const Scorer *scorer, int64_t *bytes, Error *error)
{
    *bytes = scorer->sum_count * WORD;
    for (int64_t i = 0; i < scorer->sheets.count; i++)
        *bytes += (1 + scorer->sheets.items[i].ranking.count) * WORD;
    char *block = allocate_large(*bytes, "the training figures", error);
    if (!block)
        return NULL;
    char *end = mempcpy(block, scorer->sums, (size_t)scorer->sum_count * WORD);
    for (int64_t i = 0; i < scorer->sheets.count; i++) {
        const Ranking *ranking = &scorer->sheets.items[i].ranking;
        end = mempcpy(end, &ranking->count, WORD);
        if (ranking->count)
            end = mempcpy(end, ranking->keys, (size_t)ranking->count * WORD);
    }
    return block;
}

static bool take_word(const char **at, const char *end, void *word)
{
    if (end - *at < WORD)
        return false;
    memcpy(word, *at, WORD);
    *at += WORD;
    return true;
}

bool scorer_merge(Scorer *scorer, const void *block, int64_t bytes, Error *error)
{
    const char *at = block, *end = at + bytes;
    bool fits = true;
    for (int64_t i = 0; fits && i < scorer->sum_count; i++) {
        double sum = 0;
        fits = take_word(&at, end, &sum);
        scorer->sums[i] += sum;
    }
    for (int64_t i = 0; fits && i < scorer->sheets.count; i++) {
        Ranking *ranking = &scorer->sheets.items[i].ranking;
        int64_t count = 0;
        fits = take_word(&at, end, &count) && count >= 0 && count <= (end - at) / WORD;
        if (fits && !ranking_reserve(ranking, count, error))
            return false;
        while (fits && count-- > 0)
            take_word(&at, end, &ranking->keys[ranking->count++]);
    }
    return (fits && at == end) ||
           fail(error, STATUS_DATA, "the saved training figures do not fit these metrics");
}
