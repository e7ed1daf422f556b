/* Gives parameters their starting values, as Keras's initializers of the same names would. */
#include <stdlib.h>
#include <string.h>

#include "engine/core/random.h"
#include "engine/model/model.h"

static float uniform_at(uint64_t key, int64_t index)
{
    return (float)(2 * random_fraction(random_mix(key, (uint64_t)index)) - 1);
}

/* Box and Muller's method, drawing again beyond `limit` deviations. */
static float normal_at(uint64_t key, int64_t index, double limit)
{
    for (key = random_mix(key, (uint64_t)index);; key = random_mix(key, 2)) {
        double radius = sqrt(-2 * log(1 - random_fraction(random_mix(key, 0))));
        double value = radius * cos(2 * M_PI * random_fraction(random_mix(key, 1)));
        if (fabs(value) <= limit)
            return (float)value;
    }
}

static void rotate_rows(float *restrict a, float *restrict b, int64_t count, double angle)
{
    const float cosine = (float)cos(angle), sine = (float)sin(angle);
#pragma omp simd
    for (int64_t i = 0; i < count; i++) {
        float first = a[i];
        a[i] = cosine * first - sine * b[i];
        b[i] = sine * first + cosine * b[i];
    }
}

/*
 * A tall matrix with orthonormal columns: the identity, turned by rounds of rotations between random pairs of
 * rows. Each round evens out the entries' sizes by a quarter, so a few times log2(rows) of them mix it fully,
 * at a hundredth of the cost of the QR decomposition that Keras uses.
 */
static void fill_tall_orthogonal(float *matrix, int64_t rows, int64_t columns, uint64_t key, int64_t *order)
{
    memset(matrix, 0, (size_t)(rows * columns) * sizeof *matrix);
    for (int64_t row = 0; row < rows; row++) {
        order[row] = row;
        if (row < columns)
            matrix[row * columns + row] = 1;
    }
    for (int round = 0; round < 8 + 3 * log2((double)rows); round++) {
        for (int64_t row = rows - 1; row > 0; row--) {
            key = random_mix(key, 0);
            int64_t other = (int64_t)(key % (uint64_t)(row + 1)), picked = order[other];
            order[other] = order[row];
            order[row] = picked;
        }
        for (int64_t pair = 0; pair + 1 < rows; pair += 2)
            rotate_rows(matrix + order[pair] * columns, matrix + order[pair + 1] * columns, columns,
                        M_PI * uniform_at(key, pair));
    }
}

static bool fill_orthogonal(float *values, int64_t rows, int64_t columns, uint64_t key, Error *error)
{
    const int64_t longer = max64(rows, columns), shorter = min64(rows, columns);
    int64_t *order = allocate_large(longer * (int64_t)sizeof *order, "starting weights", error);
    float *tall =
        order ? allocate_large(rows * columns * (int64_t)sizeof *tall, "starting weights", error) : NULL;
    if (tall) {
        fill_tall_orthogonal(tall, longer, shorter, key, order);
        for (int64_t row = 0; row < rows; row++)
            for (int64_t column = 0; column < columns; column++)
                values[row * columns + column] =
                    tall[rows >= columns ? row * columns + column : column * rows + row];
    }
    bool filled = tall != NULL;
    free(order);
    free(tall);
    return filled;
}

/* The variance that the Glorot, He and LeCun families aim for. */
static double scaled_variance(const Parameter *parameter)
{
    const Shape shape = parameter->shape;
    const double outputs = (double)shape_last(shape), count = (double)shape_count(shape);
    const double fan_in = shape.rank == 1 ? count : count / outputs;
    const double fan_out = shape.rank == 1 ? count : count / (double)shape.sizes[shape.rank - 2];
    if (parameter->initializer == INIT_SLOPES)
        return 4 / outputs;
    if (parameter->initializer == INIT_SCALED_ROWS)
        return 0.25 / outputs;
    if (parameter->initializer <= INIT_GLOROT_NORMAL)
        return 2 / (fan_in + fan_out);
    return (parameter->initializer <= INIT_HE_NORMAL ? 2 : 1) / fan_in;
}

static float starting_value(Initializer initializer, float deviation, uint64_t key, int64_t index,
                            int64_t count)
{
    const float truncated_deviation = 0.87962566f; /* of a normal distribution cut at two deviations */
    switch (initializer) {
    case INIT_GLOROT_UNIFORM:
    case INIT_HE_UNIFORM:
    case INIT_LECUN_UNIFORM:
    case INIT_SLOPES:
    case INIT_SCALED_ROWS:
        return sqrtf(3) * deviation * uniform_at(key, index);
    case INIT_GLOROT_NORMAL:
    case INIT_HE_NORMAL:
    case INIT_LECUN_NORMAL:
        return deviation / truncated_deviation * normal_at(key, index, 2);
    case INIT_RANDOM_UNIFORM:
        return 0.05f * uniform_at(key, index);
    case INIT_RANDOM_NORMAL:
        return 0.05f * normal_at(key, index, INFINITY);
    case INIT_FORGET_BIAS:
        return index / (count / 4) == 1 ? 1 : 0;
    default:
        return initializer == INIT_ONES ? 1 : 0;
    }
}

bool model_initialize(const Model *model, uint64_t seed, void *weights, Error *error)
{
    memset(weights, 0, (size_t)model->graph.weight_bytes);
    for (int64_t i = 0; i < model->graph.parameters.count; i++) {
        const Parameter *parameter = model->graph.parameters.items[i];
        if (parameter->type != TYPE_F32)
            continue;
        float *values = (float *)((char *)weights + parameter->offset);
        const int64_t count = shape_count(parameter->shape), columns = shape_last(parameter->shape);
        uint64_t key = random_mix(0, seed);
        for (const char *letter = parameter->path; *letter; letter++)
            key = random_mix(key, (unsigned char)*letter);

        if (parameter->initializer == INIT_ORTHOGONAL) {
            TRY(fill_orthogonal(values, count / columns, columns, key, error));
            continue;
        }
        const float deviation = (float)sqrt(scaled_variance(parameter));
        for (int64_t at = 0; at < count; at++)
            values[at] = starting_value(parameter->initializer, deviation, key, at, count);
    }
    const WeightStarter *starter = model->model_spec.starter;
    return !starter || starter->start(starter, &model->graph, weights, error);
}
