/* Each row's loss, and its gradient. */
#include "backends/cpu/kernels/narrow.h"

typedef struct {
    const float *output;
    const float *target; /* NULL for a class */
    float *gradient;     /* NULL if none is wanted */
    int64_t columns, label;
    float scale; /* of the gradient, with the class's weight */
} Row;

typedef struct {
    float smoothed, plain;
} Losses;

/* The targets of `count` columns from `first`; those that a class stands for are put in `room`. */
INLINE const float *targets_of(const Row *row, int64_t first, int64_t count, float *room)
{
    if (row->target)
        return row->target + first;
    for (int32_t i = 0, hot = (int32_t)max64(row->label - first, -1); i < count; i++)
        room[i] = row->columns == 1 ? (float)row->label : i == hot ? 1.0f : 0.0f;
    return room;
}

INLINE float summed_losses(LossRule rule, const float *output, const float *target, int64_t count)
{
    float losses[PIECE], sum = 0;
    if (count < LANES) {
        for (int64_t i = 0; i < count; i++)
            sum += loss_value(rule, output[i], target[i]);
        return sum;
    }
    for (int64_t i = 0; i < count; i++)
        losses[i] = loss_value(rule, output[i], target[i]);
    return row_sum(losses, count);
}

INLINE Losses columnwise_loss(LossKind kind, LossRule rule, const Row *row)
{
    rule.kind = kind;
    bool smooths = rule.smoothing != 0;
    float room[PIECE], share = 1 / (float)row->columns, scale = row->scale * share;
    double smoothed = 0, plain = 0;
    for (int64_t done = 0; done < row->columns; done += PIECE) {
        int64_t count = min64(PIECE, row->columns - done);
        const float *output = row->output + done, *target = targets_of(row, done, count, room);
        smoothed += summed_losses(rule, output, target, count);
        plain = smooths ? plain + summed_losses(unsmoothed(rule), output, target, count) : smoothed;
        if (!row->gradient)
            continue;
        INDEPENDENT
        for (int64_t i = 0; i < count; i++)
            row->gradient[done + i] = scale * loss_slope(rule, output[i], target[i]);
    }
    return (Losses){(float)smoothed * share, (float)plain * share};
}

static Losses categorical_loss(LossRule rule, const Row *row)
{
    float room[PIECE], surprises[PIECE], classes = (float)row->columns;
    float maximum = row_maximum(row->output, row->columns);
    float sum = shifted_exp_sum(row->output, maximum, row->columns, NULL), log_sum = logf(sum);
    float mass = row->target ? row_sum(row->target, row->columns) : 1;
    float share = (mass * (1 - rule.smoothing) + rule.smoothing) / sum, scale = row->scale;
    double plain = 0, uniform = 0;
    for (int64_t done = 0; done < row->columns; done += PIECE) {
        int64_t count = min64(PIECE, row->columns - done);
        const float *output = row->output + done, *target = targets_of(row, done, count, room);
        for (int64_t i = 0; i < count; i++)
            surprises[i] = maximum - output[i] + log_sum;
        plain += row_dot(surprises, target, count);
        uniform += row_sum(surprises, count);
        if (!row->gradient)
            continue;
        INDEPENDENT
        for (int64_t i = 0; i < count; i++)
            row->gradient[done + i] =
                scale * (exp_of(output[i] - maximum) * share - smoothed_target(rule, target[i], classes));
    }
    return (Losses){(float)(plain * (1 - rule.smoothing) + uniform * rule.smoothing / classes), (float)plain};
}

/* The same for a class, whose one-hot row need not be spelt out, nor the exponentials taken twice. */
static Losses class_loss(LossRule rule, const Row *row)
{
    const int64_t columns = row->columns;
    const bool is_class = row->label >= 0 && row->label < columns;
    const float maximum = row_maximum(row->output, columns), each = rule.smoothing / (float)columns;
    const float below = is_class ? maximum - row->output[row->label] : 0;
    Vector all_below = {0};
    for (int64_t i = 0; i < columns; i += LANES)
        all_below += first_lanes(maximum - load_part(row->output + i, columns - i), columns - i);
    const float sum = shifted_exp_sum(row->output, maximum, columns, row->gradient), log_sum = logf(sum);
    const float plain = is_class ? below + log_sum : 0;
    if (row->gradient) {
        const float share = row->scale / sum, even = row->scale * each;
        for (int64_t i = 0; i < columns; i += LANES)
            store_part(row->gradient + i, load_part(row->gradient + i, columns - i) * share - even,
                       columns - i);
        if (is_class)
            row->gradient[row->label] -= row->scale * (1 - rule.smoothing);
    }
    return (Losses){plain * (1 - rule.smoothing) + lanes_sum(all_below) * each + log_sum * rule.smoothing,
                    plain};
}

INLINE float target_at(const Row *row, int64_t column)
{
    return row->target ? row->target[column] : (float)(column == row->label);
}

static Losses categorical_focal_loss(LossRule rule, const Row *row)
{
    const float maximum = row_maximum(row->output, row->columns), classes = (float)row->columns;
    const float log_sum = logf(shifted_exp_sum(row->output, maximum, row->columns, NULL));
    Losses losses = {0};
    float slopes = 0;
    for (int64_t i = 0; i < row->columns; i++) {
        const float logarithm = row->output[i] - maximum - log_sum, target = target_at(row, i);
        if (target == 0 && rule.smoothing == 0)
            continue;
        const LossTerm term = focal_term(rule, logarithm, target, classes);
        losses.smoothed += term.value;
        losses.plain +=
            rule.smoothing == 0 ? term.value : focal_term(unsmoothed(rule), logarithm, target, classes).value;
        slopes += term.slope;
    }
    for (int64_t i = 0; row->gradient && i < row->columns; i++) {
        const float logarithm = row->output[i] - maximum - log_sum, target = target_at(row, i);
        const float own =
            target == 0 && rule.smoothing == 0 ? 0 : focal_term(rule, logarithm, target, classes).slope;
        row->gradient[i] = row->scale * (own - exp_of(logarithm) * slopes);
    }
    return losses;
}

INLINE Losses row_loss(LossRule rule, const Row *row)
{
    switch (rule.kind) {
    case LOSS_MSE:
        return columnwise_loss(LOSS_MSE, rule, row);
    case LOSS_MAE:
        return columnwise_loss(LOSS_MAE, rule, row);
    case LOSS_HUBER:
        return columnwise_loss(LOSS_HUBER, rule, row);
    case LOSS_QUANTILE:
        return columnwise_loss(LOSS_QUANTILE, rule, row);
    case LOSS_POISSON:
        return columnwise_loss(LOSS_POISSON, rule, row);
    case LOSS_TWEEDIE:
        return columnwise_loss(LOSS_TWEEDIE, rule, row);
    case LOSS_BINARY_CROSSENTROPY:
        return columnwise_loss(LOSS_BINARY_CROSSENTROPY, rule, row);
    case LOSS_BINARY_FOCAL:
        return columnwise_loss(LOSS_BINARY_FOCAL, rule, row);
    case LOSS_CATEGORICAL_FOCAL:
        return categorical_focal_loss(rule, row);
    case LOSS_CATEGORICAL_CROSSENTROPY: /* no default, so that the compiler asks for a new loss's case */
        break;
    }
    return row->target || row->columns == 1 ? categorical_loss(rule, row) : class_loss(rule, row);
}

INLINE float class_weight(const Loss *loss, int64_t label)
{
    const bool weighted =
        tensor_present(loss->class_weights) && label >= 0 && label < loss->class_weights.columns;
    return weighted ? *floats_at(loss->class_weights, 0, label) : 1;
}

INLINE bool has_no_class(const Loss *loss, int64_t row)
{
    return loss->target.type == TYPE_I32 && *integers_at(loss->target, row, 0) == NO_CLASS;
}

/* Returns whether the loss is finite. */
INLINE bool score_row(const Loss *loss, int64_t index)
{
    Row row = {floats_at(loss->output, index, 0), .columns = loss->output.columns};
    float *losses = floats_at(loss->losses, index, 0);
    if (tensor_present(loss->gradient))
        row.gradient = floats_at(loss->gradient, index, 0);
    if (!row_is_real(&loss->mask, index) || has_no_class(loss, index)) {
        losses[0] = losses[1] = 0;
        if (row.gradient)
            row_clear(row.gradient, row.columns);
        return true;
    }
    if (loss->target.type == TYPE_I32)
        row.label = *integers_at(loss->target, index, 0);
    else
        row.target = floats_at(loss->target, index, 0);
    const float weight = class_weight(loss, row.label);
    if (row.gradient)
        row.scale = weight * *floats_at(loss->scale, 0, 0);
    if (tensor_present(loss->row_weights))
        row.scale *= *floats_at(loss->row_weights, index, 0);
    Losses found = row_loss(loss->rule, &row);
    losses[0] = weight * found.smoothed;
    losses[1] = found.plain;
    return isfinite(losses[0]) && isfinite(losses[1]);
}

/* For a loss that is a mean over the columns: scores a strip of narrow rows, with vectors across the rows. */
INLINE bool score_strip(LossKind kind, const Loss *loss, int64_t first, int64_t rows)
{
    LossRule rule = loss->rule;
    rule.kind = kind;
    const int64_t columns = loss->output.columns;
    const float share = 1 / (float)columns;
    const float scale = tensor_present(loss->gradient) ? share * *floats_at(loss->scale, 0, 0) : 0;
    Columns outputs, targets;
    float weights[STRIP_ROWS], smoothed[STRIP_ROWS] = {0}, plain[STRIP_ROWS] = {0};
    load_columns(outputs, loss->output, first, rows);
    for (int64_t row = 0; row < rows; row++)
        weights[row] = 1;
    if (loss->target.type != TYPE_I32)
        load_columns(targets, loss->target, first, rows);
    for (int64_t row = 0; loss->target.type == TYPE_I32 && row < rows; row++) {
        const int32_t label = *integers_at(loss->target, first + row, 0);
        weights[row] = class_weight(loss, label);
        for (int64_t column = 0; column < columns; column++)
            targets[column][row] = columns == 1 ? (float)label : (float)(column == label);
    }
    for (int64_t column = 0; column < columns; column++) {
        for (int64_t row = 0; row < rows; row++) {
            const float output = outputs[column][row], target = targets[column][row];
            smoothed[row] += loss_value(rule, output, target);
            plain[row] += loss_value(unsmoothed(rule), output, target);
            outputs[column][row] = weights[row] * scale * loss_slope(rule, output, target);
        }
    }
    for (int64_t row = 0; tensor_present(loss->row_weights) && row < rows; row++)
        for (int64_t column = 0; column < columns; column++)
            outputs[column][row] *= *floats_at(loss->row_weights, first + row, 0);
    if (tensor_present(loss->gradient))
        store_columns(outputs, loss->gradient, first, rows);
    bool finite = true;
    for (int64_t row = 0; row < rows; row++) {
        float *losses = floats_at(loss->losses, first + row, 0);
        losses[0] = weights[row] * (smoothed[row] * share);
        losses[1] = plain[row] * share;
        if (has_no_class(loss, first + row))
            score_row(loss, first + row);
        finite &= isfinite(losses[0]) && isfinite(losses[1]);
    }
    return finite;
}

/* Scores at most STRIP_ROWS rows, and returns whether their losses are finite. */
static bool score_rows(const Loss *loss, int64_t first, int64_t rows)
{
    if (is_narrow(loss->output) && !tensor_present(loss->mask.lengths)) {
        if (loss->rule.kind == LOSS_MSE)
            return score_strip(LOSS_MSE, loss, first, rows);
        if (loss->rule.kind == LOSS_BINARY_CROSSENTROPY)
            return score_strip(LOSS_BINARY_CROSSENTROPY, loss, first, rows);
    }
    bool finite = true;
    for (int64_t row = first; row < first + rows; row++)
        finite &= score_row(loss, row);
    return finite;
}

static void loss_block(const void *job, Block block)
{
    const Loss loss = *(const Loss *)job;
    bool finite = true;
    for (int64_t first = block.first_row; first < block.end_row; first += STRIP_ROWS)
        finite &= score_rows(&loss, first, min64(STRIP_ROWS, block.end_row - first));
    if (!finite && tensor_present(loss.alarm))
        __atomic_store((float *)loss.alarm.data, &(float){1}, __ATOMIC_RELAXED);
}

void run_loss(const Cpu *cpu, const Op *op)
{
    run_blocks(cpu, split_rows(op->loss.output.rows, op->loss.output.columns, COST_EXPONENTIAL), loss_block,
               &op->loss);
}
