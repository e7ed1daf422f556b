/* The transformer that a starter config has for sentence pairs. docs/transformers.md has its results. */
#include "cmd/init/starter.h"

#include "engine/graph/graph.h"

enum { USUAL_SEARCH_LENGTH = 100 };
enum { FEWEST_PAIRS = 300, WIDE_FROM = 5000, DEEP_FROM = 100000, BATCH_SIZE = 32, MOST_WARMUP_STEPS = 500 };

bool starter_translates(const Starter *starter)
{
    const Profile *input = starter->branches.items[0].column;
    return starter->survey->target->content == CONTENT_SENTENCE && starter->branches.count == 1 && input &&
           input->content == CONTENT_SENTENCE;
}

bool translation_takes_transformer(const Starter *starter)
{
    return !starter->quick && !starter->pretrained && starter_translates(starter) &&
           starter->survey->target->present >= FEWEST_PAIRS;
}

const char *translation_search_length(Region *region, const Profile *target)
{
    const int64_t length = min64(starter_text_length(target, true), MAX_SEARCH_LENGTH);
    return length > USUAL_SEARCH_LENGTH ? region_format(region, ", max_length: %" PRId64, length) : "";
}

void translation_write_model(Starter *starter)
{
    Page *page = &starter->page;
    const int64_t pairs = starter->survey->target->present;
    const int width = pairs < WIDE_FROM ? 128 : 256;
    const char *dropout = pairs < DEEP_FROM ? "0.2" : "0.1";
    const char *stack = region_format(
        page->region, "layers: %d, num_heads: 4, intermediate_dim: %d, dropout: %s, normalize_first: true",
        pairs < DEEP_FROM ? 2 : 3, 2 * width, dropout);
    page_line(page, NULL, "model:");
    page_line(page, "the width of the whole model", "  - embedding: {units: %d, scale: true}", width);
    page_line(page, NULL, "  - position_embedding: sine");
    page_line(page, "more of it, here and below, curbs overfitting", "  - dropout: %s", dropout);
    page_line(page, NULL, "  - transformer_encoder: {%s}", stack);
    page_line(page, NULL, "  - transformer_decoder: {%s,", stack);
    page_line(page, NULL,
              "                          tie_embeddings: true, beam_width: 5, length_penalty: 1.5%s}",
              translation_search_length(page->region, starter->survey->target));
}

void translation_write_training(Starter *starter)
{
    Page *page = &starter->page;
    const int64_t pairs = starter->survey->target->present;
    const int64_t epochs = min64(max64(200000 / pairs, 10), 40),
                  steps = epochs * divide_up(pairs, BATCH_SIZE);
    page_line(page, NULL, "  loss: {categorical_crossentropy: {label_smoothing: 0.2}}");
    page_line(page, NULL, "  optimizer: {adam: {learning_rate: %s, beta_2: 0.98, global_clipnorm: 5}}",
              pairs < WIDE_FROM ? "0.002" : "0.001");
    page_line(page, NULL, "  schedule: {cosine: {warmup_steps: %" PRId64 "}}",
              min64(steps / 10, MOST_WARMUP_STEPS));
    page_line(page, NULL, "  batch_size: %d", BATCH_SIZE);
    page_line(page, NULL, "  epochs: %" PRId64, epochs);
    page_line(page, "sentences go on improving after val_loss has turned", "  deliver: last");
}
