/* The starter config for images and their masks: a small U-Net. */
#include "cmd/init/starter.h"

enum { LARGEST_SIDE = 128, SMALLEST_SIDE = 8, MOST_LEVELS = 3, FIRST_FILTERS = 16 };
enum { BATCH_SIZE = 8, STEPS = 2000, FEWEST_EPOCHS = 5, MOST_EPOCHS = 100 };

/* How many times the model halves an image with this shorter side. */
static int count_levels(int64_t side)
{
    int levels = 1;
    while (levels < MOST_LEVELS && side >> (levels + 1) >= SMALLEST_SIDE)
        levels++;
    return levels;
}

Shape mask_recipe_image_shape(const Profile *images)
{
    const int64_t *sizes = images->shape.sizes, side = max64(max64(sizes[0], sizes[1]), LARGEST_SIDE);
    const int64_t height = sizes[0] * LARGEST_SIDE / side, width = sizes[1] * LARGEST_SIDE / side;
    const int64_t unit = (int64_t)1 << count_levels(min64(height, width));
    return SHAPE(max64(height / unit, 1) * unit, max64(width / unit, 1) * unit, 3);
}

static void write_convolution(Page *page, int level, const char *name)
{
    page_line(page, NULL, "  - conv2d: {filters: %d, kernel_size: 3, padding: same, use_bias: false}",
              FIRST_FILTERS << level);
    page_line(page, NULL, "  - batch_norm: {momentum: 0.9}");
    if (name)
        page_line(page, NULL, "  - activation: {name: %s_%d, activation: relu}", name, level + 1);
    else
        page_line(page, NULL, "  - activation: relu");
}

void mask_recipe_write_model(Starter *starter)
{
    Page *page = &starter->page;
    const Shape image = starter->branches.items[0].shape;
    const int levels = count_levels(min64(image.sizes[0], image.sizes[1]));
    page_line(page, "a U-Net", "model:");
    page_line(page, "the mask flips too; remove this if left and right matter",
              "  - random_flip: horizontal");
    for (int level = 0; level < levels; level++) {
        write_convolution(page, level, "down");
        page_line(page, NULL, "  - max_pool2d: 2");
    }
    write_convolution(page, levels, NULL);
    for (int level = levels - 1; level >= 0; level--) {
        page_line(page, NULL, "  - up_sampling2d: {name: up_%d, size: 2}", level + 1);
        page_line(page, level == levels - 1 ? "brings back the detail that pooling lost" : NULL,
                  "  - concatenate: {from: [up_%d, down_%d]}", level + 1, level + 1);
        write_convolution(page, level, NULL);
    }
    page_line(page, "a filter for each class",
              "  - conv2d: {filters: auto, kernel_size: 1, activation: softmax}");
}

void mask_recipe_write_training(Starter *starter)
{
    Page *page = &starter->page;
    const int64_t epochs = divide_up((int64_t)STEPS * BATCH_SIZE, starter->survey->target->present);
    page_line(page, NULL, "training:");
    page_line(page, "for objects that cover few pixels, try dice or focal",
              "  loss: categorical_crossentropy");
    page_line(page, NULL, "  metrics: [iou, accuracy]");
    page_line(page, NULL, "  optimizer: {adam: {learning_rate: 0.003}}");
    page_line(page, NULL, "  schedule: cosine");
    page_line(page, NULL, "  batch_size: %d", BATCH_SIZE);
    page_line(page, NULL, "  epochs: %" PRId64, max64(FEWEST_EPOCHS, min64(epochs, MOST_EPOCHS)));
}
