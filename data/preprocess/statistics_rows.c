/* Reads the rows' targets and keys for target statistics. */
#include <math.h>

#include "data/encoders/totals.h"
#include "data/preprocess/statistics.h"

/* An outlier counts as no more than MOST_DEVIATIONS. */
static const double STEPS_A_DEVIATION = 100, MOST_DEVIATIONS = 20;

/* Of two classes, the positive one says it all. */
static int64_t first_counted_class(const Field *field)
{
    return field->classes.count == 2;
}

static int64_t count_values(const Field *field)
{
    return field->kind == FIELD_CLASS ? field->classes.count - first_counted_class(field)
                                      : shape_count(field->shape);
}

static void name_values(const Feature *target, TextList *names)
{
    Region *region = target->region;
    const Field *field = &target->field;
    const int64_t count = count_values(field);
    for (int64_t i = 0; i < count; i++)
        APPEND(region, *names,
               count == 1                   ? target->name
               : field->kind == FIELD_CLASS ? field->classes.items[i]
                                            : region_format(region, "%s.%" PRId64, target->name, i));
}

static void write_classes(const Feature *target, Scan *out, int64_t first)
{
    const int64_t skipped = first_counted_class(&target->field);
    Scan classes = {target->cells};
    for (int64_t row = 0; row < out->cells->count; row++) {
        const int32_t class_index = SCAN_GET(&classes, int32_t, row);
        if (class_index >= skipped)
            ((float *)scan_edit(out, row))[first + class_index - skipped] = 1;
    }
    scan_finish(&classes);
}

static void encode_row(const Feature *target, Scan *cells, int64_t row, float *values)
{
    const Encoding encoding = {scan_run(cells, row, 1), &(int64_t){0}, 1, values,
                               shape_last(target->field.shape)};
    feature_encoder(target)->encode(target, &encoding);
}

static void write_numbers(const Feature *target, Scan *out, int64_t first)
{
    const int64_t count = count_values(&target->field);
    double rows = 0, means[MAX_TARGET_VALUES] = {0}, squares[MAX_TARGET_VALUES] = {0};
    float values[MAX_TARGET_VALUES];
    Scan cells = {target->cells};
    for (int64_t row = 0; row < out->cells->count; row++) {
        if (!row_trains(target->table, row))
            continue;
        encode_row(target, &cells, row, values);
        rows++;
        for (int64_t i = 0; i < count; i++) {
            const double step = values[i] - means[i];
            means[i] += step / rows;
            squares[i] += step * (values[i] - means[i]);
        }
    }
    for (int64_t row = 0; row < out->cells->count; row++) {
        if (!row_trains(target->table, row))
            continue;
        encode_row(target, &cells, row, values);
        for (int64_t i = 0; i < count; i++) {
            const double deviations = squares[i] > 0 ? (values[i] - means[i]) / sqrt(squares[i] / rows) : 0;
            ((float *)scan_edit(out, row))[first + i] =
                (float)round(STEPS_A_DEVIATION * fmax(-MOST_DEVIATIONS, fmin(deviations, MOST_DEVIATIONS)));
        }
    }
    scan_finish(&cells);
}

static void write_weights(Cells *weights, Scan *out)
{
    Scan given = {weights};
    for (int64_t row = 0; row < out->cells->count; row++)
        *(float *)scan_edit(out, row) = weights ? SCAN_GET(&given, float, row) : 1;
    if (weights)
        scan_finish(&given);
}

bool target_values_measure(const Plan *plan, FeatureList targets, const Feature *user, TargetValues *values,
                           Error *error)
{
    Table *table = user->table;
    *values = (TargetValues){0};
    for (int64_t i = 0; i < targets.count; i++) {
        const Feature *target = targets.items[i];
        if (target->field.timeline || field_is_mask(&target->field) || target->field.separator ||
            !feature_encoder(target)->encode)
            return feature_fail(
                user, "encode", error,
                "has 'encode: target', which needs targets that are classes or numbers, and '%s' "
                "is neither; use 'encode: index' and an embedding",
                target->name);
        values->count += count_values(&target->field);
    }
    if (values->count > MAX_TARGET_VALUES)
        return feature_fail(
            user, "encode", error,
            "has 'encode: target', which takes at most %d target classes or numbers, and there "
            "are %s; use 'encode: index' and an embedding",
            MAX_TARGET_VALUES, format_count(values->count).text);
    values->cells = cells_new(&table->storage, (1 + values->count) * (int64_t)sizeof(float),
                              table->sources[SPLIT_TRAIN].rows);
    Scan out = {values->cells};
    write_weights(plan->weights, &out);
    for (int64_t i = 0; i < targets.count; i++) {
        const Feature *target = targets.items[i];
        (target->field.kind == FIELD_CLASS ? write_classes : write_numbers)(target, &out,
                                                                            1 + values->names.count);
        name_values(target, &values->names);
    }
    scan_finish(&out);
    return true;
}

KeyScan key_scan_start(Cells *classes, Cells *partner_classes)
{
    return (KeyScan){{classes}, {partner_classes}};
}

int64_t key_scan_at(KeyScan *scan, int64_t row)
{
    const int64_t first = SCAN_GET(&scan->first, int32_t, row);
    _Static_assert((int)MAX_INDEXED < PAIR_KEY_FACTOR, "two classes fit one key");
    if (!scan->second.cells || first < 0)
        return first;
    const int64_t second = SCAN_GET(&scan->second, int32_t, row);
    return second < 0 ? second : second * PAIR_KEY_FACTOR + first;
}

void key_scan_finish(KeyScan *scan)
{
    scan_finish(&scan->first);
    if (scan->second.cells)
        scan_finish(&scan->second);
}
