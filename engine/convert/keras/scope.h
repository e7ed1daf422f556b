/* One Keras model, within which calls refer to each other's results. */
#pragma once

#include "engine/convert/keras/translation.h"

typedef struct {
    const Call *call;
    const Tree *entries;
    TextList folders; /* by entry */
    Tree *results;    /* call_key -> the list of our names for what that call gives, once it has begun */
} Scope;

/* topology.c */

/* Our name for [layer, call, result]; or NULL. A layer that is called twice may need one that comes later. */
const char *scope_find_tensor(const Scope *scope, const Call *referrer, const Tree *reference,
                              int64_t result);

/* arguments.c */

/* Appends our names for the tensors in a nest of them. */
bool scope_gather_tensors(const Scope *scope, Call *call, const Tree *nest, TextList *names);

/* Fills in the call from one of its entry's inbound nodes, or notes why it cannot. */
void scope_gather_arguments(const Scope *scope, Call *call, const Tree *node);
