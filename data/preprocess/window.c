/* Reads, checks and writes a window. */
#include "data/preprocess/window.h"

#include "engine/core/dataset.h"

static const char *const normalization_words[] = {"false", "true", "seasonal", NULL};

const Option window_options[] = {
    OPTION(RowWindow, length, INTEGER, "the rows in each input", .required = true, .min = 1,
           .max = MAX_STEPS),
    OPTION(RowWindow, horizon, INTEGER,
           "the rows that follow as the target; 0 takes it from the window's last row", .fallback = "1",
           .max = MAX_STEPS),
    OPTION(RowWindow, stride, INTEGER, "the rows from one window to the next", .fallback = "1", .min = 1),
    OPTION(RowWindow, series, TEXTS, "the column, or columns, that tell series apart; no window crosses two"),
    OPTION(RowWindow, order_by, TEXTS,
           "the column of numbers or dates to sort each series by, or several, as in [year, month]"),
    OPTION(RowWindow, pad, FLAG, "keeps windows that start before their series, with zeros in front"),
    OPTION(RowWindow, every, TEXT,
           "the time step: 15min, 1h, 1d, 1w, 1mo, 1q, 1y, or a number; a step with no row becomes a gap",
           .omit_when_default = true),
    OPTION(RowWindow, season, INTEGER,
           "the steps in a cycle, for mase and the naive forecast; by default from every", .min = 1,
           .max = MAX_STEPS, .omit_when_default = true),
    OPTION(RowWindow, known, TEXTS,
           "columns that are also known for the horizon; parts of the date always are",
           .omit_when_default = true),
    NAMED_OPTION("static", RowWindow, constant, TEXTS, "columns that describe a whole series",
                 .omit_when_default = true),
    OPTION(RowWindow, normalize, WORD,
           "measures the target by each window's own level and spread; seasonal also by its mean season",
           .words = normalization_words, .fallback = "false", .omit_when_default = true),
    OPTION(RowWindow, square_root, FLAG, "normalizes the root of a target that is never below 0",
           .omit_when_default = true),
    OPTION(RowWindow, separate, FLAG,
           "gives the inputs past, recent and ahead, which a forecaster layer takes",
           .omit_when_default = true),
    {0},
};

static bool check_keys(const Tree *window, const char *key, TextList names, Error *error)
{
    if (names.count > MAX_WINDOW_KEYS)
        return fail_at(error, option_place(window, key), "'%s' has more columns than the limit of %d", key,
                       MAX_WINDOW_KEYS);
    for (int64_t i = 0; i < names.count; i++)
        for (int64_t k = 0; k < i; k++)
            if (text_equal(names.items[i], names.items[k]))
                return fail_at(error, option_place(window, key), "column '%.100s' stands twice in '%s'",
                               names.items[i], key);
    return true;
}

static bool read_step(const Tree *tree, RowWindow *window, Error *error)
{
    const Place place = option_place(tree, "every");
    if (!time_step_read(window->every, &window->step))
        return fail_at(error, place,
                       "'every' must be a step such as 30s, 15min, 1h, 1d, 1w, 1mo, 1q or 1y, or a number "
                       "above 0; not '%.100s'",
                       window->every);
    return window->order_by.count > 0 ||
           fail_at(error, place, "'every' needs 'order_by', to say which column holds the time");
}

static bool check_forecast(const Tree *tree, const RowWindow *window, Error *error)
{
    const char *ahead = window->known.count ? "known" : window->normalize ? "normalize" : NULL;
    if (ahead && window->horizon == 0)
        return fail_at(error, option_place(tree, ahead), "'%s' needs a 'horizon' of 1 or more", ahead);
    const char *scaled = window->square_root ? "square_root" : window->separate ? "separate" : NULL;
    if (scaled && !window->normalize)
        return fail_at(error, option_place(tree, scaled), "'%s' needs 'normalize'", scaled);
    if (window->normalize && window->length < 2)
        return fail_at(error, option_place(tree, "normalize"), "'normalize' needs a 'length' of 2 or more");
    if (window->normalize == NORMALIZE_SEASONAL && window->length < window_season(window))
        return fail_at(error, option_place(tree, "length"),
                       "'normalize: seasonal' needs a 'length' of a season or more, which is %" PRId64,
                       window_season(window));
    for (int64_t i = 0; i < window->known.count; i++)
        for (int64_t k = 0; k < window->constant.count; k++)
            if (text_equal(window->known.items[i], window->constant.items[k]))
                return fail_at(error, option_place(tree, "static"),
                               "column '%.100s' stands in both 'known' and 'static'", window->known.items[i]);
    return true;
}

bool window_read(Region *region, const Tree *tree, RowWindow *window, Error *error)
{
    if (tree_is(tree, TREE_SCALAR)) {
        Tree *map = tree_new(region, TREE_MAP);
        tree_set(region, map, "length", tree_copy(region, tree));
        tree = map;
    }
    if (!tree)
        return true;
    TRY(options_read(region, window_options, tree, "window", window, error));
    TRY(check_keys(tree, "series", window->series, error));
    TRY(check_keys(tree, "order_by", window->order_by, error));
    if (window->every)
        TRY(read_step(tree, window, error));
    return check_forecast(tree, window, error);
}

/* A lone column is written as its name, since that is part of what a checkpoint knows its run by. */
Tree *window_write(Region *region, const RowWindow *window)
{
    Tree *tree = options_write(region, window_options, window);
    if (window->series.count == 1)
        tree_set(region, tree, "series", tree_new_text(region, window->series.items[0]));
    if (window->order_by.count == 1)
        tree_set(region, tree, "order_by", tree_new_text(region, window->order_by.items[0]));
    return tree;
}

int64_t window_season(const RowWindow *window)
{
    if (window->season)
        return window->season;
    if (window->every)
        return min64(time_step_season(window->step), MAX_STEPS);
    return window->known.count || window->constant.count || window->normalize;
}
