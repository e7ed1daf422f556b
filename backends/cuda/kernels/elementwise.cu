/* The ops that only move, convert or combine elements. */
#include "backends/cuda/kernels/launch.cuh"

/* Loads and stores keep a float's bits, so any words can travel as F32. */
static Tensor as_words(Tensor tensor)
{
    tensor.type = TYPE_F32;
    return tensor;
}

void queue_fill(Queue *queue, const Op *op)
{
    Fill fill = op->fill;
    if (fill.out.type == TYPE_I32)
        fill = {as_words(fill.out), float_from_bits((uint32_t)(int32_t)fill.value)};
    each_quad(queue, Moved({fill.out}), [=] __device__(int64_t r, Column c) {
        store_quad(fill.out, r, c, quad_of([&](int) { return fill.value; }));
    });
}

void queue_sinusoids(Queue *queue, const Op *op)
{
    Sinusoids waves = op->sinusoids;
    each_element(queue, waves.out, [=] __device__(int64_t r, int64_t c) {
        int64_t first = waves.first.rows > 0 ? at<int32_t>(waves.first, 0, 0) : 0;
        at<float>(waves.out, r, c) = sinusoid(first + r, c, sinusoid_frequency(c, waves.out.columns));
    });
}

void queue_copy(Queue *queue, const Op *op)
{
    Copy copy = op->copy;
    if (copy.in.type == TYPE_I32)
        return each_element(queue, copy.out, [=] __device__(int64_t r, int64_t c) {
            int32_t value = is_real(copy.mask, r) ? at<int32_t>(copy.in, r, c) : 0;
            at<int32_t>(copy.out, r, c) = copy.accumulate ? at<int32_t>(copy.out, r, c) + value : value;
        });
    each_quad(queue, Moved({copy.out, copy.in}), [=] __device__(int64_t r, Column c) {
        Quad value = is_real(copy.mask, r) ? load_quad(copy.in, r, c) * copy.scale : Quad{};
        add_quad(copy.out, r, c, value, copy.accumulate);
    });
}

template <class Element> DEVICE Quad load_integers(const Tensor &tensor, int64_t row, Column column)
{
    Four<Element> integers = load_four<Element>(tensor, row, column);
    return quad_of([&](int i) { return (float)integers[i]; });
}

void queue_convert(Queue *queue, const Op *op)
{
    Convert convert = op->convert;
    if (convert.in.type == TYPE_I32 && convert.out.type == TYPE_I32 && convert.scaling.channels == 0) {
        Op copy = {OP_COPY}; /* a float would round the large ones */
        copy.copy = {convert.in, convert.out, 1};
        return queue_copy(queue, &copy);
    }
    const Divisor per_pixel = convert.scaling.channels;
    each_quad(queue, Moved({convert.out, convert.in}), [=] __device__(int64_t r, Column c) {
        Quad values = convert.in.type == TYPE_U8    ? load_integers<uint8_t>(convert.in, r, c)
                      : convert.in.type == TYPE_I32 ? load_integers<int32_t>(convert.in, r, c)
                                                    : load_quad(convert.in, r, c);
        int channels = convert.scaling.channels,
            channel = channels > 0 ? (int)(c - per_pixel.into(c) * channels) : 0;
        FOR_QUAD (i) {
            if (channels > 0)
                values[i] = values[i] * convert.scaling.scale[channel] + convert.scaling.shift[channel];
            channel = channel + 1 < channels ? channel + 1 : 0;
        }
        if (convert.out.type != TYPE_I32)
            return store_quad(convert.out, r, c, values);
        Four<int32_t> integers;
        FOR_QUAD (i)
            integers[i] = (int32_t)values[i];
        store_four(convert.out, r, c, integers);
    });
}

void queue_combine(Queue *queue, const Op *op)
{
    Combine combine = op->combine;
    each_quad(queue, Moved({combine.out, combine.a, combine.b}), [=] __device__(int64_t r, Column c) {
        Quad a = load_quad(combine.a, r, c), b = load_quad(combine.b, r, c);
        store_quad(combine.out, r, c, combine.multiply ? a * b : a + b);
    });
}

void queue_scale_vectors(Queue *queue, const Op *op)
{
    ScaleVectors scale = op->scale_vectors;
    int64_t units = scale.in.columns / scale.factors.columns;
    each_element(queue, scale.out, [=] __device__(int64_t r, int64_t c) {
        store(scale.out, r, c, load(scale.in, r, c) * load(scale.factors, r, c / units));
    });
}

void queue_scale_vectors_gradient(Queue *queue, const Op *op)
{
    ScaleVectors scale = op->scale_vectors;
    int64_t units = scale.in.columns / scale.factors.columns;
    each_element(queue, scale.factors, [=] __device__(int64_t r, int64_t vector) {
        float sum = 0;
        for (int64_t c = vector * units; c < (vector + 1) * units; c++)
            sum += load(scale.in, r, c) * load(scale.out, r, c);
        store(scale.factors, r, vector, sum);
    });
}

/* The axes of the output, each with its size and its stride in the input. */
struct Walk {
    int rank;
    Divisor sizes[MAX_RANK + 1];
    int64_t strides[MAX_RANK + 1];
};

void queue_permute(Queue *queue, const Op *op)
{
    const Permute *permute = &op->permute;
    Walk walk = {permute->rank};
    for (int axis = 0; axis < walk.rank; axis++) {
        walk.sizes[axis] = permute->sizes[permute->order[axis]];
        walk.strides[axis] = 1;
        for (int inner = permute->order[axis] + 1; inner < walk.rank; inner++)
            walk.strides[axis] *= permute->sizes[inner];
    }
    Tensor in = permute->in, out = tensor_reshaped(permute->out, 1, tensor_count(permute->out));
    if (in.type == TYPE_I32)
        in = as_words(in), out = as_words(out);
    each_element(queue, out, [=] __device__(int64_t, int64_t to) {
        int64_t from = 0, rest = to;
        for (int axis = walk.rank - 1; axis >= 0; axis--) {
            const int64_t outer = walk.sizes[axis].into(rest);
            from += (rest - outer * walk.sizes[axis].value) * walk.strides[axis];
            rest = outer;
        }
        store(out, 0, to, load(in, 0, from));
    });
}

static bool is_whole_words(Tensor bytes)
{
    return ((uintptr_t)bytes.data | (uintptr_t)bytes.columns | (uintptr_t)bytes.stride) % 4 == 0;
}

static Tensor bytes_as_words(Tensor bytes)
{
    bytes.columns /= 4;
    bytes.stride /= 4;
    return as_words(bytes);
}

DEVICE int64_t entry_of(const Lookup &lookup, int64_t row)
{
    int32_t index = at<int32_t>(lookup.indices, row, 0);
    return index < lookup.table.rows ? index : -1;
}

void queue_gather(Queue *queue, const Op *op)
{
    Lookup lookup = op->lookup;
    bool bytes = element_bytes(lookup.table.type) == 1;
    if (bytes && !(is_whole_words(lookup.table) && is_whole_words(lookup.rows)))
        return each_quad(queue, Moved({lookup.rows, lookup.table}), [=] __device__(int64_t r, Column c) {
            int64_t entry = entry_of(lookup, r);
            store_four(lookup.rows, r, c,
                       entry >= 0 ? load_four<uint8_t>(lookup.table, entry, c) : Four<uint8_t>{});
        });
    if (bytes)
        lookup = {bytes_as_words(lookup.table), bytes_as_words(lookup.rows), lookup.indices};
    else if (lookup.table.type == TYPE_I32)
        lookup = {as_words(lookup.table), as_words(lookup.rows), lookup.indices};
    each_quad(queue, Moved({lookup.rows, lookup.table}), [=] __device__(int64_t r, Column c) {
        int64_t entry = entry_of(lookup, r);
        store_quad(lookup.rows, r, c, entry >= 0 ? load_quad(lookup.table, entry, c) : Quad{});
    });
}

/*
 * Without atomics, each element of the table needs one owner. A warp owns a band of columns in the entries of
 * one bucket; it scans all the indices, 32 at a time, and adds the rows that are its own in their order.
 */
void queue_scatter(Queue *queue, const Op *op)
{
    Lookup lookup = op->lookup;
    int64_t bands = divide_up(lookup.rows.columns, WARP * QUAD);
    int32_t buckets = (int32_t)min64(min64(lookup.rows.rows, lookup.table.rows), 1024);
    each_row(queue, bands * buckets, WARP, [=] __device__(int64_t owner, Crew warp) {
        int64_t column = (owner / buckets * WARP + warp.member) * QUAD;
        int32_t bucket = (int32_t)(owner % buckets);
        for (int64_t first = 0; first < lookup.rows.rows; first += WARP) {
            int32_t entry =
                first + warp.member < lookup.rows.rows ? (int32_t)entry_of(lookup, first + warp.member) : -1;
            unsigned own = __ballot_sync(WHOLE_WARP, entry >= 0 && entry % buckets == bucket);
            for (; own && column < lookup.rows.columns; own &= own - 1) {
                int64_t row = first + __ffs((int)own) - 1;
                add_quad(lookup.table, entry_of(lookup, row), column, load_quad(lookup.rows, row, column));
            }
        }
    });
}
