/* The steps of a decoder, which teacher forcing runs over a whole target and beam search one at a time. */
#pragma once

#include "engine/nodes/decoders.h"
#include "engine/nodes/unrolled.h"

typedef struct {
    Unrolled unrolled;
    Tensor inputs;  /* after dropout; for the first cell, only the feed */
    Tensor outputs; /* with the residual added */
    Matmul product; /* of `inputs` */
} DecoderCell;

/* Tensors are [rows * steps, ...] unless they describe the source. */
typedef struct {
    /* The caller sets these. */
    const DecoderNode *spec;
    int64_t rows, steps;
    Tensor tokens;                /* I32: the token before each step */
    Tensor source, keys, lengths; /* with attention */

    Tensor words; /* embedded, after dropout */
    DecoderCell *cells;
    Tensor queries, weights; /* of the attention */
    Tensor joined;           /* the last cell's outputs beside the context */
    Tensor feeds;            /* what a step hands to the logits and to the next step */
    Tensor features;         /* the feeds after dropout */
    Matmul query_product, mix_product;
} Decoding;

/* Offsets from DecoderNode.first_stream. Cell n's input has STREAM_CELLS + n. */
enum { STREAM_WORDS, STREAM_FEATURES, STREAM_CELLS };
enum { ALL_STEPS = -1 };

void decoding_begin(Lowering *l, Decoding *d, const CellState *initial);
void decoding_step(Lowering *l, Decoding *d, int64_t step, Tensor feed); /* an absent feed is zeros */
void decoding_end(Lowering *l, Decoding *d, Tensor logits);

/* Dropout over one step's rows or all of them; without dropout, a copy if the tensors differ. */
void decoding_dropout(Lowering *l, const Decoding *d, uint32_t stream, int64_t step, Tensor in, Tensor out);

/* The node's rules. decoder_prepare_search stands in for the forward pass of a program that only predicts. */
void decoder_backward(Lowering *l, const Node *node);
void decoder_prepare_search(Lowering *l, const Node *node);
void decoder_step(Lowering *l, const Node *node);

static inline Tensor decoding_at(const Decoding *d, Tensor tensor, int64_t step)
{
    return tensor_step(tensor, step, d->steps);
}
