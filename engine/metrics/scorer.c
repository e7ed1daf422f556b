/* Feeds the real rows of each outcome to the losses and metrics, and names their values. */
#include "engine/metrics/scorer.h"

#include <stdlib.h>
#include <string.h>

#include "engine/losses/forecast.h"
#include "engine/losses/quantiles.h"

/*
 * All sums lie in one array, so that it can be saved and merged as a block: a total and a count for the
 * penalty, then for each objective a total and a count for its loss, and its metrics' sums.
 */
enum { TOTAL, COUNT, PAIR };

enum { EXACT_AT_ONCE = 8192 }; /* how many of a target's unrounded values are fetched at a time */

typedef struct {
    const Objective *objective;
    double *loss;
    double **sums; /* by metric */
    bool ranks;
    Ranking ranking;
    double *rescale; /* see Sample */
    double *exact;   /* room for the targets as written, where those are scored */
} ObjectiveSums;

struct Scorer {
    Region region;
    ObjectiveList objectives;
    Dataset *dataset;
    Split split;
    bool training;
    double *sums;
    int64_t sum_count;
    double *unweighted;        /* room for what one example adds to a metric's sums */
    LIST(ObjectiveSums) parts; /* by objective */
    Text sentence, reference;
    ScorerDivider *divider; /* or NULL */
};

static int64_t sums_of(const Objective *objective, int64_t index)
{
    const Metric *metric = metric_of(&objective->metrics.items[index]);
    return metric->sums + metric->sums_per_column * objective_width(objective);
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
    *scorer = (Scorer){.objectives = objectives,
                       .dataset = dataset,
                       .split = split,
                       .training = training,
                       .sum_count = PAIR};
    const Objective *end = objectives.items + objectives.count;
    for (const Objective *objective = objectives.items; objective < end; objective++) {
        scorer->sum_count += PAIR;
        for (int64_t i = 0; i < objective->metrics.count; i++)
            scorer->sum_count += sums_of(objective, i);
    }
    scorer->sums = NEW_ARRAY(&scorer->region, double, scorer->sum_count);
    scorer->unweighted = NEW_ARRAY(&scorer->region, double, scorer->sum_count);
    double *next = scorer->sums + PAIR;
    for (const Objective *objective = objectives.items; objective < end; objective++) {
        ObjectiveSums part = {objective, next, NEW_ARRAY(&scorer->region, double *, objective->metrics.count),
                              needs_ranking(objective)};
        if (!training && dataset && dataset->has_exact_values[objective->field])
            part.exact = NEW_ARRAY(&scorer->region, double,
                                   max64(EXACT_AT_ONCE, shape_count(objective->target->shape)));
        next += PAIR;
        for (int64_t i = 0; i < objective->metrics.count; next += sums_of(objective, i++))
            part.sums[i] = next;
        APPEND(&scorer->region, scorer->parts, part);
    }
    return scorer;
}

Scorer *scorer_new_like(const Scorer *scorer, Dataset *dataset)
{
    Scorer *like = scorer_new(scorer->objectives, dataset, scorer->split, scorer->training);
    for (int64_t i = 0; i < scorer->parts.count; i++)
        like->parts.items[i].rescale = scorer->parts.items[i].rescale;
    like->divider = scorer->divider;
    return like;
}

void scorer_free(Scorer *scorer)
{
    if (!scorer)
        return;
    for (int64_t i = 0; i < scorer->parts.count; i++)
        free(scorer->parts.items[i].ranking.keys);
    text_free(&scorer->sentence);
    text_free(&scorer->reference);
    region_free(&scorer->region);
    free(scorer);
}

void scorer_reset(Scorer *scorer)
{
    memset(scorer->sums, 0, (size_t)scorer->sum_count * sizeof *scorer->sums);
    for (int64_t i = 0; i < scorer->parts.count; i++)
        scorer->parts.items[i].ranking.count = 0;
}

void scorer_use_scales(Scorer *scorer, const Schema *schema)
{
    for (ObjectiveSums *part = scorer->parts.items; part < scorer->parts.items + scorer->parts.count;
         part++) {
        const Field *own = part->objective->target;
        for (int64_t i = schema->input_count; i < schema->fields.count; i++) {
            const Field *other = &schema->fields.items[i];
            if (!text_equal(own->name, other->name) || own->kind != FIELD_NUMBERS ||
                (!own->scale.count && !other->scale.count))
                continue;
            /* No factor leads from a logarithmic or a window's scale to a linear one, and NaN fails any gate.
             */
            part->rescale = NEW_ARRAY(&scorer->region, double, shape_last(own->shape));
            for (int64_t column = 0; column < shape_last(own->shape); column++)
                part->rescale[column] =
                    own->logarithmic == other->logarithmic && own->normalized == other->normalized
                        ? target_scale(own, column) / target_scale(other, column)
                        : NAN;
        }
    }
}

void scorer_divide(Scorer *scorer, ScorerDivider *divider)
{
    scorer->divider = divider;
}

static bool scores_sentences(const Scorer *scorer, const Objective *objective)
{
    bool any = false;
    for (int64_t i = 0; !scorer->training && i < objective->metrics.count; i++)
        any |= metric_of(&objective->metrics.items[i])->decodes;
    return any;
}

bool scorer_needs_sentences(const Scorer *scorer)
{
    bool any = false;
    for (int64_t i = 0; i < scorer->objectives.count; i++)
        any |= objective_is_searched(&scorer->objectives.items[i]) &&
               scores_sentences(scorer, &scorer->objectives.items[i]);
    return any;
}

/* The op's losses are in each window's units, and mean nothing once members are averaged. */
static double normalized_loss(const Sample *sample)
{
    const Objective *objective = sample->objective;
    const int64_t levels = objective->levels.count, width = sample->width;
    double total = 0;
    for (int64_t at = 0; at < sample->rows * width; at++) {
        const int64_t row = at / width, column = at - row * width;
        const double factor = forecast_loss_factor(objective->target, column, &sample->forecast[at]);
        LossRule rule = objective->rule;
        for (int64_t level = 0; level < max64(levels, 1); level++) {
            const float value = sample->quantiles ? sample->quantiles[(row * levels + level) * width + column]
                                                  : sample->predictions[at];
            rule.parameter = levels ? (float)objective->levels.items[level] : rule.parameter;
            total += loss_value(rule, (float)((value - sample->numbers[at]) * factor), 0);
        }
    }
    return total / (double)(width * max64(levels, 1));
}

/* The op's losses are in the model's own scale, so a loss on the error is worked out anew for another one. */
static double total_loss(const Sample *sample)
{
    const LossRule rule = sample->objective->rule;
    double total = 0;
    if (sample->objective->target->normalized && !(sample->rescale && isnan(*sample->rescale)))
        return normalized_loss(sample);
    if (!sample->rescale || loss_type(&sample->objective->loss)->link != ACTIVATION_LINEAR) {
        for (int64_t row = 0; row < sample->rows; row++)
            total += sample->losses[2 * row];
        return total;
    }
    assert(sample->predictions && sample->numbers); /* only a target of numbers is rescaled */
    for (int64_t row = 0; sample->quantiles && row < sample->rows; row++)
        total += quantiles_loss(sample->objective,
                                sample->quantiles + row * shape_last(sample->objective->output->shape),
                                sample->numbers + row * sample->width, sample->rescale);
    if (sample->quantiles)
        return total;
    for (int64_t at = 0; at < sample->rows * sample->width; at++) {
        double miss = (sample->predictions[at] - sample->numbers[at]) * sample->rescale[at % sample->width];
        total += loss_value(rule, (float)miss, 0);
    }
    return total / (double)sample->width;
}

static void add_to_metrics(const Scorer *scorer, const ObjectiveSums *part, const Sample *sample,
                           float weight)
{
    for (int64_t i = 0; i < part->objective->metrics.count; i++) {
        const Choice *choice = &part->objective->metrics.items[i];
        if (!metric_of(choice)->add || metric_of(choice)->decodes != (sample->sentence != NULL))
            continue;
        metric_of(choice)->add(choice->spec, sample, weight == 1 ? part->sums[i] : scorer->unweighted);
        for (int64_t k = weight == 1 ? 0 : sums_of(part->objective, i); k-- > 0; scorer->unweighted[k] = 0)
            part->sums[i][k] += weight * scorer->unweighted[k];
    }
}

static bool add_sample(Scorer *scorer, int64_t index, const Sample *sample, float weight, Error *error)
{
    ObjectiveSums *part = &scorer->parts.items[index];
    part->loss[TOTAL] += weight * total_loss(sample);
    part->loss[COUNT] += weight * (double)sample->rows;
    add_to_metrics(scorer, part, sample, weight);
    return !part->ranks || ranking_add(&part->ranking, sample, weight, error);
}

static Sample sample_rows(Sample sample, int64_t first, int64_t rows)
{
    const int64_t values = first * sample.width;
    sample.rows = rows;
    sample.losses += 2 * first;
    sample.predictions = sample.predictions ? sample.predictions + values : NULL;
    sample.numbers = sample.numbers ? sample.numbers + values : NULL;
    sample.exact = sample.exact ? sample.exact + values : NULL;
    sample.forecast = sample.forecast ? sample.forecast + values : NULL;
    sample.kept = sample.kept ? sample.kept + first : NULL;
    sample.classes = sample.classes ? sample.classes + first : NULL;
    sample.quantiles = sample.quantiles ? sample.quantiles + values * sample.objective->levels.count : NULL;
    return sample;
}

static bool row_counts(const Sample *sample, int64_t row)
{
    if (sample->kept && sample->kept[row] == 0)
        return false;
    if (sample->classes && field_is_mask(sample->objective->target))
        return sample->classes[row] != NO_CLASS;
    return !sample->forecast || forecast_has_targets(sample->forecast + row * sample->width, sample->width);
}

/* Adds the runs of rows between the steps or pixels that have no target. */
static bool add_present_rows(Scorer *scorer, int64_t index, const Sample *sample, float weight, Error *error)
{
    const bool has_gaps = sample->forecast || sample->kept || field_is_mask(sample->objective->target);
    for (int64_t first = 0, end; first < sample->rows; first = end + 1) {
        for (end = has_gaps ? first : sample->rows; end < sample->rows && row_counts(sample, end);)
            end++;
        const Sample run = sample_rows(*sample, first, end - first);
        if (end > first)
            TRY(add_sample(scorer, index, &run, weight, error));
    }
    return true;
}

static bool divide_rows(const Scorer *scorer, const Outcome *outcome, int64_t index, int64_t example,
                        const Sample *sample, Error *error)
{
    const int64_t rows = outcome->targets[index].rows;
    for (int64_t row = 0; row < sample->rows; row++) {
        if (!row_counts(sample, row))
            continue;
        const ScoredRow place = {scorer->dataset, scorer->split, index,
                                 outcome->examples[example + row / rows], row % rows};
        Scorer *own = scorer->divider->choose(scorer->divider, &place, error);
        TRY(own);
        own->sums[TOTAL] += outcome->penalty;
        own->sums[COUNT]++;
        const Sample one = sample_rows(*sample, row, 1);
        TRY(add_sample(own, index, &one, outcome->weights ? outcome->weights[example] : 1, error));
    }
    return true;
}

/* Some examples that have one weight. Unless there is only one, they have no padding. */
static bool add_examples(Scorer *scorer, int64_t index, const Outcome *outcome, int64_t example,
                         int64_t count, Error *error)
{
    const ObjectiveSums *part = &scorer->parts.items[index];
    const Objective *objective = part->objective;
    const TargetOutcome *target = &outcome->targets[index];
    const int64_t rows =
        target->lengths ? target->lengths[example] * target->rows / target->steps : count * target->rows;
    const bool numeric = objective->target->kind == FIELD_NUMBERS;
    const Sample whole = {
        objective,           .width = objective_width(objective), target->losses,
        target->predictions, numeric ? target->targets : NULL,    .classes = numeric ? NULL : target->targets,
        part->rescale,       .quantiles = target->quantiles,      target->forecast,
        target->kept};
    Sample sample = sample_rows(whole, example * target->rows, rows);
    sample.exact = part->exact;
    if (part->exact)
        TRY(scorer->dataset->exact_values(scorer->dataset, scorer->split, objective->field,
                                          outcome->examples + example, count, part->exact, error));
    TRY(add_present_rows(scorer, index, &sample, outcome->weights ? outcome->weights[example] : 1, error));
    return !scorer->divider || divide_rows(scorer, outcome, index, example, &sample, error);
}

static bool add_sentence(Scorer *scorer, int64_t index, Sentence sentence, int64_t example, Error *error)
{
    const ObjectiveSums *part = &scorer->parts.items[index];
    Dataset *dataset = scorer->dataset;
    text_clear(&scorer->sentence);
    text_clear(&scorer->reference);
    dataset->decode(dataset, part->objective->field, sentence.tokens, sentence.count, &scorer->sentence);
    TRY(dataset->reference(dataset, scorer->split, part->objective->field, example, &scorer->reference,
                           error));
    Sample sample = {.sentence = text_string(&scorer->sentence),
                     .reference = text_string(&scorer->reference)};
    add_to_metrics(scorer, part, &sample, 1);
    if (!scorer->divider)
        return true;
    const Scorer *own =
        scorer->divider->choose(scorer->divider, &(ScoredRow){dataset, scorer->split, -1, example}, error);
    TRY(own);
    add_to_metrics(own, &own->parts.items[index], &sample, 1);
    return true;
}

bool scorer_add(Scorer *scorer, const Outcome *outcome, Error *error)
{
    scorer->sums[TOTAL] += outcome->penalty * (double)outcome->count;
    scorer->sums[COUNT] += (double)outcome->count;
    for (int64_t i = 0; i < scorer->parts.count; i++) {
        const ObjectiveSums *part = &scorer->parts.items[i];
        const TargetOutcome *target = &outcome->targets[i];
        const int64_t at_once = target->lengths || outcome->weights ? 1
                                : part->exact
                                    ? max64(1, EXACT_AT_ONCE / shape_count(part->objective->target->shape))
                                    : outcome->count;
        for (int64_t e = 0; e < outcome->count; e += at_once)
            TRY(add_examples(scorer, i, outcome, e, min64(at_once, outcome->count - e), error));
        const bool decodes = target->sentences && scores_sentences(scorer, part->objective);
        for (int64_t e = 0; decodes && e < outcome->count; e++)
            TRY(add_sentence(scorer, i, target->sentences[e], outcome->examples[e], error));
    }
    return true;
}

Scores scorer_scores(Region *region, Scorer *scorer)
{
    Scores scores = {0};
    APPEND(region, scores, (Score){"loss", scorer->sums[TOTAL] / scorer->sums[COUNT]});
    for (ObjectiveSums *part = scorer->parts.items; part < scorer->parts.items + scorer->parts.count;
         part++) {
        const Objective *objective = part->objective;
        const char *prefix =
            scorer->parts.count > 1 ? region_format(region, "%s_", objective->target->name) : "";
        const double loss = part->loss[TOTAL] / part->loss[COUNT];
        scores.items[0].value += objective->weight * loss;
        if (*prefix)
            APPEND(region, scores, (Score){region_format(region, "%sloss", prefix), loss});
        ranking_sort(&part->ranking);
        for (int64_t i = 0; i < objective->metrics.count; i++) {
            const Metric *metric = metric_of(&objective->metrics.items[i]);
            if (!(scorer->training && metric->decodes))
                APPEND(region, scores,
                       (Score){region_format(region, "%s%s", prefix, metric->kind.name),
                               metric->value(&(Tally){objective, part->sums[i], &part->ranking}),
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
    ranking_sort(&scorer->parts.items[objective].ranking);
    return ranking_best_threshold(&scorer->parts.items[objective].ranking);
}

void scorer_tune_thresholds(Scorer *scorer, ObjectiveList objectives)
{
    for (int i = 0; i < objectives.count; i++)
        if (objectives.items[i].target->tunes_threshold)
            objectives.items[i].threshold = scorer_best_threshold(scorer, i);
}

/* An exported block is 8-byte words: the sums, then for each objective its ranking's length and keys. */
enum { WORD = 8 };

void *scorer_export(const Scorer *scorer, int64_t *bytes, Error *error)
{
    *bytes = scorer->sum_count * WORD;
    for (int64_t i = 0; i < scorer->parts.count; i++)
        *bytes += (1 + scorer->parts.items[i].ranking.count) * WORD;
    char *block = allocate_large(*bytes, "the training figures", error);
    if (!block)
        return NULL;
    char *end = mempcpy(block, scorer->sums, (size_t)scorer->sum_count * WORD);
    for (int64_t i = 0; i < scorer->parts.count; i++) {
        const Ranking *ranking = &scorer->parts.items[i].ranking;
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
    for (int64_t i = 0; fits && i < scorer->parts.count; i++) {
        Ranking *ranking = &scorer->parts.items[i].ranking;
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

bool scorer_absorb(Scorer *scorer, const Scorer *other, Error *error)
{
    int64_t bytes;
    void *sums = scorer_export(other, &bytes, error);
    const bool absorbed = sums && scorer_merge(scorer, sums, bytes, error);
    free(sums);
    return absorbed;
}
