/* What a starter config does with --pretrained: which backbone reads each column, and whether it is trained
 * on. */
#include "cmd/init/starter.h"
#include "engine/convert/pretrained/backbone.h"

/* Small ones, so that a CPU will do, and with licences that allow any use. A video has many frames to pay
 * for. */
static const char USUAL_FOR_IMAGES[] = "facebook/dinov2-small", USUAL_FOR_VIDEOS[] = "timm/resnet18.a1_in1k",
                  USUAL_FOR_TEXTS[] = "sentence-transformers/all-MiniLM-L6-v2";

enum { BATCH_SIZE = 32, WANTED_STEPS = 1000, FEWEST_EPOCHS = 3, MOST_EPOCHS = 10, NARROW_BACKBONE = 512 };

static bool has_input(const Survey *survey, Content content)
{
    for (const Profile *column = survey->columns.items;
         column < survey->columns.items + survey->columns.count; column++)
        if (column->content == content && survey_is_input(survey, column))
            return true;
    return false;
}

static bool has_pictures(const Survey *survey)
{
    return has_input(survey, CONTENT_IMAGE) || has_input(survey, CONTENT_VIDEO);
}

bool pretrained_could_help(const Survey *survey)
{
    return !survey->windowed && survey->target->content != CONTENT_MASK &&
           (has_pictures(survey) || has_input(survey, CONTENT_SENTENCE));
}

static bool take_named(Region *region, const Survey *survey, const char *name, Reporter *reporter,
                       PretrainedChoice *choice, Error *error)
{
    Backbone backbone = {region,
                         "backbone",
                         {.file = "--pretrained"},
                         .source = {name, NULL, reporter},
                         .description = &backbone.source};
    if (!backbone_describe(&backbone, error)) {
        if (error->status < STATUS_SIGNAL)
            error_prepend(error, "--pretrained cannot use %.300s: ", name);
        return false;
    }
    const bool reads_text = backbone.channels == 0;
    if (reads_text ? !has_input(survey, CONTENT_SENTENCE) : !has_pictures(survey))
        return fail(error, STATUS_USAGE,
                    "%s reads %s, and the data has none; leave the name out for a backbone that suits it",
                    name, reads_text ? "texts" : "images");
    if (reads_text ? choice->texts != USUAL_FOR_TEXTS : choice->images != USUAL_FOR_IMAGES)
        return fail(error, STATUS_USAGE, "--pretrained names two backbones for %s; keep one",
                    reads_text ? "texts" : "images");
    if (!reads_text) {
        choice->images = choice->videos = name;
        return true;
    }
    int64_t width = 0;
    tree_integer(tree_get(backbone.config, tree_get(backbone.config, "dim") ? "dim" : "hidden_size"), &width);
    choice->texts = name;
    choice->is_wide = width > NARROW_BACKBONE;
    return true;
}

bool pretrained_choose(Region *region, const Survey *survey, TextList names, Reporter *reporter,
                       PretrainedChoice *choice, Error *error)
{
    if (survey->windowed)
        return fail(error, STATUS_USAGE, "--pretrained does not go with --window or --horizon");
    if (survey->target->content == CONTENT_MASK)
        return fail(error, STATUS_USAGE, "--pretrained writes no model for masks; leave it out for a U-Net");
    if (!pretrained_could_help(survey))
        return fail(
            error, STATUS_USAGE,
            "--pretrained is for images, videos and texts, and none of the inputs is one; leave it out");
    *choice = (PretrainedChoice){USUAL_FOR_IMAGES, USUAL_FOR_VIDEOS, USUAL_FOR_TEXTS};
    for (int64_t i = 0; i < names.count; i++)
        TRY(!*names.items[i] || take_named(region, survey, names.items[i], reporter, choice, error));
    return true;
}

/* A text costs little beside an image. A decoder takes too many epochs to have a backbone trained with it. */
bool pretrained_is_tuned(const Starter *starter)
{
    return starter->pretrained && !starter->quick && has_input(starter->survey, CONTENT_SENTENCE) &&
           starter->survey->target->content != CONTENT_SENTENCE;
}

/* A lone output layer can learn quickly. */
static double head_rate(const Starter *starter)
{
    return starter->branches.count == 1 ? 0.01 : 0.002;
}

const char *pretrained_options(Starter *starter, const Branch *branch)
{
    const PretrainedChoice *choice = starter->pretrained;
    const Content content = branch->column->content;
    Region *region = starter->page.region;
    const char *model = content == CONTENT_SENTENCE ? choice->texts
                        : content == CONTENT_IMAGE  ? choice->images
                                                    : choice->videos;
    const double rate = choice->is_wide ? 5e-5 : 1e-4;
    return region_format(region, "model: %s, %s", page_text(&starter->page, model),
                         content == CONTENT_SENTENCE && pretrained_is_tuned(starter)
                             ? region_format(region, "learning_rate_factor: %g", rate / head_rate(starter))
                             : "trainable: false");
}

void pretrained_write_training(Starter *starter)
{
    Page *page = &starter->page;
    const int64_t steps_an_epoch = max64(1, divide_up(starter->survey->target->present * 4 / 5, BATCH_SIZE));
    const int64_t epochs = min64(max64(divide_up(WANTED_STEPS, steps_an_epoch), FEWEST_EPOCHS), MOST_EPOCHS);
    page_line(page, NULL, "  optimizer: {adamw: {learning_rate: %g}}", head_rate(starter));
    page_line(page, "a gentle start keeps what the backbone knows",
              "  schedule: {cosine: {warmup_steps: %" PRId64 "}}", epochs * steps_an_epoch / 10);
    page_line(page, NULL, "  batch_size: %d", BATCH_SIZE);
    page_line(page, NULL, "  epochs: %" PRId64, epochs);
}
