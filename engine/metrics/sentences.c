/* The metrics of text. Those that decode split sentences into words at white space. */
#include <string.h>

#include "engine/metrics/metric.h"

static const char *needs_text(const Objective *objective)
{
    return objective->target->kind == FIELD_TOKENS ? NULL : "text";
}

static const char *needs_a_loss_a_token(const Objective *objective)
{
    return objective_is_ctc(objective) ? "a loss for each token, which ctc does not give"
                                       : needs_text(objective);
}

static void add_surprise(const void *spec __attribute__((unused)), const Sample *sample, double *sums)
{
    for (int64_t row = 0; row < sample->rows; row++)
        sums[0] += sample->losses[2 * row + 1];
    sums[1] += (double)sample->rows;
}

static double perplexity(const Tally *tally)
{
    return exp(tally->sums[0] / tally->sums[1]);
}

const Metric perplexity_metric = {
    {"perplexity", "e to the mean cross-entropy of a token, without label smoothing."},
    needs_a_loss_a_token,
    add_surprise,
    perplexity,
    .sums = 2,
    .best = 1,
};

typedef struct {
    const char *start;
    size_t length;
} Word;

typedef LIST(Word) Words;

static Words split_words(Region *region, const char *text)
{
    static const char spaces[] = " \t\n\r\f\v";
    Words words = {0};
    for (text += strspn(text, spaces); *text; text += strspn(text, spaces)) {
        APPEND(region, words, (Word){text, strcspn(text, spaces)});
        text += words.items[words.count - 1].length;
    }
    return words;
}

static bool same_words(const Word *a, const Word *b, int count)
{
    for (int i = 0; i < count; i++)
        if (a[i].length != b[i].length || memcmp(a[i].start, b[i].start, a[i].length) != 0)
            return false;
    return true;
}

/* The clipped count of matching n-grams of `order` words: each one in the reference matches only once. */
static int64_t matching_runs(Region *region, Words sentence, Words reference, int order)
{
    bool *taken = NEW_ARRAY(region, bool, reference.count);
    int64_t matches = 0;
    for (int64_t i = 0; i + order <= sentence.count; i++) {
        for (int64_t j = 0; j + order <= reference.count; j++) {
            if (!taken[j] && same_words(sentence.items + i, reference.items + j, order)) {
                taken[j] = true;
                matches++;
                break;
            }
        }
    }
    return matches;
}

enum { ORDERS = 4, MATCHES = 0, RUNS = ORDERS, REFERENCE_WORDS = 2 * ORDERS, SENTENCES, BLEU_SUMS };

static void add_bleu(const void *spec __attribute__((unused)), const Sample *sample, double *sums)
{
    Region region = {0};
    Words sentence = split_words(&region, sample->sentence),
          reference = split_words(&region, sample->reference);
    for (int n = 0; n < ORDERS; n++) {
        sums[MATCHES + n] += (double)matching_runs(&region, sentence, reference, n + 1);
        sums[RUNS + n] += (double)max64(0, sentence.count - n);
    }
    sums[REFERENCE_WORDS] += (double)reference.count;
    sums[SENTENCES]++;
    region_free(&region);
}

static double bleu(const Tally *tally)
{
    const double *sums = tally->sums;
    if (sums[MATCHES + ORDERS - 1] == 0)
        return sums[SENTENCES] > 0 ? 0 : NAN;
    double logarithm = fmin(0, 1 - sums[REFERENCE_WORDS] / sums[RUNS]); /* the penalty for brevity */
    for (int n = 0; n < ORDERS; n++)
        logarithm += log(sums[MATCHES + n] / sums[RUNS + n]) / ORDERS;
    return 100 * exp(logarithm);
}

const Metric bleu_metric = {
    {"bleu", "Corpus BLEU-4 without smoothing, from 0 to 100."},
    needs_text,
    add_bleu,
    bleu,
    .sums = BLEU_SUMS,
    .best = 100,
    .higher_is_better = true,
    .decodes = true,
};

static int64_t longest_common_subsequence(Region *region, Words a, Words b)
{
    int64_t *lengths = NEW_ARRAY(region, int64_t, b.count + 1);
    for (int64_t i = 0; i < a.count; i++) {
        for (int64_t j = 0, diagonal = 0; j < b.count; j++) {
            int64_t above = lengths[j + 1];
            lengths[j + 1] =
                same_words(a.items + i, b.items + j, 1) ? diagonal + 1 : max64(above, lengths[j]);
            diagonal = above;
        }
    }
    return lengths[b.count];
}

static void add_rouge(const void *spec __attribute__((unused)), const Sample *sample, double *sums)
{
    Region region = {0};
    Words sentence = split_words(&region, sample->sentence),
          reference = split_words(&region, sample->reference);
    int64_t common = longest_common_subsequence(&region, sentence, reference);
    sums[0] += common ? 2 * (double)common / (double)(sentence.count + reference.count) : 0;
    sums[1]++;
    region_free(&region);
}

static double rouge_l(const Tally *tally)
{
    return 100 * tally->sums[0] / tally->sums[1];
}

const Metric rouge_l_metric = {
    {"rouge_l", "The mean F1 of the longest common subsequence of words, from 0 to 100."},
    needs_text,
    add_rouge,
    rouge_l,
    .sums = 2,
    .best = 100,
    .higher_is_better = true,
    .decodes = true,
};

/* The fewest words to replace, leave out or put in, to turn one sentence into the other. */
static int64_t edit_distance(Region *region, Words a, Words b)
{
    int64_t *edits = NEW_ARRAY(region, int64_t, b.count + 1);
    for (int64_t j = 0; j <= b.count; j++)
        edits[j] = j;
    for (int64_t i = 0; i < a.count; i++) {
        for (int64_t j = 0, diagonal = edits[0]++; j < b.count; j++) {
            const int64_t above = edits[j + 1];
            edits[j + 1] =
                min64(diagonal + !same_words(a.items + i, b.items + j, 1), 1 + min64(above, edits[j]));
            diagonal = above;
        }
    }
    return edits[b.count];
}

static void add_word_errors(const void *spec __attribute__((unused)), const Sample *sample, double *sums)
{
    Region region = {0};
    Words sentence = split_words(&region, sample->sentence),
          reference = split_words(&region, sample->reference);
    sums[0] += (double)edit_distance(&region, sentence, reference);
    sums[1] += (double)reference.count;
    region_free(&region);
}

const Metric wer_metric = {
    {"wer", "The word error rate: all wrong, missing and extra words over all true ones; 0 is faultless."},
    needs_text,
    add_word_errors,
    tally_ratio,
    .sums = 2,
    .decodes = true,
};
