/* Encodes the cells that were read into each member's inputs. As in data/, numbers are doubles until the end.
 */
#include "engine/convert/onnx/raw.h"

enum { NOT_LISTED = -2 };

/* One member's transforms on their way into the graph. */
typedef struct {
    RawGraph *raw;
    ColumnTransforms transforms;
    int64_t number;     /* from 1 */
    const char **codes; /* of those that have classes, for their later partners */
} MemberEncoding;

const char *raw_one_hot(OnnxGraph *g, const char *indices, int64_t count)
{
    const char *all = NODE(g, "Range", onnx_integer(g, 0), onnx_integer(g, count), onnx_integer(g, 1));
    return onnx_cast(g, NODE(g, "Equal", indices, all), ONNX_FLOAT);
}

/* Having passed an edge and not the next puts a value in the bin between. */
static const char *encode_bins(OnnxGraph *g, const BinsTransform *bins, const Reading *reading)
{
    const char *beyond = NODE(g, bins->closed_left ? "GreaterOrEqual" : "Greater", reading->number,
                              onnx_doubles(g, bins->edges));
    const char *present = NODE(g, "Not", reading->gap);
    const char *passed = onnx_cast(g, NODE(g, "And", beyond, present), ONNX_FLOAT);
    if (bins->cumulative)
        return passed;
    const char *entered = onnx_concat(g, onnx_cast(g, present, ONNX_FLOAT), passed, 1);
    return NODE(g, "Sub", entered, NODE(g, "Pad", passed, INTEGERS(g, 0, 0, 0, 1)));
}

static const char *unless_listed(OnnxGraph *g, const char *listed, const char *otherwise)
{
    return NODE(g, "Where", with_integer(g, "Equal", listed, NOT_LISTED), otherwise, listed);
}

static const char *find_codes(OnnxGraph *g, const ClassTransform *classes, const Reading *reading)
{
    const char *codes =
        NODE(g, "Where", reading->gap, onnx_integer(g, classes->gap), onnx_integer(g, classes->unseen));
    if (classes->numbers.count > 0) {
        const char *listed = onnx_look_up(g, reading->number, classes->number_codes, NOT_LISTED);
        onnx_set_doubles(g, "keys_tensor", classes->numbers);
        codes = unless_listed(g, listed, codes);
    }
    if (classes->texts.count > 0) {
        const char *listed = onnx_look_up(g, reading->text, classes->text_codes, NOT_LISTED);
        onnx_set_texts(g, "keys_strings", classes->texts.items, classes->texts.count);
        codes = unless_listed(g, listed, codes);
    }
    return codes;
}

static const char *partner_codes(const MemberEncoding *e, const char *name)
{
    int64_t i = 0;
    while (!e->codes[i] || !text_equal(e->transforms.items[i].name, name))
        i++;
    return e->codes[i];
}

/* A pair with an unseen class, whose code is -1, makes a key that no two classes do. */
static const char *look_up_statistic(const MemberEncoding *e, const StatisticTable *table, const char *codes)
{
    OnnxGraph *g = e->raw->graph;
    const char *keys = codes;
    if (table->partner)
        keys =
            NODE(g, "Add", with_integer(g, "Mul", partner_codes(e, table->partner), PAIR_KEY_FACTOR), codes);
    IntegerList places = {0};
    for (int64_t i = 0; i < table->keys.count; i++)
        APPEND(&g->region, places, i);
    const char *rows =
        places.count ? onnx_look_up(g, keys, places, places.count) : with_integer(g, "Mul", keys, 0);
    if (places.count)
        onnx_set_integers(g, "keys_int64s", table->keys.items, table->keys.count);
    const char *all = onnx_constant(g, region_format(&g->region, "%s/statistics", g->layer), ONNX_FLOAT,
                                    SHAPE(table->keys.count + 1, table->width), table->rows);
    return NODE(g, "GatherND", all, rows);
}

static const char *encode_classes(const MemberEncoding *e, const ColumnTransform *transform,
                                  const Reading *reading)
{
    OnnxGraph *g = e->raw->graph;
    const ClassTransform *classes = &transform->classes;
    const char *codes = e->codes[transform - e->transforms.items] = find_codes(g, classes, reading);
    if (classes->encoding == CLASSES_ONE_HOT)
        return raw_one_hot(g, codes, transform->width);
    if (classes->encoding == CLASSES_INDEX)
        return onnx_cast(g, with_integer(g, "Add", codes, classes->first_index), ONNX_FLOAT);
    TextList statistics = {0};
    for (int64_t i = 0; i < classes->statistics.count; i++)
        APPEND(&g->region, statistics, look_up_statistic(e, &classes->statistics.items[i], codes));
    return onnx_join(g, statistics);
}

/* The numbers of an input are encoded side by side, so that a wide table does not take a dozen nodes a
 * column. */
typedef struct {
    TextList values, gaps;
    NumberList fillers, shifts, spreads, above, below;
    NumberList inverse_limits, logarithmic, drops_gaps; /* 0 where that does not apply */
} Numbers;

static void add_number(Region *region, Numbers *numbers, const NumberTransform *number,
                       const Reading *reading)
{
    APPEND(region, numbers->values, reading->number);
    APPEND(region, numbers->gaps, reading->gap);
    APPEND(region, numbers->fillers, number->filler);
    APPEND(region, numbers->shifts, number->shift);
    APPEND(region, numbers->spreads, number->spread);
    APPEND(region, numbers->above, number->above);
    APPEND(region, numbers->below, number->below);
    APPEND(region, numbers->inverse_limits, number->limit > 0 ? 1 / number->limit : 0);
    APPEND(region, numbers->logarithmic, number->logarithmic);
    APPEND(region, numbers->drops_gaps, number->drops_gaps);
}

/* Bool [count]: where the list is not 0. NULL if that is nowhere. */
static const char *chosen_columns(OnnxGraph *g, NumberList list)
{
    for (int64_t i = 0; i < list.count; i++)
        if (list.items[i] != 0)
            return with_double(g, "Greater", onnx_doubles(g, list), 0);
    return NULL;
}

/* The second term gives back what adding 1 rounds away. */
static const char *log_of_one_plus(OnnxGraph *g, const char *x)
{
    const char *sum = with_double(g, "Add", x, 1), *lost = NODE(g, "Sub", x, with_double(g, "Sub", sum, 1));
    return NODE(g, "Add", NODE(g, "Log", sum), NODE(g, "Div", lost, sum));
}

/* The clip keeps the square finite. */
static const char *squeezed(OnnxGraph *g, const char *x, NumberList inverse_limits)
{
    x = NODE(g, "Clip", x, onnx_double(g, -1e100), onnx_double(g, 1e100));
    const char *share = NODE(g, "Mul", x, onnx_doubles(g, inverse_limits));
    return NODE(g, "Div", x, NODE(g, "Sqrt", with_double(g, "Add", NODE(g, "Mul", share, share), 1)));
}

/* [batch, 2 * count]: the values, and then their flags for gaps. A value that is refused counts as a gap. */
static const char *encode_numbers(RawGraph *raw, const Numbers *numbers)
{
    OnnxGraph *g = raw->graph;
    const char *x = onnx_join(g, numbers->values), *gaps = onnx_join(g, numbers->gaps);
    const char *within = NODE(g, "And", NODE(g, "Greater", x, onnx_doubles(g, numbers->above)),
                              NODE(g, "Less", x, onnx_doubles(g, numbers->below)));
    const char *refused = NODE(g, "Not", NODE(g, "Or", within, gaps));
    const char *dropping = chosen_columns(g, numbers->drops_gaps),
               *logarithmic = chosen_columns(g, numbers->logarithmic);
    if (dropping)
        refused = NODE(g, "Or", refused, NODE(g, "And", gaps, dropping));
    const char *count = NODE(g, "ReduceSum", onnx_cast(g, refused, ONNX_INT64), INTEGERS(g, 1));
    raw_refuse_rows(raw, with_integer(g, "Greater", count, 0));

    x = NODE(g, "Where", NODE(g, "Or", gaps, refused), onnx_doubles(g, numbers->fillers), x);
    if (logarithmic)
        x = NODE(g, "Where", logarithmic, log_of_one_plus(g, x), x);
    x = NODE(g, "Div", NODE(g, "Sub", x, onnx_doubles(g, numbers->shifts)),
             onnx_doubles(g, numbers->spreads));
    x = onnx_cast(g, squeezed(g, x, numbers->inverse_limits), ONNX_FLOAT);
    return onnx_concat(g, x, onnx_cast(g, gaps, ONNX_FLOAT), 1);
}

/* Where each element of the input lies among the other transforms' blocks, which come first, and the
 * numbers'. */
static const char *input_order(const MemberEncoding *e, int input, int64_t others_width, int64_t number_count)
{
    OnnxGraph *g = e->raw->graph;
    IntegerList order = {0};
    int64_t other = 0, number = others_width;
    for (const ColumnTransform *t = e->transforms.items; t < e->transforms.items + e->transforms.count; t++) {
        for (int64_t i = 0; t->input == input && i < t->width; i++)
            APPEND(&g->region, order, t->kind == TRANSFORM_NUMBER ? number + i * number_count : other++);
        number += t->input == input && t->kind == TRANSFORM_NUMBER;
    }
    return onnx_integers(g, order.items, order.count);
}

static const char *encode_input(const MemberEncoding *e, int input, const Field *field)
{
    OnnxGraph *g = e->raw->graph;
    TextList blocks = {0};
    Numbers numbers = {0};
    int64_t width = 0;
    for (const ColumnTransform *t = e->transforms.items; t < e->transforms.items + e->transforms.count; t++) {
        if (t->input != input)
            continue;
        g->layer = region_format(&g->region, "%s/%" PRId64, t->name, e->number);
        const Reading reading = raw_read_cells(e->raw, t);
        if (t->kind == TRANSFORM_NUMBER) {
            add_number(&g->region, &numbers, &t->number, &reading);
            continue;
        }
        APPEND(&g->region, blocks,
               t->kind == TRANSFORM_BINS      ? encode_bins(g, &t->bins, &reading)
               : t->kind == TRANSFORM_CLASSES ? encode_classes(e, t, &reading)
                                              : raw_encode_date(g, &t->date, &reading));
        width += t->width;
    }
    g->layer = region_format(&g->region, "%s/%" PRId64, field->name, e->number);
    if (numbers.values.count > 0)
        APPEND(&g->region, blocks, encode_numbers(e->raw, &numbers));
    const char *x =
        onnx_gather(g, onnx_join(g, blocks), input_order(e, input, width, numbers.values.count), 1);
    return onnx_input_type(field) == ONNX_INT32 ? onnx_cast(g, x, ONNX_INT32) : x;
}

Tree *onnx_add_raw_inputs(Region *region, Exporters exporters, const Transforms *transforms, TextList names,
                          const char **unusable)
{
    RawGraph raw = {exporters.items[0].graph, transforms, names,
                    NEW_ARRAY(region, Reading, transforms->readings)};
    Tree *described = tree_new(region, TREE_LIST);
    for (int64_t i = 0; i < names.count; i++) {
        const Port port = {names.items[i], transforms->columns.items[i].is_text ? ONNX_STRING : ONNX_DOUBLE,
                           SHAPE(1)};
        onnx_add_input(raw.graph, port);
        onnx_describe_port(region, described, port);
    }
    for (int64_t i = 0; i < exporters.count; i++) {
        Exporter *exporter = &exporters.items[i];
        const ColumnTransforms own = transforms->members.items[i];
        const MemberEncoding encoder = {&raw, own, i + 1, NEW_ARRAY(region, const char *, own.count)};
        for (int input = 0; input < exporter->model->schema->input_count; input++) {
            const Value *value = onnx_input_value(exporter, input);
            onnx_bind_value(exporter, value, CHANNELS_LAST, encode_input(&encoder, input, value->field));
        }
    }
    *unusable = raw.unusable;
    return described;
}
