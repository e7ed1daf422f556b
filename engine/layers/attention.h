/* The parts of the multi_head_attention layer, from which transformers are built too. */
#pragma once

#include "engine/layers/layer.h"

enum { MAX_HEADS = 256 };

typedef struct {
    int64_t num_heads, key_dim, value_dim;
    double dropout;
    bool causal;
    Weighted weighted;
} Heads;

/* What queries attend to, already projected. */
typedef struct {
    Value *keys, *values;
} Memory;

/* The inputs of an attention layer, without their masked steps. */
typedef struct {
    Value *queries, *values, *keys;
} Attending;

/* As in Keras: the query, then the value (by default the query), then the key (the value). */
bool read_attending(Builder *b, ValueList inputs, bool causal, Attending *in);

/* Refuses anything but [steps, features]. */
bool check_sequence(Builder *b, const Value *in);

/* A sequence without its padding, and with it again. Both leave alone one whose length does not vary. */
Value *add_packing(Builder *b, Value *in);
Value *add_unpacking(Builder *b, Value *in);

/* in * SCOPE/kernel + SCOPE/bias */
Value *add_scoped_dense(Builder *b, const char *scope, Value *in, int64_t units, const Weighted *weighted,
                        ActivationKind activation);

Memory add_memory(Builder *b, const Heads *heads, Value *keys, Value *values);
Value *add_attention_to(Builder *b, const Heads *heads, Value *queries,
                        Memory memory); /* shaped as `queries` */

Value *add_positions(Builder *b, Value *in, const Parameter *table); /* sines if the table is NULL */
