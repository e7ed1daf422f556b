/* Losses, sums of squares and weight updates. */
#include "backends/cuda/kernels/launch.cuh"

DEVICE bool has_class(const Tensor &target, int64_t r)
{
    return target.type != TYPE_I32 || at<int32_t>(target, r, 0) != NO_CLASS;
}

/* What a target asks of one of an output's columns. */
DEVICE float wanted_at(const Tensor &target, int64_t r, int64_t c, int64_t columns)
{
    if (target.type != TYPE_I32)
        return load(target, r, c);
    int32_t label = at<int32_t>(target, r, 0);
    return columns == 1 ? (float)label : (float)(c == label);
}

/* One real row of a Loss. Each member writes the gradients of just the outputs that it alone reads. */
struct LossRow {
    const Loss &loss;
    int64_t r;
    Crew crew;
    float gradient_scale;

    DEVICE float output(int64_t c) const
    {
        return load(loss.output, r, c);
    }

    DEVICE float target(int64_t c) const
    {
        return wanted_at(loss.target, r, c, loss.output.columns);
    }

    DEVICE float categorical(float *plain) const
    {
        int64_t columns = loss.output.columns;
        Softmax softmax(crew, columns, [&](int64_t c) { return output(c); });
        auto smooth = [&](int64_t c) { return smoothed_target(loss.rule, target(c), (float)columns); };
        float value = 0, plain_value = 0, mass = 0;
        FOR_SHARE (c, crew, columns) {
            float surprise = -softmax.log_of(output(c));
            value += smooth(c) * surprise;
            plain_value += target(c) * surprise;
            mass += smooth(c);
        }
        mass = crew.sum(mass);
        FOR_SHARE (c, crew, present(loss.gradient) ? columns : 0)
            store(loss.gradient, r, c, gradient_scale * (mass * softmax.of(output(c)) - smooth(c)));
        *plain = crew.sum(plain_value);
        return crew.sum(value);
    }

    DEVICE float categorical_focal(float *plain) const
    {
        int64_t columns = loss.output.columns;
        Softmax softmax(crew, columns, [&](int64_t c) { return output(c); });
        auto term = [&](LossRule rule, int64_t c) {
            return focal_term(rule, softmax.log_of(output(c)), target(c), (float)columns);
        };
        float value = crew.sum_over(columns, [&](int64_t c) { return term(loss.rule, c).value; });
        float slopes = crew.sum_over(columns, [&](int64_t c) { return term(loss.rule, c).slope; });
        *plain = crew.sum_over(columns, [&](int64_t c) { return term(unsmoothed(loss.rule), c).value; });
        FOR_SHARE (c, crew, present(loss.gradient) ? columns : 0)
            store(loss.gradient, r, c,
                  gradient_scale * (term(loss.rule, c).slope - softmax.of(output(c)) * slopes));
        return value;
    }

    DEVICE float elementwise(float *plain) const
    {
        LossRule plain_rule = unsmoothed(loss.rule);
        float value = 0, plain_value = 0, columns = (float)loss.output.columns;
        FOR_SHARE (c, crew, loss.output.columns) {
            float given = output(c), wanted = target(c);
            value += loss_value(loss.rule, given, wanted);
            plain_value += loss_value(plain_rule, given, wanted);
            if (present(loss.gradient))
                store(loss.gradient, r, c, gradient_scale * loss_slope(loss.rule, given, wanted) / columns);
        }
        *plain = crew.sum(plain_value) / columns;
        return crew.sum(value) / columns;
    }
};

void queue_loss(Queue *queue, const Op *op)
{
    Loss loss = op->loss;
    each_row(queue, loss.output.rows, loss.output.columns, [=] __device__(int64_t r, Crew crew) {
        float value = 0, plain = 0;
        if (is_real(loss.mask, r) && has_class(loss.target, r)) {
            int32_t label = loss.target.type == TYPE_I32 ? at<int32_t>(loss.target, r, 0) : 0;
            float weight =
                label >= 0 && label < loss.class_weights.columns ? load(loss.class_weights, 0, label) : 1;
            LossRow row = {loss, r, crew,
                           weight * load_or(loss.scale, 0, 0, 0) * load_or(loss.row_weights, r, 0, 1)};
            value = weight * (loss.rule.kind == LOSS_CATEGORICAL_CROSSENTROPY ? row.categorical(&plain)
                              : loss.rule.kind == LOSS_CATEGORICAL_FOCAL      ? row.categorical_focal(&plain)
                                                                              : row.elementwise(&plain));
        } else
            FOR_SHARE (c, crew, loss.gradient.columns)
                store(loss.gradient, r, c, 0);
        if (crew.member != 0)
            return;
        store(loss.losses, r, 0, value);
        store(loss.losses, r, 1, plain);
        if (present(loss.alarm) && !(fabsf(value) < INFINITY))
            store(loss.alarm, 0, 0, 1);
    });
}

/* One image of a Dice. Each member of its crew has a share of the pixels. */
struct DiceImage {
    const Dice &dice;
    int64_t first; /* row */
    Crew crew;

    DEVICE float wanted(int64_t r, int64_t c) const
    {
        return wanted_at(dice.target, r, c, dice.probabilities.columns);
    }

    /* Of the columns from `column` to `end`, whose gradient becomes `scale` times its slope. */
    DEVICE float score(int64_t column, int64_t end, float scale) const
    {
        float overlap = 0, total = 0;
        FOR_SHARE (pixel, crew, dice.pixels)
            for (int64_t r = first + pixel, c = column; c < end && has_class(dice.target, r); c++) {
                overlap += load(dice.probabilities, r, c) * wanted(r, c);
                total += load(dice.probabilities, r, c) + wanted(r, c);
            }
        overlap = crew.sum(overlap);
        total = crew.sum(total);
        FOR_SHARE (pixel, crew, present(dice.gradient) ? dice.pixels : 0)
            for (int64_t r = first + pixel, c = column; c < end; c++)
                store(dice.gradient, r, c,
                      has_class(dice.target, r) ? scale * dice_slope(overlap, total, wanted(r, c)) : 0);
        return dice_score(overlap, total);
    }
};

void queue_dice(Queue *queue, const Op *op)
{
    Dice dice = op->dice;
    int64_t columns = dice.probabilities.columns, width = dice.pooled ? columns : 1;
    float share = (float)width / (float)columns;
    each_row(queue, dice.probabilities.rows / dice.pixels, dice.pixels, [=] __device__(int64_t i, Crew crew) {
        int64_t first = i * dice.pixels;
        float counted = crew.sum_over(
            dice.pixels, [&](int64_t pixel) { return (float)has_class(dice.target, first + pixel); });
        float scale = load_or(dice.scale, 0, 0, 0) * load_or(dice.row_weights, first, 0, 1), loss = 1;
        for (int64_t c = 0; c < columns; c += width)
            loss -= share * DiceImage{dice, first, crew}.score(c, c + width, -scale * counted * share);
        FOR_SHARE (pixel, crew, dice.pixels)
            for (int c = 0; c < 2; c++)
                store(dice.losses, first + pixel, c, has_class(dice.target, first + pixel) ? loss : 0);
        if (crew.member == 0 && present(dice.alarm) && !(fabsf(loss) < INFINITY))
            store(dice.alarm, 0, 0, 1);
    });
}

/* Element i of `out` is `scale` times the sum over piece i of the row `in`, of squares or of the values. */
static void sum_pieces(Queue *queue, SquareSum sum, int64_t piece_quads, bool squared)
{
    each_row(queue, sum.out.columns, piece_quads, [=] __device__(int64_t piece, Crew crew) {
        int64_t first = piece * piece_quads * QUAD;
        float total =
            crew.sum_over(lesser(piece_quads, (sum.in.columns - first + QUAD - 1) / QUAD), [&](int64_t quad) {
                Quad values = load_exact(sum.in, 0, {first + quad * QUAD, is_whole(sum.in) ? WHOLE : ANY});
                return total_of(squared ? values * values : values);
            });
        if (crew.member == 0)
            store(sum.out, 0, piece, sum.scale * total + (sum.accumulate ? load(sum.out, 0, piece) : 0));
    });
}

void queue_square_sum(Queue *queue, const Op *op)
{
    enum { LEAST_PIECE_QUADS = 8 * BLOCK, MOST_PIECES = 2048 };
    SquareSum sum = op->square_sum;
    sum.in = tensor_reshaped(sum.in, 1, tensor_count(sum.in));
    int64_t quads = divide_up(sum.in.columns, QUAD),
            piece_quads = max64(LEAST_PIECE_QUADS, divide_up(quads, MOST_PIECES));
    if (quads <= piece_quads)
        return sum_pieces(queue, sum, quads, true);
    Tensor pieces = queue_scratch(queue, TYPE_F32, 1, divide_up(quads, piece_quads));
    sum_pieces(queue, {sum.in, pieces, 1}, piece_quads, true);
    sum_pieces(queue, {pieces, sum.out, sum.scale, sum.accumulate}, divide_up(pieces.columns, QUAD), false);
}

void queue_update(Queue *queue, const Op *op)
{
    Update update = op->update;
    each_quad(
        queue, Moved({update.weights, update.gradients, update.velocities, update.squares}),
        [=] __device__(int64_t r, Column c) {
            const bool alarmed = load_or(update.alarm, 0, 0, 0) != 0;
            StepState state = state_in(update.state);
            float factor =
                present(update.square_sum) ? clip_factor(update.rule, load(update.square_sum, 0, 0)) : 1;
            Quad weights = load_four<float>(update.weights, r, c),
                 gradients = load_four<float>(update.gradients, r, c) * factor;
            Quad velocities = load_quad(update.velocities, r, c), squares = load_quad(update.squares, r, c);
            if (alarmed)
                return;
            FOR_QUAD (i)
                weights[i] =
                    updated_weight(update.rule, state, weights[i], gradients[i], &velocities[i], &squares[i]);
            store_four(update.weights, r, c, weights);
            store_quad(update.velocities, r, c, velocities);
            store_quad(update.squares, r, c, squares);
        });
}
