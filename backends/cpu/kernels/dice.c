/* The Dice loss of each image, and its gradient. */
#include "backends/cpu/kernels/kernels.h"

/* Of one image, by column; if the op pools them, each column has the sums of all. */
typedef struct {
    double overlaps[MAX_DICE_CLASSES], totals[MAX_DICE_CLASSES];
    int64_t counted; /* the pixels that have a class */
} Sums;

INLINE bool is_counted(const Dice *op, int64_t row)
{
    return op->target.type != TYPE_I32 || *integers_at(op->target, row, 0) != NO_CLASS;
}

INLINE float target_at(const Dice *op, int64_t row, int64_t column)
{
    if (op->target.type != TYPE_I32)
        return *floats_at(op->target, row, column);
    const int32_t label = *integers_at(op->target, row, 0);
    return (float)(op->probabilities.columns == 1 ? label : label == column);
}

static void add_up(const Dice *op, int64_t first, Sums *sums)
{
    const int64_t columns = op->probabilities.columns;
    for (int64_t row = first; row < first + op->pixels; row++) {
        if (!is_counted(op, row))
            continue;
        sums->counted++;
        for (int64_t column = 0; column < columns; column++) {
            const float probability = *floats_at(op->probabilities, row, column);
            const float target = target_at(op, row, column);
            sums->overlaps[op->pooled ? 0 : column] += probability * target;
            sums->totals[op->pooled ? 0 : column] += probability + target;
        }
    }
    for (int64_t column = 1; op->pooled && column < columns; column++) {
        sums->overlaps[column] = sums->overlaps[0];
        sums->totals[column] = sums->totals[0];
    }
}

static void write_gradient(const Dice *op, int64_t first, const Sums *sums, int64_t scores)
{
    const float weight = tensor_present(op->row_weights) ? *floats_at(op->row_weights, first, 0) : 1;
    const float scale = -weight * *floats_at(op->scale, 0, 0) * (float)sums->counted / (float)scores;
    for (int64_t row = first; row < first + op->pixels; row++)
        for (int64_t column = 0; column < op->gradient.columns; column++)
            *floats_at(op->gradient, row, column) =
                is_counted(op, row)
                    ? scale * dice_slope((float)sums->overlaps[column], (float)sums->totals[column],
                                         target_at(op, row, column))
                    : 0;
}

/* A row here is one image. */
static void dice_block(const void *job, Block block)
{
    const Dice op = *(const Dice *)job;
    const int64_t scores = op.pooled ? 1 : op.probabilities.columns;
    for (int64_t first = block.first_row * op.pixels; first < block.end_row * op.pixels; first += op.pixels) {
        Sums sums = {0};
        add_up(&op, first, &sums);
        float loss = 1;
        for (int64_t i = 0; i < scores; i++)
            loss -= dice_score((float)sums.overlaps[i], (float)sums.totals[i]) / (float)scores;
        for (int64_t row = first; row < first + op.pixels; row++)
            *floats_at(op.losses, row, 0) = *floats_at(op.losses, row, 1) = is_counted(&op, row) ? loss : 0;
        if (tensor_present(op.gradient))
            write_gradient(&op, first, &sums, scores);
        if (!isfinite(loss) && tensor_present(op.alarm))
            __atomic_store((float *)op.alarm.data, &(float){1}, __ATOMIC_RELAXED);
    }
}

void run_dice(const Cpu *cpu, const Op *op)
{
    const Dice *dice = &op->dice;
    const int64_t images = dice->probabilities.rows / dice->pixels;
    run_blocks(cpu, split_rows(images, dice->pixels * dice->probabilities.columns, COST_EXPONENTIAL),
               dice_block, dice);
}
