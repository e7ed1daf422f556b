/* Reads and writes the `training` section. */
#include "engine/train/training.h"

#include <stdlib.h>
#include <string.h>

enum { DEFAULT_EPOCHS = 10 };

static const char *const delivery_names[] = {"best", "last", NULL};

static const Option init_options[] = {
    OPTION(Init, path, PATH, "a model file or its run's folder, or any HDF5 file with /weights",
           .required = true),
    OPTION(Init, partial, FLAG, "take only the weights that match, and the preprocessing if it suits"),
    {0},
};

const Option training_options[] = {
    INCLUDE_OPTIONS(Training, objective_options, objective_option_table),
    OPTION(Training, optimizer, KIND, "how gradients change the weights", .fallback = "adam",
           .kinds = optimizer_kinds),
    OPTION(Training, schedule, KIND, "how the learning rate changes", .kinds = schedule_kinds),
    OPTION(Training, epochs, INTEGER, "stop after this many passes over the data; 10 if no budget is given",
           .min = 1),
    OPTION(Training, max_steps, INTEGER, "stop after this many batches", .min = 1),
    OPTION(Training, max_time, DURATION, "stop after training this long, over all resumes"),
    OPTION(Training, batch_size, INTEGER, "examples in a step", .fallback = "32", .min = 1, .max = MAX_SIDE),
    OPTION(Training, micro_batch, INTEGER, "take a batch this many examples at a time", .min = 1,
           .max = MAX_SIDE),
    OPTION(Training, shuffle, FLAG, "a new order of examples each epoch", .fallback = "true"),
    NAMED_OPTION("early_stopping", Training, written.early_stopping, TREE,
                 "stop when a metric no longer improves", .options = early_stopping_options),
    NAMED_OPTION("validate_every", Training, written.validate_every, TEXT, "2 epochs, 500 steps or 10min",
                 .fallback = "1 epoch"),
    NAMED_OPTION("checkpoint_every", Training, written.checkpoint_every, TEXT,
                 "2 epochs, 500 steps or 10min; there is also one at any stop", .fallback = "1min"),
    NAMED_OPTION("init", Training, written.init, TREE, "start from this file's weights and preprocessing",
                 .options = init_options),
    OPTION(Training, deliver, WORD, "which weights the run delivers; best if there is validation data",
           .words = delivery_names),
    OPTION(Training, average_weights, NUMBER,
           "validate and deliver a moving average of the weights, of which a step keeps this share, such as "
           "0.999",
           .fallback = "0", FRACTION, .omit_when_default = true),
    OPTION(Training, folds, INTEGER,
           "cross-validate: this many members each hold out one fold, and then answer together; with a "
           "window, a backtest over this many origins",
           .min = 1, .max = MAX_FOLDS, .omit_when_default = true),
    OPTION(Training, refits, INTEGER,
           "with a window: this many more members also train on the validation rows, and all answer together",
           .max = MAX_FOLDS - 1, .omit_when_default = true),
    OPTION(Training, alternate_rate_factor, NUMBER,
           "every second member multiplies the learning rate by this, and divides the weight decay by it",
           .fallback = "1", .min = 0.001, .max = 1000, .omit_when_default = true),
    OPTION(Training, calibrate, FLAG, "fit the probabilities to the validation rows once training is over",
           .omit_when_default = true),
    {0},
};

static bool is_unit(const char *text, const char *singular)
{
    size_t length = strlen(singular);
    return strncmp(text, singular, length) == 0 && (!text[length] || text_equal(text + length, "s"));
}

static bool interval_parse(const char *text, Interval *interval)
{
    char *unit;
    double count = strtod(text, &unit);
    if (unit == text) /* `epoch` */
        count = 1;
    unit += strspn(unit, " ");
    bool whole = count >= 1 && count < (double)HUGE_SIZE && count == (double)(int64_t)count;
    if (whole && (is_unit(unit, "epoch") || is_unit(unit, "step"))) {
        *interval = (Interval){.unit = *unit == 'e' ? EVERY_EPOCHS : EVERY_STEPS, .count = (int64_t)count};
        return true;
    }
    *interval = (Interval){.unit = EVERY_SECONDS};
    return duration_parse(text, &interval->seconds);
}

static bool read_interval(const Tree *section, const char *key, const char *text, Interval *interval,
                          Error *error)
{
    return interval_parse(text, interval) ||
           fail_at(error, option_place(section, key),
                   "'%s' must be an interval such as '2 epochs', '500 steps' or '10min', not '%.100s'", key,
                   text);
}

/* Reads a mapping, or a lone value that stands for the mapping's `key`. */
static bool read_shorthand(Region *region, const Option *options, const Tree *tree, const char *key,
                           void *spec, Error *error)
{
    if (!tree_is(tree, TREE_SCALAR))
        return options_read(region, options, tree, tree->key, spec, error);
    Tree *map = tree_new(region, TREE_MAP);
    tree_set(region, map, key, tree_copy(region, tree));
    return options_read(region, options, map, tree->key, spec, error);
}

static bool read_early_stopping(Region *region, const Tree *tree, EarlyStopping *rule, Error *error)
{
    if (!tree || tree_flag(tree, &rule->enabled))
        return options_read(region, early_stopping_options, NULL, "early_stopping", rule, error);
    rule->enabled = true;
    return read_shorthand(region, early_stopping_options, tree, "patience", rule, error);
}

static bool settle_budgets(Training *training, Error *error)
{
    if (training->epochs || training->max_steps)
        return true;
    if (training->max_time == 0)
        training->epochs = DEFAULT_EPOCHS;
    else if (schedule_needs_total(&training->schedule))
        return fail_at(error, training->schedule.place,
                       "the %s schedule must know how many steps there are; give 'epochs' or 'max_steps' "
                       "beside 'max_time'",
                       training->schedule.kind->name);
    return true;
}

/* A refit has no validation rows to decide anything by, and must train as the member that has them does. */
static bool settle_refits(Training *training, Error *error)
{
    const Place place = option_place(training->written.section, "refits");
    if (training->folds + training->refits > MAX_FOLDS)
        return fail_at(error, place, "'folds' and 'refits' together are limited to %d", MAX_FOLDS);
    if (training->early_stopping.enabled || training->deliver == DELIVER_BEST ||
        schedule_monitor(&training->schedule))
        return fail_at(
            error, place,
            "refits hold out no rows, so they do not go with early_stopping, the plateau schedule or "
            "'deliver: best'; remove that, or set 'refits' to 0");
    training->deliver = DELIVER_LAST;
    return true;
}

bool training_read(Region *region, const Tree *section, Training *training, Error *error)
{
    *training = (Training){.written.section = section};
    TRY(options_read(region, training_options, section, "training", training, error));
    TRY(objective_options_check(&training->objective_options, error));
    training->folds = training->folds == 1 ? 0 : training->folds;
    TRY(optimizer_check(&training->optimizer, error));
    TRY(read_early_stopping(region, training->written.early_stopping, &training->early_stopping, error));
    TRY(read_interval(section, "validate_every", training->written.validate_every, &training->validate_every,
                      error));
    TRY(read_interval(section, "checkpoint_every", training->written.checkpoint_every,
                      &training->checkpoint_every, error));
    if (training->written.init)
        TRY(read_shorthand(region, init_options, training->written.init, "path", &training->init, error));
    if (training->refits)
        TRY(settle_refits(training, error));
    return settle_budgets(training, error);
}

Tree *training_write(Region *region, const Training *training)
{
    Tree *section = options_write(region, training_options, training);
    if (training->early_stopping.enabled)
        tree_set(region, section, "early_stopping",
                 options_write(region, early_stopping_options, &training->early_stopping));
    else
        tree_remove(section, "early_stopping");
    if (training->init.path)
        tree_set(region, section, "init", options_write(region, init_options, &training->init));
    return section;
}
