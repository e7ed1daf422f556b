/* Losses, sums of squares and weight updates. */
#include "backends/cuda/kernels/launch.cuh"

/* One real row of a Loss. Each member writes the gradients of just the outputs that it alone reads. */
struct LossRow {
    const Loss &loss;
    int64_t r;
    Crew crew;
    int32_t label; /* with an I32 target */
    float gradient_scale;

    DEVICE float output(int64_t c) const
    {
        return load(loss.output, r, c);
    }

    DEVICE float target(int64_t c) const
    {
        if (loss.target.type != TYPE_I32)
            return load(loss.target, r, c);
        return loss.output.columns == 1 ? (float)label : (float)(c == label);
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

    DEVICE float elementwise(float *plain) const
    {
        LossRule plain_rule = {loss.rule.kind, loss.rule.parameter};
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
        if (is_real(loss.mask, r)) {
            int32_t label = loss.target.type == TYPE_I32 ? at<int32_t>(loss.target, r, 0) : 0;
            float weight =
                label >= 0 && label < loss.class_weights.columns ? load(loss.class_weights, 0, label) : 1;
            LossRow row = {loss, r, crew, label,
                           weight * load_or(loss.scale, 0, 0, 0) * load_or(loss.row_weights, r, 0, 1)};
            bool categorical = loss.rule.kind == LOSS_CATEGORICAL_CROSSENTROPY;
            value = weight * (categorical ? row.categorical(&plain) : row.elementwise(&plain));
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

/* Element i of `out` is `scale` times the sum over piece i of the row `in`, of squares or of the values. */
static void sum_pieces(Queue *queue, SquareSum sum, int64_t piece_quads, bool squared)
{
    each_row(queue, sum.out.columns, piece_quads, [=] __device__(int64_t piece, Crew crew) {
        int64_t first = piece * piece_quads * QUAD;
        float total =
            crew.sum_over(lesser(piece_quads, (sum.in.columns - first + QUAD - 1) / QUAD), [&](int64_t quad) {
                Quad values = load_quad(sum.in, 0, first + quad * QUAD);
                values = squared ? values * values : values;
                return (values[0] + values[1]) + (values[2] + values[3]);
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
    each_quad(queue, update.weights, [=] __device__(int64_t r, int64_t c) {
        if (load_or(update.alarm, 0, 0, 0) != 0)
            return;
        StepState state = state_in(update.state);
        float factor =
            present(update.square_sum) ? clip_factor(update.rule, load(update.square_sum, 0, 0)) : 1;
        Quad weights = load_four<float>(update.weights, r, c),
             gradients = load_four<float>(update.gradients, r, c) * factor;
        Quad velocities = load_quad(update.velocities, r, c), squares = load_quad(update.squares, r, c);
        FOR_QUAD (i)
            weights[i] =
                updated_weight(update.rule, state, weights[i], gradients[i], &velocities[i], &squares[i]);
        store_four(update.weights, r, c, weights);
        store_quad(update.velocities, r, c, velocities);
        store_quad(update.squares, r, c, squares);
    });
}
