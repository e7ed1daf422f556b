/* Matrix products: on our own kernels, on an extension, or on OpenBLAS a tile at a time. */
#include "backends/cpu/kernels/dot.h"
#include "backends/cpu/kernels/narrow.h"
#include "backends/cpu/kernels/small_product.h"

enum { BLAS_TILE = 1024, BLAS_TILES = 16, USUAL_ROWS = 32 };

static const Extension PLAIN = {EXTENSION_NONE};

/* The sizes and the `b` of a product. */
static Product product_with(Extension extension, Tensor b, bool transpose_b)
{
    int64_t depth = transpose_b ? b.columns : b.rows;
    return (Product){
        .b = matrix_of(b, transpose_b),
        .columns = transpose_b ? b.rows : b.columns,
        .depth = b.type == TYPE_I8 && !extension.kind ? divide_up(depth, word_values()) : depth,
        .batches = 1,
        .run = b.type == TYPE_I8 ? depth : 0,
        .extension = extension,
    };
}

int64_t pack_workspace(const Op *op)
{
    Product product = product_with(PLAIN, op->pack.b, op->pack.transpose_b);
    return packed_batch_floats(&product) * (int64_t)sizeof(float);
}

void run_pack(const Cpu *cpu, const Op *op)
{
    Product product = product_with(PLAIN, op->pack.b, op->pack.transpose_b);
    product_pack(cpu, &product, op->workspace.data);
}

/* Each quantized row starts on a new word. */
static int64_t quantized_row_bytes(const Product *product)
{
    return product->extension.kind ? round_up(product->depth, 4) : 4 * product->depth;
}

/* A quantized `a` is at the start of the workspace. */
static int64_t quantized_bytes(const Product *product)
{
    return product->run ? round_up(product->rows * quantized_row_bytes(product), CACHE_LINE_BYTES) : 0;
}

static Product product_of(Extension extension, const Op *op)
{
    const Matmul *matmul = &op->matmul;
    Product product = product_with(extension, matmul->b, matmul->transpose_b);
    product.rows = matmul->out.rows;
    product.a = matrix_of(matmul->a, matmul->transpose_a);
    if (product.run && extension.kind)
        product.a = (Matrix){op->workspace.data, {quantized_row_bytes(&product)}, {1}};
    else if (product.run)
        product.a = (Matrix){op->workspace.data, {product.depth * word_values()}, {word_values()}};
    product.out = matrix_of(matmul->out, false);
    product.comes_packed = tensor_present(matmul->packed);
    product.packed = product.comes_packed ? matmul->packed.data : NULL;
    product.bias = tensor_present(matmul->bias) ? matmul->bias.data : NULL;
    product.accumulate = matmul->accumulate;
    product.activation = matmul->activation;
    product.quantization = matmul->quantization;
    return product;
}

int64_t matmul_workspace(const Op *op)
{
    Product product = product_of(PLAIN, op);
    return quantized_bytes(&product) + product_workspace(&product);
}

typedef struct {
    const Product *product;
    Tensor floats;
} Quantizing;

static void quantize_block(const void *argument, Block block)
{
    const Quantizing *job = argument;
    const Product *product = job->product;
    for (int64_t row = block.first_row; row < block.end_row; row++)
        quantize_values(&product->quantization, integer_words_on(product->extension),
                        floats_at(job->floats, row, 0), block.columns,
                        (char *)product->a.data + row * quantized_row_bytes(product));
}

static void quantize_a(const Cpu *cpu, const Matmul *matmul, const Product *product)
{
    assert(!matmul->transpose_a);
    run_blocks(cpu, split_rows(matmul->a.rows, matmul->a.columns, COST_EXPONENTIAL), quantize_block,
               &(Quantizing){product, matmul->a});
}

typedef struct {
    const Matmul *matmul;
    Blas *blas;
} BlasJob;

static void blas_block(const void *argument, Block block)
{
    const BlasJob *job = argument;
    int64_t rows = block.end_row - block.first_row;
    Matmul tile = *job->matmul;
    tile.a = (tile.transpose_a ? tensor_columns : tensor_rows)(tile.a, block.first_row, rows);
    tile.b = (tile.transpose_b ? tensor_rows : tensor_columns)(tile.b, block.column, block.columns);
    tile.out = block_of(tile.out, block);
    blas_multiply(job->blas, &tile);
    for (int64_t row = 0; row < rows; row++) {
        float *out = floats_at(tile.out, row, 0);
        if (tensor_present(tile.bias))
            row_add(out, floats_at(tile.bias, 0, block.column), 1, block.columns);
        if (tile.activation.kind != ACTIVATION_LINEAR)
            activate_row(tile.activation, out, out, block.columns);
    }
}

/* Each tile packs its operands anew, so tiles are as large as they can be while there are enough of them. */
static Split blas_split(Tensor out)
{
    int64_t down = divide_up(out.rows, BLAS_TILE), across = divide_up(out.columns, BLAS_TILE);
    while (down * across < BLAS_TILES) {
        if (out.rows / down >= out.columns / across)
            down *= 2;
        else
            across *= 2;
    }
    return (Split){out.rows, out.columns, round_up(divide_up(out.rows, down), 16),
                   round_up(divide_up(out.columns, across), 16)};
}

/* For a chain's tile. Rows that take the general product several passes stay with it, to round as it does. */
static bool is_small(const Matmul *matmul)
{
    return matmul->b.type == TYPE_F32 && (matmul->transpose_a || matmul->a.columns <= ONE_PASS_DEPTH);
}

static Matmul columns_of(Matmul matmul, int64_t first, int64_t count)
{
    matmul.b = tensor_columns(matmul.b, first, count);
    matmul.out = tensor_columns(matmul.out, first, count);
    if (tensor_present(matmul.bias))
        matmul.bias = tensor_columns(matmul.bias, first, count);
    return matmul;
}

/* In a sum over rows, a few columns past the last whole vector are a narrow product, which wastes no lanes.
 */
static void multiply_small(const Cpu *cpu, const Matmul *matmul)
{
    const int64_t rest = matmul->out.columns % LANES, whole = matmul->out.columns - rest;
    if (matmul->transpose_a && rest > 0 && rest <= LANES / 2 && whole > 0) {
        const Matmul left = columns_of(*matmul, 0, whole), right = columns_of(*matmul, whole, rest);
        if (narrow_product_suits(&right)) {
            small_matmul(&left);
            narrow_product_run(cpu, &right);
            return;
        }
    }
    small_matmul(matmul);
}

void run_matmul(const Cpu *cpu, const Op *op)
{
    const Matmul *matmul = &op->matmul;
    if (narrow_product_suits(matmul)) {
        narrow_product_run(cpu, matmul);
        return;
    }
    if (threads_are_solo(cpu->threads) && is_small(matmul)) {
        multiply_small(cpu, matmul);
        return;
    }
    if (cpu->blas && blas_suits(op)) {
        run_blocks(cpu, blas_split(matmul->out), blas_block, &(BlasJob){matmul, cpu->blas});
        return;
    }
    Product product = product_of(PLAIN, op);
    if (product.run)
        quantize_a(cpu, matmul, &product);
    product_run(cpu, &product, op->workspace.data);
}

static Product packed_product(Extension extension, Tensor b, bool transpose_b)
{
    Product product = product_with(extension, b, transpose_b);
    product.comes_packed = true;
    return product;
}

static void run_dot_pack(const Cpu *cpu, Extension extension, const Op *op)
{
    Product product = packed_product(extension, op->pack.b, op->pack.transpose_b);
    dot_pack(cpu, &product, op->workspace.data);
}

static int64_t dot_pack_workspace(Extension extension, const Op *op)
{
    Product product = packed_product(extension, op->pack.b, op->pack.transpose_b);
    return dot_packed_bytes(&product);
}

/* A Pack and the products that read it must choose alike, so both go by `b` alone. */
static Costs packed_costs(Extension extension, Tensor b, bool transpose_b)
{
    Product product = packed_product(extension, b, transpose_b);
    product.rows = USUAL_ROWS;
    product.a = (Matrix){NULL, {product.depth}, {1}};
    return dot_costs(&product);
}

static Costs dot_pack_costs(Extension extension, const Op *op)
{
    return packed_costs(extension, op->pack.b, op->pack.transpose_b);
}

const DotKernel dot_pack_kernel = {run_dot_pack, dot_pack_workspace, dot_pack_costs, !HAS_AVX512};

static void run_dot_matmul(const Cpu *cpu, Extension extension, const Op *op)
{
    Product product = product_of(extension, op);
    char *workspace = op->workspace.data;
    if (product.run) {
        quantize_a(cpu, &op->matmul, &product);
        workspace += quantized_bytes(&product);
    }
    dot_run(cpu, &product, workspace);
}

static int64_t dot_matmul_workspace(Extension extension, const Op *op)
{
    Product product = product_of(extension, op);
    return quantized_bytes(&product) + dot_workspace(&product);
}

static Costs dot_matmul_costs(Extension extension, const Op *op)
{
    Product product = product_of(extension, op);
    return product.comes_packed ? packed_costs(extension, op->matmul.b, op->matmul.transpose_b)
                                : dot_costs(&product);
}

const DotKernel dot_matmul_kernel = {run_dot_matmul, dot_matmul_workspace, dot_matmul_costs, !HAS_AVX512};

/* The plain kernel's deeper products have short rows, which would update slower than a pass of its own. */
static bool suits_update(Extension extension, const Op *op)
{
    return extension.kind || (op->matmul.a.rows <= LONG_ROWS_DEPTH && !narrow_product_suits(&op->matmul));
}

static void run_and_update(const Cpu *cpu, Extension extension, const Op *op, const Op *update)
{
    Product product = product_of(extension, op);
    product.update = update_is_stopped(&update->update) ? NULL : &update->update;
    (extension.kind ? dot_run : product_run)(cpu, &product, op->workspace.data);
}

const UpdatingKernel updating_kernel = {suits_update, run_and_update};
