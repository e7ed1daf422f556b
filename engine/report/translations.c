/* Decodes the first batch of a split, and stops there. */
#include "engine/report/translations.h"

enum { MOST_TRANSLATIONS = 8 };

typedef struct {
    Region *region;
    Dataset *dataset;
    Split split;
    int source; /* a field, or -1 */
    int64_t examples;
    Translations *translations;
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

static bool add_translation(Sampler *sampler, int field, int64_t example, Sentence sentence, Error *error)
{
    Text written = {0};
    sampler->dataset->decode(sampler->dataset, field, sentence.tokens, sentence.count, &written);
    Translation translation = {field, .written = keep(sampler->region, &written)};
    translation.reference = true_text(sampler, field, example, error);
    TRY(translation.reference);
    if (sampler->source >= 0) {
        translation.source = true_text(sampler, sampler->source, example, error);
        TRY(translation.source);
    }
    APPEND(sampler->region, *sampler->translations, translation);
    return true;
}

/* Returns false, with no error, to end the pass once it has enough. */
static bool take(void *context, const Outcome *outcome, Error *error)
{
    Sampler *sampler = context;
    const Schema *schema = &sampler->dataset->schema;
    for (int64_t e = 0; e < outcome->count && sampler->examples < MOST_TRANSLATIONS; e++) {
        for (int field = schema->input_count; field < schema->fields.count; field++)
            if (schema->fields.items[field].kind == FIELD_TOKENS)
                TRY(add_translation(sampler, field, outcome->examples[e],
                                    outcome->targets[field - schema->input_count].sentences[e], error));
        sampler->examples++;
    }
    return sampler->examples < MOST_TRANSLATIONS;
}

bool translations_sample(Region *region, const RunnerRequest *request, Runner *runner, Split split,
                         Translations *translations, Error *error)
{
    const Schema *schema = request->model->schema;
    Sampler sampler = {region, request->dataset, split, find_text(schema, 0, schema->input_count),
                       .translations = translations};
    if (find_text(schema, schema->input_count, schema->fields.count) < 0 ||
        runner_predict(runner, split, take, &sampler, error))
        return true;
    return sampler.examples == MOST_TRANSLATIONS &&
           report_progress(request->reporter, "predicting", 1, 1, "examples", error);
}
