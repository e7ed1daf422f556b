/* Reads the members' preprocessing as transforms, and refuses a model that has any which a graph cannot hold.
 */
#include "engine/convert/onnx/raw.h"

static void add_obstacle(Region *region, Tree *list, const char *column, const char *reason)
{
    Tree *obstacle = tree_append(region, list, tree_new(region, TREE_MAP));
    tree_set(region, obstacle, "column",
             column ? tree_new_text(region, column) : tree_new(region, TREE_NULL));
    tree_set(region, obstacle, "reason", tree_new_text(region, reason));
}

static Tree *list_obstacles(Region *region, const Model *model, const Transforms *transforms)
{
    Tree *list = tree_new(region, TREE_LIST);
    Error layer;
    if (!onnx_check_rules(model->graph.nodes, &layer))
        add_obstacle(region, list, NULL, layer.message);
    if (model->graph.decoder)
        add_obstacle(region, list, NULL, "its decoder takes a search, which no one graph does");
    if (transforms->windowed)
        add_obstacle(region, list, NULL, "data.window makes one example of many rows");
    for (int64_t i = 0; i < transforms->obstacles.count; i++)
        add_obstacle(region, list, transforms->obstacles.items[i].column,
                     transforms->obstacles.items[i].reason);
    return list;
}

static const char *obstacle_part(const Tree *obstacles, int64_t index, const char *key)
{
    return tree_text(tree_get(tree_item(obstacles, index), key));
}

/* With the columns that have the same reason. */
static void name_obstacle(const Tree *obstacles, int64_t first, Error *error)
{
    enum { MOST_NAMED = 8 };
    const char *column = obstacle_part(obstacles, first, "column"),
               *reason = obstacle_part(obstacles, first, "reason");
    if (column)
        error_append(error, "column '%.40s' ", column);
    error_append(error, "%s", reason);
    int64_t others = 0;
    for (int64_t i = first + 1; i < tree_count(obstacles); i++)
        if (text_equal(obstacle_part(obstacles, i, "reason"), reason) && others++ < MOST_NAMED)
            error_append(error, "%s'%.40s'", others == 1 ? " (likewise " : ", ",
                         obstacle_part(obstacles, i, "column"));
    if (others > MOST_NAMED)
        error_append(error, " and %" PRId64 " more, which --json lists", others - MOST_NAMED);
    error_append(error, "%s; ", others > 0 ? ")" : "");
}

static bool refuse(const Tree *obstacles, Error *error)
{
    error_set(error, STATUS_USAGE, "--raw cannot export this model: ");
    for (int64_t i = 0; i < tree_count(obstacles); i++) {
        int64_t first = 0;
        while (!text_equal(obstacle_part(obstacles, first, "reason"), obstacle_part(obstacles, i, "reason")))
            first++;
        if (first == i)
            name_obstacle(obstacles, i, error);
    }
    error_append(error, "export it without --raw, and encode the inputs as 'trainer preview' shows");
    return false;
}

static bool fill_inputs(ColumnTransforms transforms, const Schema *schema)
{
    int64_t widths[MAX_FIELDS] = {0};
    for (int64_t i = 0; i < transforms.count; i++) {
        TRY(transforms.items[i].input < schema->input_count);
        widths[transforms.items[i].input] += transforms.items[i].width;
    }
    for (int input = 0; input < schema->input_count; input++)
        TRY(shape_equal(schema->fields.items[input].shape, SHAPE(widths[input])));
    return true;
}

bool raw_model_open(Region *region, StoredMembers members, RawModel *raw, Tree **obstacles, Error *error)
{
    *raw = (RawModel){0};
    PreprocessorList all = {0};
    for (int64_t i = 0; i < members.count; i++) {
        if (!members.items[i].notes.fitted)
            return fail(error, STATUS_USAGE, "this model has no preprocessing, so export it without --raw");
        Preprocessor *preprocessor = preprocessor_read(members.items[i].notes.fitted, error);
        TRY(preprocessor);
        APPEND(region, raw->preprocessors, preprocessor);
        APPEND(region, all, preprocessor);
    }
    TRY(preprocessors_transform(region, all, &raw->transforms, error));
    Tree *found = list_obstacles(region, members.items[0].model, &raw->transforms);
    if (tree_count(found) > 0)
        return refuse(*obstacles = found, error);
    for (int64_t i = 0; i < members.count; i++)
        if (!fill_inputs(raw->transforms.members.items[i], members.items[i].model->schema))
            return fail(error, STATUS_DATA, "the model file's preprocessing does not fit its inputs");
    return true;
}

void raw_model_close(RawModel *raw)
{
    for (int64_t i = 0; i < raw->preprocessors.count; i++)
        preprocessor_close(raw->preprocessors.items[i]);
}
