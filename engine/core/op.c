/* What generic code needs to know of each op: its name, its operands and its arithmetic. */
#include "engine/core/op.h"

typedef struct {
    const char *name;
    size_t offset;
    bool written;
} Slot;

typedef struct {
    const char *name;
    Slot slots[MAX_OPERANDS];
} Signature;

/* clang-format off */
#define IN(field) {#field, offsetof(Op, field), false}
#define OUT(field) {#field, offsetof(Op, field), true}

#define NORM_SLOTS \
    {IN(norm.in), IN(norm.gamma), IN(norm.beta), IN(norm.mask.lengths), OUT(norm.out), OUT(norm.moving_mean), \
     OUT(norm.moving_variance), OUT(norm.mean), OUT(norm.inverse_deviation)}
#define NORM_GRADIENT_SLOTS \
    {IN(norm_gradient.in), IN(norm_gradient.gamma), IN(norm_gradient.mean), IN(norm_gradient.inverse_deviation), \
     IN(norm_gradient.out_gradient), IN(norm_gradient.mask.lengths), OUT(norm_gradient.in_gradient), \
     OUT(norm_gradient.gamma_gradient), OUT(norm_gradient.beta_gradient), IN(norm_gradient.beta)}
#define CELL_SLOTS \
    {IN(cell.bias), IN(cell.hidden_before), IN(cell.memory_before), IN(cell.lengths), OUT(cell.gates), \
     OUT(cell.recurrent), OUT(cell.hidden_after), OUT(cell.memory_after), OUT(cell.output)}
#define CELL_GRADIENT_SLOTS \
    {IN(cell_gradient.hidden_before), IN(cell_gradient.memory_before), IN(cell_gradient.memory_after), \
     IN(cell_gradient.output_gradient), IN(cell_gradient.lengths), OUT(cell_gradient.gates), \
     OUT(cell_gradient.recurrent), OUT(cell_gradient.hidden_gradient), OUT(cell_gradient.memory_gradient)}
#define MULTI_HEAD_INPUTS \
    IN(multi_head.queries), IN(multi_head.keys), IN(multi_head.values), IN(multi_head.of_queries.lengths), \
    IN(multi_head.of_keys.lengths), IN(multi_head.draw.state), IN(multi_head.draw.places)

static const Signature signatures[OP_KIND_COUNT] = {
    [OP_FILL] = {"fill", {OUT(fill.out)}},
    [OP_COPY] = {"copy", {IN(copy.in), IN(copy.mask.lengths), OUT(copy.out)}},
    [OP_CONVERT] = {"convert", {IN(convert.in), OUT(convert.out)}},
    [OP_COMBINE] = {"combine", {IN(combine.a), IN(combine.b), OUT(combine.out)}},
    [OP_SCALE_VECTORS] = {"scale_vectors", {IN(scale_vectors.in), IN(scale_vectors.factors), OUT(scale_vectors.out)}},
    [OP_SCALE_VECTORS_GRADIENT] = {"scale_vectors_gradient", {IN(scale_vectors.in), IN(scale_vectors.out), OUT(scale_vectors.factors)}},
    [OP_PERMUTE] = {"permute", {IN(permute.in), OUT(permute.out)}},
    [OP_RESAMPLE] = {"resample", {IN(resample.in), OUT(resample.out)}},
    [OP_RESAMPLE_GRADIENT] = {"resample_gradient", {IN(resample.out), OUT(resample.in)}},
    [OP_GATHER] = {"gather", {IN(lookup.table), IN(lookup.indices), OUT(lookup.rows)}},
    [OP_SCATTER] = {"scatter", {IN(lookup.rows), IN(lookup.indices), OUT(lookup.table)}},
    [OP_MARK] = {"mark", {IN(mark.in), IN(mark.mask.lengths), OUT(mark.flags)}},
    [OP_SIFT] = {"sift",
        {IN(sift.flags), IN(sift.mask.lengths), OUT(sift.places), OUT(sift.indices), OUT(sift.counts), OUT(sift.weights)}},
    [OP_SINUSOIDS] = {"sinusoids", {IN(sinusoids.first), OUT(sinusoids.out)}},
    [OP_PIECEWISE] = {"piecewise",
        {IN(piecewise.in), IN(piecewise.edges), IN(piecewise.centres), IN(piecewise.kernel), IN(piecewise.slopes),
         OUT(piecewise.out)}},
    [OP_PIECEWISE_GRADIENT] = {"piecewise_gradient",
        {IN(piecewise.in), IN(piecewise.edges), IN(piecewise.centres), IN(piecewise.out), OUT(piecewise.kernel),
         OUT(piecewise.slopes)}},
    [OP_ACTIVATE] = {"activate", {IN(activate.in), OUT(activate.out)}},
    [OP_ACTIVATE_GRADIENT] = {"activate_gradient",
        {IN(activate_gradient.saved), IN(activate_gradient.out_gradient), OUT(activate_gradient.in_gradient),
         OUT(activate_gradient.bias_gradient)}},
    [OP_DROPOUT] = {"dropout", {IN(dropout.in), IN(dropout.draw.state), IN(dropout.draw.places), OUT(dropout.out)}},
    [OP_AUGMENT] = {"augment", {IN(augment.in), IN(augment.draw.state), IN(augment.draw.places), OUT(augment.out)}},
    [OP_WARP] = {"warp", {IN(warp.in), IN(warp.draw.state), IN(warp.draw.places), OUT(warp.out)}},
    [OP_RECOLOUR] = {"recolour",
        {IN(recolour.in), IN(recolour.means), IN(recolour.draw.state), IN(recolour.draw.places), OUT(recolour.out)}},
    [OP_PACK] = {"pack", {IN(pack.b)}},
    [OP_MATMUL] = {"matmul",
        {IN(matmul.a), IN(matmul.b), IN(matmul.bias), IN(matmul.packed), IN(matmul.quantization.scales),
         OUT(matmul.out)}},
    [OP_CONV] = {"conv",
        {IN(conv.in), IN(conv.kernel), IN(conv.filters), IN(conv.bias), IN(conv.quantization.scales), OUT(conv.out)}},
    [OP_CONV_INPUT_GRADIENT] = {"conv_input_gradient", {IN(conv.out), IN(conv.kernel), IN(conv.filters), OUT(conv.in)}},
    [OP_CONV_KERNEL_GRADIENT] = {"conv_kernel_gradient", {IN(conv.in), IN(conv.out), OUT(conv.kernel)}},
    [OP_POOL] = {"pool", {IN(pool.in), IN(pool.lengths), OUT(pool.out), OUT(pool.chosen)}},
    [OP_POOL_GRADIENT] = {"pool_gradient", {IN(pool.out), IN(pool.chosen), IN(pool.lengths), OUT(pool.in)}},
    [OP_BATCH_NORM] = {"batch_norm", NORM_SLOTS},
    [OP_BATCH_NORM_GRADIENT] = {"batch_norm_gradient", NORM_GRADIENT_SLOTS},
    [OP_LAYER_NORM] = {"layer_norm", NORM_SLOTS},
    [OP_LAYER_NORM_GRADIENT] = {"layer_norm_gradient", NORM_GRADIENT_SLOTS},
    [OP_RESPONSE_NORM] = {"response_norm", {IN(response_norm.in), OUT(response_norm.out)}},
    [OP_RESPONSE_NORM_GRADIENT] = {"response_norm_gradient",
        {IN(response_norm.in), IN(response_norm.out), OUT(response_norm.in_gradient)}},
    [OP_LSTM_CELL] = {"lstm_cell", CELL_SLOTS},
    [OP_LSTM_CELL_GRADIENT] = {"lstm_cell_gradient", CELL_GRADIENT_SLOTS},
    [OP_GRU_CELL] = {"gru_cell", CELL_SLOTS},
    [OP_GRU_CELL_GRADIENT] = {"gru_cell_gradient", CELL_GRADIENT_SLOTS},
    [OP_SIMPLE_CELL] = {"simple_cell", CELL_SLOTS},
    [OP_SIMPLE_CELL_GRADIENT] = {"simple_cell_gradient", CELL_GRADIENT_SLOTS},
    [OP_ATTENTION] = {"attention",
        {IN(attention.query), IN(attention.keys), IN(attention.values), IN(attention.vector),
         IN(attention.lengths), OUT(attention.weights), OUT(attention.context)}},
    [OP_ATTENTION_GRADIENT] = {"attention_gradient",
        {IN(attention_gradient.query), IN(attention_gradient.keys), IN(attention_gradient.values),
         IN(attention_gradient.vector), IN(attention_gradient.lengths), IN(attention_gradient.weights),
         IN(attention_gradient.context_gradient), OUT(attention_gradient.query_gradient),
         OUT(attention_gradient.keys_gradient), OUT(attention_gradient.values_gradient),
         OUT(attention_gradient.vector_gradients)}},
    [OP_MULTI_HEAD] = {"multi_head", {MULTI_HEAD_INPUTS, OUT(multi_head.out), OUT(multi_head.log_sums)}},
    [OP_MULTI_HEAD_GRADIENT] = {"multi_head_gradient",
        {MULTI_HEAD_INPUTS, IN(multi_head.out), IN(multi_head.log_sums), IN(multi_head.out_gradient),
         OUT(multi_head.queries_gradient), OUT(multi_head.keys_gradient), OUT(multi_head.values_gradient)}},
    [OP_CACHED_HEADS] = {"cached_heads",
        {IN(cached_heads.queries), IN(cached_heads.keys), IN(cached_heads.values), IN(cached_heads.ancestry.taken),
         IN(cached_heads.ancestry.parents), OUT(cached_heads.key_cache), OUT(cached_heads.value_cache),
         OUT(cached_heads.out)}},
    [OP_DICE] = {"dice",
        {IN(dice.probabilities), IN(dice.target), IN(dice.row_weights), IN(dice.scale), OUT(dice.losses),
         OUT(dice.gradient), OUT(dice.alarm)}},
    [OP_CTC] = {"ctc",
        {IN(ctc.logits), IN(ctc.mask.lengths), IN(ctc.labels), IN(ctc.row_weights), IN(ctc.scale), OUT(ctc.losses),
         OUT(ctc.gradient), OUT(ctc.alarm)}},
    [OP_LOSS] = {"loss",
        {IN(loss.output), IN(loss.target), IN(loss.class_weights), IN(loss.row_weights), IN(loss.mask.lengths), IN(loss.scale),
         OUT(loss.losses), OUT(loss.gradient), OUT(loss.alarm)}},
    [OP_SQUARE_SUM] = {"square_sum", {IN(square_sum.in), OUT(square_sum.out)}},
    [OP_UPDATE] = {"update",
        {IN(update.gradients), IN(update.square_sum), IN(update.state), IN(update.alarm), OUT(update.weights),
         OUT(update.velocities), OUT(update.squares)}},
    [OP_BEAM_STEP] = {"beam_step",
        {IN(beam_step.logits), OUT(beam_step.scores), OUT(beam_step.tokens), OUT(beam_step.parents),
         OUT(beam_step.ancestry.taken), OUT(beam_step.ancestry.parents)}},
};
/* clang-format on */

int op_operands(Op *op, Operand operands[MAX_OPERANDS])
{
    int count = 0;
    for (const Slot *slot = signatures[op->kind].slots; slot->name; slot++) {
        Tensor *tensor = (Tensor *)((char *)op + slot->offset);
        if (tensor_present(*tensor))
            operands[count++] = (Operand){slot->name, tensor, slot->written};
    }
    if (tensor_present(op->workspace))
        operands[count++] = (Operand){"workspace", &op->workspace, true};
    return count;
}

const char *op_name(OpKind kind)
{
    return signatures[kind].name;
}

/* A product over the columns of the keys and one over the values'; the gradient has two of each, and the
 * scores again. */
static double multi_head_flops(const MultiHead *op, bool gradient)
{
    const double pairs = (double)op->queries.rows * (double)op->keys.rows / (double)op->of_keys.count;
    const int64_t columns =
        gradient ? 3 * op->keys.columns + 2 * op->values.columns : op->keys.columns + op->values.columns;
    return (op->causal ? 1 : 2) * pairs * (double)columns;
}

double op_flops(const Op *op)
{
    switch (op->kind) {
    case OP_MATMUL:
        return 2.0 * (double)tensor_count(op->matmul.a) * (double)op->matmul.out.columns;
    case OP_CONV:
    case OP_CONV_INPUT_GRADIENT:
    case OP_CONV_KERNEL_GRADIENT:
        return 2.0 * (double)tensor_count(op->conv.kernel) * (double)op->conv.out.rows;
    case OP_MULTI_HEAD:
    case OP_MULTI_HEAD_GRADIENT:
        return multi_head_flops(&op->multi_head, op->kind == OP_MULTI_HEAD_GRADIENT);
    default:
        return 0;
    }
}
