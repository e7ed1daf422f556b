/*
 * Convolution by Winograd's method, for 3x3 and 5x5 kernels. Images are cut into tiles, tiles and kernel are
 * transformed to points, and each point is one matrix product over the channels. A tile of 16 outputs takes
 * 36 or 64 multiplications instead of 144 or 400. Tiles go through in rounds that stay in the cache.
 */
#include "backends/cpu/kernels/product.h"
#include "backends/cpu/kernels/transform.h"

enum {
    LEAST_CHANNELS = 16,
    MOST_CHANNELS = 2048,
    ROUND_BYTES = 2 << 20,
    LEAST_ROUND_TILES = 96,
    /* In multiplications: transforming one element of a tile, and one of the kernel. */
    TILE_ELEMENT_COST = 14,
    KERNEL_ELEMENT_COST = 24,
};

/* One group's channels of a batch of images. Tile (0, 0) starts `top` and `left` pixels outside. */
typedef struct {
    Tensor pixels;
    int64_t height, width, top, left;
} Images;

/* A matrix for each point. */
typedef struct {
    float *data;
    int64_t stride, point_step;
} Points;

/* The input gradient is a convolution too: from the output's gradient, through the kernel turned round. */
typedef struct {
    OpKind kind;
    Images in, out;
    Tensor kernel, bias;
    Activation activation;
    bool accumulate;
    int64_t side, points; /* of the kernel; of a whole square */
    int64_t down, across, tiles, round_tiles;
    Points in_points, out_points; /* [a round's tiles, channels] */
    Points kernel_points;         /* packed; for the kernel's gradient [in channels, out channels] */
    int64_t first_tile;           /* of the round under way */
} Winograd;

typedef struct {
    float zeros[MOST_CHANNELS];
    float results[5 * 5][MOST_CHANNELS + LINE_FLOATS];
} Scratch;

static_assert(sizeof(Scratch) <= SCRATCH_BYTES, "a task's buffers fit in its thread's scratch space");

/* The product of one round, but for where its operands are. */
static Product round_product(const Winograd *job, int64_t tiles)
{
    int64_t in = job->in.pixels.columns, out = job->out.pixels.columns;
    if (job->kind == OP_CONV_KERNEL_GRADIENT)
        return (Product){.rows = in, .columns = out, .depth = tiles, .batches = job->points};
    return (Product){.rows = tiles, .columns = out, .depth = in, .batches = job->points};
}

static Points points_of(int64_t rows, int64_t columns)
{
    int64_t stride = columns < 8 * (int64_t)LINE_FLOATS ? round_up(columns, LANES) : odd_lines(columns);
    return (Points){NULL, stride, odd_lines(rows * stride)};
}

static Tensor group_columns(Tensor tensor, int64_t group, int64_t groups)
{
    return tensor_columns(tensor, tensor.columns / groups * group, tensor.columns / groups);
}

static Winograd winograd_of(const Op *op, int64_t group)
{
    const Conv *conv = &op->conv;
    const Axis *height = &conv->window.height, *width = &conv->window.width;
    Images in = {group_columns(conv->in, group, conv->groups), height->in, width->in};
    Images out = {group_columns(conv->out, group, conv->groups), height->out, width->out};
    bool back = op->kind == OP_CONV_INPUT_GRADIENT;
    Winograd job = {op->kind,
                    back ? out : in,
                    back ? in : out,
                    group_columns(conv->kernel, group, conv->groups),
                    .accumulate = conv->accumulate,
                    .side = height->size};
    if (op->kind == OP_CONV) {
        job.bias = group_columns(conv->bias, group, conv->groups);
        job.activation = conv->activation;
    }
    job.in.top = back ? job.side - 1 - height->pad : height->pad;
    job.in.left = back ? job.side - 1 - width->pad : width->pad;
    job.points = points_for(job.side) * points_for(job.side);
    job.down = divide_up(job.out.height, OUTPUT_SIDE);
    job.across = divide_up(job.out.width, OUTPUT_SIDE);
    job.tiles = conv->window.images * job.down * job.across;
    int64_t ins = job.in.pixels.columns, outs = job.out.pixels.columns;
    int64_t fitting = ROUND_BYTES / (job.points * (ins + outs) * (int64_t)sizeof(float));
    /* Every round goes over the kernel's points, so a large kernel gets large rounds. */
    job.round_tiles = even_part(job.tiles, max64(max64(fitting, LEAST_ROUND_TILES), min64(ins, outs)), 1);
    job.in_points = points_of(job.round_tiles, ins);
    job.out_points = points_of(job.round_tiles, outs);
    Product product = round_product(&job, 1);
    job.kernel_points = op->kind == OP_CONV_KERNEL_GRADIENT
                            ? points_of(ins, outs)
                            : (Points){.point_step = packed_batch_floats(&product)};
    return job;
}

static bool axis_suits(const Axis *axis, int64_t side)
{
    return axis->size == side && axis->stride == 1 && axis->dilation == 1;
}

double winograd_cost(const Op *op)
{
    Winograd job = winograd_of(op, 0);
    int64_t ins = job.in.pixels.columns, outs = job.out.pixels.columns;
    double a_point = (double)job.tiles * (double)(ins * outs + TILE_ELEMENT_COST * (ins + outs)) +
                     (double)(KERNEL_ELEMENT_COST * ins * outs);
    return (double)(job.points * op->conv.groups) * a_point;
}

bool winograd_suits(const Op *op)
{
    const Conv *conv = &op->conv;
    int64_t side = conv->window.height.size, ins = conv->in.columns / conv->groups,
            outs = conv->out.columns / conv->groups;
    if (conv->kernel.type != TYPE_F32 || (side != 3 && side != 5) ||
        !axis_suits(&conv->window.height, side) || !axis_suits(&conv->window.width, side) ||
        min64(ins, outs) < LEAST_CHANNELS || max64(ins, outs) > MOST_CHANNELS)
        return false;
    return winograd_cost(op) < op_flops(op) / 2;
}

int64_t winograd_workspace(const Op *op)
{
    Winograd job = winograd_of(op, 0);
    int64_t a_point = job.in_points.point_step + job.out_points.point_step + job.kernel_points.point_step;
    return job.points * a_point * (int64_t)sizeof(float);
}

static void point_places(const Winograd *job, Points points, int64_t offset, Square *square)
{
    for (int64_t point = 0; point < job->points; point++)
        square->places[point] = points.data + point * points.point_step + offset;
}

/* A tile's pixels, with `outside` for those that lie beyond the image. */
static void pixel_places(const Winograd *job, const Images *images, int64_t tile, int64_t side,
                         float *outside, Square *square)
{
    int64_t image = tile / job->across / job->down;
    int64_t top = tile / job->across % job->down * OUTPUT_SIDE - images->top,
            left = tile % job->across * OUTPUT_SIDE - images->left;
    float **place = square->places;
    for (int64_t y = top; y < top + side; y++) {
        uint64_t width = y >= 0 && y < images->height ? (uint64_t)images->width : 0;
        int64_t line = (image * images->height + y) * images->width;
        for (int64_t x = left; x < left + side; x++)
            *place++ = (uint64_t)x < width ? floats_at(images->pixels, line + x, 0) : outside;
    }
}

static void result_places(Scratch *scratch, int64_t side, Square *square)
{
    for (int64_t i = 0; i < side * side; i++)
        square->places[i] = scratch->results[i];
}

static void tiles_to_points(const void *argument, Block block)
{
    const Winograd *job = argument;
    float *zeros = ((Scratch *)block.scratch)->zeros;
    row_clear(zeros, max64(job->in.pixels.columns, job->out.pixels.columns));
    for (int64_t row = block.first_row; row < block.end_row; row++) {
        Square pixels, points;
        pixel_places(job, &job->in, job->first_tile + row, points_for(job->side), zeros, &pixels);
        point_places(job, job->in_points, row * job->in_points.stride, &points);
        transform_square(INPUT_TO_POINTS, job->side, &pixels, &points, job->in.pixels.columns);
        if (job->kind != OP_CONV_KERNEL_GRADIENT)
            continue;
        pixel_places(job, &job->out, job->first_tile + row, OUTPUT_SIDE, zeros, &pixels);
        point_places(job, job->out_points, row * job->out_points.stride, &points);
        transform_square(OUTPUT_TO_POINTS, job->side, &pixels, &points, job->out.pixels.columns);
    }
}

static void points_to_tiles(const void *argument, Block block)
{
    const Winograd *job = argument;
    Product ending = {.bias = tensor_present(job->bias) ? job->bias.data : NULL,
                      .accumulate = job->accumulate,
                      .activation = job->activation};
    Square points, results, pixels;
    result_places(block.scratch, OUTPUT_SIDE, &results);
    for (int64_t row = block.first_row; row < block.end_row; row++) {
        point_places(job, job->out_points, row * job->out_points.stride, &points);
        transform_square(POINTS_TO_OUTPUT, job->side, &points, &results, job->out.pixels.columns);
        pixel_places(job, &job->out, job->first_tile + row, OUTPUT_SIDE, NULL, &pixels);
        for (int i = 0; i < OUTPUT_SIDE * OUTPUT_SIDE; i++)
            if (pixels.places[i]) /* NOLINT(clang-analyzer-core.uninitialized.Branch): all were just set */
                product_finish_row(&ending, results.places[i], pixels.places[i], 0, job->out.pixels.columns);
    }
}

/* A row here is a panel. Its taps are packed first, so that their points come out packed too. */
static void kernel_to_points(const void *argument, Block block)
{
    const Winograd *job = argument;
    bool back = job->kind == OP_CONV_INPUT_GRADIENT;
    int64_t taps = job->side * job->side, depth = job->in.pixels.columns, most_rows = MOST_CHANNELS / PANEL;
    Product product = {.b = matrix_of(job->kernel, back)};
    product.b.batch_step = job->kernel.rows / taps * job->kernel.stride;
    Square packed, points;
    result_places(block.scratch, job->side, &packed);
    for (int64_t panel = block.first_row; panel < block.end_row; panel++) {
        for (int64_t row = 0; row < depth; row += most_rows) {
            Part part = {0, row, min64(most_rows, depth - row), panel * PANEL,
                         min64(PANEL, job->out.pixels.columns - panel * PANEL)};
            for (; part.batch < taps; part.batch++)
                pack_part(&product, part, packed.places[back ? taps - 1 - part.batch : part.batch], 0);
            point_places(job, job->kernel_points, (panel * depth + row) * PANEL, &points);
            transform_square(KERNEL_TO_POINTS, job->side, &packed, &points, part.rows * PANEL);
        }
    }
}

/* A row here is an input channel. */
static void points_to_kernel(const void *argument, Block block)
{
    const Winograd *job = argument;
    Product ending = {.accumulate = job->accumulate};
    Square points, results;
    result_places(block.scratch, job->side, &results);
    for (int64_t channel = block.first_row; channel < block.end_row; channel++) {
        point_places(job, job->kernel_points, channel * job->kernel_points.stride, &points);
        transform_square(POINTS_TO_KERNEL, job->side, &points, &results, job->kernel.columns);
        for (int64_t tap = 0; tap < job->side * job->side; tap++)
            product_finish_row(&ending, results.places[tap],
                               floats_at(job->kernel, tap * job->in.pixels.columns + channel, 0), 0,
                               job->kernel.columns);
    }
}

static Matrix matrix_at(Points points, bool transposed)
{
    Matrix matrix = matrix_of((Tensor){points.data, .stride = points.stride}, transposed);
    matrix.batch_step = points.point_step;
    return matrix;
}

static void run_round(const Cpu *cpu, const Winograd *job, int64_t tiles)
{
    bool to_kernel = job->kind == OP_CONV_KERNEL_GRADIENT;
    Split split = split_rows(tiles, job->out.pixels.columns, job->points);
    run_blocks(cpu, split, tiles_to_points, job);
    Product product = round_product(job, tiles);
    product.a = matrix_at(job->in_points, to_kernel);
    if (to_kernel) {
        product.b = matrix_at(job->out_points, false);
        product.out = matrix_at(job->kernel_points, false);
        product.accumulate = job->first_tile > 0;
    } else {
        product.packed = job->kernel_points.data;
        product.out = matrix_at(job->out_points, false);
    }
    assert(product_workspace(&product) == 0); /* the points alone make enough tasks */
    product_run(cpu, &product, NULL);
    if (!to_kernel)
        run_blocks(cpu, split, points_to_tiles, job);
}

void run_winograd(const Cpu *cpu, const Op *op)
{
    for (int64_t group = 0; group < op->conv.groups; group++) {
        Winograd job = winograd_of(op, group);
        int64_t ins = job.in.pixels.columns, outs = job.out.pixels.columns;
        job.in_points.data = op->workspace.data;
        job.out_points.data = job.in_points.data + job.points * job.in_points.point_step;
        job.kernel_points.data = job.out_points.data + job.points * job.out_points.point_step;
        if (op->kind != OP_CONV_KERNEL_GRADIENT)
            run_blocks(cpu, split_rows(divide_up(outs, PANEL), ins * PANEL, job.points), kernel_to_points,
                       &job);
        for (; job.first_tile < job.tiles; job.first_tile += job.round_tiles)
            run_round(cpu, &job, min64(job.round_tiles, job.tiles - job.first_tile));
        if (op->kind == OP_CONV_KERNEL_GRADIENT)
            run_blocks(cpu, split_rows(ins, outs, job.points), points_to_kernel, &job);
    }
}
