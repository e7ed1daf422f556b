/* A model that is ready to be served. It holds no file open, and any number of threads may share it. */
#pragma once

#include "engine/predict/answer_rows.h"
#include "engine/serve/recent_rows.h"
#include "engine/setup/setup.h"

/* Where models come from. `open` applies what the command line changes; `*data` is as in a DataRequest. */
typedef struct {
    const char *path;
    ModelFile *(*open)(void *context, Region *region, const Tree **data, Error *error);
    void *context;
} ModelSource;

/* What any model may use of the machine. */
typedef struct {
    Environment environment; /* with no reporter, since it serves many threads */
    const char *device;      /* the one that was chosen */
    bool remote;
    Precision precision;
    int64_t batch_size, micro_batch; /* 0 for the model's own */
    MemoryLimits memory;             /* of one lane */
    int64_t table_bytes;             /* of that, for the rows of a request */
} ServingResources;

typedef struct {
    Region region;
    ModelFile *file;
    MemberList members;
    RowReader *reader;
    RecentRows *recent; /* NULL if the file has no profile of its training rows */
    Label id;           /* the XXH64 of its file */
    double loaded_at;
    bool is_small; /* a few rows take so little time that the thread which read them answers them */
    LIST(AnswerColumn) fields;
    PredictorRequest predicting; /* but for the backend */
} ServedModel;

/* Reads and verifies all of it, and checks that it fits in memory. For one thread only, as HDF5 is. */
ServedModel *served_model_load(const ModelSource *source, const ServingResources *resources, Error *error);
void served_model_free(ServedModel *model); /* accepts NULL */
