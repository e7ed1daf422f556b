/*
 * Scaled dot-product attention and its gradient. A block of threads owns a tile of a result's rows, and meets
 * the other sequence a tile at a time through shared memory. No two blocks write the same element, at the
 * price of working out the weights twice for the gradient, and again for each further tile of a wide head's
 * columns.
 */
#include "backends/cuda/kernels/launch.cuh"

enum { TILE = 64, SIDE = TILE / QUAD }; /* a block is SIDE by SIDE threads, with QUAD by QUAD elements each */
static_assert(SIDE * SIDE == BLOCK, "a block covers a tile");

/* The further quad puts neighbouring rows in different banks. */
using Tile = Quad[TILE][SIDE + 1];

/* A thread's elements of a tile: a quad for each of its rows. */
struct Patch {
    Quad rows[QUAD];

    DEVICE Quad &operator[](int i)
    {
        return rows[i];
    }
};

DEVICE int across()
{
    return (int)threadIdx.x % SIDE;
}

DEVICE int own_row(int i)
{
    return (int)threadIdx.x / SIDE * QUAD + i;
}

/* Of a patch of pairs, where element j of a quad is this row of the other tile. */
DEVICE int other_row(int j)
{
    return across() + j * SIDE;
}

/* Joins the values of the threads that share their rows. */
template <class Join> DEVICE float join_across(float value, Join join)
{
    for (int distance = SIDE / 2; distance > 0; distance /= 2)
        value = join(value, __shfl_xor_sync(WHOLE_WARP, value, distance));
    return value;
}

/* Some rows of a sequence: the real ones, then its padding. Either count may be more than a tile. */
struct Span {
    int64_t first; /* in the tensor */
    int step, length, rows;

    DEVICE Span after(int steps) const
    {
        return {first + steps, step + steps, length - steps, rows - steps};
    }
};

DEVICE Span span_of(const Sequences &sequences, int64_t index, int64_t rows)
{
    int64_t first = index * sequences.steps;
    if (sequences.packed) {
        const Crew crew = {BLOCK, (int)threadIdx.x};
        long long before = 0;
        FOR_SHARE (e, crew, index)
            before += length_of(sequences.lengths, e, sequences.steps);
        first = lesser<int64_t>(crew.reduce(before, [](long long a, long long b) { return a + b; }), rows);
    }
    const int64_t length = lesser(length_of(sequences.lengths, index, sequences.steps), rows - first);
    return {first, 0, (int)length,
            (int)(index == sequences.count - 1 ? rows - first
                  : sequences.packed           ? length
                                               : sequences.steps)};
}

/* How many blocks a head has, down its steps and across its result's columns. */
struct Grid {
    int down, across;
};

/* One block's work. Every thread of the block must make each call. */
struct Head {
    const MultiHead &op;
    Tile *shared; /* two */
    int index, first_step, column;
    Span queries, keys;
    uint64_t random_key;
    float scale;

    DEVICE Head(const MultiHead &is, Grid grid, Tile *tiles) : op(is), shared(tiles)
    {
        const int64_t tile = blockIdx.x / grid.across, head = tile / grid.down, sequence = head / op.heads;
        index = (int)(head % op.heads);
        first_step = (int)(tile % grid.down) * TILE;
        column = (int)(blockIdx.x % grid.across) * TILE;
        queries = span_of(op.of_queries, sequence, op.queries.rows);
        keys = span_of(op.of_keys, sequence, op.keys.rows);
        random_key = op.rate > 0 ? row_key(op.draw, sequence) : 0;
        scale = 1 / sqrtf((float)view(op.keys).columns);
    }

    DEVICE Tensor view(const Tensor &tensor) const
    {
        return head_columns(tensor, index, op.heads);
    }

    /* Padding becomes zeros. */
    DEVICE void fetch(Tile &tile, const Tensor &from, Span span, int first_column) const
    {
        const int c = first_column + across() * QUAD;
        FOR_QUAD (i)
            tile[own_row(i)][across()] =
                own_row(i) < span.length && c < from.columns
                    ? load_quad(from, span.first + own_row(i), {c, is_whole(from) ? WHOLE : ANY})
                    : Quad{};
    }

    /* The dot product of each own row with each other row. */
    DEVICE Patch pairs(const Tensor &own_tensor, Span own, const Tensor &other_tensor, Span other) const
    {
        const Tensor a = view(own_tensor), b = view(other_tensor);
        Patch sums = {};
        for (int c = 0; c < a.columns; c += TILE) {
            __syncthreads();
            fetch(shared[0], a, own, c);
            fetch(shared[1], b, other, c);
            __syncthreads();
            const int depth = own_row(0) < own.length ? lesser((int)a.columns - c, (int)TILE) : 0;
            for (int k = 0; k * QUAD < depth; k++) {
                Patch left, right;
                FOR_QUAD (i) {
                    left[i] = shared[0][own_row(i)][k];
                    right[i] = shared[1][other_row(i)][k];
                }
                FOR_QUAD (term)
                    FOR_QUAD (i)
                        FOR_QUAD (j)
                            sums[i][j] += left[i][term] * right[j][term];
            }
        }
        return sums;
    }

    /* Adds the other rows, in the block's columns, to each own row with the weight of their pair. */
    DEVICE void mix(Patch &sums, Patch weights, Span own, const Tensor &other_tensor, Span other) const
    {
        __syncthreads();
        FOR_QUAD (i)
            FOR_QUAD (j)
                shared[0][own_row(i)][other_row(j) / QUAD][other_row(j) % QUAD] = weights[i][j];
        fetch(shared[1], view(other_tensor), other, column);
        __syncthreads();
        const int depth = own_row(0) < own.length ? lesser(other.length, (int)TILE) : 0;
        for (int k = 0; k * QUAD < depth; k++) {
            Patch left, right;
            FOR_QUAD (i) {
                left[i] = shared[0][own_row(i)][k];
                right[i] = shared[1][k * QUAD + i][across()];
            }
            FOR_QUAD (term)
                FOR_QUAD (i)
                    sums[i] = sums[i] + right[term] * left[i][term];
        }
    }

    DEVICE void write(const Tensor &tensor, Span own, Patch sums) const
    {
        const Tensor to = view(tensor);
        const int c = column + across() * QUAD;
        FOR_QUAD (i)
            if (own_row(i) < own.rows && c < to.columns)
                store_quad(to, own.first + own_row(i), {c, is_whole(to) ? WHOLE : ANY},
                           own_row(i) < own.length ? sums[i] : Quad{});
    }

    DEVICE bool attends(int query, int key) const
    {
        return query < queries.length && key < keys.length && (!op.causal || key <= query);
    }

    /* Whether any pair of two tiles does. */
    DEVICE bool attends(Span some_queries, Span some_keys) const
    {
        return attends(some_queries.step, 0) && some_keys.length > 0 &&
               (!op.causal || some_keys.step <= some_queries.step);
    }

    DEVICE float dropout(int query, int key) const
    {
        return op.rate > 0 ? dropout_factor(attention_key(random_key, index, query), (uint32_t)key, op.rate)
                           : 1;
    }
};

DEVICE void attend(const Head &head, Span queries)
{
    const MultiHead &op = head.op;
    Patch out = {};
    Quad tops = quad_of([](int) { return -INFINITY; }), totals = {};
    for (Span keys = head.keys; head.attends(queries, keys); keys = keys.after(TILE)) {
        Patch weights = head.pairs(op.queries, queries, op.keys, keys);
        FOR_QUAD (i) {
            const int query = queries.step + own_row(i);
            float top = tops[i];
            FOR_QUAD (j) {
                weights[i][j] =
                    head.attends(query, keys.step + other_row(j)) ? weights[i][j] * head.scale : -INFINITY;
                top = fmaxf(top, weights[i][j]);
            }
            top = join_across(top, [](float a, float b) { return fmaxf(a, b); });
            const float fading = expf(tops[i] - top);
            tops[i] = top;
            totals[i] *= fading;
            out[i] = out[i] * fading;
            FOR_QUAD (j) {
                const float weight = expf(weights[i][j] - top);
                totals[i] += weight;
                weights[i][j] = weight * head.dropout(query, keys.step + other_row(j));
            }
        }
        head.mix(out, weights, queries, op.values, keys);
    }
    FOR_QUAD (i) {
        const float total = join_across(totals[i], [](float a, float b) { return a + b; });
        const bool has_keys = head.attends(queries.step + own_row(i), 0);
        out[i] = out[i] * (has_keys ? 1 / total : 0);
        if (present(op.log_sums) && head.column == 0 && across() == 0 && own_row(i) < queries.rows)
            store(op.log_sums, queries.first + own_row(i), head.index, has_keys ? tops[i] + logf(total) : 0);
    }
    head.write(op.out, queries, out);
}

/* Turns a pair's product into its weight after dropout, and the gradient of that into the product's own. */
DEVICE void weigh_back(const Head &head, const Tensor &means, int query, int key, float &product,
                       float &gradient)
{
    if (!head.attends(query, key)) {
        product = gradient = 0;
        return;
    }
    const int64_t row = head.queries.first + query;
    const float above = product * head.scale - at<float>(head.op.log_sums, row, head.index);
    const float weight = expf(above > 0 ? 0 : above), factor = head.dropout(query, key);
    product = weight * factor;
    gradient = weight * head.scale * (gradient * factor - at<float>(means, row, head.index));
}

DEVICE void attend_back_to_queries(const Head &head, const Tensor &means, Span queries)
{
    const MultiHead &op = head.op;
    Patch by_queries = {};
    for (Span keys = head.keys; head.attends(queries, keys); keys = keys.after(TILE)) {
        Patch weights = head.pairs(op.queries, queries, op.keys, keys);
        Patch gradients = head.pairs(op.out_gradient, queries, op.values, keys);
        FOR_QUAD (i)
            FOR_QUAD (j)
                weigh_back(head, means, queries.step + own_row(i), keys.step + other_row(j), weights[i][j],
                           gradients[i][j]);
        head.mix(by_queries, gradients, queries, op.keys, keys);
    }
    head.write(op.queries_gradient, queries, by_queries);
}

DEVICE void attend_back_to_keys(const Head &head, const Tensor &means, Span keys)
{
    const MultiHead &op = head.op;
    Patch by_keys = {}, by_values = {};
    for (Span queries = head.queries.after(op.causal ? keys.step : 0); head.attends(queries, keys);
         queries = queries.after(TILE)) {
        Patch weights = head.pairs(op.keys, keys, op.queries, queries);
        Patch gradients = head.pairs(op.values, keys, op.out_gradient, queries);
        FOR_QUAD (i)
            FOR_QUAD (j)
                weigh_back(head, means, queries.step + other_row(j), keys.step + own_row(i), weights[i][j],
                           gradients[i][j]);
        head.mix(by_values, weights, keys, op.out_gradient, queries);
        head.mix(by_keys, gradients, keys, op.queries, queries);
    }
    head.write(op.keys_gradient, keys, by_keys);
    head.write(op.values_gradient, keys, by_values);
}

enum Result { OUT, QUERIES_GRADIENT, KEYS_AND_VALUES_GRADIENTS };

/* Its registers are held to what lets two blocks share a multiprocessor, so one computes while the other
 * fetches. */
template <Result result>
static __global__ __launch_bounds__(BLOCK, 2) void heads_kernel(PARAMETER MultiHead op, Grid grid,
                                                                PARAMETER Tensor means)
{
    __shared__ Tile shared[2];
    await_earlier_work();
    const Head head(op, grid, shared);
    /* Only the padding after the last packed sequence can take more than one turn. */
    for (Span own = (result == KEYS_AND_VALUES_GRADIENTS ? head.keys : head.queries).after(head.first_step);
         own.rows > 0; own = own.after(grid.down * TILE)) {
        if (result == OUT)
            attend(head, own);
        else if (result == QUERIES_GRADIENT)
            attend_back_to_queries(head, means, own);
        else
            attend_back_to_keys(head, means, own);
    }
}

template <Result result>
static void queue_heads(Queue *queue, const MultiHead &op, const Sequences &own, int64_t columns,
                        Tensor means)
{
    const Grid grid = {(int)divide_up(own.steps, TILE), (int)divide_up(columns / op.heads, TILE)};
    launch(queue, own.count * op.heads * grid.down * grid.across * BLOCK, heads_kernel<result>, op, grid,
           means);
}

void queue_multi_head(Queue *queue, const Op *op)
{
    const MultiHead &is = op->multi_head;
    queue_heads<OUT>(queue, is, is.of_queries, is.out.columns, {});
}

/* Each query's mean, under its weights, of their gradients. That of padding is junk, and is never read. */
static Tensor mean_gradients(Queue *queue, Tensor out, Tensor out_gradient, int64_t heads)
{
    const int64_t width = out.columns / heads;
    const Tensor means = queue_scratch(queue, TYPE_F32, out.rows, heads);
    each_row(queue, tensor_count(means), width, [=] __device__(int64_t task, Crew crew) {
        const int64_t row = task / heads, first = task % heads * width;
        const float mean = crew.sum_over(
            width, [&](int64_t c) { return load(out, row, first + c) * load(out_gradient, row, first + c); });
        if (crew.member == 0)
            store(means, row, task % heads, mean);
    });
    return means;
}

void queue_multi_head_gradient(Queue *queue, const Op *op)
{
    const MultiHead &is = op->multi_head;
    const Tensor means = mean_gradients(queue, is.out, is.out_gradient, is.heads);
    queue_heads<QUERIES_GRADIENT>(queue, is, is.of_queries, is.queries.columns, means);
    queue_heads<KEYS_AND_VALUES_GRADIENTS>(queue, is, is.of_keys, max64(is.keys.columns, is.values.columns),
                                           means);
}
