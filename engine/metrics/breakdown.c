/* Keeps a scorer for each value, in a search tree. */
#include "engine/metrics/breakdown.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *name;
    Scorer *scorer;
    int64_t count;
    const Dataset *dataset; /* with the example, the last that it counted */
    int64_t example;
} Part;

struct Breakdown {
    ScorerDivider divider; /* first, so that its hook can cast it */
    Region region;
    ObjectiveList objectives;
    bool by_step;
    void *tree;
    LIST(Part *) parts;

    const Dataset *annotated; /* with the example, whose labels `annotation` holds */
    int64_t example;
    Annotation annotation;
    Text name;
};

static int compare_parts(const void *left, const void *right)
{
    return strverscmp(((const Part *)left)->name, ((const Part *)right)->name);
}

static Part *find_part(Breakdown *breakdown, const char *name, Error *error)
{
    Part **found = tfind(&(Part){name}, &breakdown->tree, compare_parts);
    if (found)
        return *found;
    Part *part = NEW(&breakdown->region, Part);
    part->name = region_text(&breakdown->region, name);
    if (breakdown->parts.count == MOST_BREAKDOWN_PARTS || !tsearch(part, &breakdown->tree, compare_parts)) {
        error_set(error, STATUS_USAGE, "--by takes a column with at most %s values",
                  format_count(breakdown->parts.count).text);
        return NULL;
    }
    part->scorer = scorer_new(breakdown->objectives, NULL, SPLIT_TEST, false);
    APPEND(&breakdown->region, breakdown->parts, part);
    return part;
}

static const char *join_labels(Breakdown *breakdown, int64_t count, int64_t step)
{
    const TextList labels = breakdown->annotation.labels;
    text_clear(&breakdown->name);
    for (int64_t i = 0, own = step * count; i < count; i++, own++)
        text_format(&breakdown->name, "%s%s", i ? "," : "",
                    labels.items[own < labels.count && labels.items[own] ? own : i]);
    return text_string(&breakdown->name);
}

static Scorer *choose_part(ScorerDivider *self, const ScoredRow *row, Error *error)
{
    Breakdown *breakdown = (Breakdown *)self;
    Label step;
    const char *name = step.text;
    if (breakdown->by_step) {
        snprintf(step.text, sizeof step.text, "%" PRId64, row->row + 1);
    } else {
        const bool known = breakdown->annotated == row->dataset && breakdown->example == row->example;
        if (!known &&
            !row->dataset->annotate(row->dataset, row->split, row->example, &breakdown->annotation, error))
            return NULL;
        breakdown->annotated = row->dataset;
        breakdown->example = row->example;
        name = join_labels(breakdown, row->dataset->label_names.count, row->row);
    }
    Part *part = find_part(breakdown, name, error);
    if (!part)
        return NULL;
    if (row->objective == 0) {
        const bool is_new = part->dataset != row->dataset || part->example != row->example;
        part->count += is_new || row->dataset->windowed;
        part->dataset = row->dataset;
        part->example = row->example;
    }
    return part->scorer;
}

Breakdown *breakdown_new(Scorer *scorer, ObjectiveList objectives, bool by_step)
{
    Breakdown *breakdown = allocate(sizeof *breakdown);
    *breakdown = (Breakdown){{choose_part}, .objectives = objectives, .by_step = by_step};
    scorer_divide(scorer, &breakdown->divider);
    return breakdown;
}

static void free_part(void *part)
{
    scorer_free(((Part *)part)->scorer);
}

void breakdown_free(Breakdown *breakdown)
{
    if (!breakdown)
        return;
    tdestroy(breakdown->tree, free_part);
    text_free(&breakdown->name);
    region_free(&breakdown->region);
    free(breakdown);
}

static int compare_results(const void *left, const void *right)
{
    return strverscmp(((const BreakdownPart *)left)->name, ((const BreakdownPart *)right)->name);
}

BreakdownParts breakdown_parts(Region *region, Breakdown *breakdown)
{
    BreakdownParts parts = {0};
    for (int64_t i = 0; i < breakdown->parts.count; i++) {
        const Part *part = breakdown->parts.items[i];
        APPEND(region, parts,
               (BreakdownPart){region_text(region, part->name), part->count,
                               scorer_scores(region, part->scorer)});
    }
    if (parts.items)
        qsort(parts.items, (size_t)parts.count, sizeof *parts.items, compare_results);
    return parts;
}
