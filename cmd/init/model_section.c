/*
 * The `model` and `training` sections of a starter config: small and plain, so that a CPU trains them soon.
 */
#include "cmd/init/starter.h"

enum { FEW_ROWS = 5000, MANY_ROWS = 100000, MOST_CHANNELS = 4, SMALLEST_POOLED = 8, MOST_FILTERS = 64 };

typedef struct {
    int batch_size, epochs, patience;
} Pace;

typedef struct {
    const char *kind, *options, *comment;
    bool nested; /* in the `layers` of the last row that is not */
} Row;

typedef struct {
    Region *region;
    LIST(Row) rows;
} Stack;

static void add(Stack *stack, const char *kind, const char *options, const char *comment)
{
    APPEND(stack->region, stack->rows, (Row){kind, options, comment});
}

static void add_option(Region *region, Row *row, const char *option)
{
    row->options = row->options ? region_format(region, "%s, %s", option, row->options) : option;
}

static void add_dense_layers(Stack *stack, int64_t rows)
{
    const char *options = rows < FEW_ROWS ? "units: 64, activation: relu" : "units: 128, activation: relu";
    add(stack, "dense", options, NULL);
    add(stack, "dropout", "rate: 0.1", "more of it curbs overfitting");
    add(stack, "dense", options, NULL);
}

static const char *scale_options(Region *region, Recipe recipe)
{
    Row scale = {.options = region_format(region, "learning_rate_factor: %g", recipe.scale_rate_factor)};
    if (recipe.column_dropout > 0)
        add_option(region, &scale, region_format(region, "dropout: %g", recipe.column_dropout));
    if (recipe.sparsity > 0)
        add_option(region, &scale, region_format(region, "sparsity: %g", recipe.sparsity));
    return scale.options;
}

static void add_recipe_layers(Stack *stack, Recipe recipe, bool leads_to_output)
{
    Region *region = stack->region;
    const char *rate =
        recipe.embedding_rate_factor < 1
            ? region_format(region, ", learning_rate_factor: %.2g", recipe.embedding_rate_factor)
            : "";
    if (recipe.embedding_units > 0)
        add(stack, "number_embedding",
            region_format(region, "units: %d, bins: %d%s", recipe.embedding_units, recipe.bins, rate),
            "a learned curve for each number");
    add(stack, "column_scale", scale_options(region, recipe), "columns of no use fade");
    const int64_t scale = stack->rows.count - 1;
    for (int layer = 0; layer < 2; layer++) {
        add(stack, "dense",
            region_format(region, "units: %d, activation: %s", recipe.units, recipe.activation), NULL);
        add(stack, "dropout", region_format(region, "rate: %g", recipe.dropout),
            layer == 0 ? "more of it curbs overfitting" : NULL);
    }
    if (!leads_to_output)
        return;
    add_option(region, &stack->rows.items[scale], "name: columns");
    add_option(region, &stack->rows.items[stack->rows.count - 1], "name: hidden");
    add(stack, "concatenate", "from: [columns, hidden]", "a column can also add to the answer directly");
}

/* Halves the sides until they are small. */
static void add_convolutions(Stack *stack, int axes, int64_t side)
{
    int64_t filters = 16;
    do {
        add(stack, axes == 1 ? "conv1d" : "conv2d",
            region_format(stack->region,
                          "filters: %" PRId64 ", kernel_size: %d, padding: same, activation: relu", filters,
                          axes == 1 ? 5 : 3),
            NULL);
        if (side >= SMALLEST_POOLED)
            add(stack, axes == 1 ? "max_pool1d" : "max_pool2d", axes == 1 ? "pool_size: 4" : "pool_size: 2",
                NULL);
        side /= axes == 1 ? 4 : 2;
        filters = min64(2 * filters, MOST_FILTERS);
    } while (side >= SMALLEST_POOLED);
    add(stack, "flatten", NULL, NULL);
    add(stack, "dropout", "rate: 0.3", "more of it curbs overfitting");
    add(stack, "dense", "units: 64, activation: relu", NULL);
}

static void add_array_layers(Stack *stack, Shape shape, int64_t rows)
{
    const int64_t *sizes = shape.sizes;
    if (shape.rank == 3 && sizes[0] <= MOST_CHANNELS && sizes[2] > MOST_CHANNELS) {
        add(stack, "permute", "dims: [2, 3, 1]", "channels go last");
        add_convolutions(stack, 2, min64(sizes[1], sizes[2]));
    } else if (shape.rank == 2 || shape.rank == 3) {
        add_convolutions(stack, shape.rank - 1, min64(sizes[0], sizes[shape.rank - 2]));
    } else {
        if (shape.rank > 1)
            add(stack, "flatten", NULL, NULL);
        add_dense_layers(stack, rows);
    }
}

static void add_sentence_layers(Stack *stack, bool for_decoder)
{
    add(stack, "embedding", for_decoder ? "units: 128" : "units: 32", NULL);
    if (for_decoder) {
        add(stack, "gru", "units: 64, bidirectional: true, return_sequences: true, dropout: 0.2", NULL);
        return;
    }
    add(stack, "conv1d", "filters: 64, kernel_size: 3, padding: same, activation: relu", NULL);
    add(stack, "global_max_pool", NULL, NULL);
    add(stack, "dropout", "rate: 0.3", "more of it curbs overfitting");
}

/* Whether the decoder gets a sequence to look back at. */
static bool attends(const Starter *starter)
{
    const Profile *input = starter->branches.items[0].column;
    return starter_translates(starter) ||
           (starter->survey->target->content == CONTENT_SENTENCE && starter->branches.count == 1 && input &&
            input->content == CONTENT_VIDEO);
}

static void add_backbone(Stack *stack, Starter *starter, const Branch *branch)
{
    const bool is_text = branch->column->content == CONTENT_SENTENCE,
               keeps_steps = is_text && attends(starter);
    const char *options = pretrained_options(starter, branch);
    if (starter->branches.count == 1) /* otherwise it is named after its branch */
        options = region_format(stack->region, "name: backbone, %s%s", options,
                                keeps_steps ? ", output: sequence" : "");
    add(stack, "pretrained", options,
        is_text && pretrained_is_tuned(starter) ? "trained on, in small steps" : "frozen");
    if (keeps_steps)
        add(stack, "gru", "units: 64, bidirectional: true, return_sequences: true, dropout: 0.2", NULL);
    else if (!is_text || !pretrained_is_tuned(starter))
        add(stack, "dropout", "rate: 0.1", "more of it curbs overfitting");
}

static void add_video_layers(Stack *stack, Starter *starter, const Branch *branch)
{
    const bool for_decoder = attends(starter);
    add(stack, "time_distributed", NULL, "the same layers for each frame");
    const int64_t first = stack->rows.count;
    if (starter->pretrained)
        add_backbone(stack, starter, branch);
    else
        add_convolutions(stack, 2, min64(branch->shape.sizes[0], branch->shape.sizes[1]));
    for (int64_t i = first; i < stack->rows.count; i++)
        stack->rows.items[i].nested = true;
    add(stack, "gru", for_decoder ? "units: 64, bidirectional: true, return_sequences: true" : "units: 64",
        "reads the frames in order");
}

static void add_branch(Stack *stack, Starter *starter, const Branch *branch)
{
    const Survey *survey = starter->survey;
    const Profile *target = survey->target;
    if (survey->windowed) {
        add(stack, "gru", "units: 32", "reads the window row by row");
    } else if (!branch->column && survey->is_table) {
        add_recipe_layers(stack, recipe_for(survey), starter->branches.count == 1);
    } else if (!branch->column) {
        add_dense_layers(stack, target->present);
    } else if (starter->pretrained &&
               (branch->column->content == CONTENT_SENTENCE || branch->column->content == CONTENT_IMAGE)) {
        add_backbone(stack, starter, branch);
    } else if (branch->column->content == CONTENT_SENTENCE) {
        add_sentence_layers(stack, starter_translates(starter));
    } else if (branch->column->content == CONTENT_VIDEO) {
        add_video_layers(stack, starter, branch);
    } else {
        if (branch->column->content == CONTENT_IMAGE && target->content == CONTENT_CATEGORY)
            add(stack, "random_translation", "height_factor: 0.1", "shifts images about in training");
        add_array_layers(stack, branch->shape, target->present);
    }
}

static bool holds_flags(const Profile *target)
{
    return target->content == CONTENT_ARRAY && target->whole && target->least == 0 && target->most == 1;
}

static void add_output(Stack *stack, const Starter *starter)
{
    const Profile *target = starter->survey->target;
    if (target->content == CONTENT_SENTENCE)
        add(stack, "decoder",
            region_format(stack->region, "units: 128, dropout: 0.2%s%s",
                          attends(starter) ? "" : ", attention: none",
                          translation_search_length(stack->region, target)),
            "writes a token at a time");
    else if (target->content == CONTENT_CATEGORY || target->one_hot)
        add(stack, "dense", "units: auto, activation: softmax", "a unit for each class");
    else if (target->content == CONTENT_TAGS)
        add(stack, "dense", "units: auto, activation: sigmoid", "a unit for each tag");
    else
        add(stack, "dense", holds_flags(target) ? "units: auto, activation: sigmoid" : "units: auto",
            "as many units as the target needs");
}

static void write_stack(Page *page, const Stack *stack)
{
    const Row *end = stack->rows.items + stack->rows.count;
    for (const Row *row = stack->rows.items; row < end; row++) {
        if (row->nested || row + 1 == end || !row[1].nested) {
            page_line(page, row->comment, "%s- %s%s", row->nested ? "        " : "  ", row->kind,
                      row->options ? region_format(page->region, ": {%s}", row->options) : "");
            continue;
        }
        page_line(page, row->comment, "  - %s:", row->kind);
        if (row->options) /* only `from` */
            page_line(page, NULL, "      %s", row->options);
        page_line(page, NULL, "      layers:");
    }
}

/* Where there are several branches, each one's first layer says what it reads, and its last has a name. */
void starter_write_model(Starter *starter)
{
    if (starter->survey->target->content == CONTENT_MASK) {
        mask_recipe_write_model(starter);
        return;
    }
    if (translation_takes_transformer(starter)) {
        translation_write_model(starter);
        return;
    }
    Region *region = starter->page.region;
    Stack stack = {region};
    const char *ends = NULL;
    for (int64_t i = 0; i < starter->branches.count; i++) {
        const int64_t first = stack.rows.count;
        add_branch(&stack, starter, &starter->branches.items[i]);
        if (starter->branches.count == 1)
            break;
        const char *end = region_format(region, "features_%" PRId64, i + 1);
        add_option(region, &stack.rows.items[first], region_format(region, "from: input_%" PRId64, i + 1));
        add_option(region, &stack.rows.items[stack.rows.count - 1], region_format(region, "name: %s", end));
        ends = ends ? region_format(region, "%s, %s", ends, end) : end;
    }
    if (ends) {
        add(&stack, "concatenate", region_format(region, "from: [%s]", ends), NULL);
        add(&stack, "dense", "units: 64, activation: relu", NULL);
    }
    add_output(&stack, starter);
    if (starter->survey->is_table) {
        Row *output = &stack.rows.items[stack.rows.count - 1];
        output->options = region_format(region, "%s, kernel_initializer: zeros", output->options);
    }
    page_line(&starter->page, NULL, "model:");
    write_stack(&starter->page, &stack);
}

static const char *metrics_for(const Profile *target)
{
    if (target->content == CONTENT_CATEGORY)
        return target->distinct == 2 ? "accuracy, auc" : "accuracy, f1";
    if (target->content == CONTENT_TAGS)
        return "f1, precision, recall";
    return target->content == CONTENT_SENTENCE ? "perplexity"
           : holds_flags(target)               ? "accuracy"
                                               : "rmse, mae, r2";
}

/* An epoch of few rows is few steps, so it takes many of them to see a trend. */
static Pace pace_for(const Starter *starter)
{
    const int64_t rows = starter->survey->target->present;
    const bool only_table = starter->branches.count == 1 && !starter->branches.items[0].column;
    if (rows < FEW_ROWS)
        return only_table ? (Pace){32, 300, 15} : (Pace){32, 100, 10};
    if (rows < MANY_ROWS)
        return only_table ? (Pace){128, 100, 6} : (Pace){64, 40, 4};
    return only_table ? (Pace){512, 50, 3} : (Pace){128, 20, 2};
}

void starter_write_training(Starter *starter)
{
    Page *page = &starter->page;
    const Profile *target = starter->survey->target;
    if (target->content == CONTENT_MASK) {
        mask_recipe_write_training(starter);
        return;
    }
    const Pace pace = pace_for(starter);
    page_line(page, NULL, "training:");
    if (holds_flags(target))
        page_line(page, NULL, "  loss: %s_crossentropy", target->one_hot ? "categorical" : "binary");
    page_line(page,
              target->content == CONTENT_SENTENCE ? "bleu says more, but decodes every sentence each epoch"
                                                  : NULL,
              "  metrics: [%s%s]", metrics_for(target),
              starter->survey->is_table && target->content == CONTENT_CATEGORY ? ", brier" : "");
    if (pretrained_is_tuned(starter)) {
        pretrained_write_training(starter);
        return;
    }
    if (starter->survey->is_table || translation_takes_transformer(starter)) {
        (starter->survey->is_table ? recipe_write_training : translation_write_training)(starter);
        return;
    }
    page_line(page, NULL, "  optimizer: {adam: {learning_rate: 0.002}}");
    page_line(page, NULL, "  batch_size: %d", pace.batch_size);
    page_line(page, "at most; the best epoch's weights are kept", "  epochs: %d", pace.epochs);
    page_line(page, "stops after so many epochs with no better val_loss", "  early_stopping: {patience: %d}",
              pace.patience);
}
