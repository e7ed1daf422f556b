/* Model files: a model, its preprocessing and its weights in one checksummed HDF5 file. */
#pragma once

#include "engine/model/model.h"
#include "engine/store/archive.h"
#include "engine/store/safetensors.h"

/* What a model file says besides the model itself. Any tree may be NULL. */
typedef struct {
    const Tree *training;    /* the `training` section; its ObjectiveOptions are those of the model */
    const Tree *data;        /* Dataset.settings */
    const Tree *fitted;      /* Dataset.fitted */
    const Tree *description; /* Dataset.description */
    const Tree *profile;     /* Dataset.profile */
    uint64_t fingerprint;    /* Dataset.fingerprint */
    const Tree *metrics;     /* name -> value, prefixed as in a run's summary */
    const Tree *origin;      /* how it was made, for people: command, version, run, seed, epochs and so on */
    const void *background;  /* see engine/explain/background.h. It is read only on demand */
    int64_t background_bytes;
} ModelNotes;

/* The notes that a dataset gives. */
ModelNotes model_notes_of(const Dataset *dataset);

/*
 * Writes atomically, straight from the weight block. The layers, the schema, the objectives' thresholds and
 * the quantization come from `model`.
 */
bool model_file_write(const char *path, const Model *model, const void *weights, const ModelNotes *notes,
                      Error *error);

typedef struct {
    const Model *model;
    const void *weights;
    ModelNotes notes; /* of a later member, only `fitted` and the background are kept */
} StoredMember;

typedef LIST(StoredMember) StoredMembers;

bool model_file_write_members(const char *path, StoredMembers members, Error *error);

typedef struct ModelFile ModelFile;

/* It stands for its first member. Each later one is a ModelFile too, which lasts as long as the first. */
struct ModelFile {
    Region region; /* holds all of the below */
    const char *path;
    Archive archive;      /* stays open, so that a newly published model cannot mix with this one */
    Safetensors *tensors; /* in its place, for `training.init`: see model_tensors.h */
    bool bare;            /* any HDF5 file with /weights: nothing below is set */

    ModelSpec model_spec; /* its schema is `schema`; it has no class counts */
    Schema schema;        /* with the thresholds that were tuned */
    ModelNotes notes;

    LIST(ModelFile *) members; /* itself first; empty in a later one */
    const ModelFile *first;    /* whose objective options hold for all */
    const char *weights_group, *background_entry;
};

/* A file with one member gives it for every index. */
static inline const ModelFile *model_file_member(const ModelFile *file, int64_t index)
{
    return file->members.items[index % file->members.count];
}

static inline bool model_file_is_windowed(const ModelFile *file)
{
    return tree_count(tree_get(file->notes.data, "window")) > 0;
}

/* To score `source` or, with none, the data as it was divided in training: of a backtest, the latest fold. */
DataRequest model_file_data_request(const ModelFile *file, const Tree *settings, const Tree *source);

/* Reads all but the weights. Whatever is wrong with the file is STATUS_DATA. */
ModelFile *model_file_open(const char *path, Error *error);
ModelFile *model_file_open_weights(const char *path, Error *error); /* also a bare or safetensors file */
void model_file_close(ModelFile *file);                             /* accepts NULL; free its models first */

/*
 * The file's model, with its thresholds, over a dataset's schema or (NULL) its own. It has checked that every
 * weight is there in the right shape, so the weight block's size can be trusted.
 */
Model *model_file_build(const ModelFile *file, const Schema *schema, Error *error);

/* Reads and verifies every parameter of `model` into its weight block, or names the one that is wrong. */
bool model_file_read_weights(const ModelFile *file, const Model *model, void *weights, Error *error);

/* Sets the notes' background, if the file has one. */
bool model_file_read_background(const ModelFile *file, Region *region, ModelNotes *notes, Error *error);

/* As model_file_read_weights, but parameters that are missing or misshapen keep their values and are listed
 * in `skipped`. */
bool model_file_read_some_weights(const ModelFile *file, const Model *model, void *weights, Region *region,
                                  TextList *skipped, Error *error);
