/*
 * The ops that a backend runs. They hold no model logic: the engine lowers layers, gradients and optimizers
 * to a straight line of these.
 *
 * Unless a comment says otherwise:
 * - an operand is "float": F32, or BF16 on a backend whose precision is bf16, in any mixture;
 * - weights, their gradients, optimizer moments and statistics are F32;
 * - any operand may be a strided view, and outputs are overwritten whole and never read first;
 * - an elementwise output may be the very same view as an input; nothing else overlaps;
 * - `accumulate` adds to the weight gradients, or to `out`, instead of overwriting them.
 * A result depends on shapes and values alone, never on thread count, timing or addresses.
 */
#pragma once

#include "engine/core/formulas.h"
#include "engine/core/tensor.h"

/* The ids that every vocabulary starts with. */
enum { TOKEN_PAD, TOKEN_UNKNOWN, TOKEN_START, TOKEN_END, RESERVED_TOKENS };

enum { NO_CLASS = -1 }; /* of a pixel that is neither learned from nor scored */

/*
 * Marks the padding of a tensor whose rows are [examples, steps, ...]: a row is real if its step is below
 * its example's length. Without `lengths` every row is real.
 */
typedef struct {
    Tensor lengths; /* I32 [examples, 1] */
    int64_t steps;
    int64_t step_rows; /* that one step has, such as the pixels of a frame; 0 counts as 1 */
} Mask;

/*
 * Ties rows to their random numbers. With place = places ? places[row] : row, a row's key is
 * random_row_key(state, stream, place / steps, first_step + place % steps). A negative place counts as 0.
 */
typedef struct {
    Tensor state;  /* a StepState, as U8 */
    Tensor places; /* optional I32 [rows, 1] */
    uint32_t stream;
    int64_t steps, first_step;
} Draw;

/* One axis of a sliding window: tap k of output o reads input o * stride + k * dilation - pad. */
typedef struct {
    int64_t in, out, size, stride, dilation, pad;
} Axis;

/* Over contiguous [images * height * width, channels]. A 1-D window slides along the height. */
typedef struct {
    int64_t images;
    Axis height, width;
} Window;

/*
 * Present when a product's weights are I8 (-127..127). The float input x becomes quantized(x, input_scale,
 * input_zero), and the product is input_scale * scales[n] * the exact sum of (that - input_zero) * weight.
 */
typedef struct {
    Tensor scales; /* F32 [1, outputs] */
    float input_scale;
    int32_t input_zero;
} Quantization;

typedef struct {
    Tensor out; /* float or I32 */
    float value;
} Fill;

/* out = scale * in, and 0 in padded rows. Float to float, or I32 to I32 with a scale of 1. */
typedef struct {
    Tensor in, out;
    float scale;
    bool accumulate;
    Mask mask;
} Copy;

enum { MAX_CHANNEL_SCALES = 4 };

/* Column c becomes value * scale[c % channels] + shift[c % channels]; with no channels it is unchanged. */
typedef struct {
    int channels;
    float scale[MAX_CHANNEL_SCALES], shift[MAX_CHANNEL_SCALES];
} ChannelScale;

/* From U8, I32 or float, to float or (towards zero) to I32. */
typedef struct {
    Tensor in, out;
    ChannelScale scaling;
} Convert;

/* out = a + b, or a * b. */
typedef struct {
    Tensor a, b, out;
    bool multiply;
} Combine;

/*
 * A row of `in` is as many vectors of one width as there are factors, and `out` is each vector times its
 * factor. For the factors' gradient `out` is read and `factors` written.
 */
typedef struct {
    Tensor in, factors, out;
} ScaleVectors;

/* Axis i of `out` is axis order[i] of `in`. Both are contiguous and the axes include the batch. */
typedef struct {
    Tensor in, out;
    int rank;
    int64_t sizes[MAX_RANK + 1]; /* of `in` */
    int order[MAX_RANK + 1];
} Permute;

/* One axis of a Resample: the `count` inputs from `first` on, which may lie outside, cover the outputs. */
typedef struct {
    int64_t in, out, first, count;
} Stretch;

/*
 * Pads, crops, resizes or repeats contiguous [images * height * width, channels]. Along each axis, output o
 * is centred (o + 1/2) * count / out past `first`. It takes the input there, or if `bilinear` blends the
 * nearest two of the `count`. Inputs outside the image are 0. For the gradient `out` is read and `in`
 * written.
 */
typedef struct {
    Tensor in, out;
    int64_t images;
    Stretch height, width;
    bool bilinear;
} Resample;

/*
 * Gather: rows[i] = table[indices[i]], or zeros for an index outside the table; float to float, or any one
 * type to itself. Scatter: table[indices[i]] += rows[i] in the order of i, skipping such indices; `table` is
 * F32.
 */
typedef struct {
    Tensor table, rows;
    Tensor indices; /* I32 [rows, 1] */
} Lookup;

/* A row's flag is 1 if it is real and any of its columns differs from `value`, else 0. */
typedef struct {
    Tensor in;
    Tensor flags; /* F32 [rows, 1] */
    float value;
    Mask mask;
} Mark;

/*
 * Finds the rows with which a Gather moves each example's kept steps to its front, and back again. A step is
 * kept if it is real and its flag is not 0. Tensors are [examples * steps, 1], and -1 stands for no row.
 */
typedef struct {
    Tensor flags;   /* optional F32 */
    Mask mask;      /* its steps are always set */
    Tensor places;  /* I32: the rows of the kept steps in order, or last first if `reverse`; then -1 */
    Tensor indices; /* I32: where each step is in `places`. If `holds`, the others repeat the latest such */
    Tensor counts;  /* I32 [examples, 1]: the kept steps */
    Tensor weights; /* optional F32: at a kept step, all examples' real steps over their kept ones; else 0 */
    bool reverse, holds;
} Sift;

/* Row r of `out` becomes the sinusoids of position first + r: see sinusoid. */
typedef struct {
    Tensor out;   /* F32 */
    Tensor first; /* optional I32 [1, 1] */
} Sinusoids;

enum { MAX_PIECEWISE_BINS = 256, MAX_PIECEWISE_UNITS = 64 };

/*
 * Embeds each column c of `in`, with the value x, as `units` columns of `out`: x * slopes[c] + the sum over
 * bins b of (bin_fill(x, edges[c][b], edges[c][b + 1]) - centres[c][b]) * kernel[c * bins + b].
 * For the gradient `out` is read, and `kernel` and `slopes` are written.
 */
typedef struct {
    Tensor in;      /* F32 [rows, columns] */
    Tensor edges;   /* [columns, bins + 1]; they never fall */
    Tensor centres; /* [columns, bins] */
    Tensor kernel;  /* contiguous [columns * bins, units] */
    Tensor slopes;  /* [columns, units] */
    Tensor out;     /* [rows, columns * units] */
    bool accumulate;
} Piecewise;

typedef struct {
    Tensor in, out;
    Activation activation;
} Activate;

/* in_gradient = out_gradient * slope (softmax: the row's Jacobian); bias_gradient = its column sums. */
typedef struct {
    Tensor saved; /* see activation_slope; absent for linear */
    Tensor out_gradient;
    Tensor in_gradient, bias_gradient; /* each optional */
    Activation activation;
    bool accumulate;
} ActivateGradient;

/* out = in * dropout_factor(row's key, column, rate). It is its own gradient. */
typedef struct {
    Tensor in, out;
    float rate;
    Draw draw;
    bool whole_rows; /* every column takes the factor of column 0 */
} Dropout;

typedef enum { EDGE_REFLECT, EDGE_NEAREST, EDGE_WRAP, EDGE_CONSTANT } EdgeKind;

/*
 * A row is a contiguous [height, width, channels] image, and r(i) = random_element(row's key, i).
 * Pixel (y, x) of `out` reads `in` at (y - dy, x - dx), bilinearly, with dy = (2 r(2) - 1) * shift_height *
 * height and dx likewise from r(3). Taps outside follow `edge`: reflect is c b a | a b c, constant is 0.
 * Before that, x is mirrored if flip_width and r(0) < 0.5, and y if flip_height and r(1) < 0.5.
 * With `nearest` it reads only the closest pixel, or the later of two that are as close.
 */
typedef struct {
    Tensor in, out;
    int64_t height, width, channels;
    bool flip_height, flip_width;
    float shift_height, shift_width;
    EdgeKind edge;
    Draw draw;
    bool nearest;
} Augment;

/* What is drawn from it with r(i) is low + (high - low) * r(i). */
typedef struct {
    float low, high;
} Between;

/*
 * With rows, r(i) and edges as in Augment, a pixel of `out` reads `in` bilinearly. Its place from the middle
 * is multiplied by the zooms, drawn with r(1) and r(2); turned clockwise by the angle, drawn with r(0); and
 * moved by floor(r(3) * (spare_height + 1)) - floor(spare_height / 2) lines, and likewise across with r(4).
 */
typedef struct {
    Tensor in, out;
    int64_t height, width, channels;
    Between angle, zoom_height, zoom_width;
    bool keeps_aspect; /* both zooms are drawn with r(1) */
    int64_t spare_height, spare_width;
    EdgeKind edge;
    Draw draw;
    bool nearest; /* as in Augment */
} Warp;

/*
 * With rows and r(i) as in Augment, out = (in - mean) * contrast + mean + brightness, drawn with r(0) and
 * r(1) and kept within `limits`. If r(2) < erase_chance, a rectangle is drawn from `fill` instead, with r(7 +
 * column). Its height is the image's times the root of a share drawn with r(3), and it starts r(4) of the way
 * through the rest; its width follows likewise from r(5) and r(6).
 */
typedef struct {
    Tensor in, out;
    Tensor means; /* [rows, channels]; 0 if absent */
    int64_t height, width, channels;
    Between contrast, brightness, limits, erased_share, fill;
    float erase_chance;
    Draw draw;
} Recolour;

/*
 * Lays out the `b` of many products of `rows` rows once, as the backend likes it. The op's workspace is the
 * result, and lives on as each Matmul's `packed`. A backend that asks for no workspace never gets this op.
 */
typedef struct {
    Tensor b; /* F32 or I8 */
    bool transpose_b;
    int64_t rows;
} Pack;

/*
 * out = activation(a * b + bias + (accumulate ? out : 0)), with a and b transposed as flagged (never both).
 */
typedef struct {
    Tensor a, b, out;
    Tensor bias;   /* optional [1, columns] */
    Tensor packed; /* optional: b as a Pack left it. b stays valid */
    bool transpose_a, transpose_b, accumulate;
    Activation activation; /* never softmax */
    Quantization quantization;
} Matmul;

/*
 * Forward: out = activation(convolution of in + bias). For the input gradient `in` is written and `out` is
 * the gradient read; for the kernel gradient `kernel` is written. Those two ignore bias and activation.
 */
typedef struct {
    Tensor in, out;
    Tensor kernel; /* contiguous [height.size * width.size * in.columns / groups, out.columns] */
    Tensor bias;   /* optional */
    Window window;
    int64_t groups;
    Activation activation; /* never softmax */
    bool accumulate;
    Quantization quantization;
    Tensor
        filters; /* optional: `kernel` transposed and contiguous, for a backend that would have to do that */
} Conv;

/*
 * The maximum or mean of the taps that fall inside the image, or 0 if none does. The first maximum wins, and
 * NaN beats everything. For the gradient `out` is read and `in` written, zeros included.
 */
typedef struct {
    Tensor in, out;
    /* For a maximum with a gradient: shaped as `out`, the winning tap as y * width.size + x. U8 when the
     * window has at most 255 taps, else I32; 255 or -1 where no tap is inside. */
    Tensor chosen;
    Tensor lengths; /* optional I32 [images, 1]: each image ends at that height */
    Window window;  /* dilation is 1 */
    bool average;
} Pool;

/*
 * out = (in - mean) / sqrt(variance + epsilon) * gamma + beta, with the biased variance.
 * Layer norm takes its statistics over each row. Batch norm takes them over each column's real rows and then
 * moves moving = moving * momentum + statistic * (1 - momentum), unless no row is real; if `frozen`, it reads
 * the moving statistics instead and leaves them.
 */
typedef struct {
    Tensor in, out;
    Tensor gamma, beta;                  /* each optional */
    Tensor moving_mean, moving_variance; /* batch norm */
    Tensor mean, inverse_deviation;      /* F32, written: batch norm [1, columns], layer norm [rows, 1] */
    float epsilon, momentum;
    bool frozen;
    Mask mask;                /* batch norm */
    ActivationKind rectifier; /* batch norm: applied to `out`; linear, or one that is_rectifier */
} Norm;

static inline bool is_rectifier(ActivationKind kind)
{
    return kind == ACTIVATION_RELU || kind == ACTIVATION_RELU6;
}

/* Padded rows add nothing to the sums and get a zero gradient. */
typedef struct {
    Tensor in, gamma, mean, inverse_deviation, out_gradient;
    Tensor in_gradient, gamma_gradient, beta_gradient; /* each optional */
    bool frozen, accumulate;
    Mask mask;                /* batch norm */
    ActivationKind rectifier; /* as in Norm */
    Tensor beta;              /* optional: to tell where the rectifier let the gradient through */
} NormGradient;

/* out = in / (bias + alpha * sum of in^2 over the columns within `radius`)^beta. */
typedef struct {
    Tensor in;
    Tensor out;         /* for the gradient: the output's gradient, read */
    Tensor in_gradient; /* for the gradient */
    int64_t radius;
    float alpha, beta, bias;
} ResponseNorm;

/*
 * One time step of an LSTM or GRU over [examples, units]; see lstm_forward and gru_forward. A row whose
 * length is at most `step` is padding: its state passes through, its output is 0, and its gates are junk.
 * A state after the step may be the same view as the state before it.
 * A simple cell has one gate a unit, with both parts of its sum, and its state is that gate activated.
 */
typedef struct {
    Tensor gates; /* the sums, activated in place. LSTM: 4 * units, both parts. GRU: 3 * units, the input's
                     part */
    Tensor recurrent; /* GRU: the state's part */
    Tensor bias; /* optional: its first row is added in place to `gates`, and its second to `recurrent` */
    Tensor hidden_before, hidden_after;
    Tensor memory_before, memory_after; /* LSTM, F32 */
    Tensor output;                      /* optional second copy of the hidden state */
    Tensor lengths;                     /* optional I32 [examples, 1] */
    int64_t step;
    Activation activation; /* one whose slope follows from its output */
    float gate_slope;      /* see gate_of */
} Cell;

/*
 * Turns `gates` and `recurrent`, as the Cell left them, into their gradients (zeros for padding). The state
 * gradients arrive for the state after the step, and leave as the direct part for the state before it: for
 * the hidden state of an LSTM or a simple cell that is 0, and in padded rows both stay as they are.
 */
typedef struct {
    Tensor gates, recurrent;
    Tensor hidden_before;                    /* GRU */
    Tensor memory_before, memory_after;      /* LSTM */
    Tensor output_gradient;                  /* optional; adds to hidden_gradient in real rows */
    Tensor hidden_gradient, memory_gradient; /* F32 */
    Tensor lengths;
    int64_t step;
    Activation activation;
    float gate_slope;
} CellGradient;

/*
 * Query row q attends to the steps of source q / (query rows / sources). Its scores are query . key, or
 * vector . tanh(query + key) when there is a vector; weights are their softmax over the real steps and 0
 * elsewhere (everywhere, if no step is real); context = weights * values.
 */
typedef struct {
    Tensor query;   /* [queries, units] */
    Tensor keys;    /* [sources * steps, units] */
    Tensor values;  /* [sources * steps, width] */
    Tensor vector;  /* optional [1, units] */
    Tensor lengths; /* optional I32 [sources, 1] */
    Tensor weights; /* F32 [queries, steps], written */
    Tensor context; /* [queries, width] */
} Attention;

/* One query a source. The last three gradients are F32 and always added to. */
typedef struct {
    Tensor query, keys, values, vector, lengths, weights, context_gradient;
    Tensor query_gradient;
    Tensor keys_gradient, values_gradient;
    Tensor vector_gradients; /* with a vector: [queries, units], a row's own share */
} AttentionGradient;

/*
 * Where the steps of some sequences lie among a tensor's rows. Padded, sequence e starts at row e * steps.
 * Packed, it starts where the one before ends, and any rows after the last are padding.
 */
typedef struct {
    Tensor lengths; /* optional unless packed: I32 [count, 1], none above `steps` */
    int64_t count, steps;
    bool packed;
} Sequences;

enum { MAX_HEAD_UNITS = 512 }; /* of one head's keys, and of its values */

/*
 * Scaled dot-product attention. Each head has an equal share of the columns. In it, step i of a query
 * sequence has the weights softmax(query . key / sqrt(the head's key columns)) over the real steps j of its
 * key sequence (if `causal`, those with j <= i), and out = the sum of weight * dropout * value, where dropout
 * is dropout_factor(attention_key(the key of row e of `draw`, head, i), j, rate) for sequence e.
 * Padding may hold anything. Its rows are written as zeros, and so are those of a query that has no key.
 * No backend holds all of a head's weights at once: memory is linear in the steps.
 */
typedef struct {
    Tensor queries, keys, values;
    Tensor out;      /* for the gradient: read */
    Tensor log_sums; /* F32 [query rows, heads]: log of each softmax's divisor. Optional; for the gradient:
                        read */
    Tensor out_gradient, queries_gradient, keys_gradient, values_gradient; /* for the gradient */
    Sequences of_queries, of_keys;                                         /* with the same count */
    int64_t heads;
    bool causal;
    float rate;
    Draw draw; /* absent if the rate is 0 */
} MultiHead;

/* Which beam each beam of a search grew from, step by step: see BeamStep. */
typedef struct {
    Tensor taken;   /* I32 [beams, 1]: how many steps so far; the same in every row, and below the most */
    Tensor parents; /* I32 [most steps, beams]: row s holds BeamStep.parents of step s */
} Ancestry;

/*
 * Causal self-attention for the newest step t = ancestry.taken of each beam b, with heads as in MultiHead.
 * It stores the beam's key and value in row t * beams + b of the caches, and attends to that row and to those
 * of the beam's ancestors: at step s that is row s * beams + a(s), with a(t) = b and
 * a(s) = ancestry.parents[s][a(s + 1)]. So the caches are never reordered.
 */
typedef struct {
    Tensor queries, keys, values, out; /* [beams, ...] */
    Tensor key_cache, value_cache;     /* [most steps * beams, ...] */
    Ancestry ancestry;
    int64_t heads;
} CachedHeads;

/*
 * A row's loss is the mean of loss_value over its columns or, for categorical cross-entropy,
 * -sum(smoothed target * log softmax(output)), times its class's weight; categorical focal loss is the sum of
 * focal_term. Padded rows, and those of NO_CLASS, get zeros throughout.
 */
typedef struct {
    LossRule rule;
    Tensor output;
    /* F32 shaped as `output`; or I32 [rows, 1] classes, which stand for one-hot rows, or for themselves when
     * `output` has one column. */
    Tensor target;
    Tensor class_weights; /* optional F32 [1, classes], with an I32 target */
    Tensor row_weights;   /* optional F32 [rows, 1]: they multiply the gradient, and not the losses */
    Mask mask;
    /* F32 [rows, 2], written: the loss; and the loss with neither smoothing nor class weight. */
    Tensor losses;
    Tensor gradient; /* optional: scale * d loss / d output. May be the same view as `output` */
    Tensor scale;    /* F32 [1, 1], with `gradient` */
    Tensor alarm;    /* optional F32 [1, 1]: set to 1 if a loss is not finite, else left alone */
} Loss;

enum { MAX_DICE_CLASSES = 256 };

/*
 * An image is `pixels` rows. Its loss is 1 - the mean over columns of dice_score, of sums over its rows that
 * have a class; if `pooled`, the sums also run over the columns. Each of those rows gets the image's loss,
 * and the others get zeros throughout.
 */
typedef struct {
    Tensor probabilities; /* F32 [images * pixels, at most MAX_DICE_CLASSES] */
    Tensor target;        /* as in Loss */
    int64_t pixels;
    bool pooled;
    Tensor losses;      /* F32 [rows, 2], written: the loss, twice */
    Tensor row_weights; /* optional F32 [rows, 1], alike within an image */
    /* As in Loss, of the sum of the rows' losses. `gradient` is F32, and never overlaps `probabilities`. */
    Tensor gradient, scale, alarm;
} Dice;

/*
 * Connectionist temporal classification: an example's loss is -log of the probability, under the softmax of
 * its real steps' logits, of all paths that give its labels once repeats and then blanks are dropped. The
 * blank is TOKEN_PAD. An example that no path gives, for too few steps or a label that is not a class, gets
 * zeros throughout, as padding does.
 */
typedef struct {
    Tensor logits; /* [examples * steps, classes] */
    Mask mask;     /* its steps are always set */
    Tensor labels; /* I32 [examples, most]: an example's are those before its first TOKEN_END or TOKEN_PAD */
    Tensor losses; /* F32 [examples, 2], written: the loss, twice */
    Tensor row_weights;            /* optional F32 [examples, 1] */
    Tensor gradient, scale, alarm; /* as in Loss, but `gradient` never overlaps `logits` */
} Ctc;

/* out = scale * sum(in^2), over contiguous F32. */
typedef struct {
    Tensor in;
    Tensor out; /* F32 [1, 1] */
    float scale;
    bool accumulate;
} SquareSum;

/*
 * updated_weight over contiguous F32 rows of one length. A moment that the rule does not need is absent. A
 * backend may apply gradients as it makes them, so `gradients` is undefined afterwards.
 */
typedef struct {
    UpdateRule rule;
    Tensor weights, gradients;
    Tensor velocities, squares;
    Tensor square_sum; /* optional F32 [1, 1]: gradients are first scaled by its clip_factor */
    Tensor state;      /* a StepState, as U8 */
    Tensor alarm; /* F32 [1, 1]: unless it is 0 nothing changes, so the step that diverged can be rerun */
} Update;

/*
 * One step of beam search, with `width` consecutive rows a source. A row's candidates are all tokens but PAD
 * and START, at its score + log softmax(logits); a row whose token is END has only END, at its score. Each
 * source keeps its `width` best candidates, best first; ties go to the lower row, then the lower token.
 */
typedef struct {
    Tensor logits;  /* [rows, vocabulary] */
    Tensor scores;  /* F32 [rows, 1], read and written */
    Tensor tokens;  /* I32 [rows, 1], read and written */
    Tensor parents; /* I32 [rows, 1]: the row that each kept candidate came from */
    int64_t width;
    Ancestry ancestry; /* optional: `parents` is also written to its row `taken`, which then goes up by 1 */
} BeamStep;

typedef enum {
    OP_FILL,
    OP_COPY,
    OP_CONVERT,
    OP_COMBINE,
    OP_SCALE_VECTORS,
    OP_SCALE_VECTORS_GRADIENT,
    OP_PERMUTE,
    OP_RESAMPLE,
    OP_RESAMPLE_GRADIENT,
    OP_GATHER,
    OP_SCATTER,
    OP_MARK,
    OP_SIFT,
    OP_SINUSOIDS,
    OP_PIECEWISE,
    OP_PIECEWISE_GRADIENT,
    OP_ACTIVATE,
    OP_ACTIVATE_GRADIENT,
    OP_DROPOUT,
    OP_AUGMENT,
    OP_WARP,
    OP_RECOLOUR,
    OP_PACK,
    OP_MATMUL,
    OP_CONV,
    OP_CONV_INPUT_GRADIENT,
    OP_CONV_KERNEL_GRADIENT,
    OP_POOL,
    OP_POOL_GRADIENT,
    OP_BATCH_NORM,
    OP_BATCH_NORM_GRADIENT,
    OP_LAYER_NORM,
    OP_LAYER_NORM_GRADIENT,
    OP_RESPONSE_NORM,
    OP_RESPONSE_NORM_GRADIENT,
    OP_LSTM_CELL,
    OP_LSTM_CELL_GRADIENT,
    OP_GRU_CELL,
    OP_GRU_CELL_GRADIENT,
    OP_SIMPLE_CELL,
    OP_SIMPLE_CELL_GRADIENT,
    OP_ATTENTION,
    OP_ATTENTION_GRADIENT,
    OP_MULTI_HEAD,
    OP_MULTI_HEAD_GRADIENT,
    OP_CACHED_HEADS,
    OP_LOSS,
    OP_DICE,
    OP_CTC,
    OP_SQUARE_SUM,
    OP_UPDATE,
    OP_BEAM_STEP,
    OP_KIND_COUNT,
} OpKind;

typedef struct {
    OpKind kind;
    const char *layer; /* whose work this is, for profiles and diagnoses */
    Tensor workspace;  /* U8, 256-byte aligned, as large as Backend.workspace_bytes asked; holds junk */
    /*
     * Bit i is set if this is the first, or the last, op of its program to use the temporary that operand i
     * of op_operands views. A backend may keep a temporary elsewhere if it runs both ops in one go.
     */
    uint16_t first_uses, last_uses;
    union {
        Fill fill;
        Copy copy;
        Convert convert;
        Combine combine;
        ScaleVectors scale_vectors;
        Permute permute;
        Resample resample;
        Lookup lookup;
        Mark mark;
        Sift sift;
        Sinusoids sinusoids;
        Piecewise piecewise;
        Activate activate;
        ActivateGradient activate_gradient;
        Dropout dropout;
        Augment augment;
        Warp warp;
        Recolour recolour;
        Pack pack;
        Matmul matmul;
        Conv conv;
        Pool pool;
        Norm norm;
        NormGradient norm_gradient;
        ResponseNorm response_norm;
        Cell cell;
        CellGradient cell_gradient;
        Attention attention;
        AttentionGradient attention_gradient;
        MultiHead multi_head;
        CachedHeads cached_heads;
        Loss loss;
        Dice dice;
        Ctc ctc;
        SquareSum square_sum;
        Update update;
        BeamStep beam_step;
    };
} Op;

enum { MAX_OPERANDS = 14 };

typedef struct {
    const char *name;
    Tensor *tensor;
    bool written; /* perhaps read too */
} Operand;

/* Lists the tensors that are present, the workspace among them, and returns how many there are. */
int op_operands(Op *op, Operand operands[MAX_OPERANDS]);

const char *op_name(OpKind kind);

/*
 * The floating-point operations of a product, a convolution or a MultiHead; 0 for the rest, which memory
 * bounds. Only shapes count: padding is taken for real steps, and packed sequences for equally long.
 */
double op_flops(const Op *op);
