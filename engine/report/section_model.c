/* The model: a row for each input and layer, beside a drawing of what feeds what. */
#include "engine/layers/pretrained.h"
#include "engine/report/sections.h"

enum { ROW_HEIGHT = 46, LANE_WIDTH = 9, MOST_LANES = 6, MARGIN = 8, NO_ROW = -1 }; /* lengths are in pixels */

/* Rows count the inputs, then the layers. */
typedef struct {
    const Model *model;
    int inputs, rows;
    int lane_ends[MOST_LANES]; /* the last row that an edge in the lane reaches */
    int lanes;
    Text edges; /* a path, with the rows' dots at x = 0 */
} Drawing;

static const Layer *layer_at(const Drawing *drawing, int row)
{
    return row < drawing->inputs ? NULL : &drawing->model->graph.layers.items[row - drawing->inputs];
}

static const char *name_at(const Drawing *drawing, int row)
{
    return row < drawing->inputs ? drawing->model->schema->fields.items[row].name
                                 : layer_at(drawing, row)->name;
}

static int depth_at(const Drawing *drawing, int row)
{
    return row < drawing->inputs || row >= drawing->rows ? 0 : layer_at(drawing, row)->depth;
}

/* The row that the row `reader` reads as `name`. For a layer with nested ones, it is the last of those. */
static int find_source(const Drawing *drawing, int reader, const char *name)
{
    int row = reader - 1;
    while (row >= 0 && !text_equal(name_at(drawing, row), name))
        row--;
    if (row < 0)
        return depth_at(drawing, reader) > 0 ? reader - 1 : NO_ROW;
    for (const int depth = depth_at(drawing, row); row + 1 < reader && depth_at(drawing, row + 1) > depth;)
        row++;
    return row;
}

static int middle_of(int row)
{
    return row * ROW_HEIGHT + ROW_HEIGHT / 2;
}

/* An edge that skips rows swings out into the first lane that is free. */
static void draw_edge(Drawing *drawing, int from, int to)
{
    if (to == from + 1) {
        html_format(&drawing->edges, "M0 %dV%d", middle_of(from), middle_of(to));
        return;
    }
    int lane = 0;
    while (lane < MOST_LANES - 1 && drawing->lane_ends[lane] > from)
        lane++;
    drawing->lane_ends[lane] = to;
    drawing->lanes = (int)max64(drawing->lanes, lane + 1);
    const int x = -(lane + 1) * LANE_WIDTH - MARGIN, bend = ROW_HEIGHT / 2;
    html_format(&drawing->edges, "M0 %dq%d 0 %d %dV%dq0 %d %d %d", middle_of(from), x, x, bend,
                middle_of(to) - bend, bend, -x, bend);
}

static void write_drawing(Text *page, Drawing *drawing)
{
    for (int row = drawing->inputs; row < drawing->rows; row++) {
        const TextList from = layer_at(drawing, row)->from;
        for (int64_t i = 0; i < from.count; i++) {
            const int source = find_source(drawing, row, from.items[i]);
            if (source != NO_ROW)
                draw_edge(drawing, source, row);
        }
    }
    const int left = drawing->lanes * LANE_WIDTH + (drawing->lanes ? 2 : 1) * MARGIN,
              width = left + 2 * MARGIN;
    html_format(page,
                "<svg role=img aria-label=\"the graph\" width=%d height=%d viewBox=\"%d 0 %d %d\"><path d=\"",
                width, drawing->rows * ROW_HEIGHT, -left, width, drawing->rows * ROW_HEIGHT);
    text_append(page, text_string(&drawing->edges));
    html_format(page, "\"/>\n");
    for (int row = 0; row < drawing->rows; row++) {
        const Layer *layer = layer_at(drawing, row);
        html_format(page, "<circle class=%s cy=%d r=\"5\"/>",
                    !layer              ? "input"
                    : layer->parameters ? "weighted"
                                        : "plain",
                    middle_of(row));
    }
    html_format(page, "</svg>\n");
}

/* The options as the config gives them. */
static void write_options(Text *page, const Layer *layer)
{
    html_format(page, "%s%s", layer->choice->kind->name,
                layer->trainable || !layer->parameters ? "" : ", frozen");
    for (int64_t i = 0; i < tree_count(layer->choice->written); i++) {
        const Tree *option = tree_item(layer->choice->written, i);
        const bool is_named = !text_equal(option->key, "activation");
        if (tree_text(option) && !text_equal(option->key, "name") && !text_equal(option->key, "from") &&
            !text_equal(option->key, "trainable"))
            html_format(page, ", %s%s%.40s", is_named ? option->key : "", is_named ? " " : "",
                        tree_text(option));
    }
}

static void write_layer(Text *page, const Layer *layer)
{
    html_format(page, "<li class=%s><b>%.80s</b><code>%s</code><small>", layer->depth ? "nested" : "outer",
                layer->name, describe_shape(layer->output->shape, layer->output->timeline).text);
    write_options(page, layer);
    html_format(page, "</small>");
    if (layer->parameters)
        html_format(page, "<small>%s weight%s</small>", format_count(layer->parameters).text,
                    layer->parameters == 1 ? "" : "s");
    html_format(page, "\n");
}

void section_model(Text *page, const Model *whole)
{
    Region region = {0};
    Model outline = *whole, *model = &outline;
    outline.graph = graph_outline(&region, &whole->graph);
    const Schema *schema = model->schema;
    const int64_t all = model_parameter_count(model, false), trained = model_parameter_count(model, true);
    html_format(page, "<section><h2>Model <small>%s parameters", format_count(all).text);
    if (trained != all)
        html_format(page, ", of which %s are trained", format_count(trained).text);
    html_format(page, "</small></h2>\n<div class=\"card graph\" style=\"--row:%dpx\">", ROW_HEIGHT);
    Drawing drawing = {model, schema->input_count, schema->input_count + (int)model->graph.layers.count};
    write_drawing(page, &drawing);
    text_free(&drawing.edges);
    html_format(page, "<ol>\n");
    for (int i = 0; i < schema->input_count; i++)
        html_format(page, "<li><b>%.80s</b><code>%s</code><small>input</small>\n",
                    schema->fields.items[i].name,
                    describe_shape(schema->fields.items[i].shape, model->graph.field_timelines[i]).text);
    for (int64_t i = 0; i < model->graph.layers.count; i++)
        write_layer(page, &model->graph.layers.items[i]);
    html_format(page, "</ol></div></section>\n");
    region_free(&region);
}
