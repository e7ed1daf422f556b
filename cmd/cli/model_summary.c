/* Tables of columns and layers. */
#include "cmd/cli/model_summary.h"

#include <string.h>

#include "cmd/cli/output.h"
#include "engine/base/tree_lookup.h"
#include "engine/layers/pretrained.h"

void columns_summary_print(const Tree *description)
{
    enum { MOST_SHOWN = 60 };
    TextTable table = {"lllrw"};
    table_add_headings(&table, (const char *[]){"column", "role", "type", "width", ""});
    int64_t inputs = 0;
    for (int64_t i = 0; i < tree_count(description); i++) {
        const Tree *column = tree_item(description, i);
        bool is_target = strstr(tree_text_at(column, "role", ""), "target") != NULL;
        if (!is_target && ++inputs > MOST_SHOWN)
            continue;
        table_add(&table, STYLE_NAME, "%.60s", column->key);
        table_add(&table, is_target ? STYLE_BOLD : STYLE_PLAIN, "%s", tree_text_at(column, "role", ""));
        table_add(&table, STYLE_PLAIN, "%s", tree_text_at(column, "type", ""));
        table_add(&table, STYLE_PLAIN, "%s", tree_text_at(column, "width", ""));
        table_add(&table, STYLE_DIM, "%s", tree_text_at(column, "detail", ""));
    }
    table_print(&table);
    if (inputs > MOST_SHOWN)
        print_line(STYLE_DIM, "and %s more columns, which --json lists",
                   format_count(inputs - MOST_SHOWN).text);
}

/* A length that varies is shown with its greatest value. */
static const char *shape_text(Region *region, Shape shape, bool varies)
{
    return region_format(region, "[%s%s", varies ? "up to " : "", format_shape(shape).text + 1);
}

/* Names what a layer reads, unless that is just the row above. */
static const char *sources_text(Region *region, const Layer *layer, const char *above)
{
    if (layer->from.count == 1 && text_equal(layer->from.items[0], above))
        return "";
    const char *text = "";
    for (int64_t i = 0; i < layer->from.count; i++)
        text = region_format(region, "%s%s%s", text, i ? ", " : "from ", layer->from.items[i]);
    return text;
}

static const char *kind_text(Region *region, const Choice *choice)
{
    const Option *option = option_find(choice->kind->options, "activation");
    const char *activation = option ? tree_text(tree_get(choice->written, "activation")) : NULL;
    return activation ? region_format(region, "%s, %s", choice->kind->name, activation) : choice->kind->name;
}

static const char *with_note(Region *region, const char *notes, const char *note)
{
    return region_format(region, "%s%s%s", notes, *notes ? "; " : "", note);
}

static const char *notes_text(Region *region, const Layer *layer, const char *above)
{
    const char *notes = sources_text(region, layer, above);
    if (layer_as_pretrained(layer->choice))
        notes = with_note(region, notes, layer_as_pretrained(layer->choice)->model);
    if (layer->owner)
        notes = with_note(region, notes, region_format(region, "shares %s", layer->owner));
    if (!layer->trainable && layer->parameters > 0)
        notes = with_note(region, notes, "frozen");
    return notes;
}

static void add_layer(TextTable *table, const Layer *layer, const char *above)
{
    Region *region = &table->region;
    table_add(table, STYLE_NAME, "%*s%s", 2 * layer->depth, "", layer->name);
    table_add(table, STYLE_PLAIN, "%s", kind_text(region, layer->choice));
    table_add(table, STYLE_PLAIN, "%s",
              shape_text(region, layer->output->shape, layer->output->timeline != NO_TIMELINE));
    table_add(table, STYLE_PLAIN, "%s", layer->parameters ? format_count(layer->parameters).text : "");
    table_add(table, STYLE_DIM, "%s", notes_text(region, layer, above));
}

static void print_objective(const Objective *objective)
{
    print_part(STYLE_NAME, "%s", objective->target->name);
    print_part(STYLE_PLAIN, " is learnt with %s", objective->loss.kind->name);
    for (int64_t i = 0; i < objective->metrics.count; i++)
        print_part(STYLE_PLAIN, "%s%s", i ? ", " : " and scored by ", objective->metrics.items[i].kind->name);
    print_blank_line();
}

void model_summary_print(const Model *model)
{
    TextTable table = {"lllrl"};
    table_add_headings(&table, (const char *[]){"layer", "kind", "output", "parameters", ""});
    const char *above = NULL;
    for (int i = 0; i < model->schema->input_count; i++) {
        const Field *input = &model->schema->fields.items[i];
        table_add(&table, STYLE_NAME, "%s", above = input->name);
        table_add(&table, STYLE_DIM, "input");
        table_add(&table, STYLE_PLAIN, "%s",
                  shape_text(&table.region, input->shape, input->timeline != NULL));
        table_add(&table, STYLE_PLAIN, "%s", "");
        table_add(&table, STYLE_PLAIN, "%s", "");
    }
    const Graph outline = graph_outline(&table.region, &model->graph);
    for (int64_t i = 0; i < outline.layers.count; above = outline.layers.items[i++].name)
        add_layer(&table, &outline.layers.items[i], above);
    table_print(&table);

    int64_t all = model_parameter_count(model, false), trainable = model_parameter_count(model, true);
    print_part(STYLE_BOLD, "%s parameters", format_count(all).text);
    if (trainable != all && tree_count(model->model_spec.quantization) == 0) /* int8 is never trained */
        print_part(STYLE_PLAIN, ", of which %s are trained", format_count(trainable).text);
    print_blank_line();
    for (int64_t i = 0; i < model->objectives.count; i++)
        print_objective(&model->objectives.items[i]);
}

static Tree *shape_record(Region *region, Shape shape)
{
    Tree *sizes = tree_new(region, TREE_LIST);
    for (int axis = 0; axis < shape.rank; axis++)
        tree_append(region, sizes, tree_new_integer(region, shape.sizes[axis]));
    return sizes;
}

static Tree *texts_record(Region *region, TextList texts)
{
    Tree *list = tree_new(region, TREE_LIST);
    for (int64_t i = 0; i < texts.count; i++)
        tree_append(region, list, tree_new_text(region, texts.items[i]));
    return list;
}

static Tree *field_record(Region *region, const Field *field)
{
    Tree *entry = tree_new(region, TREE_MAP);
    tree_set(region, entry, "shape", shape_record(region, field->shape));
    if (field->timeline)
        tree_set(region, entry, "varying_length", tree_new_flag(region, true));
    if (field->kind == FIELD_CLASS)
        tree_set(region, entry, "classes", texts_record(region, field->classes));
    if (field->kind == FIELD_TOKENS)
        tree_set(region, entry, "vocabulary_size", tree_new_integer(region, field->classes.count));
    return entry;
}

static Tree *layer_record(Region *region, const Layer *layer)
{
    Tree *entry = tree_new(region, TREE_MAP);
    tree_set(region, entry, "name", tree_new_text(region, layer->name));
    tree_set(region, entry, "kind", tree_new_text(region, layer->choice->kind->name));
    tree_set(region, entry, "from", texts_record(region, layer->from));
    tree_set(region, entry, "shape", shape_record(region, layer->output->shape));
    tree_set(region, entry, "parameters", tree_new_integer(region, layer->parameters));
    tree_set(region, entry, "trainable", tree_new_flag(region, layer->trainable));
    if (layer->owner)
        tree_set(region, entry, "shares", tree_new_text(region, layer->owner));
    return entry;
}

void model_summary_record(Region *region, const Model *model, Tree *result)
{
    Tree *inputs = tree_set(region, result, "inputs", tree_new(region, TREE_MAP));
    Tree *targets = tree_set(region, result, "targets", tree_new(region, TREE_MAP));
    for (int64_t i = 0; i < model->schema->fields.count; i++) {
        const Field *field = &model->schema->fields.items[i];
        tree_set(region, i < model->schema->input_count ? inputs : targets, field->name,
                 field_record(region, field));
    }
    Tree *layers = tree_set(region, result, "layers", tree_new(region, TREE_LIST));
    for (int64_t i = 0; i < model->graph.layers.count; i++)
        tree_append(region, layers, layer_record(region, &model->graph.layers.items[i]));
    tree_set(region, result, "parameters", tree_new_integer(region, model_parameter_count(model, false)));
    tree_set(region, result, "trainable_parameters",
             tree_new_integer(region, model_parameter_count(model, true)));
}
