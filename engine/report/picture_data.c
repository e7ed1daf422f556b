/* Keeps small copies of some masks, and the numbers of the examples that were most confidently wrong. */
#include "engine/report/picture_data.h"

#include <string.h>

enum { SMALLEST_SIDE = 8 };

static int find_image(const Dataset *dataset)
{
    for (int i = 0; !dataset->windowed && i < dataset->schema.input_count; i++) {
        const Field *input = &dataset->schema.fields.items[i];
        const int64_t *sizes = input->shape.sizes;
        if (input->shape.rank == 3 && !input->timeline && input->type != TYPE_I32 &&
            min64(sizes[0], sizes[1]) >= SMALLEST_SIDE && sizes[2] <= 4 && sizes[2] != 2)
            return i;
    }
    return -1;
}

Shape picture_size(Shape size)
{
    const int64_t side = max64(max64(size.sizes[0], size.sizes[1]), PICTURE_SIDE);
    return SHAPE(divide_up(size.sizes[0] * PICTURE_SIDE, side),
                 divide_up(size.sizes[1] * PICTURE_SIDE, side));
}

PictureData *picture_data_new(Region *region, const Objective *objective, Dataset *dataset, Split split)
{
    const int image = find_image(dataset);
    const bool is_mask = field_is_mask(objective->target);
    const bool has_one_class = objective_classifies(objective) && !objective_has_flags(objective) &&
                               objective->output->shape.rank == 1;
    if (!is_mask && (image < 0 || !has_one_class))
        return NULL;
    PictureData *data = NEW(region, PictureData);
    *data = (PictureData){objective, dataset, split, image};
    if (!is_mask)
        return data;
    const Shape size = picture_size(objective->output->shape);
    data->mask_count = min64(MOST_MASKS, dataset->examples[split]);
    data->stride = max64(1, dataset->examples[split] / MOST_MASKS);
    data->height = size.sizes[0];
    data->width = size.sizes[1];
    data->masks.count = data->mask_count * shape_count(size);
    data->masks.items = NEW_ARRAY(region, double, data->masks.count);
    return data;
}

/* A pixel's two classes share one number, which is 0 on the ranks that did not see it. */
static void add_mask(PictureData *data, const TargetOutcome *target, int64_t index, int64_t place)
{
    const int64_t *size = data->objective->output->shape.sizes, pixels = data->height * data->width;
    for (int64_t at = 0; at < pixels; at++) {
        const int64_t y = (2 * (at / data->width) + 1) * size[0] / (2 * data->height);
        const int64_t x = (2 * (at % data->width) + 1) * size[1] / (2 * data->width);
        const int64_t row = index * target->rows + y * size[1] + x;
        const int64_t truth = ((const int32_t *)target->targets)[row];
        const int64_t given = objective_class(data->objective, target->predictions + row * size[2]);
        data->masks.items[place * pixels + at] = (double)((truth - NO_CLASS) * MAX_DICE_CLASSES + given);
    }
}

int picture_data_pixel(const PictureData *data, int64_t mask, int64_t pixel, bool predicted)
{
    const int both = (int)data->masks.items[mask * data->height * data->width + pixel];
    return predicted ? both % MAX_DICE_CLASSES : both / MAX_DICE_CLASSES + NO_CLASS;
}

static bool is_worse(Mistake a, Mistake b)
{
    return a.confidence != b.confidence ? a.confidence > b.confidence : a.example < b.example;
}

static void add_mistake(PictureData *data, Mistake mistake)
{
    int place = data->mistake_count;
    for (; place > 0 && is_worse(mistake, data->mistakes[place - 1]); place--)
        if (place < MOST_MISTAKES)
            data->mistakes[place] = data->mistakes[place - 1];
    if (place < MOST_MISTAKES)
        data->mistakes[place] = mistake;
    data->mistake_count += data->mistake_count < MOST_MISTAKES;
}

static void add_answer(PictureData *data, const Outcome *outcome, const TargetOutcome *target, int64_t index)
{
    const Objective *objective = data->objective;
    const int64_t width = objective_width(objective);
    const float *row = target->predictions + index * width;
    const bool is_class = objective->target->kind == FIELD_CLASS;
    const int64_t given = is_class ? objective_class(objective, row) : largest_at(row, width);
    const int64_t truth = is_class ? ((const int32_t *)target->targets)[index]
                                   : largest_at((const float *)target->targets + index * width, width);
    if (given != truth && all_finite(row, width))
        add_mistake(data, (Mistake){(Dataset *)outcome->dataset, outcome->examples[index], truth, given,
                                    objective_probability(objective, row, given)});
}

void picture_data_add(PictureData *data, const Outcome *outcome, const TargetOutcome *target)
{
    for (int64_t i = 0; i < outcome->count; i++) {
        const int64_t example = outcome->examples[i];
        if (!field_is_mask(data->objective->target))
            add_answer(data, outcome, target, i);
        else if (outcome->dataset == data->dataset && example % data->stride == 0 &&
                 example / data->stride < data->mask_count)
            add_mask(data, target, i, example / data->stride);
    }
}

static bool add_mistakes_of_rank(void *context, int rank __attribute__((unused)), const void *block,
                                 int64_t bytes, Error *error __attribute__((unused)))
{
    PictureData *data = context;
    for (size_t at = 0; at + sizeof(Mistake) <= (size_t)bytes; at += sizeof(Mistake)) {
        Mistake mistake;
        memcpy(&mistake, (const char *)block + at, sizeof mistake);
        mistake.dataset = data->dataset; /* ranks have no folds, and each has its own copy of the data */
        if (mistake.given != mistake.truth)
            add_mistake(data, mistake);
    }
    return true;
}

/* Every rank sends all its places. An unused one is zeros, and so no mistake. */
bool picture_data_pool_mistakes(PictureData *data, Team *team, Error *error)
{
    const PictureData own = *data;
    data->mistake_count = 0;
    return team_gather(team, own.mistakes, sizeof own.mistakes, add_mistakes_of_rank, data, error);
}
