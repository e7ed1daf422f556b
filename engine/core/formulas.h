/*
 * The scalar mathematics of activations, recurrent cells, losses and optimizers, stated once for C and CUDA.
 * Everything is inline and free of library calls, so that a loop over it with a constant kind vectorises.
 */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

#ifdef __CUDACC__
#define FORMULA static __host__ __device__ __forceinline__
#else
#define FORMULA static inline __attribute__((always_inline, unused))
#endif

FORMULA uint32_t float_bits(float value)
{
    union {
        float value;
        uint32_t bits;
    } both = {value};
    return both.bits;
}

FORMULA float float_from_bits(uint32_t bits)
{
    union {
        uint32_t bits;
        float value;
    } both = {bits};
    return both.value;
}

/* e^x - 1 for |x| <= ln(2) / 2, by its Taylor series. */
FORMULA float small_exp_minus_one(float x)
{
    float tail = 1.0f / 24 + x * (1.0f / 120 + x * (1.0f / 720 + x * (1.0f / 5040)));
    return x + x * x * (0.5f + x * (1.0f / 6 + x * tail));
}

/* Splits x into n ln(2) + rest, gives 2^n in `power` and returns the rest. Saturates; NaN stays NaN. */
FORMULA float exp_reduce(float x, float *power)
{
    const float rounder = 12582912.0f; /* 1.5 * 2^23: adding it leaves the nearest integer in the low bits */
    x = x < -87.0f ? -87.0f : x;
    x = x > 88.0f ? 88.0f : x;
    float shifted = x * 1.44269504f + rounder, n = shifted - rounder;
    *power = float_from_bits((float_bits(shifted) + 127) << 23);
    return x - n * 0.693359375f + n * 2.12194440e-4f; /* ln(2) in two parts keeps the rest exact */
}

FORMULA float exp_of(float x)
{
    float power, rest = exp_reduce(x, &power);
    return power * small_exp_minus_one(rest) + power;
}

FORMULA float exp_minus_one(float x)
{
    float power, rest = exp_reduce(x, &power);
    return power * small_exp_minus_one(rest) + (power - 1);
}

FORMULA float sigmoid_of(float x)
{
    return 1 / (1 + exp_of(-x));
}

FORMULA float tanh_of(float x)
{
    float grown = exp_minus_one(2 * (x > 10 ? 10 : x));
    return grown / (grown + 2);
}

/* log(1 + e^x), with log(1 + t) = 2 atanh(t / (2 + t)) as a series. */
FORMULA float softplus_of(float x)
{
    float t = exp_of(-fabsf(x)), s = t / (2 + t), q = s * s;
    float tail = 1.0f / 7 + q * (1.0f / 9 + q * (1.0f / 11 + q * (1.0f / 13)));
    return (x < 0 ? 0 : x) + 2 * s * (1 + q * (1.0f / 3 + q * (0.2f + q * tail)));
}

#define LOG2_E 1.44269504f

/* Adding it to x >= -127 leaves in the low bits the exponent field of the nearest power of two to 2^x. */
#define EXPONENT_ROUNDER (12582912.0f + 127)

/* 2^x for |x| <= 1/2, within 2e-7 of itself. It is a macro so that it serves vectors too. */
#define SMALL_POWER_OF_TWO(x) \
    (1 + (x) * (0.69314698f + \
                (x) * (0.24022242f + (x) * (5.550733e-2f + (x) * (9.671513e-3f + (x)*1.326473e-3f)))))

/* e^(-x^2 / 2), in fewer steps than exp_of, as it cannot overflow. */
FORMULA float bell_of(float x)
{
    float power = -0.5f * LOG2_E * x * x;
    power = power < -127 ? -127 : power;
    const float shifted = power + EXPONENT_ROUNDER, rest = power - (shifted - EXPONENT_ROUNDER);
    return float_from_bits(float_bits(shifted) << 23) * SMALL_POWER_OF_TWO(rest);
}

/* The standard normal's mass above |x|, over bell_of(x): Abramowitz and Stegun's 7.1.26 (error below 1e-7).
 */
FORMULA float normal_tail_ratio(float x)
{
    const float t = 1 / (1 + 0.2316419f * fabsf(x));
    return t * (0.127414796f +
                t * (-0.142248368f + t * (0.7107068705f + t * (-0.7265760135f + t * 0.5307027145f))));
}

FORMULA float normal_below(float x)
{
    const float tail = normal_tail_ratio(x) * bell_of(x);
    return x < 0 ? tail : 1 - tail;
}

FORMULA float gelu_slope(float x)
{
    const float mirrored = (normal_tail_ratio(x) - 0.39894228f * fabsf(x)) * bell_of(x); /* at -|x| */
    return x < 0 ? mirrored : 1 - mirrored;
}

/* Activations */

typedef enum {
    ACTIVATION_LINEAR,
    ACTIVATION_RELU,
    ACTIVATION_LEAKY_RELU,
    ACTIVATION_ELU,
    ACTIVATION_GELU,
    ACTIVATION_SILU,
    ACTIVATION_TANH,
    ACTIVATION_SIGMOID,
    ACTIVATION_SOFTPLUS,
    ACTIVATION_EXPONENTIAL,
    ACTIVATION_SOFTMAX, /* over a row, so not a case of the functions below */
    ACTIVATION_RELU6,
    ACTIVATION_HARD_SIGMOID,
    ACTIVATION_HARD_SILU,
    ACTIVATION_MISH,
    ACTIVATION_SELU,
    ACTIVATION_SOFTSIGN,
    ACTIVATION_LEGACY_HARD_SIGMOID, /* Keras 2's, with a slope of 1/5 */
} ActivationKind;

enum { ACTIVATION_COUNT = ACTIVATION_LEGACY_HARD_SIGMOID + 1 };

#define SELU_SCALE 1.05070099f
#define SELU_FLOOR 1.75809934f /* how far below zero it levels off */

FORMULA float relu6_of(float x)
{
    x = x < 0 ? 0 : x;
    return x > 6 ? 6 : x;
}

FORMULA float ramp_of(float slope, float x)
{
    x = slope * x + 0.5f;
    x = x < 0 ? 0 : x;
    return x > 1 ? 1 : x;
}

/* tanh(softplus(x)), from one exponential. */
FORMULA float mish_gate(float x)
{
    const float grown = exp_of(x > 20 ? 20 : x), rise = grown * (grown + 2);
    return rise / (rise + 2);
}

typedef struct {
    ActivationKind kind;
    float slope; /* of leaky_relu below zero; never negative */
} Activation;

/* NaN goes through every activation, so that divergence shows in the loss. */
FORMULA float activate(Activation activation, float x)
{
    switch (activation.kind) {
    case ACTIVATION_RELU:
        return x < 0 ? 0 : x;
    case ACTIVATION_LEAKY_RELU:
        return x < 0 ? activation.slope * x : x;
    case ACTIVATION_ELU:
        return x < 0 ? exp_minus_one(x) : x;
    case ACTIVATION_GELU:
        return x * normal_below(x);
    case ACTIVATION_SILU:
        return x * sigmoid_of(x);
    case ACTIVATION_TANH:
        return tanh_of(x);
    case ACTIVATION_SIGMOID:
        return sigmoid_of(x);
    case ACTIVATION_SOFTPLUS:
        return softplus_of(x);
    case ACTIVATION_EXPONENTIAL:
        return exp_of(x);
    case ACTIVATION_RELU6:
        return relu6_of(x);
    case ACTIVATION_HARD_SIGMOID:
        return relu6_of(x + 3) * (1.0f / 6);
    case ACTIVATION_HARD_SILU:
        return x * (relu6_of(x + 3) * (1.0f / 6));
    case ACTIVATION_SELU:
        return x < 0 ? SELU_FLOOR * exp_minus_one(x) : SELU_SCALE * x;
    case ACTIVATION_MISH:
        return x * mish_gate(x);
    case ACTIVATION_SOFTSIGN:
        return x / (1 + fabsf(x));
    case ACTIVATION_LEGACY_HARD_SIGMOID:
        return ramp_of(0.2f, x);
    default:
        return x;
    }
}

/* Most slopes follow from the activation's output, which lets a product overwrite its input. */
FORMULA bool slope_needs_input(ActivationKind kind)
{
    return kind == ACTIVATION_GELU || kind == ACTIVATION_SILU || kind == ACTIVATION_HARD_SILU ||
           kind == ACTIVATION_MISH;
}

/* `saved` is the activation's input where slope_needs_input, else its output. */
FORMULA float activation_slope(Activation activation, float saved)
{
    switch (activation.kind) {
    case ACTIVATION_RELU:
        return saved > 0 ? 1.0f : 0.0f;
    case ACTIVATION_LEAKY_RELU:
        return saved > 0 ? 1 : activation.slope;
    case ACTIVATION_ELU:
        return saved > 0 ? 1 : saved + 1;
    case ACTIVATION_GELU:
        return gelu_slope(saved);
    case ACTIVATION_SILU:
        return sigmoid_of(saved) * (1 + saved * (1 - sigmoid_of(saved)));
    case ACTIVATION_TANH:
        return 1 - saved * saved;
    case ACTIVATION_SIGMOID:
        return saved * (1 - saved);
    case ACTIVATION_SOFTPLUS:
        return -exp_minus_one(-saved);
    case ACTIVATION_EXPONENTIAL:
        return saved;
    case ACTIVATION_RELU6:
        return saved > 0 && saved < 6 ? 1.0f : 0.0f;
    case ACTIVATION_HARD_SIGMOID:
        return saved > 0 && saved < 1 ? 1.0f / 6 : 0.0f;
    case ACTIVATION_HARD_SILU:
        return saved <= -3 ? 0 : saved > 3 ? 1 : saved * (1.0f / 3) + 0.5f;
    case ACTIVATION_SELU:
        return saved > 0 ? SELU_SCALE : saved + SELU_FLOOR;
    case ACTIVATION_MISH:
        return mish_gate(saved) + saved * sigmoid_of(saved) * (1 - mish_gate(saved) * mish_gate(saved));
    case ACTIVATION_SOFTSIGN:
        return (1 - fabsf(saved)) * (1 - fabsf(saved));
    case ACTIVATION_LEGACY_HARD_SIGMOID:
        return saved > 0 && saved < 1 ? 0.2f : 0.0f;
    default:
        return 1;
    }
}

/* Recurrent cells: one unit of one example, gates in Keras's order */

/* A hard sigmoid of that slope, or for a slope of 0 the smooth one. */
FORMULA float gate_of(float slope, float sum)
{
    return slope == 0 ? sigmoid_of(sum) : ramp_of(slope, sum);
}

/* From the gradient of a gate to that of its sum. */
FORMULA float gate_backward(float slope, float gate, float gradient)
{
    return slope == 0 ? gradient * gate * (1 - gate) : gate > 0 && gate < 1 ? gradient * slope : 0;
}

typedef struct {
    float input, forget, candidate, output;
} LstmGates;

/* Activates `gates` in place, advances `memory`, and returns the hidden state. */
FORMULA float lstm_forward(Activation activation, float gate_slope, LstmGates *gates, float *memory)
{
    gates->input = gate_of(gate_slope, gates->input);
    gates->forget = gate_of(gate_slope, gates->forget);
    gates->candidate = activate(activation, gates->candidate);
    gates->output = gate_of(gate_slope, gates->output);
    *memory = gates->forget * *memory + gates->input * gates->candidate;
    return gates->output * activate(activation, *memory);
}

/* From activated gates to the gradients of their sums; takes `memory_gradient` one step back. */
FORMULA LstmGates lstm_backward(Activation activation, float gate_slope, LstmGates gates, float memory_before,
                                float memory_after, float hidden_gradient, float *memory_gradient)
{
    float shown = activate(activation, memory_after);
    float total = *memory_gradient + hidden_gradient * gates.output * activation_slope(activation, shown);
    LstmGates gradient = {
        gate_backward(gate_slope, gates.input, total * gates.candidate),
        gate_backward(gate_slope, gates.forget, total * memory_before),
        total * gates.input * activation_slope(activation, gates.candidate),
        gate_backward(gate_slope, gates.output, hidden_gradient * shown),
    };
    *memory_gradient = total * gates.forget;
    return gradient;
}

typedef struct {
    float update, reset, candidate;
} GruGates;

/* `gates` holds the input's part of the sums and is activated in place. Returns the hidden state. */
FORMULA float gru_forward(Activation activation, float gate_slope, GruGates *gates, GruGates recurrent,
                          float hidden_before)
{
    gates->update = gate_of(gate_slope, gates->update + recurrent.update);
    gates->reset = gate_of(gate_slope, gates->reset + recurrent.reset);
    gates->candidate = activate(activation, gates->candidate + gates->reset * recurrent.candidate);
    return gates->update * hidden_before + (1 - gates->update) * gates->candidate;
}

/*
 * Returns the gradients of the input's part and turns `recurrent` into its own gradients. `hidden_gradient`
 * becomes what reaches the earlier state directly, not through the recurrent product.
 */
FORMULA GruGates gru_backward(Activation activation, float gate_slope, GruGates gates, GruGates *recurrent,
                              float hidden_before, float *hidden_gradient)
{
    float candidate = *hidden_gradient * (1 - gates.update) * activation_slope(activation, gates.candidate);
    GruGates gradient = {
        gate_backward(gate_slope, gates.update, *hidden_gradient * (hidden_before - gates.candidate)),
        gate_backward(gate_slope, gates.reset, candidate * recurrent->candidate),
        candidate,
    };
    recurrent->update = gradient.update;
    recurrent->reset = gradient.reset;
    recurrent->candidate = candidate * gates.reset;
    *hidden_gradient *= gates.update;
    return gradient;
}

/* Losses */

typedef enum {
    LOSS_MSE,
    LOSS_MAE,
    LOSS_HUBER,
    LOSS_QUANTILE,
    LOSS_POISSON, /* this and the next: from the logarithm of the mean */
    LOSS_TWEEDIE,
    LOSS_BINARY_CROSSENTROPY,      /* from a logit */
    LOSS_CATEGORICAL_CROSSENTROPY, /* from a row of logits, so not a case of the functions below */
    LOSS_BINARY_FOCAL,             /* these two likewise */
    LOSS_CATEGORICAL_FOCAL,
} LossKind;

typedef struct {
    LossKind kind;
    float parameter; /* huber's delta, the quantile's level, tweedie's power or focal's gamma */
    float smoothing; /* cross-entropy: a target t becomes t * (1 - smoothing) + smoothing / classes */
    float alpha; /* focal: the loss's factor; if binary, the positive side's share, or 0 to weigh neither */
} LossRule;

FORMULA LossRule unsmoothed(LossRule rule)
{
    rule.smoothing = 0;
    return rule;
}

FORMULA float smoothed_target(LossRule rule, float target, float classes)
{
    return target * (1 - rule.smoothing) + rule.smoothing / classes;
}

/* The first term makes a perfect answer cost nothing. */
FORMULA float tweedie_deviance(float power, float log_mean, float target)
{
    const float one = 1 - power, two = 2 - power;
    return 2 * (powf(target, two) / (one * two) - target * exp_of(one * log_mean) / one +
                exp_of(two * log_mean) / two);
}

typedef struct {
    float value, slope;
} LossTerm;

#define LEAST_DOUBT 1e-30f /* keeps the slope of a power finite where an answer is certain and right */

/* The slope is along the logit. */
FORMULA LossTerm binary_focal_term(LossRule rule, float logit, float target)
{
    target = smoothed_target(rule, target, 2);
    const float yes = sigmoid_of(logit), no = sigmoid_of(-logit);
    const float doubt = target * no + (1 - target) * yes + LEAST_DOUBT;
    const float surprise = target * softplus_of(-logit) + (1 - target) * softplus_of(logit);
    const float balance = rule.alpha > 0 ? target * rule.alpha + (1 - target) * (1 - rule.alpha) : 1;
    const float focus = balance * powf(doubt, rule.parameter);
    const float doubt_slope = (1 - 2 * target) * yes * no;
    const LossTerm term = {focus * surprise,
                           focus * (yes - target + rule.parameter * doubt_slope / doubt * surprise)};
    return term;
}

/* One class's part of a categorical focal loss. The slope is along the logarithm of its probability. */
FORMULA LossTerm focal_term(LossRule rule, float log_probability, float target, float classes)
{
    const float weight = rule.alpha * smoothed_target(rule, target, classes);
    const float doubt = LEAST_DOUBT - expm1f(log_probability);
    const float focus = weight == 0 ? 0 : weight * powf(doubt, rule.parameter);
    const LossTerm term = {-focus * log_probability,
                           focus * (rule.parameter * (1 - doubt) * log_probability / doubt - 1)};
    return term;
}

#define DICE_EPSILON 1e-7f

/* `overlap` is the sum of probability * target, and `total` that of probability + target. */
FORMULA float dice_score(float overlap, float total)
{
    return 2 * overlap / (total + DICE_EPSILON);
}

/* Of that score, along the probability of a pixel with this target. */
FORMULA float dice_slope(float overlap, float total, float target)
{
    return (2 * target - dice_score(overlap, total)) / (total + DICE_EPSILON);
}

FORMULA float loss_value(LossRule rule, float output, float target)
{
    float miss = fabsf(output - target);
    switch (rule.kind) {
    case LOSS_MSE:
        return miss * miss;
    case LOSS_MAE:
        return miss;
    case LOSS_HUBER:
        return miss <= rule.parameter ? 0.5f * miss * miss : rule.parameter * (miss - 0.5f * rule.parameter);
    case LOSS_QUANTILE:
        return miss * (output < target ? rule.parameter : 1 - rule.parameter);
    case LOSS_POISSON:
        return exp_of(output) - target * output;
    case LOSS_TWEEDIE:
        return tweedie_deviance(rule.parameter, output, target);
    case LOSS_BINARY_FOCAL:
        return binary_focal_term(rule, output, target).value;
    default:
        target = smoothed_target(rule, target, 2);
        return target * softplus_of(-output) + (1 - target) * softplus_of(output);
    }
}

FORMULA float loss_slope(LossRule rule, float output, float target)
{
    float miss = output - target;
    switch (rule.kind) {
    case LOSS_MSE:
        return 2 * miss;
    case LOSS_MAE:
        return (miss > 0 ? 1.0f : 0.0f) - (miss < 0 ? 1.0f : 0.0f);
    case LOSS_HUBER:
        return miss > rule.parameter ? rule.parameter : miss < -rule.parameter ? -rule.parameter : miss;
    case LOSS_QUANTILE:
        return miss > 0 ? 1 - rule.parameter : miss < 0 ? -rule.parameter : 0;
    case LOSS_POISSON:
        return exp_of(output) - target;
    case LOSS_TWEEDIE:
        return 2 * (exp_of((2 - rule.parameter) * output) - target * exp_of((1 - rule.parameter) * output));
    case LOSS_BINARY_FOCAL:
        return binary_focal_term(rule, output, target).slope;
    default:
        return sigmoid_of(output) - smoothed_target(rule, target, 2);
    }
}

/* The logarithm of no probability. It is finite, so that two of them have a difference. */
#define IMPOSSIBLE (-1e30)

/* log(e^a + e^b). Over thousands of steps such sums outgrow a float's precision, but what is added does not.
 */
FORMULA double log_add(double a, double b)
{
    return (a > b ? a : b) + softplus_of(-fabsf((float)(a - b)));
}

/* Optimizers */

typedef enum { UPDATE_SGD, UPDATE_RMSPROP, UPDATE_ADAM } UpdateKind;

typedef struct {
    UpdateKind kind;
    float momentum;     /* Adam's beta_1 */
    float square_share; /* 1 - beta_2, or 1 - rho: the newest square's share of the running mean */
    float epsilon;
    bool nesterov;
    float weight_decay;
    float clip_value; /* INFINITY for none */
    float clip_norm;  /* used with a sum of squares: see clip_factor */
    float l1_decay;   /* a step moves a weight towards 0 by this times the rate, but not past it */
} UpdateRule;

/* What changes while a program is replayed. The host writes it to backend memory before each batch. */
typedef struct {
    uint64_t seed;
    int64_t step;
    int64_t first_example; /* the place of this micro-batch's first row in the whole batch */
    float learning_rate;
    float corrected_rate; /* the learning rate times Adam's bias correction */
} StepState;

FORMULA float clip_factor(UpdateRule rule, float square_sum)
{
    float norm = sqrtf(square_sum);
    return rule.clip_norm / (norm < rule.clip_norm ? rule.clip_norm : norm);
}

/* Clips, decays and updates. Without momentum the old `velocity` has no effect; SGD leaves `square` alone. */
FORMULA float updated_weight(UpdateRule rule, StepState state, float weight, float gradient, float *velocity,
                             float *square)
{
    gradient = gradient > rule.clip_value ? rule.clip_value : gradient;
    gradient = gradient < -rule.clip_value ? -rule.clip_value : gradient;
    weight -= weight * rule.weight_decay * state.learning_rate;
    if (rule.l1_decay > 0) {
        const float pull = rule.l1_decay * state.learning_rate;
        weight = weight > pull ? weight - pull : weight >= -pull ? 0 : weight + pull;
    }
    if (rule.kind == UPDATE_SGD) {
        *velocity = rule.momentum * *velocity - state.learning_rate * gradient;
        return weight +
               (rule.nesterov ? rule.momentum * *velocity - state.learning_rate * gradient : *velocity);
    }
    *square += (gradient * gradient - *square) * rule.square_share;
    if (rule.kind == UPDATE_RMSPROP) {
        *velocity =
            rule.momentum * *velocity + state.learning_rate * gradient / sqrtf(*square + rule.epsilon);
        return weight - *velocity;
    }
    *velocity += (gradient - *velocity) * (1 - rule.momentum);
    return weight - state.corrected_rate * *velocity / (sqrtf(*square) + rule.epsilon);
}

/* Int8 */

/* ONNX's QuantizeLinear to 0..255, halves to even. */
FORMULA int32_t quantized(float x, float scale, int32_t zero)
{
    const float rounder = 12582912.0f;
    float level = x / scale;
    level = level > (float)-zero ? level : (float)-zero;
    level = level < (float)(255 - zero) ? level : (float)(255 - zero);
    return (int32_t)(level + rounder - rounder) + zero;
}

#define NARROWEST_BIN 1e-30f

/* Radians a step. From one pair of columns to the next it falls evenly, from 1 towards 1 / 10,000. */
FORMULA float sinusoid_frequency(int64_t column, int64_t columns)
{
    return (float)pow(10000.0, -(double)(column - column % 2) / (double)columns);
}

FORMULA float sinusoid(int64_t position, int64_t column, float frequency)
{
    return column % 2 ? cosf((float)position * frequency) : sinf((float)position * frequency);
}

/* How far x has come through a bin, from 0 to 1. A bin of no width is full once x is past it. */
FORMULA float bin_fill(float x, float low, float high)
{
    const float share = (x - low) / (high - low > NARROWEST_BIN ? high - low : NARROWEST_BIN);
    return share < 0 ? 0 : share > 1 ? 1 : share;
}
