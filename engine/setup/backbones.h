/* Completes a config's pretrained layers from their checkpoints, and gives a new model their weights. */
#pragma once

#include "engine/convert/pretrained/backbone.h"
#include "engine/model/model.h"

typedef struct {
    WeightStarter starter; /* first, so that its hook can cast it */
    ChoiceList layers;     /* the config's, completed */
    EncoderHints encoders;
    LIST(struct OpenBackbone *) all;
} Backbones;

/*
 * Reads all but the weights, and downloads what it must. `resumed_run` is NULL, or a run's folder: the copies
 * there then stand in for the hub, so that the run goes on from the commit that it began with, and offline.
 * `init` is empty, or the layers of a model that gives all weights and the preprocessing; it must outlive
 * these.
 */
Backbones *backbones_open(Region *region, ChoiceList layers, ChoiceList init, const char *resumed_run,
                          Reporter *reporter, Error *error);

/* For a graph of those layers. It fetches the weights and checks that they fit, unless `only_inputs`. */
bool backbones_check(const Backbones *backbones, const Graph *graph, bool only_inputs, Reporter *reporter,
                     Error *error);

bool backbones_keep_copies(Region *region, const Backbones *backbones, const char *run, Error *error);

/* A list with the commit of each pretrained layer, or null for a folder's. NULL if none is from the hub. */
Tree *backbones_commits(Region *region, const Model *model);

/*
 * Makes a `model` section fit for a saved config: folders are absolute, revisions are those `commits` unless
 * that is NULL, and what checkpoints give is left out.
 */
Tree *backbones_tidy_section(Region *region, Tree *section, const Tree *commits);
