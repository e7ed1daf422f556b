/* Works out shapes and sequence lengths from a graph's timelines. */
#include "engine/graph/extent.h"

Shape extent_shape(const Extent *extent, Shape shape, int timeline)
{
    if (timeline != NO_TIMELINE)
        shape.sizes[0] = extent->steps[timeline];
    return shape;
}

int varying_lengths(const Graph *graph)
{
    int count = 0;
    for (int i = 0; i < graph->timelines.count; i++)
        count += graph->timelines.items[i].field >= 0 && graph->timelines.items[i].parent == NO_TIMELINE;
    return count;
}

int64_t example_length(const Graph *graph, int timeline, const int32_t *const *field_lengths, int64_t example)
{
    const Timeline *rule = &graph->timelines.items[timeline];
    if (rule->parent != NO_TIMELINE)
        return timeline_length(rule, example_length(graph, rule->parent, field_lengths, example));
    const int32_t *lengths = rule->field >= 0 ? field_lengths[rule->field] : NULL;
    return timeline_length(rule, lengths ? lengths[example] : 0);
}
