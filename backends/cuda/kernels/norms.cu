/* Batch, layer and local response normalisation. */
#include "backends/cuda/kernels/column_sums.cuh"

DEVICE Quad gamma_of(const Tensor &gamma, Column column)
{
    return present(gamma) ? load_exact(gamma, 0, column) : Quad{{1, 1, 1, 1}};
}

static Tensor scratch_row(Queue *queue, int64_t columns)
{
    return queue_scratch(queue, TYPE_F32, 1, columns);
}

/* Over each column's real rows. */
struct ColumnMoments {
    Tensor sums, counts,
        squares; /* the squares are about the mean, in a second pass, so that nothing cancels */

    DEVICE Quad mean(Column c) const
    {
        Quad totals = load_exact(sums, 0, c);
        return quad_of([&](int i) { return totals[i] / fmaxf(load(counts, 0, 0), 1); });
    }
};

static void sum_and_count(Queue *queue, Tensor in, Mask mask, Totals totals)
{
    sum_columns(queue, Moved({in}), totals, [=] __device__(int64_t r, Column c) {
        return is_real(mask, r) ? Pair{load_quad(in, r, c), {{1, 1, 1, 1}}} : Pair{};
    });
}

static ColumnMoments moments_of(Queue *queue, Tensor in, Mask mask)
{
    ColumnMoments moments = {scratch_row(queue, in.columns), scratch_row(queue, in.columns),
                             scratch_row(queue, in.columns)};
    sum_and_count(queue, in, mask, {moments.sums, moments.counts});
    sum_columns(queue, Moved({in}), {moments.squares}, [=] __device__(int64_t r, Column c) {
        Quad centred = is_real(mask, r) ? load_quad(in, r, c) - moments.mean(c) : Quad{};
        return Pair{centred * centred};
    });
    return moments;
}

static void settle_statistics(Queue *queue, Norm norm)
{
    ColumnMoments moments = norm.frozen ? ColumnMoments{} : moments_of(queue, norm.in, norm.mask);
    each_quad(queue, Moved({norm.mean}, {norm.moving_mean, norm.moving_variance, norm.inverse_deviation}),
              [=] __device__(int64_t, Column c) {
                  Quad mean = load_exact(norm.moving_mean, 0, c),
                       variance = load_exact(norm.moving_variance, 0, c);
                  float count = load_or(moments.counts, 0, 0, 0);
                  if (count > 0) {
                      Quad kept_mean = mean * norm.momentum, kept_variance = variance * norm.momentum;
                      mean = moments.mean(c);
                      variance = load_exact(moments.squares, 0, c) * (1 / count);
                      store_exact(norm.moving_mean, 0, c, kept_mean + mean * (1 - norm.momentum));
                      store_exact(norm.moving_variance, 0, c, kept_variance + variance * (1 - norm.momentum));
                  }
                  store_exact(norm.mean, 0, c, mean);
                  store_exact(norm.inverse_deviation, 0, c,
                              quad_of([&](int i) { return 1 / sqrtf(variance[i] + norm.epsilon); }));
              });
}

/* `norm` is a Norm or a NormGradient. */
template <class Statistics> DEVICE Quad standard_by_column(const Statistics &norm, int64_t r, Column c)
{
    return (load_quad(norm.in, r, c) - load_exact(norm.mean, 0, c)) *
           load_exact(norm.inverse_deviation, 0, c);
}

template <class Statistics> DEVICE Quad rectified_by_column(const Statistics &norm, int64_t r, Column c)
{
    Quad out = standard_by_column(norm, r, c) * gamma_of(norm.gamma, c) + load_exact(norm.beta, 0, c);
    return quad_of([&](int i) {
        return norm.rectifier == ACTIVATION_LINEAR ? out[i]
               : norm.rectifier == ACTIVATION_RELU ? activate({ACTIVATION_RELU}, out[i])
                                                   : relu6_of(out[i]);
    });
}

/* The output's gradient, before the rectifier. */
DEVICE Quad gradient_by_column(const NormGradient &norm, int64_t r, Column c)
{
    Quad gradient = load_quad(norm.out_gradient, r, c), out = rectified_by_column(norm, r, c);
    return norm.rectifier == ACTIVATION_LINEAR
               ? gradient
               : gradient * (norm.rectifier == ACTIVATION_RELU ? slopes_at({ACTIVATION_RELU}, out)
                                                               : slopes_at({ACTIVATION_RELU6}, out));
}

void queue_batch_norm(Queue *queue, const Op *op)
{
    Norm norm = op->norm;
    settle_statistics(queue, norm);
    each_quad(
        queue, Moved({norm.out, norm.in}, {norm.mean, norm.inverse_deviation, norm.gamma, norm.beta}),
        [=] __device__(int64_t r, Column c) { store_quad(norm.out, r, c, rectified_by_column(norm, r, c)); });
}

/* [1, 1], or absent where every row is real. */
static Tensor count_real_rows(Queue *queue, Tensor in, Mask mask)
{
    if (!tensor_present(mask.lengths))
        return {};
    Tensor count = scratch_row(queue, 1);
    sum_and_count(queue, tensor_columns(in, 0, 1), mask, {{}, count});
    return count;
}

void queue_batch_norm_gradient(Queue *queue, const Op *op)
{
    NormGradient norm = op->norm_gradient;
    Tensor count = count_real_rows(queue, norm.in, norm.mask);
    Totals sums = {scratch_row(queue, norm.in.columns), scratch_row(queue, norm.in.columns)};
    const Tensor covered = tensor_present(norm.in_gradient) ? norm.in : tensor_rows(norm.in, 0, 1);
    sum_columns(
        queue,
        Moved({norm.in, norm.out_gradient}, {norm.mean, norm.inverse_deviation, norm.gamma, norm.beta}), sums,
        [=] __device__(int64_t r, Column c) {
            Quad gradient = gradient_by_column(norm, r, c);
            return is_real(norm.mask, r) ? Pair{gradient * standard_by_column(norm, r, c), gradient} : Pair{};
        });
    each_quad(queue,
              Moved({covered, norm.in, norm.out_gradient, norm.in_gradient},
                    {norm.mean, norm.inverse_deviation, norm.gamma, norm.beta, norm.gamma_gradient,
                     norm.beta_gradient}),
              [=] __device__(int64_t r, Column c) {
                  Quad by_gamma = load_exact(sums.first, 0, c), by_beta = load_exact(sums.second, 0, c);
                  if (r == 0) {
                      store_exact(norm.gamma_gradient, 0, c, by_gamma, norm.accumulate);
                      store_exact(norm.beta_gradient, 0, c, by_beta, norm.accumulate);
                  }
                  Quad gradient = gradient_by_column(norm, r, c);
                  if (!norm.frozen)
                      gradient = gradient - (by_beta + by_gamma * standard_by_column(norm, r, c)) *
                                                (1 / load_or(count, 0, 0, (float)norm.in.rows));
                  gradient = gradient * gamma_of(norm.gamma, c) * load_exact(norm.inverse_deviation, 0, c);
                  store_quad(norm.in_gradient, r, c, is_real(norm.mask, r) ? gradient : Quad{});
              });
}

void queue_layer_norm(Queue *queue, const Op *op)
{
    Norm norm = op->norm;
    int64_t columns = norm.in.columns;
    each_row(queue, norm.in.rows, columns, [=] __device__(int64_t r, Crew crew) {
        float mean = crew.sum_over(columns, [&](int64_t c) { return load(norm.in, r, c); }) / (float)columns;
        auto centred = [&](int64_t c) { return load(norm.in, r, c) - mean; };
        float squares = crew.sum_over(columns, [&](int64_t c) { return centred(c) * centred(c); });
        float inverse = 1 / sqrtf(squares / (float)columns + norm.epsilon);
        FOR_SHARE (c, crew, columns)
            store(norm.out, r, c,
                  centred(c) * inverse * load_or(norm.gamma, 0, c, 1) + load_or(norm.beta, 0, c, 0));
        if (crew.member == 0) {
            store(norm.mean, r, 0, mean);
            store(norm.inverse_deviation, r, 0, inverse);
        }
    });
}

/* The weights' sums come first, as the input's gradient may overwrite the output's. */
void queue_layer_norm_gradient(Queue *queue, const Op *op)
{
    NormGradient norm = op->norm_gradient;
    int64_t columns = norm.in.columns;
    Totals totals = {norm.gamma_gradient, norm.beta_gradient, norm.accumulate};
    if (tensor_present(totals.first) || tensor_present(totals.second))
        sum_columns(queue, Moved({norm.in, norm.out_gradient}), totals, [=] __device__(int64_t r, Column c) {
            Quad in = load_quad(norm.in, r, c), gradient = load_quad(norm.out_gradient, r, c);
            Quad centred = quad_of([&](int i) { return in[i] - load(norm.mean, r, 0); });
            return Pair{gradient * centred * load(norm.inverse_deviation, r, 0), gradient};
        });
    if (tensor_present(norm.in_gradient))
        each_row(queue, norm.in.rows, columns, [=] __device__(int64_t r, Crew crew) {
            float mean = load(norm.mean, r, 0), inverse = load(norm.inverse_deviation, r, 0);
            auto standard = [&](int64_t c) { return (load(norm.in, r, c) - mean) * inverse; };
            auto scaled = [&](int64_t c) {
                return load(norm.out_gradient, r, c) * load_or(norm.gamma, 0, c, 1);
            };
            float by_shift = crew.sum_over(columns, scaled);
            float by_scale = crew.sum_over(columns, [&](int64_t c) { return scaled(c) * standard(c); });
            FOR_SHARE (c, crew, columns)
                store(norm.in_gradient, r, c,
                      inverse * (scaled(c) - (by_shift + by_scale * standard(c)) / (float)columns));
        });
}

#define FOR_NEIGHBOURS(near, norm, column)                             \
    for (int64_t near = greater<int64_t>((column) - (norm).radius, 0); \
         (near) <= lesser((column) + (norm).radius, (norm).in.columns - 1); (near)++)

DEVICE float response_base(const ResponseNorm &norm, int64_t r, int64_t c)
{
    float squares = 0;
    FOR_NEIGHBOURS (near, norm, c)
        squares += load(norm.in, r, near) * load(norm.in, r, near);
    return norm.bias + norm.alpha * squares;
}

DEVICE float response_factor(const ResponseNorm &norm, float base)
{
    return exp_of(-norm.beta * logf(base));
}

void queue_response_norm(Queue *queue, const Op *op)
{
    ResponseNorm norm = op->response_norm;
    each_element(queue, norm.in, [=] __device__(int64_t r, int64_t c) {
        store(norm.out, r, c, load(norm.in, r, c) * response_factor(norm, response_base(norm, r, c)));
    });
}

void queue_response_norm_gradient(Queue *queue, const Op *op)
{
    ResponseNorm norm = op->response_norm;
    each_element(queue, norm.in, [=] __device__(int64_t r, int64_t c) {
        float direct = 0, through_bases = 0;
        FOR_NEIGHBOURS (near, norm, c) {
            float base = response_base(norm, r, near),
                  scaled = load(norm.out, r, near) * response_factor(norm, base);
            through_bases += scaled * load(norm.in, r, near) / base;
            direct = near == c ? scaled : direct;
        }
        store(norm.in_gradient, r, c,
              direct - 2 * norm.alpha * norm.beta * load(norm.in, r, c) * through_bases);
    });
}
