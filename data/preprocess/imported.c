/* Writes the preprocessing of an imported model. */
#include "data/preprocess/imported.h"

static Tree *learned_array(Region *region, const Field *field, const ArraySource *source)
{
    Tree *learned = tree_new(region, TREE_MAP);
    Tree *sizes = tree_set(region, learned, "shape", tree_new(region, TREE_LIST));
    Shape shape = field->shape;
    shape.sizes[shape.rank - 1] /= source->columns.count;
    for (int axis = 0; axis < shape.rank; axis++)
        tree_append(region, sizes, tree_new_integer(region, shape.sizes[axis]));
    tree_set(region, learned, "imported", tree_new_plain(region, "true"));
    if (source->takes_indices && source->columns.count == 1)
        tree_set(region, learned, "takes_indices", tree_new_plain(region, "true"));
    if (field->timeline)
        tree_set(region, learned, "timeline", tree_new_text(region, field->timeline));
    return learned;
}

Tree *data_fitted_arrays(Region *region, const Schema *schema, const ArraySource *sources)
{
    Tree *tree = tree_new(region, TREE_MAP);
    tree_set(region, tree, "format", tree_new_integer(region, PREPROCESSING_LATEST));
    Tree *inputs = tree_set(region, tree, "inputs", tree_new(region, TREE_LIST));
    Tree *targets = tree_set(region, tree, "targets", tree_new(region, TREE_LIST));
    for (int64_t i = 0; i < schema->fields.count; i++) {
        const Field *field = &schema->fields.items[i];
        Tree *entry =
            tree_append(region, i < schema->input_count ? inputs : targets, tree_new(region, TREE_MAP));
        tree_set(region, entry, "name", tree_new_text(region, field->name));
        Tree *columns = tree_set(region, entry, "columns", tree_new(region, TREE_LIST));
        for (int64_t k = 0; k < sources[i].columns.count; k++) {
            Tree *column = tree_append(region, columns, tree_new(region, TREE_MAP));
            tree_set(region, column, "name", tree_new_text(region, sources[i].columns.items[k]));
            tree_set(region, column, "encoder", tree_new_text(region, "array"));
            tree_set(region, column, "learned", learned_array(region, field, &sources[i]));
        }
    }
    return tree;
}
