/* Takes a config or a model file to a dataset, a model, a backend and a runner, within the memory limit. */
#pragma once

#include "engine/predict/predictor.h"
#include "engine/setup/environment.h"
#include "engine/setup/settings.h"
#include "engine/store/model_file.h"

typedef struct Setup Setup;

/* Each step below fills in more of it. Whichever of them fails, end with setup_close. */
struct Setup {
    Region region; /* for the job's own use too */
    const Environment *environment;
    Resources resources;
    int threads;
    int64_t memory_limit; /* for the whole process */
    int64_t reserved;     /* of that, what libraries, stacks and any setup beside this one take */
    const Setup *beside;
    PreprocessingVersion version; /* for setup_from_settings; 0 for the latest */
    bool takes_bare_weights; /* training.init brings no preprocessing, so indices must stay as they are */

    Dataset *dataset;
    Model *model;
    Backend *backend;
    RunnerRequest request; /* a job may change it until the runner opens */
    Runner *runner;

    /* From a model file. `dataset` and `model` are then the predictor's, and there is no runner. */
    MemberList members;
    Predictor *predictor;
};

/* Settles the threads and the memory limit. */
void setup_begin(Setup *setup, const Environment *environment, const Resources *resources);

/* For a second model: it shares the backend of `first`, has the memory that is left, and closes before it. */
void setup_begin_beside(Setup *setup, const Setup *first);

/*
 * Opens the config's data, builds its model and opens the backend; `request` is then set for training.
 * `fitted` is the preprocessing to start from, or NULL to fit it. The settings must outlive the setup.
 */
bool setup_from_settings(Setup *setup, const Settings *settings, const Tree *fitted, Error *error);

/*
 * Reads the file's members, and opens the backend and a predictor over the data.
 * Of `data`, set the purpose and what goes with it: `settings` (NULL: the file's), `source`,
 * `keep`, `last_window`. The file must outlive the setup.
 */
bool setup_from_model_file(Setup *setup, const ModelFile *file, DataRequest data, Error *error);

/* Frees the weights and all that ran them. What is left is the model's data. */
void setup_keep_only_data(Setup *setup);

/* The file's first model over its data, with no weights and nothing to run it. */
bool setup_model_from_file(Setup *setup, const ModelFile *file, DataRequest data, Error *error);

/* Warns if the split holds rows that the file's model trained on. The data needs `seeks_training_rows`. */
void setup_report_trained_rows(const Setup *setup, const ModelFile *file, Split split);

/* The steps that those are made of. The first two fill in the request's memory, threads and so on. */
bool setup_complete_data_request(const Setup *setup, DataRequest *request, Error *error);
bool setup_open_data(Setup *setup, DataRequest request, Error *error);
bool setup_open_backend(Setup *setup, Error *error);

/* What a runner may take beside all that the setup has reserved. It needs the backend. */
MemoryLimits setup_memory_limits(const Setup *setup);

/* Plans or opens a runner for `request`, over the setup's model, dataset and backend, in the memory left. */
bool setup_plan(Setup *setup, MemoryPlan *plan, Error *error);
bool setup_open_runner(Setup *setup, Error *error);

/* The most that the process holds under this plan. */
int64_t setup_memory_bytes(const Setup *setup, const MemoryPlan *plan);

void setup_close(Setup *setup); /* accepts a zeroed one */
