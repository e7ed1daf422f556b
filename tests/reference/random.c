/* Cases for dropout and image augmentation. The hashes are the product's own, as they define the result. */
#include "engine/core/random.h"
#include "tests/reference/trial.h"

static const StepState state = {.seed = 0x123456789abcdefu, .step = 5000000000, .first_example = 17};

Draw draw_for(Trial *trial, int rows, int steps, bool placed)
{
    return (Draw){step_state(trial, state), placed ? input_between(trial, TYPE_I32, rows, 1, -2, 40) : ABSENT,
                  .stream = 3, .steps = steps, .first_step = steps > 1 ? 2 : 0};
}

uint64_t key_of(const Trial *trial, Draw draw, int64_t row)
{
    int64_t place = max64(0, (int64_t)get_or(trial, draw.places, row, 0, (double)row));
    return random_row_key(state, draw.stream, place / draw.steps, draw.first_step + place % draw.steps);
}

static void dropout_case(Trial *trial, int rows, int columns, float rate, int steps, bool placed,
                         bool whole_rows)
{
    Dropout op = {input(trial, ANY_FLOAT, rows, columns), .rate = rate,
                  .draw = draw_for(trial, rows, steps, placed), whole_rows};
    op.out = placed ? op.in : output(trial, ANY_FLOAT, rows, columns);
    FOR_EACH (r, rows) {
        uint64_t key = key_of(trial, op.draw, r);
        FOR_EACH (c, columns)
            expect(trial, op.out, r, c,
                   random_element(key, whole_rows ? 0 : (uint32_t)c) < rate
                       ? 0
                       : get(trial, op.in, r, c) / (1.0 - rate));
    }
    check(trial, (Op){.kind = OP_DROPOUT, .dropout = op}, "rate %g, %d steps, placed %d", rate, steps,
          placed);
}

/* Walks back into the image one fold at a time; -1 stands for the constant. */
static int64_t inside(int64_t at, int64_t size, EdgeKind edge)
{
    while (at < 0 || at >= size) {
        if (edge == EDGE_CONSTANT)
            return -1;
        if (edge == EDGE_NEAREST)
            return at < 0 ? 0 : size - 1;
        if (edge == EDGE_WRAP)
            at += at < 0 ? size : -size;
        else
            at = at < 0 ? -1 - at : 2 * size - 1 - at;
    }
    return at;
}

static double sampled(const Trial *trial, const Augment *op, int64_t row, double y, double x, int64_t channel)
{
    double sum = 0;
    y = op->nearest ? floor(y + 0.5) : y;
    x = op->nearest ? floor(x + 0.5) : x;
    FOR_EACH (tap, 4) {
        int64_t tap_y = (int64_t)floor(y) + tap / 2, tap_x = (int64_t)floor(x) + tap % 2;
        int64_t from_y = inside(tap_y, op->height, op->edge), from_x = inside(tap_x, op->width, op->edge);
        if (from_y >= 0 && from_x >= 0)
            sum += (1 - fabs(y - (double)tap_y)) * (1 - fabs(x - (double)tap_x)) *
                   get(trial, op->in, row, (from_y * op->width + from_x) * op->channels + channel);
    }
    return sum;
}

static void augment_case(Trial *trial, int rows, Augment op, bool placed)
{
    int64_t columns = op.height * op.width * op.channels;
    op.in = input_between(trial, ANY_FLOAT, rows, columns, 0, 1);
    op.out = output(trial, ANY_FLOAT, rows, columns);
    op.draw = draw_for(trial, rows, placed ? 3 : 1, placed);
    FOR_EACH (r, rows) {
        uint64_t key = key_of(trial, op.draw, r);
        double dy = (2.0 * random_element(key, 2) - 1) * op.shift_height * (double)op.height;
        double dx = (2.0 * random_element(key, 3) - 1) * op.shift_width * (double)op.width;
        FOR_EACH (c, columns) {
            int64_t y = c / op.channels / op.width, x = c / op.channels % op.width;
            x = op.flip_width && random_element(key, 0) < 0.5 ? op.width - 1 - x : x;
            y = op.flip_height && random_element(key, 1) < 0.5 ? op.height - 1 - y : y;
            expect(trial, op.out, r, c,
                   sampled(trial, &op, r, (double)y - dy, (double)x - dx, c % op.channels));
        }
    }
    check(trial, (Op){.kind = OP_AUGMENT, .augment = op}, "edge %d, flips %d %d, shifts %g %g", op.edge,
          op.flip_height, op.flip_width, op.shift_height, op.shift_width);
}

static double drawn(Between range, uint64_t key, int64_t element)
{
    return range.low + ((double)range.high - range.low) * random_element(key, (uint32_t)element);
}

static double crop_shift(int64_t spare, float draw)
{
    return floor(draw * ((double)spare + 1)) - floor((double)spare / 2);
}

static void warp_case(Trial *trial, int rows, Warp op)
{
    int64_t columns = op.height * op.width * op.channels;
    op.in = input_between(trial, ANY_FLOAT, rows, columns, 0, 1);
    op.out = output(trial, ANY_FLOAT, rows, columns);
    op.draw = draw_for(trial, rows, 1, false);
    const Augment image = {op.in,       .height = op.height, op.width,
                           op.channels, .edge = op.edge,     .nearest = op.nearest};
    double middle_y = ((double)op.height - 1) / 2, middle_x = ((double)op.width - 1) / 2;
    FOR_EACH (r, rows) {
        uint64_t key = key_of(trial, op.draw, r);
        FOR_EACH (c, columns) {
            int64_t line = c / op.channels / op.width, column = c / op.channels % op.width;
            double y = ((double)line - middle_y) * drawn(op.zoom_height, key, 1);
            double x = ((double)column - middle_x) * drawn(op.zoom_width, key, op.keeps_aspect ? 1 : 2);
            double radius = hypot(x, y), angle = atan2(y, x) + drawn(op.angle, key, 0);
            y = middle_y + radius * sin(angle) + crop_shift(op.spare_height, random_element(key, 3));
            x = middle_x + radius * cos(angle) + crop_shift(op.spare_width, random_element(key, 4));
            expect(trial, op.out, r, c, sampled(trial, &image, r, y, x, c % op.channels));
        }
    }
    check(trial, (Op){.kind = OP_WARP, .warp = op}, "edge %d, angle %g", op.edge, op.angle.high);
}

static bool within_erased(const Recolour *op, uint64_t key, int draw, int64_t place, int64_t size)
{
    double share = sqrt(drawn(op->erased_share, key, draw));
    double past_start = (double)place / (double)size - random_element(key, (uint32_t)draw + 1) * (1 - share);
    return past_start >= 0 && past_start < share;
}

static void recolour_case(Trial *trial, int rows, Recolour op, bool has_means)
{
    int64_t columns = op.height * op.width * op.channels;
    op.in = input(trial, ANY_FLOAT, rows, columns);
    op.out = output(trial, ANY_FLOAT, rows, columns);
    op.means = has_means ? input(trial, ANY_FLOAT, rows, op.channels) : ABSENT;
    op.draw = draw_for(trial, rows, 1, false);
    FOR_EACH (r, rows) {
        uint64_t key = key_of(trial, op.draw, r);
        FOR_EACH (c, columns) {
            double contrast = drawn(op.contrast, key, 0),
                   mean = get_or(trial, op.means, r, c % op.channels, 0);
            double value =
                contrast * get(trial, op.in, r, c) + (1 - contrast) * mean + drawn(op.brightness, key, 1);
            bool erased = random_element(key, 2) < op.erase_chance &&
                          within_erased(&op, key, 3, c / op.channels / op.width, op.height) &&
                          within_erased(&op, key, 5, c / op.channels % op.width, op.width);
            expect(trial, op.out, r, c,
                   erased ? drawn(op.fill, key, 7 + c) : fmin(fmax(value, op.limits.low), op.limits.high));
        }
    }
    check(trial, (Op){.kind = OP_RECOLOUR, .recolour = op}, "chance %g", op.erase_chance);
}

static void distortion_cases(Trial *trial)
{
    for (int edge = EDGE_REFLECT; edge <= EDGE_CONSTANT; edge++)
        warp_case(trial, 7,
                  (Warp){.height = 6, 5, 3, {-1, 3}, {0.5f, 2}, {0.8f, 1.3f}, edge % 2, .edge = edge});
    warp_case(trial, 24, (Warp){.height = 12, 13, 2, {0, 0}, {1, 1}, {1, 1}, false, 3, 4, EDGE_CONSTANT});
    for (int edge = EDGE_REFLECT; edge <= EDGE_CONSTANT; edge++) {
        warp_case(trial, 3,
                  (Warp){.height = 6, 5, 1, {-1, 3}, {0.5f, 2}, {0.8f, 1.3f}, .edge = edge, .nearest = true});
        augment_case(trial, 7, (Augment){.height = 9, 7, 1, true, true, 0.3f, 0.4f, edge, .nearest = true},
                     false);
    }
    recolour_case(trial, 9, (Recolour){.height = 5, 4, 3, {0.5f, 1.5f}, {-0.3f, 0.6f}, {-1, 1.5f}}, true);
    recolour_case(
        trial, 24,
        (Recolour){.height = 12, 13, 2, {1, 1}, {0, 0}, {-INFINITY, INFINITY}, {0.1f, 0.5f}, {3, 4}, 0.6f},
        false);
}

void random_cases(Trial *trial)
{
    dropout_case(trial, 1, 1, 0, 1, false, false);
    dropout_case(trial, 12, 37, 0.5f, 4, false, false);
    dropout_case(trial, 40, 37, 0.5f, 1, false, true);
    dropout_case(trial, 12, 64, 0.9f, 4, true, false);
    dropout_case(trial, 2, 20011, 0.2f, 1, false, false);
    dropout_case(trial, 600, 72, 0.25f, 1, true, false);
    FOR_EACH (flips, 4)
        augment_case(trial, 9, (Augment){.height = 5, .width = 6, .channels = 3, flips & 1, flips & 2},
                     flips == 3);
    for (int edge = EDGE_REFLECT; edge <= EDGE_CONSTANT; edge++) {
        augment_case(trial, 7,
                     (Augment){.height = 9, .width = 7, .channels = 1, false, false, 0.3f, 0.2f, edge},
                     false);
        augment_case(trial, 7, (Augment){.height = 4, .width = 3, .channels = 2, true, true, 2.5f, 1, edge},
                     true);
        augment_case(trial, 2, (Augment){.height = 1, .width = 1, .channels = 4, true, true, 1, 1, edge},
                     false);
    }
    augment_case(trial, 24, (Augment){.height = 16, .width = 20, .channels = 3, false, true, 0, 0.1f}, false);
    distortion_cases(trial);
}
