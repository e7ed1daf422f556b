/* Lays what a config states of a column over the encoder that a backbone supplies for it. */
#include "data/preprocess/supplied.h"

#include <string.h>

static const Group *find_input(const Plan *plan, const char *name)
{
    for (const Group *group = plan->groups.items; group < plan->groups.items + plan->groups.count; group++)
        if (!group->is_target && (!name || text_equal(group->name, name)))
            return group;
    return NULL;
}

static bool is_pictures(const char *type)
{
    return text_equal(type, "image") || text_equal(type, "frames");
}

/* As stated, or as the source knows it; else NULL. */
static const char *own_type(const Plan *plan, const Feature *feature)
{
    const ColumnSetting *setting = plan_setting(plan, feature->name);
    if (setting)
        return setting->choice.kind->name;
    const SourceColumn *column = source_file_find(plan->table->files.items[0], feature->name);
    return column->shape.rank > 0               ? "array"
           : is_pictures(column->usual_encoder) ? column->usual_encoder
                                                : NULL;
}

static Tree *merge(Region *region, const Tree *supplied, const char *type, const Tree *stated)
{
    Tree *options = tree_copy(region, supplied);
    tree_set(region, options, "type", tree_new_text(region, type));
    if (tree_get(stated, "divide") || tree_get(stated, "subtract") || /* half a normalisation is none */
        (tree_get(stated, "channels") &&
         !tree_equal(tree_get(stated, "channels"), tree_get(supplied, "channels")))) {
        tree_remove(options, "divide");
        tree_remove(options, "subtract");
    }
    for (int64_t i = 0; i < tree_count(stated); i++)
        tree_set(region, options, tree_item(stated, i)->key, tree_copy(region, tree_item(stated, i)));
    return options;
}

static void warn_if_longer(const Plan *plan, const EncoderHint *hint, const Feature *feature,
                           const Tree *stated)
{
    int64_t own, wanted;
    if (tree_integer(tree_get(hint->encoder, "max_length"), &own) &&
        tree_integer(tree_get(stated, "max_length"), &wanted) && wanted > own)
        report_warning(plan->table->reporter,
                       "pretrained '%s' was made for at most %" PRId64
                       " tokens, and may not know the order of "
                       "later ones; remove the max_length of column '%s'",
                       hint->layer, own, feature->name);
}

static bool supply(Plan *plan, const EncoderHint *hint, Feature *feature, Error *error)
{
    const ColumnSetting *setting = plan_setting(plan, feature->name);
    const Tree *stated = setting ? setting->choice.written : NULL;
    const Place place = setting ? setting->place : hint->place;
    const char *wanted = tree_text(tree_get(hint->encoder, "type")), *own = own_type(plan, feature);
    const char *type = own ? own : wanted;
    if (text_equal(type, "array"))
        return true;
    if (!text_equal(type, wanted) && !(is_pictures(type) && is_pictures(wanted)))
        return fail_at(error, place,
                       "pretrained '%s' reads the type %s or array, but column '%s' is of type %s",
                       hint->layer, wanted, feature->name, type);
    if (hint->obstacle && !tree_get(stated, "vocabulary") && !tree_get(stated, "divide"))
        return fail_at(error, hint->place, "pretrained '%s' cannot encode column '%s': %s", hint->layer,
                       feature->name, hint->obstacle);
    const Tree *cut = tree_get(stated, "tokenize");
    if (cut && !tree_equal(cut, tree_get(hint->encoder, "tokenize")) && !tree_get(stated, "vocabulary"))
        return fail_at(error, cut->place,
                       "pretrained '%s' knows only the tokens of its own tokenizer; remove 'tokenize'",
                       hint->layer);
    warn_if_longer(plan, hint, feature, stated);
    Tree *options = merge(plan->region, hint->encoder, type, stated);
    options->place = place;
    Choice choice;
    TRY(encoder_read(plan->region, options, &choice, error));
    feature_choose(feature, choice);
    feature->named = true;
    return true;
}

bool plan_supply_encoders(Plan *plan, EncoderHints hints, Error *error)
{
    for (int64_t i = 0; i < hints.count; i++) {
        const EncoderHint *hint = &hints.items[i];
        const Group *input = find_input(plan, hint->input);
        if (!input || input->features.count == 0) /* fitting, or building the model, will say so */
            continue;
        if (input->features.count > 1)
            return fail_at(error, hint->place,
                           "pretrained '%s' reads one column, but its input has %" PRId64
                           ", such as '%s' and '%s'; name the one in data.input",
                           hint->layer, input->features.count, input->features.items[0]->name,
                           input->features.items[1]->name);
        TRY(supply(plan, hint, input->features.items[0], error));
    }
    return true;
}

Tree *settings_forget_column_defaults(const DataSettings *settings, Tree *written)
{
    for (int64_t i = 0; i < settings->encoders.count; i++) {
        const Choice *choice = &settings->encoders.items[i].choice;
        Tree *column = tree_item(tree_get(written, "columns"), i);
        if (!is_pictures(choice->kind->name) && choice->kind != &text_encoder.kind)
            continue;
        for (int64_t at = tree_count(column) - 1; at >= 0; at--) {
            const char *key = tree_item(column, at)->key;
            if (!text_equal(key, "type") && !tree_get(choice->written, key))
                tree_remove(column, key);
        }
    }
    return written;
}

Tree *fitted_forget_supplied_folders(Tree *fitted, EncoderHints hints)
{
    const Tree *inputs = tree_get(fitted, "inputs");
    for (int64_t i = 0; i < tree_count(inputs); i++) {
        const Tree *column = tree_item(tree_get(tree_item(inputs, i), "columns"), 0);
        Tree *path = tree_get(tree_get(column, "encoder"), "vocabulary");
        for (int64_t k = 0; path && k < hints.count; k++) {
            const char *supplied = tree_text(tree_get(hints.items[k].encoder, "vocabulary"));
            if (supplied && strstr(path->text, supplied)) /* it has been made absolute */
                path->text = strrchr(path->text, '/');
        }
    }
    return fitted;
}
