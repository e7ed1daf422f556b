/* Cases for losses, sums of squares and weight updates. */
#include "tests/reference/trial.h"

static double binary_focal(LossRule rule, double output, double target)
{
    const double doubt = target / (1 + exp(output)) + (1 - target) / (1 + exp(-output));
    const double weight = rule.alpha > 0 ? 1 - rule.alpha + target * (2.0 * rule.alpha - 1) : 1;
    return weight * pow(doubt, rule.parameter) * (log1p(exp(output)) - target * output);
}

static double categorical_focal(LossRule rule, const double *outputs, const double *targets, int64_t columns)
{
    double loss = 0, total = log_sum_exp(outputs, columns);
    FOR_EACH (c, columns) {
        const double smooth = targets[c] + rule.smoothing * (1 / (double)columns - targets[c]);
        loss += rule.alpha * smooth * pow(fabs(1 - exp(outputs[c] - total)), rule.parameter) *
                (total - outputs[c]);
    }
    return loss;
}

static double focal_row_loss(LossRule rule, double *outputs, const double *targets, int64_t columns,
                             double *slopes)
{
    const double step = 1e-5;
    FOR_EACH (c, columns) {
        outputs[c] += step;
        slopes[c] = categorical_focal(rule, outputs, targets, columns) / (2 * step);
        outputs[c] -= 2 * step;
        slopes[c] -= categorical_focal(rule, outputs, targets, columns) / (2 * step);
        outputs[c] += step;
    }
    return categorical_focal(rule, outputs, targets, columns);
}

static double element_loss(LossRule rule, double output, double target)
{
    double miss = fabs(output - target), smooth = target + rule.smoothing * (0.5 - target);
    switch (rule.kind) {
    case LOSS_MSE:
        return miss * miss;
    case LOSS_MAE:
        return miss;
    case LOSS_HUBER:
        return (miss * miss - pow(fmax(miss - rule.parameter, 0), 2)) / 2;
    case LOSS_QUANTILE:
        return fmax(rule.parameter * (target - output), (rule.parameter - 1.0) * (target - output));
    case LOSS_POISSON:
        return exp(output) - target * output;
    case LOSS_TWEEDIE:
        return 2 * (target *
                        (pow(fmax(target, 1e-300), 1.0 - rule.parameter) -
                         pow(exp(output), 1.0 - rule.parameter)) /
                        (1.0 - rule.parameter) -
                    (pow(target, 2.0 - rule.parameter) - pow(exp(output), 2.0 - rule.parameter)) /
                        (2.0 - rule.parameter));
    case LOSS_BINARY_FOCAL:
        return binary_focal(rule, output, smooth);
    default:
        return log1p(exp(output)) - smooth * output;
    }
}

/* Gives the loss of one row, and its slopes. */
static double row_loss(LossRule rule, double *outputs, const double *targets, int64_t columns, double *slopes)
{
    if (rule.kind == LOSS_CATEGORICAL_FOCAL)
        return focal_row_loss(rule, outputs, targets, columns, slopes);
    const double count = (double)columns;
    double loss = 0, mass = 0, total = log_sum_exp(outputs, columns);
    FOR_EACH (c, columns)
        if (rule.kind == LOSS_CATEGORICAL_CROSSENTROPY) {
            double smooth = targets[c] + rule.smoothing * (1 / count - targets[c]);
            loss += smooth * (total - outputs[c]);
            mass += smooth;
            slopes[c] = -smooth;
        } else {
            const double gap = fabs(outputs[c] - targets[c]); /* a step must not cross the kink there */
            const bool has_kink = rule.kind == LOSS_MAE || rule.kind == LOSS_QUANTILE;
            const double step = has_kink && gap > 0 ? fmin(gap, 1e-7) : 1e-7;
            loss += element_loss(rule, outputs[c], targets[c]) / count;
            slopes[c] = (element_loss(rule, outputs[c] + step, targets[c]) -
                         element_loss(rule, outputs[c] - step, targets[c])) /
                        (2 * step * count);
        }
    FOR_EACH (c, mass > 0 ? columns : 0)
        slopes[c] += mass * exp(outputs[c] - total);
    return loss;
}

static void expect_row(Trial *trial, const Loss *op, int64_t r)
{
    int64_t columns = op->output.columns,
            class = op->target.type == TYPE_I32 ? (int64_t)get(trial, op->target, r, 0) : 0;
    double *outputs = values_of(trial, tensor_rows(op->output, r, 1), false);
    double *targets = NEW_ARRAY(&trial->region, double, columns),
           *slopes = NEW_ARRAY(&trial->region, double, columns);
    FOR_EACH (c, columns)
        targets[c] = op->target.columns == columns ? get(trial, op->target, r, c) : c == class;
    bool real = row_is_real(trial, op->mask, r) && class != NO_CLASS;
    double plain = row_loss((LossRule){op->rule.kind, op->rule.parameter, 0, op->rule.alpha}, outputs,
                            targets, columns, slopes);
    double weight = get_or(trial, op->class_weights, 0, max64(class, 0), 1);
    double loss = weight * row_loss(op->rule, outputs, targets, columns, slopes);
    expect(trial, op->losses, r, 0, real ? loss : 0);
    expect(trial, op->losses, r, 1, real ? plain : 0);
    FOR_EACH (c, columns) {
        expect(trial, op->gradient, r, c,
               real ? get_or(trial, op->scale, 0, 0, 0) * get_or(trial, op->row_weights, r, 0, 1) * weight *
                          slopes[c]
                    : 0);
        if (real && isnan(loss))
            expect_only(trial, op->gradient, r, c, MAY_BE_JUNK);
    }
    if (real && isnan(loss))
        expect(trial, op->alarm, 0, 0, 1);
}

enum {
    CLASSES = 1,
    WEIGHTED = 2,
    MASKED = 4,
    GRADIENT = 8,
    IN_PLACE = 16,
    SMOOTH = 32,
    DIVERGED = 64,
    WIDE = 128,
    VOIDS = 256
};

static bool is_categorical(LossKind kind)
{
    return kind == LOSS_CATEGORICAL_CROSSENTROPY || kind == LOSS_CATEGORICAL_FOCAL;
}

static void loss_case(Trial *trial, LossKind kind, int rows, int columns, int options)
{
    int classes = columns > 1 ? columns : 2;
    const bool grows_fast = kind == LOSS_POISSON || kind == LOSS_TWEEDIE;
    double reach = grows_fast ? 1 : options & WIDE ? 120 : 3;
    Loss op = {{kind,
                kind == LOSS_TWEEDIE                              ? 1.4f
                : options & WEIGHTED && kind >= LOSS_BINARY_FOCAL ? 2
                                                                  : 0.7f,
                options & SMOOTH && kind >= LOSS_BINARY_CROSSENTROPY ? 0.1f : 0,
                kind == LOSS_CATEGORICAL_FOCAL || options & SMOOTH ? 0.3f : 0},
               input_between(trial, ANY_FLOAT, rows, columns, -reach, reach),
               .losses = output(trial, TYPE_F32, rows, 2)};
    op.target = options & CLASSES
                    ? input_between(trial, TYPE_I32, rows, 1, options & VOIDS ? NO_CLASS : 0, classes - 1)
                    : input_between(trial, TYPE_F32, rows, columns, 0, 1);
    if (options & WEIGHTED)
        op.class_weights = input_between(trial, TYPE_F32, 1, classes, 0.2, 3);
    if (options & MASKED) {
        op.mask = (Mask){lengths_up_to(trial, 3, rows / 3), rows / 3};
        spoil_padding(trial, op.output, op.mask, NAN);
    }
    if (options & (GRADIENT | IN_PLACE)) {
        op.gradient = options & IN_PLACE ? op.output : output(trial, ANY_FLOAT, rows, columns);
        op.scale = scalar(trial, is_categorical(kind) ? 0.8 : 0.8 * columns);
        op.row_weights =
            options & (WEIGHTED | SMOOTH) ? input_between(trial, TYPE_F32, rows, 1, 0, 1) : ABSENT;
        op.alarm = scalar(trial, options & SMOOTH ? 1 : 0);
    }
    if (options & DIVERGED)
        set(trial, op.output, rows - 1, 0, NAN);
    FOR_EACH (r, rows)
        expect_row(trial, &op, r);
    check(trial, (Op){.kind = OP_LOSS, .loss = op}, "kind %d, options %d", kind, options);
}

static void square_sum_case(Trial *trial, int rows, int columns, bool accumulate)
{
    SquareSum op = {input(trial, TYPE_F32 | DENSE, rows, columns),
                    (accumulate ? input : output)(trial, TYPE_F32, 1, 1), 0.3f, accumulate};
    double *values = values_of(trial, op.in, false);
    expect_sum(trial, op.out, 0, 0, op.scale * dot(values, values, tensor_count(op.in)), accumulate);
    check(trial, (Op){.kind = OP_SQUARE_SUM, .square_sum = op}, "%d x %d", rows, columns);
}

static const StepState state = {.step = 3, .learning_rate = 0.1f, .corrected_rate = 0.07f};

static void expect_update(Trial *trial, const Update *op, int64_t i)
{
    UpdateRule rule = op->rule;
    double rate = state.learning_rate, gradient = get(trial, op->gradients, 0, i);
    if (tensor_present(op->square_sum))
        gradient *= fmin(1, rule.clip_norm / sqrt(get(trial, op->square_sum, 0, 0)));
    gradient = fmax(-rule.clip_value, fmin(rule.clip_value, gradient));
    double square = (1.0 - rule.square_share) * get_or(trial, op->squares, 0, i, 0) +
                    rule.square_share * gradient * gradient;
    double velocity = rule.momentum * get_or(trial, op->velocities, 0, i, 0), change;
    if (rule.kind == UPDATE_SGD) {
        velocity -= rate * gradient;
        change = rule.nesterov ? rule.momentum * velocity - rate * gradient : velocity;
    } else if (rule.kind == UPDATE_RMSPROP) {
        velocity += rate * gradient / sqrt(square + rule.epsilon);
        change = -velocity;
    } else {
        velocity += (1.0 - rule.momentum) * gradient;
        change = -state.corrected_rate * velocity / (sqrt(square) + rule.epsilon);
    }
    const double decayed = get(trial, op->weights, 0, i) * (1 - rate * rule.weight_decay);
    expect(trial, op->weights, 0, i,
           copysign(fmax(fabs(decayed) - rate * rule.l1_decay, 0), decayed) + change);
    expect(trial, op->velocities, 0, i, velocity);
    expect(trial, op->squares, 0, i, square);
}

static void update_case(Trial *trial, int count, UpdateRule rule, bool alarmed)
{
    Update op = {rule, input(trial, TYPE_F32, 1, count), input(trial, TYPE_F32, 1, count),
                 .state = step_state(trial, state), .alarm = scalar(trial, alarmed)};
    op.velocities = rule.momentum > 0 ? input(trial, TYPE_F32, 1, count) : ABSENT;
    op.squares = rule.kind != UPDATE_SGD ? input_between(trial, TYPE_F32, 1, count, 0, 2) : ABSENT;
    op.square_sum = rule.clip_norm > 0 ? scalar(trial, 9) : ABSENT;
    FOR_EACH (i, alarmed ? 0 : count)
        expect_update(trial, &op, i);
    check(trial, (Op){.kind = OP_UPDATE, .update = op}, "kind %d, momentum %g, alarmed %d", rule.kind,
          rule.momentum, alarmed);
}

static void loss_cases(Trial *trial, LossKind kind)
{
    static const int options[] = {0,
                                  GRADIENT | SMOOTH,
                                  CLASSES | IN_PLACE | WIDE,
                                  CLASSES | WEIGHTED | SMOOTH | GRADIENT,
                                  CLASSES | WEIGHTED | MASKED | IN_PLACE,
                                  MASKED,
                                  CLASSES | VOIDS | WEIGHTED | GRADIENT,
                                  GRADIENT | DIVERGED};
    FOR_EACH (i, COUNT_OF(options)) {
        loss_case(trial, kind, 9, i % 2 ? 4 : 37, options[i]);
        loss_case(trial, kind, 69, 3, options[i]);
        if (!is_categorical(kind))
            loss_case(trial, kind, i % 2 ? 21 : 12, 1, options[i]);
    }
    loss_case(trial, kind, 600, 10, CLASSES | GRADIENT);
    loss_case(trial, kind, 6, kind == LOSS_CATEGORICAL_FOCAL ? 70 : 2100,
              CLASSES | MASKED | SMOOTH | IN_PLACE);
}

void training_cases(Trial *trial)
{
    static const UpdateRule rules[] = {
        {UPDATE_SGD, .clip_value = INFINITY},
        {UPDATE_SGD, 0.9f, .weight_decay = 0.1f, .clip_value = 0.5f},
        {UPDATE_SGD, 0.8f, .nesterov = true, .clip_value = INFINITY, .clip_norm = 1},
        {UPDATE_RMSPROP, 0, 0.1f, 0.01f, .clip_value = INFINITY, .clip_norm = 5},
        {UPDATE_RMSPROP, 0.5f, 0.1f, 1e-7f, .weight_decay = 0.1f, .clip_value = 1},
        {UPDATE_ADAM, 0.9f, 0.001f, 1e-7f, .clip_value = INFINITY},
        {UPDATE_ADAM, 0.9f, 0.001f, 1e-7f, .clip_value = INFINITY, .l1_decay = 5},
        {UPDATE_ADAM, 0.9f, 0.05f, 0.01f, .weight_decay = 0.2f, .clip_value = 0.4f, .clip_norm = 2},
    };
    for (LossKind kind = LOSS_MSE; kind <= LOSS_CATEGORICAL_FOCAL; kind++)
        loss_cases(trial, kind);
    dice_cases(trial);
    square_sum_case(trial, 1, 1, false);
    square_sum_case(trial, 7, 13, true);
    square_sum_case(trial, 1, 150001, false);
    square_sum_case(trial, 200, 256, true);
    FOR_EACH (i, COUNT_OF(rules)) {
        update_case(trial, 1, rules[i], false);
        update_case(trial, 203, rules[i], false);
        update_case(trial, 16, rules[i], true);
    }
    update_case(trial, 40003, rules[COUNT_OF(rules) - 1], false);
}
