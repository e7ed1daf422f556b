/* Moves images and kernels between our layout and the one that cuDNN is given. */
#include "backends/cuda/kernels/windows.cuh"

/* Where a spread channel came from: a pixel of the folded block and a channel. `y` is past the block for the
 * zeros. */
struct Origin {
    int32_t y, x, channel;
};

struct Fold {
    Divisor channels, width;

    DEVICE Origin origin_of(int64_t spread_channel) const
    {
        int64_t cell = channels.into(spread_channel), y = width.into(cell);
        return {(int32_t)y, (int32_t)(cell - y * width.value),
                (int32_t)(spread_channel - cell * channels.value)};
    }
};

DEVICE int64_t spread_channel_of(const Spread &spread, int64_t channels, int64_t y, int64_t x,
                                 int64_t channel)
{
    return (y % spread.fold_height * spread.fold_width + x % spread.fold_width) * channels + channel;
}

void queue_spread_images(Queue *queue, Spread spread, Tensor images, Tensor spread_images)
{
    Images folded = inputs_of(spread.to);
    Fold fold = {images.columns, spread.fold_width};
    each_quad(queue, Moved({spread_images}), [=] __device__(int64_t r, Column c) {
        Pixel to = folded.pixel_at(r);
        int64_t top = to.y * spread.step_height - spread.from.height.pad;
        int64_t left = to.x * spread.step_width - spread.from.width.pad;
        Quad values = quad_of([&](int i) {
            Origin origin = fold.origin_of(c + i);
            int64_t row = in_row(spread.from, {to.image, top + origin.y, left + origin.x});
            return origin.y < spread.fold_height && row >= 0 ? load(images, row, origin.channel) : 0;
        });
        store_quad(spread_images, r, c, values);
    });
}

/* A pixel that no window reaches is not among the spread ones, and its gradient is 0. */
void queue_collect_images(Queue *queue, Spread spread, Tensor spread_images, Tensor images, bool accumulate)
{
    Images unfolded = inputs_of(spread.from);
    each_quad(queue, Moved({images}), [=] __device__(int64_t r, Column c) {
        Pixel from = unfolded.pixel_at(r);
        int64_t y = from.y + spread.from.height.pad, x = from.x + spread.from.width.pad;
        int64_t row = in_row(spread.to, {from.image, y / spread.fold_height, x / spread.fold_width});
        int64_t column = spread_channel_of(spread, images.columns, y, x, c);
        add_quad(images, r, c, row >= 0 ? load_quad(spread_images, row, column) : Quad{}, accumulate);
    });
}

static int64_t taps_of(Window window)
{
    return window.height.size * window.width.size;
}

/*
 * From [taps * channels, filters] to [filters, spread taps * spread channels]; channels are those of a group.
 */
void queue_spread_kernel(Queue *queue, Spread spread, Tensor kernel, Tensor filters)
{
    int64_t channels = kernel.rows / taps_of(spread.from),
            spread_channels = filters.columns / taps_of(spread.to);
    Fold fold = {channels, spread.fold_width};
    each_element(queue, filters, [=] __device__(int64_t filter, int64_t c) {
        int64_t tap = c / spread_channels, height = spread.from.height.size, width = spread.from.width.size;
        Origin origin = fold.origin_of(c % spread_channels);
        int64_t y = tap / spread.to.width.size * spread.fold_height + origin.y;
        int64_t x = tap % spread.to.width.size * spread.fold_width + origin.x;
        bool real = origin.y < spread.fold_height && y < height && x < width;
        store(filters, filter, c,
              real ? load(kernel, (y * width + x) * channels + origin.channel, filter) : 0);
    });
}

void queue_collect_kernel(Queue *queue, Spread spread, Tensor filters, Tensor kernel, bool accumulate)
{
    int64_t channels = kernel.rows / taps_of(spread.from),
            spread_channels = filters.columns / taps_of(spread.to);
    each_element(queue, kernel, [=] __device__(int64_t r, int64_t filter) {
        int64_t y = r / channels / spread.from.width.size, x = r / channels % spread.from.width.size;
        int64_t tap = y / spread.fold_height * spread.to.width.size + x / spread.fold_width;
        float value = load(filters, filter,
                           tap * spread_channels + spread_channel_of(spread, channels, y, x, r % channels));
        store(kernel, r, filter, accumulate ? load(kernel, r, filter) + value : value);
    });
}
