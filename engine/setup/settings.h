/* A whole config, read and checked as far as that goes without opening any data. */
#pragma once

#include "engine/convert/int8/budget.h"
#include "engine/core/backend.h"
#include "engine/metrics/gate.h"
#include "engine/search/space.h"
#include "engine/train/training.h"

/* What a job may use. None of it is part of a run's identity. */
typedef struct {
    const char *device;
    Precision precision;
    int64_t threads;                           /* or AUTO */
    int64_t memory_limit, device_memory_limit; /* 0 for most of what is free */
    const char *cache;                         /* NULL for the system's temporary folder */
} Resources;

typedef struct {
    const char *name, *output; /* NULL only if they were not given and there is no config file */
    int64_t seed;
    Resources resources;
    int64_t keep_runs; /* 0 keeps all */

    /* As written, or NULL. */
    struct Sections {
        const Tree *data, *model, *training, *expect, *quantize, *tune, *keep_runs;
    } sections;

    const Tree *config; /* all of it, merged */
    ChoiceList layers;
    Training training;
    Gates gates;
    Budget budget;
    Tuning tuning;
} Settings;

extern const Option settings_options[];
extern const char *const precision_names[]; /* by Precision */

/* `paths` are the files that `config` was merged from; `name`, `output` and `cache` default from them. */
bool settings_read(Region *region, const Tree *config, TextList paths, Settings *settings, Error *error);

/* Fails unless the config has this section, which is "data", "model" or "tune". */
bool settings_require(const Settings *settings, const char *section, Error *error);

/*
 * The config with every default filled in and absolute paths: the same run again, from anywhere. `data` is
 * that section so written. Without a model, the layers stay as they were given.
 */
Tree *settings_write(Region *region, const Settings *settings, const Tree *data, const Model *model);
