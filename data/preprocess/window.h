/* The `window` of the `data` section, read and checked. */
#pragma once

#include "data/parse/time_step.h"
#include "engine/base/options.h"

enum { MAX_WINDOW_KEYS = 8 }; /* the columns of `series`, and those of `order_by` */

typedef enum { NORMALIZE_NEVER, NORMALIZE_LEVEL, NORMALIZE_SEASONAL } Normalization;

/* Rows a..b of a window are its input, and the `horizon` rows after b (or b itself) its target. */
typedef struct {
    int64_t length; /* 0 for no window */
    int64_t horizon, stride;
    TextList series, order_by;
    bool pad;

    const char *every;
    TimeStep step;  /* the same, as read */
    int64_t season; /* 0 if it is not stated */
    TextList known, constant;
    Normalization normalize;
    bool square_root, separate;
} RowWindow;

extern const Option window_options[];

bool window_read(Region *region, const Tree *tree, RowWindow *window, Error *error);
Tree *window_write(Region *region, const RowWindow *window);

/* Whether the model gets columns of the horizon's rows, which must then exist when predicting too. */
static inline bool window_looks_ahead(const RowWindow *window)
{
    return window->horizon > 0 && (window->every || window->known.count > 0);
}

/* 0 for a window that merely counts rows, with none of the options of a forecast. */
int64_t window_season(const RowWindow *window);
