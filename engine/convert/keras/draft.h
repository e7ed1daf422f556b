/* One layer of ours in the making, and what the rules of layers.c call to finish it. */
#pragma once

#include "engine/convert/keras/translation.h"

typedef struct {
    Call call;
    const char *kind;
    Tree *options;
    const Tree *follower; /* a Keras layer that finishes the work, such as one given as the activation */
    int directions;       /* of a recurrent layer that returns its states; else 0 */
} Draft;

/* draft.c */

void draft_set(Draft *draft, const char *key, const Tree *value);
void draft_set_word(Draft *draft, const char *key, const char *word);
bool draft_has_flag(const Draft *draft, const char *key);

/* A layer that Keras has no entry for, named after `call`'s. */
Draft draft_beside(const Call *call, const char *kind, const char *suffix, TextList from);
const char *draft_append(Draft *draft); /* returns its name */

/* layers.c */

bool draft_layer(Draft *draft); /* from its call */
void draft_set_l2(Draft *draft, const char *key);
bool draft_set_activation(Draft *draft, const char *key);
bool draft_leave_out(Draft *draft); /* with a warning, as it acts only in training */

/* recurrent.c */

bool finish_recurrent(Draft *draft);
bool finish_bidirectional(Draft *draft);
void append_states(const Draft *draft, TextList *results); /* those that it returns */

/* random.c */

bool finish_translation(Draft *draft);
bool finish_warp(Draft *draft);
bool finish_recolouring(Draft *draft);
bool finish_crop(Draft *draft);

/* masks.c */

/* Appends the layer, and any others that give it the masks that it has in Keras. Returns its result, or NULL.
 */
const char *append_with_masks(Draft *draft);
