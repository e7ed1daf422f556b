/* The ops that draw random numbers: dropout and image augmentation. */
#include "backends/cpu/kernels/kernels.h"
#include "engine/core/distortions.h"

enum { KEYS_AT_ONCE = 64 };

uint64_t draw_row_key(const Draw *draw, int64_t row)
{
    StepState state;
    memcpy(&state, draw->state.data, sizeof state);
    int64_t place = tensor_present(draw->places) ? max64(*integers_at(draw->places, row, 0), 0) : row;
    return random_row_key(state, draw->stream, place / draw->steps, draw->first_step + place % draw->steps);
}

/* A key costs more than a narrow row's elements do, so rows that are whole examples get theirs in vectors. */
static void row_keys(const Draw *draw, int64_t first, int64_t count, uint64_t *restrict keys)
{
    if (draw->steps != 1 || tensor_present(draw->places)) {
        for (int64_t i = 0; i < count; i++)
            keys[i] = draw_row_key(draw, first + i);
        return;
    }
    StepState state;
    memcpy(&state, draw->state.data, sizeof state);
    for (int64_t i = 0; i < count; i++)
        keys[i] = random_row_key(state, draw->stream, first + i, draw->first_step);
}

static void dropout_block(const void *job, Block block)
{
    const Dropout dropout = *(const Dropout *)job;
    const uint32_t kept_bits = dropout.whole_rows ? 0 : UINT32_MAX; /* of an element's number */
    uint64_t keys[KEYS_AT_ONCE];
    for (int64_t first = block.first_row; first < block.end_row; first += KEYS_AT_ONCE) {
        int64_t rows = min64(KEYS_AT_ONCE, block.end_row - first);
        row_keys(&dropout.draw, first, rows, keys);
        for (int64_t row = 0; row < rows; row++) {
            const float *in = floats_at(dropout.in, first + row, block.column);
            float *out = floats_at(dropout.out, first + row, block.column);
            uint32_t element = (uint32_t)block.column;
            INDEPENDENT
            for (int64_t i = 0; i < block.columns; i++)
                out[i] = in[i] * dropout_factor(keys[row], element++ & kept_bits, dropout.rate);
        }
    }
}

void run_dropout(const Cpu *cpu, const Op *op)
{
    run_blocks(cpu, split_elements(op->dropout.out, COST_EXPONENTIAL), dropout_block, &op->dropout);
}

/* The shift and flip of one axis of one image. */
typedef struct {
    int64_t size, whole; /* an output reads the input `whole` + `fraction` places further on */
    float fraction;
    bool mirrored;
    EdgeKind edge;
} Move;

static Move drawn_move(const Augment *op, int64_t size, float most_shift, float shift_draw, bool mirrored)
{
    const float ahead = sampled_place(-(2 * shift_draw - 1) * most_shift * (float)size, op->nearest);
    const float whole = floorf(ahead);
    return (Move){size, (int64_t)whole, ahead - whole, mirrored, op->edge};
}

/* The input index that tap 0 or 1 of an output reads, or -1 where the edge is constant. */
static int64_t tap_place(const Move *move, int64_t output, int tap)
{
    const int64_t place = (move->mirrored ? move->size - 1 - output : output) + move->whole + tap;
    return folded_in(place, move->size, move->edge);
}

static void add_moved_line(const Move *across, const float *in, float *out, float weight, int64_t channels)
{
    for (int tap = 0; tap < (across->fraction > 0 ? 2 : 1); tap++) {
        float share = weight * (tap ? across->fraction : 1 - across->fraction);
        for (int64_t x = 0; x < across->size; x++) {
            int64_t from = tap_place(across, x, tap);
            for (int64_t channel = 0; from >= 0 && channel < channels; channel++)
                out[x * channels + channel] += share * in[from * channels + channel];
        }
    }
}

/* A row here is one line of an image. */
static void augment_block(const void *job, Block block)
{
    const Augment *op = job;
    for (int64_t line = block.first_row; line < block.end_row; line++) {
        int64_t image = line / op->height, y = line % op->height;
        uint64_t key = draw_row_key(&op->draw, image);
        Move across = drawn_move(op, op->width, op->shift_width, random_element(key, 3),
                                 op->flip_width && random_element(key, 0) < 0.5f);
        Move down = drawn_move(op, op->height, op->shift_height, random_element(key, 2),
                               op->flip_height && random_element(key, 1) < 0.5f);
        float *out = floats_at(op->out, image, y * block.columns);
        row_clear(out, block.columns);
        for (int tap = 0; tap < (down.fraction > 0 ? 2 : 1); tap++) {
            int64_t from = tap_place(&down, y, tap);
            if (from >= 0)
                add_moved_line(&across, floats_at(op->in, image, from * block.columns), out,
                               tap ? down.fraction : 1 - down.fraction, op->channels);
        }
    }
}

void run_augment(const Cpu *cpu, const Op *op)
{
    const Augment *augment = &op->augment;
    run_blocks(
        cpu,
        split_rows(augment->out.rows * augment->height, augment->width * augment->channels, COST_EXPONENTIAL),
        augment_block, augment);
}
