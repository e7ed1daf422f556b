/* Lays features side by side along their last axis. */
#include "data/batches/fields.h"

#include "data/batches/window_inputs.h"
#include "data/preprocess/indices.h"
#include "engine/base/workers.h"

enum {
    ALWAYS_PACKED_BYTES = 4 << 20,
    /* Each column in turn writes its part of some rows, which should stay in the cache meanwhile. */
    PACKED_BYTES_AT_ONCE = 128 << 10,
    FEWEST_PACKED_AT_ONCE = 32,
    MOST_PACKED_AT_ONCE = 1024,
    PACKED_BYTES_BY_ONE = 2 << 20,
};

static Shape lead_of(Shape shape)
{
    shape.rank--;
    return shape;
}

static bool check_neighbours(const Group *group, const Feature *feature, Error *error)
{
    const Feature *first = group->features.items[0];
    const char *key = group->is_target ? "target" : "input";
    if (feature->field.timeline || feature->field.kind == FIELD_CLASS || feature->field.separator)
        return feature_fail(feature, NULL, error,
                            "is %s, so it cannot share one %s with other columns; write '%s' as a mapping, "
                            "such as {a: %s, b: [...]}",
                            feature->field.timeline          ? "a sequence"
                            : feature->field.separator       ? "a list of tags"
                            : field_is_mask(&feature->field) ? "a mask"
                                                             : "a category",
                            key, key, feature->name);
    if (!shape_equal(lead_of(first->field.shape), lead_of(feature->field.shape)))
        return feature_fail(feature, NULL, error,
                            "has shape %s, which does not fit beside the %s of '%s'; choose columns in '%s', "
                            "or write it as a mapping to have several",
                            format_shape(feature->field.shape).text, format_shape(first->field.shape).text,
                            first->name, key);
    if (feature->field.logarithmic != first->field.logarithmic)
        return feature_fail(feature, "scale", error,
                            "and '%s' are one target, so both or neither must have the scale log1p",
                            first->name);
    return true;
}

static void append_elements(Region *region, Field *field, const Feature *feature, bool scaled)
{
    const Field *own = &feature->field;
    int64_t width = shape_last(own->shape);
    for (int64_t i = 0; i < width; i++) {
        APPEND(region, field->columns,
               own->columns.count ? own->columns.items[i]
               : width == 1       ? feature->name
                                  : region_format(region, "%s.%" PRId64, feature->name, i));
        if (!scaled)
            continue;
        APPEND(region, field->scale, own->scale.count ? own->scale.items[i] : 1);
        APPEND(region, field->shift, own->shift.count ? own->shift.items[i] : 0);
    }
}

static void add_stretch(Region *region, IntegerList *bounds, int64_t first, int64_t end)
{
    if (bounds->count > 0 && bounds->items[bounds->count - 1] == first)
        bounds->count--;
    else
        APPEND(region, *bounds, first);
    APPEND(region, *bounds, end);
}

static IntegerList list_not_amounts(Region *region, FeatureList features)
{
    IntegerList bounds = {0};
    for (int64_t i = 0, first = 0; i < features.count; i++) {
        const Field *own = &features.items[i]->field;
        if (!feature_encoder(features.items[i])->measures)
            add_stretch(region, &bounds, first, first + shape_last(own->shape));
        for (const int64_t *bound = own->not_amounts.items;
             bound && bound < own->not_amounts.items + own->not_amounts.count; bound += 2)
            add_stretch(region, &bounds, first + bound[0], first + bound[1]);
        first += shape_last(own->shape);
    }
    return bounds;
}

static bool join_features(Region *region, Group *group, Error *error)
{
    const Field *first = &group->features.items[0]->field;
    Field field = {.type = TYPE_I32,
                   .shape = first->shape,
                   .shares_indices = group_shares_indices(group),
                   .logarithmic = first->logarithmic,
                   .threshold = first->threshold,
                   .imported = first->imported};
    int64_t width = 0;
    bool scaled = false, indexed = true;
    for (int64_t i = 0; i < group->features.count; i++) {
        const Field *own = &group->features.items[i]->field;
        if (!check_neighbours(group, group->features.items[i], error))
            return false;
        width += shape_last(own->shape);
        scaled |= own->scale.count > 0;
        indexed &= own->index_count > 0;
        field.type = own->type == TYPE_I32 ? field.type : TYPE_F32;
        field.index_count = indexed ? max64(field.index_count, own->index_count) : 0;
    }
    if (width > MAX_SIDE)
        return fail(error, STATUS_DATA, "'%s' is wider than the limit of 2^31 - 1", group->name);
    field.shape.sizes[field.shape.rank - 1] = width;
    for (int64_t i = 0; i < group->features.count && (scaled || width <= MAX_INDEXED); i++)
        append_elements(region, &field, group->features.items[i], scaled);
    group->field = field;
    return true;
}

static bool add_window_axis(const Group *group, const RowWindow *window, Field *field, Error *error)
{
    const Feature *feature = group->features.items[0];
    const int64_t steps = group->is_target           ? window->horizon
                          : group_is_composed(group) ? group->rows_before + group->rows_ahead
                                                     : window->length;
    if (field->timeline)
        return feature_fail(feature, NULL, error, "is a sequence already, so it cannot go in a window");
    if (group->is_target && steps <= 1)
        return true;
    if (field->kind == FIELD_CLASS)
        return feature_fail(feature, NULL, error,
                            "is a class target, which takes a window.horizon of 0 or 1");
    if (field->shape.rank + 1 >= MAX_RANK)
        return feature_fail(feature, NULL, error, "has more axes in a window than the limit of 8");
    memmove(field->shape.sizes + 1, field->shape.sizes, (size_t)field->shape.rank++ * sizeof(int64_t));
    field->shape.sizes[0] = steps;
    /* A window of single indices is a sequence that an embedding can take. */
    if (!group->is_target && field->type == TYPE_I32 && field->shape.rank == 2 &&
        field->shape.sizes[1] == 1) {
        field->shape.rank = 1;
        field->columns = (TextList){0};
    }
    return true;
}

/* A target that is not read is as long as its input. An imported model's sequences fill their columns. */
static bool match_steps(const Plan *plan, const Schema *schema, const Group *group, Field *field,
                        Error *error)
{
    for (int i = 0; field->timeline && field->kind == FIELD_NUMBERS && i < schema->fields.count; i++) {
        const Field *earlier = &schema->fields.items[i];
        if (!text_equal(earlier->timeline, field->timeline))
            continue;
        if (group->is_target && plan->table->predicting)
            field->shape.sizes[0] = earlier->shape.sizes[0];
        return !field->imported || field->shape.sizes[0] == earlier->shape.sizes[0] ||
               fail(error, STATUS_DATA,
                    "the model needs as many steps in '%s' as in '%s', but they have %" PRId64
                    " and %" PRId64,
                    field->name, earlier->name, field->shape.sizes[0], earlier->shape.sizes[0]);
    }
    return true;
}

static bool assemble_group(const Plan *plan, Group *group, Error *error)
{
    group->field = group->features.items[0]->field;
    if (group->features.count > 1)
        TRY(join_features(plan->region, group, error));
    group->field.name = group->name;
    TRY(group_complete_field(plan, group, error));
    if (!group->is_target && group->field.type == TYPE_F32)
        group->field.not_amounts = list_not_amounts(plan->region, group->features);
    return true;
}

void fields_assemble_stored(const Plan *plan)
{
    for (Group *group = plan->groups.items; group < plan->groups.items + plan->groups.count; group++) {
        bool is_fixed = !plan->window.length;
        for (int64_t i = 0; i < group->features.count; i++)
            is_fixed &= feature_encoder(group->features.items[i])->recall &&
                        !group->features.items[i]->field.timeline;
        Error ignored; /* each view will find it again */
        group->has_stored_field = is_fixed && assemble_group(plan, group, &ignored);
    }
}

bool fields_assemble(Plan *plan, Schema *schema, Error *error)
{
    Region *region = plan->region;
    schema->weighted = plan->weights != NULL;
    for (Group *group = plan->groups.items; group < plan->groups.items + plan->groups.count; group++) {
        if (!group->has_stored_field)
            TRY(assemble_group(plan, group, error));
        Field field = group->field;
        if ((plan->window.length && !add_window_axis(group, &plan->window, &field, error)) ||
            !match_steps(plan, schema, group, &field, error))
            return false;
        APPEND(region, schema->fields, field);
        schema->input_count += !group->is_target;
    }
    return true;
}

void group_encode(const Group *group, const void *const *cells, const int64_t *rows, int64_t count, void *out)
{
    Encoding encoding = {.rows = rows, .count = count, .out = out, .stride = shape_last(group->field.shape)};
    for (int64_t i = 0; i < group->features.count; i++) {
        const Feature *feature = group->features.items[i];
        encoding.cells = cells[i];
        feature_encoder(feature)->encode(feature, &encoding);
        encoding.out += shape_last(feature->field.shape);
    }
    for (int64_t i = 0; group->field.type == TYPE_I32 && i < count * shape_count(group->field.shape); i++) {
        int32_t index = (int32_t)((const float *)out)[i]; /* exact, since indices are at most 2^20 */
        memcpy((float *)out + i, &index, sizeof index);
    }
}

static bool is_worth_packing(const Group *group, const Table *table)
{
    int64_t stored = 0, packed = size_product(table->rows, group_row_bytes(group));
    for (int64_t i = 0; i < group->features.count; i++) {
        const Cells *cells = group->features.items[i]->cells;
        if (!cells_resident(cells))
            return false;
        stored += cells->count * cells->cell_bytes;
    }
    return packed <= max64(2 * stored, ALWAYS_PACKED_BYTES) &&
           table->storage.held + packed <= table->storage.limit;
}

typedef struct {
    const Group *group;
    const void **cells;
    Cells *packed;
    int64_t share_rows;
} Packing;

static void pack_share(void *context, int64_t share)
{
    const Packing *packing = context;
    const Cells *packed = packing->packed;
    const int64_t at_once =
        max64(FEWEST_PACKED_AT_ONCE, min64(PACKED_BYTES_AT_ONCE / packed->cell_bytes, MOST_PACKED_AT_ONCE));
    int64_t end = min64((share + 1) * packing->share_rows, packed->count), rows[MOST_PACKED_AT_ONCE];
    for (int64_t first = share * packing->share_rows; first < end; first += at_once) {
        int64_t count = min64(at_once, end - first);
        for (int64_t i = 0; i < count; i++)
            rows[i] = first + i;
        group_encode(packing->group, packing->cells, rows, count,
                     packed->memory + first * packed->cell_bytes);
    }
}

void group_pack(Group *group, Table *table)
{
    const Feature *first = group->features.items[0];
    if (!first->cells || group->field.timeline || group->field.forecast || group_is_composed(group))
        return;
    group->packed = first->verbatim ? first->cells : NULL;
    if (group->packed || !is_worth_packing(group, table))
        return;
    Cells *packed = cells_new(&table->storage, group_row_bytes(group), 0);
    cells_reserve(packed, table->rows);
    if (!packed->memory)
        return;
    const void **cells = NEW_ARRAY(first->region, const void *, group->features.count);
    for (int64_t i = 0; i < group->features.count; i++)
        cells[i] = group->features.items[i]->cells->memory;
    packed->count = table->rows;
    const int64_t share_rows = max64(FEWEST_PACKED_AT_ONCE, PACKED_BYTES_BY_ONE / packed->cell_bytes);
    workers_run(table->threads, divide_up(table->rows, share_rows), pack_share,
                &(Packing){group, cells, packed, share_rows});
    group->packed = packed;
}
