/* Decodes the first batch of a split, and stops there. */
#include "engine/report/translations.h"

enum { MOST_TRANSLATIONS = 8 };

typedef struct {
    Region *region;
    Dataset *dataset;
    Split split;
    int source, target; /* fields; the source may be -1 */
    Translations *translations;
    bool full;
} Sampler;

static int find_text(const Schema *schema, int first, int64_t end)
{
    for (int field = first; field < end; field++)
        if (schema->fields.items[field].kind == FIELD_TOKENS)
            return field;
    return -1;
}

static const char *keep(Region *region, Text *text)
{
    const char *kept = region_text(region, text_string(text));
    text_free(text);
    return kept;
}

static const char *true_text(const Sampler *sampler, int field, int64_t example, Error *error)
{
    Text text = {0};
    bool read = sampler->dataset->reference(sampler->dataset, sampler->split, field, example, &text, error);
    const char *kept = keep(sampler->region, &text);
    return read ? kept : NULL;
}

/* Returns false with `full` set, and no error, to end the pass once it has enough. */
static bool take(void *context, const Outcome *outcome, Error *error)
{
    Sampler *sampler = context;
    Dataset *dataset = sampler->dataset;
    const Sentence *sentences = outcome->targets[sampler->target - dataset->schema.input_count].sentences;
    for (int64_t e = 0; e < outcome->count && !sampler->full; e++) {
        const int64_t example = outcome->examples[e];
        Text written = {0};
        dataset->decode(dataset, sampler->target, sentences[e].tokens, sentences[e].count, &written);
        Translation translation = {.written = keep(sampler->region, &written)};
        translation.reference = true_text(sampler, sampler->target, example, error);
        if (translation.reference && sampler->source >= 0)
            translation.source = true_text(sampler, sampler->source, example, error);
        if (!translation.reference || (sampler->source >= 0 && !translation.source))
            return false;
        APPEND(sampler->region, *sampler->translations, translation);
        sampler->full = sampler->translations->count == MOST_TRANSLATIONS;
    }
    return !sampler->full;
}

bool translations_sample(Region *region, const RunnerRequest *request, Runner *runner, Split split,
                         Translations *translations, Error *error)
{
    const Schema *schema = request->model->schema;
    Sampler sampler = {region,
                       request->dataset,
                       split,
                       find_text(schema, 0, schema->input_count),
                       find_text(schema, schema->input_count, schema->fields.count),
                       translations};
    if (sampler.target < 0 || runner_predict(runner, split, take, &sampler, error))
        return true;
    return sampler.full && report_progress(request->reporter, "predicting", 1, 1, "examples", error);
}
