/* Reads targets from their columns, past the encoders. */
#include "data/batches/exact.h"

bool group_has_exact_values(const Group *group)
{
    for (int64_t i = 0; i < group->features.count; i++)
        if (!group->features.items[i]->rounded || !group->features.items[i]->cells)
            return false;
    return true;
}

bool group_read_exact_values(const Group *group, const Examples *examples, Split split,
                             const int64_t *indices, int64_t count, double *out, Error *error)
{
    const int64_t steps = max64(examples->after, 1), row_width = shape_count(group->field.shape);
    Scan anchors = {examples->anchors[split]};
    for (int64_t f = 0; f < group->features.count; f++) {
        const Feature *feature = group->features.items[f];
        const NumberType type = feature->column->form == FORM_ARRAY ? feature->column->type : NUMBER_F64;
        const int64_t width = shape_count(feature->field.shape);
        Scan cells = {feature->cells};
        for (int64_t i = 0; i < count; i++) {
            const int64_t first_row = SCAN_GET(&anchors, int64_t, indices[i]) + (examples->after > 0);
            const void *values = scan_run(&cells, first_row, steps);
            for (int64_t step = 0; step < steps; step++)
                for (int64_t k = 0; k < width; k++)
                    out[(i * steps + step) * row_width + k] = number_at(values, type, step * width + k);
        }
        scan_finish(&cells);
        out += width;
    }
    scan_finish(&anchors);
    return storage_check(anchors.cells->storage, error);
}
