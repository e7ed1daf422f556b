/* The `training` section of a config. */
#pragma once

#include "engine/compile/optimizer.h"
#include "engine/model/model.h"
#include "engine/train/schedule.h"

typedef enum { EVERY_EPOCHS, EVERY_STEPS, EVERY_SECONDS } IntervalUnit;

/* `2 epochs`, `500 steps` or `10min`. */
typedef struct {
    IntervalUnit unit;
    int64_t count;  /* of epochs or steps */
    double seconds; /* otherwise */
} Interval;

typedef struct {
    const char *path; /* NULL: start from random weights */
    bool partial;
} Init;

typedef enum { DELIVER_UNSAID = -1, DELIVER_BEST, DELIVER_LAST } Delivery;

typedef struct {
    ObjectiveOptions objective_options;
    Choice optimizer;
    Choice schedule;           /* no kind: a constant rate */
    int64_t epochs, max_steps; /* 0 for no such budget; there is at least one of the three */
    double max_time;
    int64_t batch_size, micro_batch;
    bool shuffle;
    EarlyStopping early_stopping;
    Interval validate_every, checkpoint_every;
    Init init;
    Delivery deliver;
    int64_t folds; /* 0, or at least 2 */
    int64_t refits;
    double alternate_rate_factor;
    bool calibrate;
    double average_weights; /* 0 for no average */

    /* What the option table leaves for training_read to turn into the fields above. */
    struct {
        const Tree *section, *early_stopping, *init;
        const char *validate_every, *checkpoint_every;
    } written;
} Training;

extern const Option training_options[];

/* Reads the section (or nothing) and finds every mistake in it that shows without a model or data. */
bool training_read(Region *region, const Tree *section, Training *training, Error *error);

/* The section with its defaults filled in and absolute paths. */
Tree *training_write(Region *region, const Training *training);
