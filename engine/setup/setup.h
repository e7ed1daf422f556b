/* Takes a config or a model file to a dataset, a model, a backend and a runner, within the memory limit. */
#pragma once

#include "engine/predict/predictor.h"
#include "engine/setup/backbones.h"
#include "engine/setup/ensemble.h"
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
    bool borrows_backend;
    PreprocessingVersion version; /* for setup_from_settings; 0 for the latest */
    bool takes_bare_weights; /* training.init brings no preprocessing, so indices must stay as they are */
    const char *resumed_run; /* for setup_from_settings: as for backbones_open */

    const Backbones *backbones; /* of a config */
    Ensemble ensemble;
    Dataset *dataset; /* these two are the first member's */
    Model *model;
    Backend *backend;
    RunnerRequest request; /* a job may change it until the runner opens */
    Runner *runner;

    /* From a model file. The views, `dataset` and `model` are then the predictor's, and there is no runner.
     */
    Predictor *predictor;
};

/* Settles the threads and the memory limit. */
void setup_begin(Setup *setup, const Environment *environment, const Resources *resources);

/* For a second model: it shares the backend of `first`, has the memory that is left, and closes before it. */
void setup_begin_beside(Setup *setup, const Setup *first);

/* For one of `lanes` jobs that run side by side: an equal part of the threads and the memory. It closes
 * first. */
void setup_begin_lane(Setup *setup, const Setup *whole, const Environment *environment, Backend *backend,
                      int lanes);

/*
 * Opens the config's data, builds its model and opens the backend; `request` is then set for training.
 * `stored` has the preprocessing to start from; NULL fits it. The settings must outlive the setup.
 */
bool setup_from_settings(Setup *setup, const Settings *settings, const ModelFile *stored, Error *error);

/*
 * Reads the file's members, and opens the backend and a predictor over the data.
 * Of `data`, set the purpose and what goes with it: `settings` (NULL: the file's), `source`,
 * `keep`, `last_window`, `folds`. The file must outlive the setup.
 */
bool setup_from_model_file(Setup *setup, const ModelFile *file, DataRequest data, Error *error);

/* Frees the weights and all that ran them. What is left is the model's data. */
void setup_keep_only_data(Setup *setup);

/* The file's models over its data, with no weights and nothing to run them. */
bool setup_model_from_file(Setup *setup, const ModelFile *file, DataRequest data, Error *error);

/* Warns if the split holds rows that the file's model trained on. The data needs `seeks_training_rows`. */
void setup_report_trained_rows(const Setup *setup, const ModelFile *file, Split split);

/* What training asks of the data, before the setup completes it. */
DataRequest settings_data_request(Region *region, const Settings *settings);

/* The same, with the encoders of the config's pretrained layers, which it opens. */
bool setup_data_request(Setup *setup, const Settings *settings, const ModelFile *stored, DataRequest *request,
                        Error *error);

/* The steps that those are made of. The first two fill in the request's memory, threads and so on. */
bool setup_complete_data_request(const Setup *setup, DataRequest *request, Error *error);
bool setup_open_data(Setup *setup, DataRequest request, const ModelFile *stored, Error *error);
bool setup_open_backend(Setup *setup, Error *error);
void setup_batch_as_trained(const ModelFile *file, RunnerRequest *request); /* unless it has a batch size */

/* What a runner may take beside all that the setup has reserved. It needs the backend. */
MemoryLimits setup_memory_limits(const Setup *setup);
MemoryLimits setup_member_limits(const Setup *setup,
                                 int64_t member); /* beside the others' data and weights */

/* Plans or opens a runner for `request`, over the setup's model, dataset and backend, in the memory left. */
bool setup_plan(Setup *setup, MemoryPlan *plan, Error *error);
bool setup_open_runner(Setup *setup, Error *error);

/* For a predictor over the setup's members, in the memory that its table and its own predictor leave. */
PredictorRequest setup_predictor_request(const Setup *setup);

/*
 * How many of some trainings can run side by side, each under this plan; and a backend with the threads of
 * one such lane, to close after use. A GPU, or a team, takes them one at a time.
 */
int setup_count_lanes(const Setup *setup, const MemoryPlan *plan, int64_t trainings);
Backend *setup_open_lane(const Setup *setup, int lanes, Error *error);

/* The most that the process holds under this plan. */
int64_t setup_memory_bytes(const Setup *setup, const MemoryPlan *plan);

void setup_close(Setup *setup); /* accepts a zeroed one */
