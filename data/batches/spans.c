/* Lists the stretch of each input that each source column decides. */
#include "data/batches/spans.h"

#include "data/encoders/category.h"

/* A computed feature belongs to each of the columns that it is computed from. */
static void add_span(Region *region, ColumnSpans *spans, const Feature *owner, ColumnSpan span)
{
    const TextList origins = choice_origins(region, &owner->choice);
    for (int64_t i = 0; i < max64(1, origins.count); i++) {
        span.column = origins.count ? origins.items[i] : owner->name;
        APPEND(region, *spans, span);
    }
}

/* The statistics of a pair belong to the partner too. */
static void add_pairs(Region *region, ColumnSpans *spans, const Plan *plan, const Feature *feature,
                      ColumnSpan whole)
{
    const TargetStatistics *statistics = category_statistics(feature);
    for (int64_t i = 0; statistics && i < statistics->partners.count; i++) {
        const int64_t width = 1 + statistics->targets.count;
        const ColumnSpan pair = {
            .field = whole.field, .first = whole.first + (1 + i) * width, .count = width};
        for (int64_t k = 0; k < plan->features.count; k++)
            if (!plan->features.items[k]->is_target &&
                text_equal(plan->features.items[k]->name, statistics->partners.items[i]))
                add_span(region, spans, plan->features.items[k], pair);
    }
}

ColumnSpans plan_list_spans(Region *region, const Plan *plan)
{
    ColumnSpans spans = {0};
    for (int field = 0; field < plan->groups.count && !plan->groups.items[field].is_target; field++) {
        const FeatureList features = plan->groups.items[field].features;
        for (int64_t i = 0, first = 0; i < features.count;
             first += shape_last(features.items[i++]->field.shape)) {
            const Feature *feature = features.items[i];
            ColumnSpan span = {.field = field, .first = first, .count = shape_last(feature->field.shape)};
            if (!plan->window.length && choice_origins(region, &feature->choice).count == 0) {
                span.value = feature_encoder(feature)->value;
                span.feature = feature;
            }
            add_span(region, &spans, feature, span);
            add_pairs(region, &spans, plan, feature, span);
        }
    }
    return spans;
}
